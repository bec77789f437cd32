"""Skip records whose rule has been lifted since they were written."""

from collections import Counter

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.frontier.tasks import get_record_url
from campuscrawl.lists.url_filter import SkipReason, UrlFilter
from campuscrawl.store import Record
from campuscrawl.store.records import iter_batches
from campuscrawl.store.skips import LINK_SKIP_REASONS, is_superseded
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl, parse_url


def reevaluate_skip(url_filter: UrlFilter, url: NormalizedUrl, skip: Record) -> SkipReason | None:
    """Return why `url_filter` would skip the `url` of `skip` now, or None if its rule has been lifted."""
    match skip["reason"]:
        case "out_of_scope" | "blacklisted" | "depth_limit":
            is_lifted = True
        case "trap" | "interface":
            is_lifted = bool(url_filter.exempt.get(url)) or url.id in url_filter.scope.starts
        case "nofollow":
            is_lifted = url_filter.is_audited(url) or url.id in url_filter.scope.starts
        case _:
            is_lifted = False
    if not is_lifted:
        return SkipReason(skip["reason"], skip["detail"], skip.get("pattern", ""))
    return url_filter.get_skip_reason(url, skip["depth"], sitemap=skip.get("sitemap", False))


def publish_lifted_counts(workspace: WorkspaceContext) -> None:
    """Store how many URLs of the running crawl's skip counters are no longer skipped for that reason.

    The frontier's counters only increase, so `read_status` subtracts these counts.
    """
    store, url_filter = workspace.store, workspace.url_filter
    crawl = workspace.frontier.get_snapshot(details=False).crawl
    counts: Counter[str] = Counter()
    where = {"crawl": crawl.number, "reason": list(LINK_SKIP_REASONS)}
    for skips in iter_batches(store.scan_records(SKIPPED, where)):
        pages = store.get(PAGES, [skip["id"] for skip in skips], ["crawl", "fetched_at"])
        for skip in skips:
            url = parse_url(get_record_url(skip))
            if is_superseded(skip, pages.get(skip["id"])) or not (
                url and reevaluate_skip(url_filter, url, skip)
            ):
                counts[f"skipped:{skip['reason']}"] += 1
                if "pattern" in skip:
                    counts[f"trap\t{skip['pattern']}\t{skip['detail']}"] += 1
    workspace.shared_config.update_mapping("lifted", lambda _: {crawl.token: counts})
