"""Determines whether a page has content that its site has not shown before."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from campuscrawl.crawl.fingerprints import ContentIndex
from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.policy import CrawlPolicy
from campuscrawl.middlewares.traps import figures, novelty
from campuscrawl.middlewares.traps.session_slots import iter_session_slots
from campuscrawl.reading.document import ExtractedLink
from campuscrawl.urls import NormalizedUrl, from_href


class ContentAnalysis(NamedTuple):
    """What `ContentAnalyzer` finds besides the context's `has_new_content`."""

    #: Equal for pages that differ only in what an endless space varies. Empty where it is not needed.
    shape: str = ""
    #: Each part of the URL that may be a session id, and the URL's id without it.
    session_slots: Sequence[tuple[str, str]] = ()
    #: Whether only the closer examination of its figures can have found new content.
    relies_on_figures: bool = False


class ContentAnalyzer:
    """Look a sample of the page's phrases up in the cluster's index, together with its fingerprints."""

    def __init__(self, index: ContentIndex, policy: CrawlPolicy) -> None:
        self._index, self._policy = index, policy
        self._known_phrases = novelty.PhraseCache()

    async def analyze_page(self, context: PageContext) -> ContentAnalysis:
        """Set `has_new_content`, `has_distinct_content` and, for a 2xx page, `content_lookup`."""
        url, document, status = context.lease.url, context.document, context.item["status"]
        assert document is not None
        text = context.text.encode(errors="replace")
        phrases = [document.title.encode(errors="replace"), *novelty.split_phrases(url, text)]
        if not 200 <= status < 300:
            context.has_new_content = False
            if status < 400 or not context.link_tasks:
                return ContentAnalysis()
            sample = self._known_phrases.sample_phrases(url, phrases)
            context.has_new_content = any(await self._index.add_phrases(url, sample.phrases))
            return ContentAnalysis(novelty.compute_shape(url, phrases))

        sample = self._known_phrases.sample_phrases(url, phrases)
        digest = self._index.compute_content_digest(document, text, context.body)
        masked_url = (context.lease.task.masked_urls or (url.href,))[0]
        lookup = await self._index.add_page(
            url, masked_url, document, text, digest, sample.phrases + sample.numbers
        )
        original, count = lookup.original, len(sample.phrases)
        new_phrase_count = sum(lookup.is_new_phrase[:count])
        new_numbers = list(compress(sample.numbers, lookup.is_new_phrase[count:]))
        if 0 < count < novelty.PHRASE_SAMPLE and self._known_phrases.has_only_regrouped_links(
            url, sample, document.links
        ):
            new_phrase_count = 0
        is_copy = original.id != url.id and original.is_on_site(url)
        number_weight = len(new_numbers)
        if not new_phrase_count and not is_copy:
            number_weight = await self._weigh_figures(url, text, document.links, new_numbers)
        has_new_numbers = number_weight >= novelty.NEW_NUMBERS

        context.content_lookup = lookup
        context.has_new_content = (bool(new_phrase_count) or has_new_numbers) and not (
            is_copy and context.body
        )
        context.has_distinct_content = new_phrase_count >= novelty.PHRASE_SAMPLE or has_new_numbers
        if document.unread and not text.strip() and original.id == url.id:
            context.has_new_content = None
        slots = list(iter_session_slots(from_href(url.href) or url)) if document.format == "html" else []
        shape = novelty.compute_shape(url, phrases) if slots or not context.has_new_content else ""
        return ContentAnalysis(shape, slots, not new_phrase_count and len(new_numbers) < novelty.NEW_NUMBERS)

    async def _weigh_figures(
        self, url: NormalizedUrl, text: bytes, links: Sequence[ExtractedLink], numbers: list[bytes]
    ) -> int:
        """Return how many new numbers a page without a new phrase counts as having."""
        if (count := figures.count_informative_numbers(numbers, text, links)) >= novelty.NEW_NUMBERS:
            return count
        weights = figures.extract_figures(url, text, links, self._policy.scanner.mask_text)
        if sum(weights.values()) < novelty.NEW_NUMBERS:
            return 0
        return sum(compress(weights.values(), await self._index.add_phrases(url, list(weights))))
