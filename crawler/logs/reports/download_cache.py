"""A cache of download statistics, so that crawls, mail and the console query the logs only after a change."""

from collections.abc import Collection
from typing import Any

import orjson

from campuscrawl import __version__
from campuscrawl.config import Config
from campuscrawl.logs.backends.catalog import compute_data_version
from campuscrawl.urls.normalize import compute_digest

_FILE_NAME = "download-counts.json"


def get_download_counts(config: Config, urls: Collection[str]) -> dict[str, dict[str, Any]]:
    """Return the result of `count_downloads`, querying only the `urls` that have no current cached result."""
    path = config.get_data_path(_FILE_NAME)
    version = compute_digest(repr((__version__, compute_data_version(config), config["CAMPUS_NETWORKS"])))
    try:
        cached = orjson.loads(path.read_bytes()).get(version, {})
    except (FileNotFoundError, orjson.JSONDecodeError):  # Concurrent writers can leave invalid JSON.
        cached = {}
    # URLs are stored as digests, because a later crawl may have to mask them.
    if missing_urls := {url for url in urls if compute_digest(url) not in cached}:
        # Imported lazily: it loads the detectors, and every logs module imports this one.
        from campuscrawl.logs.reports.downloads import count_downloads

        cached |= {
            compute_digest(url): counts for url, counts in count_downloads(config, missing_urls).items()
        }
        path.write_bytes(orjson.dumps({version: cached}))
    return {url: cached[compute_digest(url)] for url in urls}
