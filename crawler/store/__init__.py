"""Storage of pages, findings and queries."""

from campuscrawl.config import Config
from campuscrawl.store.protocol import Record, RejectedWrite, StoreBackend, ValueRange, WriteOperation

__all__ = ["Record", "RejectedWrite", "StoreBackend", "ValueRange", "WriteOperation", "open_store"]

EMBEDDED_FILE = "store.sqlite"


def open_store(config: Config) -> StoreBackend:
    """Open the store that `config` names, and upgrade it if it has an older format."""
    store = _connect_store(config)
    try:
        store.upgrade_format(lambda: _upgrade_records(store, config))
    except BaseException:
        store.close()
        raise
    return store


def _connect_store(config: Config) -> StoreBackend:
    """Create the configured backend. Only its module is imported, to keep command startup fast."""
    if config["ELASTICSEARCH_URL"]:
        from campuscrawl.store.elasticsearch.store import ElasticsearchStore

        return ElasticsearchStore(config)
    from campuscrawl.store.sqlite.store import SqliteStore

    return SqliteStore(config.get_data_path(EMBEDDED_FILE))


def _upgrade_records(store: StoreBackend, config: Config) -> None:
    # Imported here, so that only an upgrade loads the detectors.
    from campuscrawl.store.upgrade import upgrade_records

    upgrade_records(store, config)
