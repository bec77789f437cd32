"""Detects defacement, hidden links and cloaking, and records each page's external resources."""

from campuscrawl import tampering
from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.pipelines.base import PagePipeline, run_by_size
from campuscrawl.reading.document import Document
from campuscrawl.sensitive.results import Detection, is_confidential
from campuscrawl.store import Record
from campuscrawl.tampering.cloaking import check_scripts
from campuscrawl.tampering.page_signature import is_placeholder_page
from campuscrawl.tampering.resources import list_external_resources
from campuscrawl.tampering.site_scripts import is_script

#: Besides its home page and seeds, at most this many pages of a site are compared across client profiles.
COMPARED_PAGES = 3
MAX_RESOURCE_URL_LENGTH = 150


class TamperingPipeline(PagePipeline):
    """Compare the page with its stored baseline, and select pages of `CAMPUS_OWN_SITES` for a comparison."""

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        await run_by_size(self._inspect_page, context)
        url, depth = context.lease.url, context.lease.task.depth
        if page["status"] != 200 or page["format"] != "html" or not self._policy.own_sites.get(url):
            return
        # A page with a finding is always compared again, or a cloaking finding could never be closed.
        if tampering.is_home(url) or not depth or page["flagged"]:
            context.comparison_id = f"disguise {url.id}"
        elif depth == 1:
            context.comparison_id = f"disguise {url.origin} {int(url.id, 16) % COMPARED_PAGES}"

    def _inspect_page(self, page: PageItem, context: PageContext) -> None:
        document, url, previous = context.document, context.lease.url, context.previous_record
        if document is None:
            return
        is_html_page = page["status"] == 200 and document.format == "html" and not context.redirect_target
        is_text_file = page["status"] == 200 and document.format in ("text", "csv", "json")
        domains, scanner = self._policy.url_filter.scope.domains, self._policy.scanner
        detections: list[Detection] = []
        script_sources = []
        if is_text_file and is_script(url, page["source"], context.headers["content_type"]):
            script_sources = [document.text]
            # Code is not searchable content.
            page["text"] = None
            detections += filter(None, [check_scripts(script_sources, None, url, scanner, domains)])
        # A home page may be replaced by a redirect, and any page by plain text.
        elif is_html_page or context.redirect_target or (is_text_file and _was_page(previous)):
            detections = tampering.inspect_page(document, url, scanner, previous, domains)
            if any(is_confidential(each.kind, each.severity) for each in context.detections):
                # A defacement's sample quotes the text.
                detections = [
                    d._replace(sample=page["title"]) if d.kind == "defacement" else d for d in detections
                ]
        context.detections += detections
        page["flagged"] = page["flagged"] or bool(detections)
        is_compared = is_html_page or (is_text_file and any(d.kind == "defacement" for d in detections))
        page.update(
            tampering.build_baseline(document if is_compared else None, url, previous, context.detections)
        )
        if document.resources or document.scripts or script_sources or "baseline" in page:
            self._record_resources(page, document, context, script_sources)

    def _record_resources(
        self, page: PageItem, document: Document, context: PageContext, script_sources: list[str]
    ) -> None:
        """Set `baseline.resources`. An error, an unread page or an outage notice removes no resource."""
        baseline, policy = page.get("baseline", {}), self._policy
        resources = baseline.pop("resources", {})
        if resources and not _may_hide_resources(page, document):
            resources = {}
        if page["status"] == 200:
            domains = policy.url_filter.scope.domains
            for key, target in list_external_resources(
                document, context.lease.url, domains, script_sources
            ).items():
                masked_url = policy.mask_url(target.href.partition("?")[0])[:MAX_RESOURCE_URL_LENGTH]
                resources = resources | {policy.scanner.hash_value(key): [key.partition(" ")[0], masked_url]}
        if resources:
            page["baseline"] = baseline | {"resources": resources}


def _was_page(previous_record: Record | None) -> bool:
    record = previous_record or {}
    return record.get("format") == "html" or "has_claim" in (record.get("baseline") or {})


def _may_hide_resources(page: PageItem, document: Document) -> bool:
    """Return whether the response is not the whole page, so that its earlier resources may remain."""
    if page["status"] >= 400:
        return page["status"] not in (404, 410)
    if document.unread and document.unread[0].reason != "image_only":
        return True
    if page["status"] >= 300:
        return page["status"] not in (301, 308)
    return not document.links and not document.has_password_field and is_placeholder_page(document)
