"""Detects exact and near duplicates across the cluster."""

from scrapy.crawler import Crawler

from campuscrawl.crawl.fingerprints import PageFingerprint
from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.pipelines.base import PagePipeline
from campuscrawl.store import WriteOperation
from campuscrawl.store.tables import PAGES


class FingerprintPipeline(PagePipeline):
    """Set `fingerprint`, `duplicate_of` and `duplicate`.

    `TrapDetectionMiddleware` has looked each 2xx page up in the index, in one sync with its own lookups.
    It leaves out a page that the watch checks again.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._index = get_crawl_services(crawler).content_index

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        document, lookup, url = context.document, context.content_lookup, context.lease.url
        if document is None:
            fingerprint = PageFingerprint(page["id"], page["url"], page.get("canonical_id") or "")
            lookup = await self._index.add_unchanged_page(fingerprint, page["fingerprint"])
            if page["duplicate"] == "exact":
                page.update(duplicate_of=None, duplicate=None)
        elif lookup is None:
            text = context.text.encode(errors="replace")
            page["fingerprint"] = self._index.compute_content_digest(document, text, context.body)
            previous = context.previous_record
            if context.lease.task.periodic_id and previous and previous["fingerprint"] == page["fingerprint"]:
                page.update(duplicate_of=previous["duplicate_of"], duplicate=previous["duplicate"])
            return
        page["fingerprint"] = lookup.digest
        if lookup.original.id != url.id and (context.body if document else page["format"]):
            self._mark_duplicate(context, lookup.original, "exact")
            return
        for other in lookup.similar_pages:
            # A short article in a long template resembles every other, but has content of its own.
            if not context.has_distinct_content or not other.is_on_site(url):
                self._mark_duplicate(context, other, "near")
                return

    def _mark_duplicate(self, context: PageContext, original: PageFingerprint, kind: str) -> None:
        if original.canonical_id != context.item["id"]:
            context.item.update(duplicate_of=self._policy.mask_url(original.url), duplicate=kind)
            return
        # The page that came first names this one as its canonical URL, so it is the duplicate.
        masked_url = self._policy.mask_task_urls(context.lease.task)[0]
        patch = WriteOperation(
            "patch", PAGES, {"id": original.id, "duplicate_of": masked_url, "duplicate": kind}
        )
        self._writer.call_after_commit(lambda: self._writer.add_write(patch))
