"""Opens and closes findings. It runs before any user's pipeline, which therefore cannot lose one."""

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from campuscrawl.crawl.control_requests import ControlClient
from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import LeaseInterruptedError, Retry
from campuscrawl.engine.services import get_engine_services
from campuscrawl.findings import PageObservation
from campuscrawl.findings.lifecycle import needs_verdict
from campuscrawl.findings.record import compute_finding_id, remove_body_text
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.findings.signed_urls import get_unsigned_url
from campuscrawl.findings.snapshot import create_snapshot
from campuscrawl.findings.verification import FixVerifier, VerificationCase, get_response_key
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.pipelines.base import PagePipeline
from campuscrawl.sensitive.results import is_confidential
from campuscrawl.store import Record, WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.tampering import host_baseline

#: Milliseconds for which the list of stored kinds of finding is reused.
KINDS_LIFETIME = 600_000
#: A text whose length changed by no more than this, under the same title, differs by a counter or a date.
MAX_COUNTER_CHANGE = 2


class FindingsPipeline(PagePipeline):
    """Record the page's detections, and verify with control requests any response that lacks earlier ones.

    A response that an unhealthy site gave is dropped, so that it does not replace the stored page.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        engine, policy = get_engine_services(crawler), self._policy
        self._frontier, self._leases, self._run_blocking = (
            engine.frontier,
            engine.leases,
            engine.supervisor.run_blocking,
        )
        self._workspace = get_crawl_services(crawler).workspace
        self._controls = controls = ControlClient(crawler)
        self._signer = ContentSigner(
            lambda value: policy.scanner.hash_value(value), lambda text: policy.scanner.has_words(text)
        )
        self._verifier = FixVerifier(
            self._signer, controls.fetch_snapshot, controls.find_candidates, controls.get_page
        )
        self._stored_kinds, self._kinds_expiry = set[str](), 0

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        if context.is_session_copy:
            return
        findings = await self._load_findings(page, context)
        if context.document is None:
            # The request for a flagged page is unconditional, so its 304 is the server's error.
            if findings:
                self._writer.add_observation(
                    PageObservation(dict(page), (), {f["kind"]: "error" for f in findings})
                )
            return
        if (
            findings
            or context.detections
            or page["text"] is None
            or _is_changed(page, context.previous_record)
        ):
            try:
                await self._verify_page(page, context, findings)
            except LeaseInterruptedError:
                self._leases.complete_lease(context.lease, Retry())
                raise DropItem(
                    "Its control request was interrupted; it is fetched again.", log_level="DEBUG"
                ) from None
        if context.lease.skip_reason:
            raise DropItem("The site is unhealthy, so the stored page is kept.", log_level="DEBUG")

    async def _verify_page(self, page: PageItem, context: PageContext, findings: list[Record]) -> None:
        lease, previous, detections, status = (
            context.lease,
            context.previous_record,
            context.detections,
            page["status"],
        )
        assert context.document is not None
        snapshot = create_snapshot(
            lease.url,
            status,
            context.body,
            context.document,
            title=page["title"],
            text=context.text,
            detections=detections,
            is_framed=context.is_framed,
        )
        # A leak or spam is reported, and stored, whatever else the site serves.
        certain = [
            d for d in detections if d.severity != "low" and (d.kind, d.severity) != ("defacement", "medium")
        ]
        shows_content = status == 200 and any(detection.location != "URL" for detection in certain)
        # A page that this worker cannot render says nothing about its site's health.
        is_suspect = _is_changed(page, previous) and not shows_content and page["unread"] != "needs_browser"
        if previous and is_suspect and status == 200:
            previous = {**previous, "text": None, **(await self._controls.get_page(page["id"]) or {})}
        case = VerificationCase(
            snapshot,
            page["fetched_at"],
            lease.task.referrer or (previous and previous.get("referrer")) or "",
            previous if is_suspect else None,
            [finding for finding in findings if needs_verdict(finding, detections, status)],
            lease.task.is_recheck,
            previous["crawl"] if previous else None,
        )
        verdicts, skip_reason = await self._verifier.verify_response(case)
        if not lease.is_active:
            return
        patch = {}
        if skip_reason and previous:
            detections = certain
            verdicts = {
                finding["kind"]: "error" if status >= 500 else "outage" for finding in findings
            } | verdicts
            cause = "" if skip_reason == "server_error" else ", and no control request showed a healthy site"
            lease.skip_reason = SkipReason(
                skip_reason, f"it answered {status}{cause}; the earlier page is kept"
            )
            if skip_reason == "outage":
                patch["outage_since"] = previous.get("outage_since") or page["fetched_at"]
        still_open = [
            f
            for f in case.findings
            if f["state"] == "open" and verdicts.get(f["kind"]) not in ("fixed", "restricted")
        ]
        if any(is_confidential(finding["kind"], finding["severity"]) for finding in still_open):
            remove_body_text(page)
        signature = (
            self._signer.sign_snapshot(snapshot).encode() if detections or page["text"] is None else None
        )
        if page["text"] is None:
            page["signature"] = signature
        if detections or verdicts:
            page["flagged"] = True
            key = get_response_key(snapshot, self._signer)
            self._writer.add_observation(PageObservation(dict(page), detections, verdicts, signature, key))
            self._stored_kinds.update(detection.kind for detection in detections)
            # A later pipeline may drop the item, and leave the stored page as it is.
            if previous and not previous.get("flagged"):
                patch["flagged"] = True
        if patch:
            self._writer.add_write(WriteOperation("patch", PAGES, {"id": page["id"], **patch}))

    async def _load_findings(self, page: PageItem, context: PageContext) -> list[Record]:
        """Return the page's findings that are not fixed. A page that a pipeline dropped has no record."""
        previous, store, is_recheck = (
            context.previous_record,
            self._workspace.store,
            context.lease.task.is_recheck,
        )
        if not (
            previous.get("flagged") if previous else self._frontier.crawl_metadata["repeat"] or is_recheck
        ):
            return []
        # A search costs more than a lookup by id, but a finding under a new token has its first URL's id.
        if is_recheck or context.lease.task.periodic_id or get_unsigned_url(page["url"]):
            findings = await self._run_blocking(
                lambda: list(store.scan_records(FINDINGS, {"page": page["id"]}))
            )
        else:
            if self._frontier.now >= self._kinds_expiry:
                kinds = await self._run_blocking(lambda: store.count_records(FINDINGS, "kind"))
                self._stored_kinds |= {"word", "cloaking", *kinds}
                self._kinds_expiry = self._frontier.now + KINDS_LIFETIME
            ids = [compute_finding_id(page["id"], kind) for kind in self._stored_kinds]
            findings = list((await self._run_blocking(lambda: store.get(FINDINGS, ids))).values())
        # A host's finding of injected resources depends on all its pages; `ResourceTracker` closes it.
        return [f for f in findings if f["state"] != "fixed" and f["kind"] != host_baseline.KIND]


def _is_changed(page: Record, previous: Record | None) -> bool:
    if previous is None:
        return False
    if any(page[name] != previous.get(name) for name in ("status", "title", "format")):
        return True
    return bool(abs(page["length"] - (previous.get("length") or 0)) > MAX_COUNTER_CHANGE)
