"""Detects cloaking by fetching a few of the operator's own pages as a search bot and as a phone."""

from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.rendering import get_page_renderer
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import LeaseInterruptedError, Retry
from campuscrawl.engine.services import get_engine_services
from campuscrawl.findings import PageObservation
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.frontier.tasks import ComparisonTask, PageTask
from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection
from campuscrawl.store import Record, WriteOperation
from campuscrawl.store.tables import PAGES
from campuscrawl.tampering import CLIENT_PROFILES, compare_profile_response
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import NormalizedUrl


class ProfileComparator:
    """Compare each profile's response with the stored page. The profiles' results are reported together."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._frontier, self._leases = engine.frontier, engine.leases
        self._policy, self._reader, self._writer = services.policy, services.reader, services.writer
        self._renderer = get_page_renderer(crawler)

    async def compare_response(self, context: PageContext, response: Response) -> None:
        lease, page, policy = context.lease, context.previous_record, self._policy
        task: ComparisonTask = lease.task
        if page and not task.detection:
            try:
                document = await self._read_response(response, lease.url, page)
            except LeaseInterruptedError:
                self._leases.complete_lease(lease, Retry())
                return
            task.detection = (
                compare_profile_response(
                    list(CLIENT_PROFILES)[task.profile_index],
                    document if response.status == 200 else None,
                    next((link.url for link in document.links if link.kind == "redirect"), None),
                    lease.url,
                    page,
                    policy.scanner,
                    policy.url_filter.scope.domains,
                )
                or ()
            )
        task.is_inconclusive |= response.status >= 400
        if task.profile_index + 1 < len(CLIENT_PROFILES):
            task.profile_index, task.retry_counts = task.profile_index + 1, {}
            self._leases.complete_lease(lease, Retry())
        elif page and (task.detection or (page["flagged"] and not task.is_inconclusive)):
            self._report_result(task, page)

    async def _read_response(self, response: Response, url: NormalizedUrl, page: Record) -> Document:
        """Render `response` if `page` was rendered, since a shell would seem to be another page."""
        if not page.get("rendered"):
            return await self._reader.read_document(response, url)
        return (await self._renderer.read_page(response, url, PageTask(url.href), is_required=True)).document

    def _report_result(self, task: ComparisonTask, page: Record) -> None:
        detections = []
        if task.detection:
            kind, severity, hashes, *rest = task.detection
            detections.append(Detection(kind, severity, tuple(hashes), *rest))
        scanner = self._policy.scanner
        signature = ContentSigner(scanner.hash_value, scanner.has_words).get_page_signature(page).encode()
        observed = {**page, "fetched_at": format_timestamp(self._frontier.now / 1000)}
        self._writer.add_write(WriteOperation("patch", PAGES, {"id": page["id"], "flagged": True}))
        self._writer.add_observation(
            PageObservation(observed, detections, signature=signature, kinds=["cloaking"])
        )
