"""Learns which URL parameters hold a session id, from pages that stay the same when the value changes."""

from dataclasses import replace
from functools import partial

from scrapy.crawler import Crawler

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.record_ids import load_previous_records, may_share_record
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Ack, ActiveLease
from campuscrawl.engine.host_metadata import SESSION_KEY_PREFIX
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask, TrapSuspicion
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.traps.content import ContentAnalysis
from campuscrawl.middlewares.traps.session_slots import has_session_slot, iter_session_slots
from campuscrawl.urls import from_href
from campuscrawl.urls.heuristics import derive_patterns
from campuscrawl.urls.normalize import compute_digest, strip_possible_session

#: This many different pages must each have come back the same under a new value.
MIN_MATCHING_PAGES = 3


class SessionTracker:
    """Keep one page's URLs from different sessions from being fetched and stored again and again."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._frontier, self._leases, self._run_blocking = (
            engine.frontier,
            engine.leases,
            engine.supervisor.run_blocking,
        )
        self._workspace, self._policy, self._skips = services.workspace, services.policy, services.skips
        self._index = services.content_index

    def requeue_without_session(self, lease: ActiveLease[PageTask], *, is_exhausted: bool = False) -> bool:
        """If the URL holds a learned session id, queue it under its id without one, and complete `lease`."""
        learned_slots, url, task = lease.host_metadata.session_slots, lease.url, lease.task
        if (
            task.is_sessionless
            or task.is_recheck
            or task.periodic_id
            or task.redirect_chain
            or self._policy.url_filter.exempt.get(url)
        ):
            return False
        for slot, sessionless_id in iter_session_slots(url):
            if slot not in learned_slots:
                continue
            if not is_exhausted and not has_session_slot(task.referrer, slot):
                # A menu's number also leaves many pages the same. Such links get a budget in which to differ.
                task.suspicion = task.suspicion or TrapSuspicion(1)
                return False
            self._frontier.enqueue_task(
                replace(task, suspicion=None, is_sessionless=True), sessionless_id, -task.depth
            )
            reason = SkipReason("trap", f"{slot} is a session id", derive_patterns(url)[0])
            self._skips.record_trap(url, self._policy.mask_task_urls(task)[0], reason)
            self._leases.complete_lease(lease, Ack())
            return True
        return False

    async def assign_record_id(self, context: PageContext) -> None:
        """Store a URL with a possible session id under its id without one, if that id is free."""
        lease, document = context.lease, context.document
        url = from_href(lease.url.href) or lease.url
        stripped = strip_possible_session(url)
        if stripped.id == url.id or document is None:
            return
        if lease.url.id != stripped.id:
            records = await self._run_blocking(
                partial(load_previous_records, self._workspace.store, [stripped])
            )
            digest = self._index.compute_content_digest(
                document, context.text.encode(errors="replace"), context.body
            )
            page = {
                **context.item,
                "fingerprint": digest,
                "title": self._policy.scanner.mask_text(document.title),
            }
            if (
                context.previous_record
                or stripped.id in self._policy.url_filter.scope.starts
                or not may_share_record(stripped, lease.task, page, records.get(stripped.id))
            ):
                return
        (owner_id,) = await self._frontier.set_if_absent([(f"record {stripped.id}", url.id)])
        if owner_id == url.id and lease.url.id != stripped.id:
            lease.url, context.previous_record, context.item["id"] = (
                stripped,
                records.get(stripped.id),
                stripped.id,
            )

    async def learn_sessions(self, context: PageContext, analysis: ContentAnalysis) -> None:
        """Compare the page with the first whose URL differs only in a possible session id."""
        assert context.content_lookup is not None
        frontier, lease, url = self._frontier, context.lease, context.lease.url
        digest, slots = context.content_lookup.digest[:8], analysis.session_slots
        # If a slot turns out to hold a session id, this page counts as fetched.
        frontier.mark_seen(sessionless_id for _, sessionless_id in slots)
        summary = f"{url.id} {analysis.shape} {digest}"
        first_pages = await frontier.set_if_absent(
            [(f"={sessionless_id}", summary) for _, sessionless_id in slots]
        )
        for (slot, _), first_page in zip(slots, first_pages, strict=True):
            first_id, first_shape, first_digest = first_page.split(" ")
            is_identical, has_same_shape = first_digest == digest, first_shape == analysis.shape
            # The first page's figures may never have been examined, so new ones prove nothing.
            is_inconclusive = analysis.relies_on_figures and context.has_new_content and has_same_shape
            if first_id == url.id or (is_inconclusive and not is_identical):
                continue
            match_counter, mismatch_counter = f"same {url.host} {slot}", f"differs {url.host} {slot}"
            is_learned = slot in lease.host_metadata.session_slots
            if is_identical or (has_same_shape and not context.has_new_content):
                if is_learned:
                    # The copy is retired later, or each crawl would store one more session.
                    context.item["spaces"] = [compute_digest(match_counter)]
                    lease.stats.append(f"spent:{compute_digest(match_counter)}")
                if (await frontier.set_if_absent([(f"{match_counter} {first_shape}", url.id)]))[0] != url.id:
                    continue
                frontier.increment_counter(match_counter)
            else:
                frontier.increment_counter(mismatch_counter)
                if not is_learned:
                    continue
            await frontier.wait_for_sync()
            match_count, mismatch_count = await frontier.get_counters([match_counter, mismatch_counter])
            if (is_session := match_count >= max(MIN_MATCHING_PAGES, 2 * mismatch_count)) != is_learned:
                frontier.update_host_metadata(url.host, SESSION_KEY_PREFIX + slot, {"holds": is_session})
