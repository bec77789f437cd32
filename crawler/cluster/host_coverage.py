"""A workspace's coverage, from its store, its seeds and the frontier's queues."""

import logging

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.membership import UNFINISHED_STATES
from campuscrawl.errors import CampusError
from campuscrawl.findings.coverage import compute_coverage, select_incomplete
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.frontier.protocol import MAINTENANCE_HOST
from campuscrawl.store import Record
from campuscrawl.watch.state import is_watch
from campuscrawl.watch.status import count_backlog

logger = logging.getLogger(__name__)

#: The limit on the hosts that a crawl's summary names.
MAX_SUMMARY_HOSTS = 20


def read_coverage(workspace: WorkspaceContext) -> list[Record]:
    """Return the row of `compute_coverage` for each host of `workspace`."""
    snapshot, url_filter = workspace.frontier.get_snapshot(), workspace.url_filter
    starts = (seed.start for seed in url_filter.scope.seeds)
    seed_hosts = {url.host for url in starts if not url_filter.get_skip_reason(url)}
    queued_counts = {
        workspace.scanner.mask_text(host.name): count
        for host in snapshot.hosts
        if host.name != MAINTENANCE_HOST and (count := host.queued + host.parked + host.active)
    }
    state = snapshot.crawl.state
    if is_watch(snapshot.crawl) and not count_backlog(snapshot):
        queued_counts = {}  # They are checks of stored pages.
    return compute_coverage(
        workspace.store,
        seed_hosts,
        queued_counts if state in UNFINISHED_STATES else {},
        is_damaged=state == "damaged",
    )


def format_coverage_total(coverage: list[Record]) -> str:
    return MessageCatalog("en").format_coverage_total(coverage)


def log_coverage(workspace: WorkspaceContext) -> None:
    """Log the incomplete hosts with their reasons, and then each reason's remedy once."""
    try:
        coverage = read_coverage(workspace)
    except CampusError as error:
        logger.warning("The coverage is unknown: %s", error)
        return
    logger.info("%s", format_coverage_total(coverage))
    incomplete = select_incomplete(coverage)
    for row in incomplete[:MAX_SUMMARY_HOSTS]:
        counts = ", ".join(f"{gap['count']:,} {gap['reason']}" for gap in row["reasons"])
        logger.info("Incomplete: %s (%s).", row["host"], counts)
    if remaining_rows := incomplete[MAX_SUMMARY_HOSTS:]:
        logger.info("`campus coverage` lists %d more incomplete hosts.", len(remaining_rows))
    catalog = MessageCatalog("en")
    for reason in sorted({gap["reason"] for row in incomplete for gap in row["reasons"]}):
        logger.info("Remedy for %s: %s", reason, catalog.format_remedy(reason, "HOST"))
