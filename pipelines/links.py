"""Records what a page's links depend on. The spider's requests queue them right after the item."""

from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem

from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.engine.active_lease import Ack
from campuscrawl.engine.services import get_engine_services
from campuscrawl.pipelines.base import PagePipeline


class LinksPipeline(PagePipeline):
    """Set `cookies`, and drop a page that is kept only for its links."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._leases = get_engine_services(crawler).leases

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        document, lease = context.document, context.lease
        if context.is_session_copy:
            self._leases.complete_lease(lease, Ack())
            raise DropItem("It is a stored page under another session id.", log_level="DEBUG")
        if document and lease.task.is_attachment and lease.task.cookies:
            page["cookies"] = "needs"
        elif document and lease.cookies and any(link.kind == "attachment" for link in document.links):
            page["cookies"] = "gives"
