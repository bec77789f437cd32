"""The two middlewares of trap detection. `budgets` describes the method."""

from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import compress
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from campuscrawl.crawl.items import PageContext
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.active_lease import Ack, ActiveLease, Retry, SkipRequest
from campuscrawl.engine.serialization import TASK_KEY
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier.tasks import PageTask, TrapSuspicion
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.middlewares.base import CrawlerComponent
from campuscrawl.middlewares.scope import LINK_SKIP_KEY
from campuscrawl.middlewares.traps import budgets
from campuscrawl.middlewares.traps.content import ContentAnalyzer
from campuscrawl.middlewares.traps.error_pages import find_loop_links
from campuscrawl.middlewares.traps.sessions import SessionTracker
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import strip_possible_session


class _TrapComponent(CrawlerComponent):
    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._frontier, self._leases = engine.frontier, engine.leases
        self._policy, self._contexts = services.policy, services.contexts
        self._sessions = SessionTracker(crawler)


class TrapDetectionMiddleware(_TrapComponent):
    """A spider middleware that suspects the links of a page without new content, and charges budgets."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        services = get_crawl_services(crawler)
        self._analyzer = ContentAnalyzer(services.content_index, services.policy)
        self._claimed_links = budgets.ClaimedLinks()

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        lease = self._leases.find_lease(response.request if response else None)
        context = lease and self._contexts.get_context(lease)
        loop_urls: set[str] = set()
        async for output in result:
            if context and context.document and self._contexts.find_context(output) is context:
                output = context.item
                if context.link_tasks and context.item["status"] >= 400:
                    loop_ids = find_loop_links(context.lease.url, context.document.links)
                    loop_urls = {link.url.href for link, _ in context.link_tasks if link.url.id in loop_ids}
                await self._inspect_page(context)
            elif (
                loop_urls
                and isinstance(output, Request)
                and TASK_KEY in output.meta
                and output.url in loop_urls
            ):
                output.meta[LINK_SKIP_KEY] = SkipReason("trap", "a relative link on an error page")
            yield output

    async def _inspect_page(self, context: PageContext) -> None:
        await self._sessions.assign_record_id(context)
        if context.lease.task.periodic_id and (previous := context.previous_record):
            # Its earlier versions are in the index, which would also grow with every check.
            context.item.update({name: previous[name] for name in ("barren", "spaces") if name in previous})
            return
        analysis = await self._analyzer.analyze_page(context)
        if analysis.session_slots:
            await self._sessions.learn_sessions(context, analysis)
        lease, task = context.lease, context.lease.task
        if context.has_new_content is False and not context.redirect_target:
            await self._charge_growth(context)
            if not task.is_recheck:
                context.item["barren"] = True
            suspicion = budgets.build_suspicion(
                lease.url, task, analysis.shape, is_error=context.item["status"] >= 400
            )
            for _, link_task in context.link_tasks:
                link_task.suspicion = None if link_task.is_recheck else suspicion
        if task.suspicion and context.has_new_content is not None:
            self._charge_fetch(context, task.suspicion)
        original = context.content_lookup and context.content_lookup.original
        if context.body and original and original.id != lease.url.id:
            context.is_session_copy = original.id == strip_possible_session(lease.url).id

    def _charge_fetch(self, context: PageContext, suspicion: TrapSuspicion) -> None:
        """Charge a suspected page without new content to its patterns. One with new content resets them."""
        url, task, target = context.lease.url, context.lease.task, context.redirect_target
        # A redirect's target resets its patterns, but on another host it may be fetched too late.
        if target and target.host != url.host and not task.redirect_chain:
            return
        patterns = budgets.list_patterns(url, suspicion.shape)
        if not context.has_new_content:
            for pattern in patterns:
                self._frontier.increment_counter(pattern.name)
            context.item["spaces"] = [
                *context.item.get("spaces", ()),
                *(pattern.name for pattern in patterns),
            ]
            return
        # A list that only seemed empty has led to content.
        if referrer := parse_url(task.referrer):
            patterns += budgets.list_patterns(referrer)
            self._frontier.increment_counter(budgets.get_yield_counter(task))
        for pattern in patterns:
            self._frontier.reset_counter(pattern.name)
            self._frontier.reset_counter(pattern.growth_name)

    async def _charge_growth(self, context: PageContext) -> None:
        """Charge the growth budgets for the links that no other page without new content has offered."""
        url, task = context.lease.url, context.lease.task
        unclaimed = self._claimed_links.add_urls(link.url for link, _ in context.link_tasks)
        if targets := [target for target in unclaimed if not self._policy.url_filter.get_skip_reason(target)]:
            owner_ids = await self._frontier.set_if_absent(
                [(f">{target.id}", url.id[:8]) for target in targets]
            )
            new_targets = list(compress(targets, (owner_id == url.id[:8] for owner_id in owner_ids)))
            for name, amount in budgets.get_growth_charges(url, task, new_targets):
                self._frontier.increment_counter(name, amount)


class TrapBudgetMiddleware(_TrapComponent):
    """A downloader middleware that skips or defers a suspected URL whose budget is exhausted."""

    def process_request(self, request: Request) -> Any:
        lease = self._leases.get_lease(request)
        task = lease.task
        if not isinstance(task, PageTask):
            return None
        if task.is_session_redirect:
            lease.url = strip_possible_session(lease.url)
        if lease.host_metadata.session_slots and self._sessions.requeue_without_session(lease):
            return request
        if task.suspicion and not self._policy.url_filter.exempt.get(lease.url):
            return self._check_budgets(request, lease, task.suspicion)
        return None

    async def _check_budgets(
        self, request: Request, lease: ActiveLease[PageTask], suspicion: TrapSuspicion
    ) -> Request | None:
        task, names = lease.task, budgets.list_counter_names(lease.url, lease.task, suspicion)
        counters = dict(zip(names, await self._frontier.get_counters(names), strict=True))
        verdict = budgets.check_budgets(lease.url, task, suspicion, counters)
        if verdict is None or not lease.is_active:
            return None
        if isinstance(verdict, budgets.ExhaustedPattern):
            lease.stats.append(f"spent:{verdict.name}")
        if self._sessions.requeue_without_session(lease, is_exhausted=True):
            return request
        if isinstance(verdict, budgets.ExhaustedPattern):
            raise SkipRequest(verdict.reason)
        if suspicion.deferred_growth is None:
            # A retry keeps its priority, so the first deferral is a new task behind the rest of its list.
            deferred = replace(task, suspicion=suspicion._replace(deferred_growth=-1))
            task_id = f"deferred {lease.url.id} {lease.grant.token}"
            self._frontier.enqueue_task(deferred, task_id, budgets.DEFERRED_PRIORITY - task.depth)
            self._leases.complete_lease(lease, Ack())
        else:
            task.suspicion = suspicion._replace(deferred_growth=verdict.growth)
            self._leases.complete_lease(lease, Retry(budgets.DEFERRAL_SECONDS))
        return request
