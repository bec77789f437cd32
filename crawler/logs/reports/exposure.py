"""Store the download statistics of each finding's URL, for reports and mail."""

from campuscrawl.config import Config
from campuscrawl.logs.backends.catalog import list_sites
from campuscrawl.logs.parsing.sites import get_host_aliases, parse_site
from campuscrawl.logs.reports.download_cache import get_download_counts
from campuscrawl.store import Record, StoreBackend, WriteOperation
from campuscrawl.store.records import save_records
from campuscrawl.store.tables import EXPOSURES

FIELDS = ("id", "url", "kind", "severity", "state", "downloads", "addresses", "outside_addresses",
          "search_engines", "first", "last", "logged_from", "logged_to", "outside_downloads")  # fmt: skip


def update_exposures(config: Config, store: StoreBackend, page: str | None = None) -> None:
    """Recompute the exposure of each finding in `store`, or of the page with the id `page`, from the logs.

    A finding on a site without logs gets no record, because its download count is unknown, not zero.
    """
    hosts = {alias for site in list_sites(config) for alias in get_host_aliases(site)}
    findings = [item for item in _load_findings(store, page) if item["host"] in hosts] if hosts else []
    if not findings:
        return
    counts = get_download_counts(config, {finding["url"] for finding in findings})
    changed = [finding for finding in findings if finding["exposure"] != counts[finding["url"]]]
    save_records(
        store,
        [WriteOperation("put", EXPOSURES, {"id": item["id"], **counts[item["url"]]}) for item in changed],
    )


def list_exposures(store: StoreBackend, site: str | None = None) -> list[Record]:
    """Return the findings of `site` with their stored exposure, by descending `outside_addresses`."""
    rows = [
        {name: finding[name] for name in FIELDS if name in finding} | finding["exposure"]
        for finding in _load_findings(store)
        if finding["exposure"] and (not site or finding["host"] in get_host_aliases(parse_site(site)))
    ]
    return sorted(rows, key=lambda row: (-row["outside_addresses"], -row["downloads"], row["url"]))


def _load_findings(store: StoreBackend, page: str | None = None) -> list[Record]:
    # Imported lazily: every logs module imports this one, and findings loads the detectors and NumPy.
    from campuscrawl.findings import list_findings

    return list(list_findings(store, page=page))
