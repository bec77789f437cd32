"""Find orphans: served pages without inbound links, such as forgotten backups and test pages."""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from campuscrawl.config import Config
from campuscrawl.logs.backends.protocol import LogBackend
from campuscrawl.logs.parsing.paths import ELLIPSIS
from campuscrawl.logs.parsing.sites import get_host_aliases
from campuscrawl.logs.reports.crawled_pages import find_linked_pages, find_origins
from campuscrawl.logs.reports.filters import NO_FILTER, LogFilter, open_requests
from campuscrawl.store import Record, StoreBackend
from campuscrawl.timestamps import format_timestamp

FIELDS = ("url", "suspect", "reasons", "requests", "addresses", "first", "last", "last_status",
          "site", "path")  # fmt: skip

_SUSPECT_WORDS = {
    "backup": r"""back_?ups?|bak|old|orig|copy|dump|备份|副本|백업|사본
                  |(?<=\.)(?:sql|tar|tgz|gz|zip|rar|7z|mdb|db|sqlite|save)$""",
    "temporary": r"te?mp|temporary|tests?|testing|drafts?|debug|staging|swp|临时|测试|임시|테스트",
    "admin": r"""admin\w*|adm|manager?|console|phpmyadmin|phpinfo|actuator|config|install|setup|shell
                 |server-status|后台|관리자|(?<=/\.)(?:git|svn|env|htpasswd)""",
}
_SUSPECT_PATTERNS = {
    name: re.compile(rf"(?<![a-z])(?:{words})(?![a-z])", re.I | re.X)
    for name, words in _SUSPECT_WORDS.items()
}
# Clients request these paths without following a link.
_WELL_KNOWN_PATH = re.compile(r"/(?:robots\.txt|sitemap[\w.-]*\.xml(?:\.gz)?|\.well-known/.*)?")
# The last status is the highest of the last second, so that it does not depend on the order of rows.
_SERVED_PAGES_QUERY = """
SELECT host, path, count(*) FILTER (status = 200) AS served, count(DISTINCT address) FILTER (status = 200),
       min(time) FILTER (status = 200), max(time) FILTER (status = 200), max(time * 1000 + status) % 1000,
       bool_or(NOT robot), bool_or(referer_host != '' AND referer_path != path)
FROM requests WHERE page AND method = 'GET' AND NOT own GROUP BY ALL HAVING served > 0
"""


def find_orphans(
    config: Config,
    store: StoreBackend,
    log_filter: LogFilter = NO_FILTER,
    *,
    predicate: Callable[[Record], bool] | None = None,
    limit: int | None = None,
) -> list[Record]:
    """Return a record of `FIELDS` for each orphan in `log_filter`, suspect paths first.

    `reasons` contains `unlinked`, `direct` or both. Only the first `limit` records that satisfy `predicate`
    are held in memory.
    """
    with open_requests(config, log_filter) as requests:
        orphans = filter(predicate, _iter_orphans(requests, store) if requests else ())
        return heapq.nsmallest(limit, orphans, _get_sort_key) if limit else sorted(orphans, key=_get_sort_key)


def _iter_orphans(requests: LogBackend, store: StoreBackend) -> Iterator[Record]:
    # In a format without referers, every request would look direct.
    query = "SELECT host, bool_or(referer_logged) FROM requests GROUP BY host"
    has_referers: dict[str, bool] = dict(requests.iter_rows(query))
    crawled_origins = find_origins(store, has_referers)
    linked_paths = find_linked_pages(store, crawled_origins) if crawled_origins else set()
    rows = requests.iter_rows(_SERVED_PAGES_QUERY)
    for host, path, count, addresses, first, last, status, has_humans, is_referred in rows:
        is_linked = (get_host_aliases(host)[0], path) in linked_paths
        reasons = ["unlinked"] if host in crawled_origins and not is_linked else []
        # Robots send no referer even when they follow a link.
        if has_referers[host] and not is_referred and (has_humans or not is_linked):
            reasons.append("direct")
        if reasons and not _WELL_KNOWN_PATH.fullmatch(path):
            url = crawled_origins.get(host, f"http://{host}") + path
            statistics = count, addresses, format_timestamp(first), format_timestamp(last), status
            values = url, _classify_path(path), reasons, *statistics, host, path
            yield dict(zip(FIELDS, values, strict=True))


def queue_orphans(
    orphans: Iterable[Record], queue: Callable[[Iterable[str]], list[tuple[str, str]]]
) -> dict[str, str]:
    """Pass the URLs of `orphans` to `queue`, and return the reason for each URL that was not queued."""
    urls = [orphan["url"] for orphan in orphans]
    rejected = {url: "masked or shortened" for url in urls if "****" in url or ELLIPSIS in url}
    return rejected | dict(queue([url for url in urls if url not in rejected]))


def _classify_path(path: str) -> str | None:
    name = unquote(path.partition("?")[0])
    if name.endswith("~"):
        return "backup"
    return next((kind for kind, pattern in _SUSPECT_PATTERNS.items() if pattern.search(name)), None)


def _get_sort_key(orphan: Record) -> tuple[Any, ...]:
    unlinked = "unlinked" in orphan["reasons"]
    return not orphan["suspect"], not unlinked, -orphan["requests"], orphan["url"], orphan["site"]
