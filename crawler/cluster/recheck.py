"""Rechecks: fetching pages now, in a worker of their own, under the cluster's rate limits."""

import logging
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.control import find_url
from campuscrawl.cluster.processes import WORKER_COMMAND
from campuscrawl.cluster.triage import open_triage
from campuscrawl.errors import CampusError
from campuscrawl.findings import list_findings
from campuscrawl.findings.record import CLOSED_STATES
from campuscrawl.frontier.protocol import HostState
from campuscrawl.frontier.tasks import get_record_url
from campuscrawl.lists.site_limits import SiteLimitsResolver
from campuscrawl.localization import LocalizedError
from campuscrawl.store import Record, StoreBackend
from campuscrawl.store.records import iter_batches
from campuscrawl.store.tables import FINDINGS, PAGES, SKIPPED
from campuscrawl.urls import NormalizedUrl

logger = logging.getLogger(__name__)

#: The timeout of a recheck is this, plus, for each page, the host's delay for each of RECHECK_REQUESTS.
RECHECK_SECONDS = 120
RECHECK_REQUESTS = 8
#: Each page after the first adds this many seconds to the timeout.
EXTRA_PAGE_SECONDS = 15
#: The limit on the pages of one worker, whose ids are on its command line.
PAGES_PER_WORKER = 500


def recheck_url(context: WorkspaceContext, text: str) -> tuple[bool, list[Record]]:
    """Fetch one page and its follow-up requests.

    Return whether it was read, as opposed to skipped or answered with a server error, and its findings as
    `recheck_findings` does.
    """
    context.sync_lists()
    url, store = find_url(context, text), context.store
    if skip_reason := context.url_filter.get_skip_reason(url):
        reason = ": ".join(filter(None, skip_reason[:2]))
        raise LocalizedError("recheck_excluded", url=context.scanner.mask_url(url.href), reason=reason)
    if url.host in _list_paused_hosts(context, [url]):
        raise LocalizedError("recheck_paused", host=url.host)

    def get_records() -> list[Record]:
        records = [store.get(table, [url.id]).get(url.id, {}) for table in (PAGES, SKIPPED)]
        return [*records, *store.scan_records(FINDINGS, {"page": url.id})]

    before, confirmations = get_records(), _read_confirmations(store, [url.id])
    _fetch_pages(context, [url])
    after = get_records()
    if after == before:
        raise CampusError("The recheck stored no result; run `campus why` on the URL for its state.")
    page, skip = after[:2]
    was_stored = page.get("fetched_at") != before[0].get("fetched_at")
    was_read = was_stored and page["status"] < 500 and skip in (before[1], {})
    findings = list(list_findings(store, page=url.id, fix_days=context.config["CAMPUS_FIX_DAYS"]))
    return was_read, _attach_outcomes(store, findings, confirmations, {})


def recheck_findings(context: WorkspaceContext, findings: Sequence[Record]) -> list[Record]:
    """Fetch the pages of `findings`, and return the findings as they then are.

    Each has an `outcome`: `fixed`, `restricted`, `present`, or `unconfirmed` with a `cause`.
    """
    if not findings:
        raise LocalizedError("nothing_selected")
    context.sync_lists()
    store, urls = context.store, {}
    pages = store.get(PAGES, [finding["page"] for finding in findings], ["url", "address"])
    for finding in findings:
        # A host's `injected_resource` finding is stored under its root, but names a page with the resource.
        page = pages.get(finding["page"]) if finding["kind"] != "injected_resource" else None
        urls[finding["id"]] = find_url(context, get_record_url(page) if page else finding["url"])
    paused_hosts = _list_paused_hosts(context, list(urls.values()))
    causes = {id: "excluded" for id, url in urls.items() if context.url_filter.get_skip_reason(url)}
    causes |= {id: "paused" for id, url in urls.items() if url.host in paused_hosts}
    before = _read_confirmations(store, [finding["page"] for finding in findings])
    _fetch_pages(context, list({url.id: url for id, url in urls.items() if id not in causes}.values()))
    hosts = {finding["host"] for finding in findings}
    updated = {finding["id"]: finding for finding in open_triage(context).load_findings(hosts)}
    return _attach_outcomes(store, [updated[id] for id in urls if id in updated], before, causes)


def _list_paused_hosts(context: WorkspaceContext, urls: Sequence[NormalizedUrl]) -> set[str]:
    snapshot = context.frontier.get_snapshot()
    if snapshot.crawl.paused:
        raise LocalizedError("recheck_cluster_paused")
    return {host.name for host in snapshot.hosts if host.paused} & {url.host for url in urls}


def _read_confirmations(store: StoreBackend, page_ids: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Return the state of each finding of `page_ids`, with the time at which a fetch last confirmed it."""
    pages, confirmations = store.get(PAGES, page_ids, ["fetched_at", "unread"]), {}
    for finding in store.scan_records(FINDINGS, {"page": list(page_ids)}):
        page = pages.get(finding["page"], {})
        # A fixed finding is not written again, so a later read of its page has the time.
        fixed_time = finding["checked_at"] if not page or page.get("unread") else page["fetched_at"]
        times = {"open": finding["last_seen"], "restricted": finding["checked_at"], "fixed": fixed_time}
        confirmations[finding["id"]] = finding["state"], times[finding["state"]]
    return confirmations


def _attach_outcomes(
    store: StoreBackend, findings: list[Record], before: Mapping[str, object], causes: Mapping[str, str]
) -> list[Record]:
    """Return `findings` with `outcome` and `cause`. `before` is the earlier `_read_confirmations`."""
    after, results = _read_confirmations(store, [finding["page"] for finding in findings]), []
    for finding in findings:
        id, state = finding["id"], finding["state"]
        is_confirmed = after.get(id) != before.get(id)
        cause = causes.get(id) or finding["unconfirmed"] or (None if is_confirmed else "not_checked")
        outcome = "unconfirmed" if cause else state if state in CLOSED_STATES else "present"
        results.append(finding | {"outcome": outcome, "cause": cause})
    return results


def _fetch_pages(context: WorkspaceContext, urls: Sequence[NormalizedUrl]) -> None:
    from campuscrawl.logs import update_exposures

    if not urls:
        return
    resolver = SiteLimitsResolver(context.config)
    hosts = {host.name: host for host in context.frontier.get_snapshot().hosts}

    def get_delay(url: NormalizedUrl) -> float:
        host = hosts.get(url.host) or HostState(url.host)
        return max(resolver.get_limits(url).delay, host.delay / 1000, host.floor / 1000)

    try:
        for batch in iter_batches(urls, PAGES_PER_WORKER):
            stored = context.store.get(PAGES, [url.id for url in batch], [])
            # An id keeps a URL that holds a sensitive value off the command line.
            targets = [url.id if url.id in stored else url.href for url in batch]
            seconds = EXTRA_PAGE_SECONDS * (len(batch) - 1) + RECHECK_REQUESTS * sum(map(get_delay, batch))
            _run_worker(context, targets, RECHECK_SECONDS + seconds)
        try:
            update_exposures(context.config, context.store, urls[0].id if len(urls) == 1 else None)
        except CampusError as error:
            logger.warning("The exposure was not updated: %s", error)
    finally:
        open_triage(context).publish_changes({url.host for url in urls})


def _run_worker(context: WorkspaceContext, targets: Sequence[str], timeout: float) -> None:
    command = [*WORKER_COMMAND, "-a", "recheck=" + "\n".join(targets), "-L", "WARNING"]
    with subprocess.Popen(command, cwd=context.local_config.root) as worker:
        try:
            status = worker.wait(timeout)
        except subprocess.TimeoutExpired:
            # SIGTERM first, so that the worker cancels its reservation.
            worker.terminate()
            with suppress(subprocess.TimeoutExpired):
                worker.wait(5)
            worker.kill()
            raise CampusError(
                f"The recheck did not finish in {timeout:.0f} s: the host is slow or has requested a delay."
            ) from None
    if status:
        raise CampusError(f"The recheck worker exited with status {status}; run `campus doctor`.")
