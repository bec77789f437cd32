"""The operator's commands to the cluster, shared by the CLI and the console."""

from dataclasses import replace

from campuscrawl.cluster.backup import apply_pauses
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.membership import UNFINISHED_STATES
from campuscrawl.cluster.status import CrawlStatus, read_status
from campuscrawl.frontier.protocol import (
    MAINTENANCE_HOST,
    FrontierBackend,
    SyncRequest,
)
from campuscrawl.frontier.tasks import PageTask, build_record_task, get_record_url
from campuscrawl.localization import LocalizedError, Translator
from campuscrawl.store.lookup import resolve_stored_url
from campuscrawl.store.tables import PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.patterns import SitePattern

MAX_NAMED_HOSTS = 5


def set_paused(frontier: FrontierBackend, paused: bool, host: str | None, translator: Translator) -> str:
    """Pause or resume `host`, or the cluster if `host` is None. Return a message that states the effect.

    A pause persists across crawls. The cluster's pause and each host's are independent.
    """
    name = MAINTENANCE_HOST
    if host is not None:
        try:
            site = SitePattern.parse(host)
        except ValueError as error:
            raise LocalizedError("invalid_host", host=host, cause=error) from None
        if site.regex or site.subdomains:
            raise LocalizedError("not_one_host", host=host)
        name = site.host
    status = read_status(frontier)
    paused_hosts = [each["host"] for each in status["hosts"] if each["paused"]]
    was_paused = name in paused_hosts if name else status["paused"]
    apply_pauses(frontier, [(name, paused)])
    if paused:
        return translator("control", "host_paused" if name else "paused", host=name)
    obstacles = describe_obstacles(read_status(frontier), translator)
    if not was_paused:
        outcome = "host_not_paused" if name else "not_paused"
    elif obstacles:
        outcome = "host_pause_lifted" if name else "pause_lifted"
    else:
        outcome = "host_resumed" if name else "resumed"
    if paused_hosts and not name:
        examples = ", ".join(paused_hosts[:MAX_NAMED_HOSTS])
        obstacles.append(translator("control", "hosts_still_paused", count=len(paused_hosts), hosts=examples))
    return " ".join([translator("control", outcome, host=name), *obstacles])


def describe_obstacles(status: CrawlStatus, translator: Translator) -> list[str]:
    """Return a sentence for each condition of `status` that keeps the cluster from sending requests."""
    conditions = {
        "no_worker": not status["workers"],
        "still_paused": status["paused"],
        "window_closed": status["next_window_at"],
    }
    return [translator("control", name) for name, is_true in conditions.items() if is_true]


def stop_crawl(frontier: FrontierBackend) -> bool:
    """Make every worker complete its leases and exit. Return whether a crawl was unfinished."""
    crawl = frontier.get_snapshot(details=False).crawl
    if unfinished := crawl.state in UNFINISHED_STATES:
        frontier.sync_batch(SyncRequest(crawl=crawl.token, state="stopped"))
    return unfinished


def find_url(context: WorkspaceContext, text: str) -> NormalizedUrl:
    """Return the URL that `text` identifies. `text` may be masked or lack a scheme."""
    url = parse_url(text if "://" in text else f"http://{text}")
    if url is None:
        raise LocalizedError("invalid_url", url=context.scanner.mask_url(text))
    if "**" in url.href:
        for table in (PAGES, SKIPPED):
            records = context.store.scan_records(table, {"host": url.host}, ["url", "address"])
            if found := next((r for r in records if r["url"] in (text, url.href)), None):
                url = parse_url(get_record_url(found)) or url
                break
    return resolve_stored_url(context.store, url)


def build_recheck_task(context: WorkspaceContext, page_id_or_url: str) -> PageTask:
    """Return the task that rechecks a page, or its referring article if it needs that article's cookie."""
    page = context.store.get(PAGES, [page_id_or_url]).get(page_id_or_url)
    url = find_url(context, get_record_url(page) if page else page_id_or_url)
    task = build_record_task(page) if page else PageTask(url.href)
    article_url = parse_url(task.referrer) if page and page.get("cookies") == "needs" else None
    article = article_url and context.store.get(PAGES, [article_url.id]).get(article_url.id)
    task = build_record_task(article) if article else task
    assert isinstance(task, PageTask)
    return replace(task, is_recheck=True, attachment_url=url.href if article else "")
