"""Loading of the URL values that crawls have registered."""

from campuscrawl.sensitive.url_values import RECORD_KIND, UrlValues
from campuscrawl.store.protocol import StoreBackend
from campuscrawl.store.tables import META


def load_url_values(store: StoreBackend) -> UrlValues:
    return UrlValues(store.scan_records(META, {"kind": RECORD_KIND}))
