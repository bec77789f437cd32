"""Each host's coverage: whether it was read completely and, if not, the reasons and their remedies.

The result fails closed: a host without a page that was read is incomplete, and an unknown reason is a gap.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from campuscrawl.findings.fix_verification import LOGIN_ADDRESS
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.reading.ocr import PICTURE_EXTENSIONS
from campuscrawl.store.protocol import Record, StoreBackend, ValueRange
from campuscrawl.store.records import iter_batches
from campuscrawl.store.skips import is_superseded
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import parse_url

#: The skip reasons that hide no content of a host in scope.
_IGNORED_REASONS = {"out_of_scope", "blacklisted", "action", "interface"}
#: The skip details that show that a URL does not exist, or has no text.
_IGNORED_DETAILS = {
    "it has status 404", "it has status 410", "a relative link on an error page", "a picture without text",
}  # fmt: skip
_GONE_STATUSES = (404, 410)
_STATUS_REASONS = {401: "login", 403: "forbidden", 407: "server_error", 408: "server_error",
                   421: "server_error", 429: "host_refusing"}  # fmt: skip
_SKIP_BATCH_SIZE = 2000

#: A host, a reason and a number of URLs.
Gap = tuple[str, str, int]


def compute_coverage(
    store: StoreBackend,
    seed_hosts: Collection[str],
    queued_counts: Mapping[str, int],
    *,
    is_damaged: bool = False,
) -> list[Record]:
    """Return a row for each host, with `coverage`, `reasons`, and its counts of pages and skipped URLs.

    `queued_counts` counts each host's unfetched URLs. `is_damaged` means that the crawl lost data.
    """
    pages = store.count_records(PAGES, "host")
    errors = store.count_records(PAGES, "host", {"status": ValueRange(400)})
    unread = Counter(pages) - Counter(store.count_records(PAGES, "host", {"unread": None}))
    skipped: dict[str, dict[str, int]] = defaultdict(dict)
    skip_reasons = store.count_records(SKIPPED, "reason").keys()
    for reason in sorted(skip_reasons - {"out_of_scope"}):
        for host, count in store.count_records(SKIPPED, "host", {"reason": reason}).items():
            skipped[host][reason] = count

    gaps: dict[str, Counter[str]] = defaultdict(Counter)
    for host, reason, count in (
        *_iter_page_gaps(store),
        *_iter_skip_gaps(store, skip_reasons - _IGNORED_REASONS),
        *((host, "unfinished", count) for host, count in queued_counts.items() if count),
    ):
        gaps[host][reason] += count
    # Crawls are numbered from 1. A page from a web root scan does not show that its host was crawled.
    read_hosts = set(
        store.count_records(PAGES, "host", {"status": ValueRange(200, 300), "crawl": ValueRange(1)})
    )
    alias_hosts = set()
    for host, target in _iter_redirects(store):
        if LOGIN_ADDRESS.search(target):
            gaps[host]["login"] += 1
        elif (url := parse_url(target)) and url.host != host and url.host in pages:
            alias_hosts.add(host)  # Its content is the target's, which has a row of its own.

    catalog, rows = MessageCatalog("en"), []
    for host in sorted({*pages, *gaps, *seed_hosts}):
        reasons = gaps[host]
        if not reasons and host not in read_hosts and host not in alias_hosts:
            reasons["no_pages"] = pages.get(host, 1)
        if is_damaged:
            reasons["damaged"] = pages.get(host, 1)
        rows.append(
            {
                "host": host,
                "coverage": "incomplete" if reasons else "complete",
                "reasons": [
                    {"reason": reason, "count": count, "remedy": catalog.format_remedy(reason, host)}
                    for reason, count in sorted(reasons.items(), key=lambda item: (-item[1], item[0]))
                ],
                "pages": pages.get(host, 0),
                "errors": errors.get(host, 0),
                "unread": unread[host],
                "skipped": skipped[host],
            }
        )
    return rows


def select_incomplete(coverage: list[Record]) -> list[Record]:
    """Return the incomplete rows of `coverage`: hosts without a page first, then by their number of gaps."""
    return sorted(
        (row for row in coverage if row["reasons"]),
        key=lambda row: (bool(row["pages"]), -sum(gap["count"] for gap in row["reasons"])),
    )


def _iter_page_gaps(store: StoreBackend) -> Iterator[Gap]:
    """Yield the counts of unread pages and error responses, with one aggregation for each reason."""
    statuses = [status for status in store.count_records(PAGES, "status") if status not in _GONE_STATUSES]
    conditions: list[tuple[str, Record]] = [
        (reason, {"unread": reason, "status": statuses})
        for reason in filter(None, store.count_records(PAGES, "unread"))
    ]
    for status in statuses:
        if status and status >= 400:
            reason = _STATUS_REASONS.get(status, "server_error" if status >= 500 else "client_error")
            conditions.append((reason, {"unread": None, "status": status}))
    for reason, where in conditions:
        for host, count in store.count_records(PAGES, "host", where).items():
            yield host, reason, count


def _iter_skip_gaps(store: StoreBackend, reasons: Collection[str]) -> Iterator[Gap]:
    """Yield the counts of the URLs skipped for one of `reasons` whose content no stored page has."""
    fields = ["url", "host", "reason", "detail", "crawl", "at"]
    skips = filter(_may_hide_content, store.scan_records(SKIPPED, {"reason": list(reasons)}, fields))
    counts: Counter[tuple[str, str]] = Counter()
    for batch in iter_batches(skips, _SKIP_BATCH_SIZE):
        pages = store.get(PAGES, [skip["id"] for skip in batch], ["crawl", "fetched_at", "unread"])
        for skip in batch:
            page, reason = (
                pages.get(skip["id"]),
                "image_only" if skip["reason"] == "media" else skip["reason"],
            )
            if not is_superseded(skip, page) and not (page and page.get("unread") == reason):
                counts[skip["host"], reason] += 1
    return ((host, reason, count) for (host, reason), count in counts.items())


def _may_hide_content(skip: Record) -> bool:
    if skip.get("detail") in _IGNORED_DETAILS:
        return False
    # Format version 1 skipped every picture as `media`.
    return skip["reason"] != "media" or skip["url"].rpartition(".")[2].lower() in PICTURE_EXTENSIONS


def _iter_redirects(store: StoreBackend) -> Iterator[tuple[str, str]]:
    """Yield the host and the target of each redirect, except from a login URL, which has no content."""
    for page in store.scan_records(PAGES, {"status": ValueRange(300, 400)}, ["url", "host", "redirect"]):
        if page.get("redirect") and not LOGIN_ADDRESS.search(page["url"]):
            yield page["host"], page["redirect"]
