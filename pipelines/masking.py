"""Detects sensitive values. No content reaches an item before this pipeline has masked it."""

import re

from campuscrawl.crawl.items import PageContext, PageItem
from campuscrawl.engine.robots_rules import is_disallowed
from campuscrawl.findings.record import remove_body_text
from campuscrawl.pipelines.base import PagePipeline, run_by_size
from campuscrawl.sensitive.results import is_confidential

_LONG_NUMBER = re.compile(r"\d[\d -]{8}")


class MaskingPipeline(PagePipeline):
    """Scan the document, and fill in the page's URL, title, text and links, masked."""

    async def process_page(self, page: PageItem, context: PageContext) -> None:
        await run_by_size(self._mask_page, context)

    def _mask_page(self, page: PageItem, context: PageContext) -> None:
        document, url, task, policy = context.document, context.lease.url, context.lease.task, self._policy
        if document is None:
            return
        scanner, signature = policy.scanner, policy.scanner_signature
        scan = scanner.scan_document(document, url.href)
        scanner.remember_url_values(url.href, scan.url)
        context.detections, context.text, links = scan.detections, scan.text, scan.links
        if "nofollow" in document.directives:
            links = [(target, text, True) for target, text, _ in links]
        redirects = (
            masked[0] for masked, link in zip(links, document.links, strict=True) if link.kind == "redirect"
        )
        known_url, referrer = task.masked_urls or (task.url, task.referrer)
        unread = document.unread[0] if document.unread else None
        is_noindex = "noindex" in document.directives or (
            policy.url_filter.is_audited(url) and is_disallowed(context.lease)
        )
        page.update(
            # A masked validator would be useless.
            {
                name: "" if self._has_sensitive_value(value) else value
                for name, value in context.headers.items()
            },
            content_type=policy.mask_header(context.headers["content_type"]),
            url=scan.url if known_url == url.href else scanner.mask_url(known_url),
            referrer=policy.mask_url(referrer) if referrer else None,
            title=scan.title,
            description=scan.description,
            text=None if is_noindex or "noarchive" in document.directives else scan.text,
            length=len(scan.text),
            noindex=is_noindex,
            links=links,
            redirect=next(redirects, None),
            canonical=scan.canonical,
            canonical_id=document.canonical.id
            if document.canonical and document.canonical.id != url.id
            else None,
            revisit_after=document.revisit_after,
            unread=unread.reason if unread else None,
            unread_location=scanner.mask_text(unread.location) if unread else None,
            flagged=bool(scan.detections or (context.previous_record or {}).get("flagged")),
            scanner=signature,
        )
        # A value that needs its label is recognized on this page, but not on the page whose URL holds it.
        if page["flagged"] or page["url"] != url.href or context.redirect_target:
            masked_urls = {link.url.id: masked[0] for link, masked in zip(document.links, links, strict=True)}
            for link, link_task in context.link_tasks:
                pair = masked_urls.get(link.url.id, link_task.url), page["url"]
                if pair != (link_task.url, link_task.referrer):
                    link_task.masked_urls = pair
        if any(is_confidential(detection.kind, detection.severity) for detection in scan.detections):
            remove_body_text(page)

    def _has_sensitive_value(self, header: str) -> bool:
        return bool(_LONG_NUMBER.search(header)) and self._policy.scanner.mask_url(header) != header
