"""Runs each `WatchTask`. A task never completes: it is retried when it is due again, by any worker."""

import logging
from functools import partial

import orjson
from scrapy import Request
from scrapy.crawler import Crawler

from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine import scrapy_compat
from campuscrawl.engine.active_lease import ActiveLease, Outcome, Retry
from campuscrawl.engine.services import get_engine_services
from campuscrawl.frontier import update_value
from campuscrawl.frontier.tasks import WatchTask
from campuscrawl.store.tables import FINDINGS, PAGES, SKIPPED
from campuscrawl.tasks import finalize
from campuscrawl.tasks.alerts import AlertSender
from campuscrawl.tasks.watch_checks import TEMPORARY_SKIP_REASONS, enqueue_watch_task
from campuscrawl.tasks.watch_membership import ENDED_CRAWL_NAME
from campuscrawl.tasks.watch_planner import RoundPlanner
from campuscrawl.urls.normalize import compute_digest
from campuscrawl.watch.policy import DAY_FACTOR, WatchPolicy
from campuscrawl.watch.state import FULL_WATCH, get_intervals, save_host_state
from campuscrawl.watch.status import STATUS_NAME, count_backlog, summarize_hosts

logger = logging.getLogger(__name__)

#: In seconds. Each poll interval is also at most the watch's interval.
COORDINATION_INTERVAL, MAIL_POLL_INTERVAL = 30.0, 5.0
#: Mail waits until no finding has appeared for two intervals, within these bounds, or for MAX_MAIL_DELAY.
MIN_MAIL_DEBOUNCE, MAX_MAIL_DEBOUNCE, MAX_MAIL_DELAY = 3.0, 15.0, 45.0
MIN_REQUEST_SECONDS = 0.01


class WatchHandler:
    """The handler of `WatchTask`."""

    def __init__(self, crawler: Crawler) -> None:
        engine, services = get_engine_services(crawler), get_crawl_services(crawler)
        self._crawler, self._settings, self._frontier = crawler, engine.settings, engine.frontier
        self._leases, self._run_blocking = engine.leases, engine.supervisor.run_blocking
        self._workspace, self._crawl_policy = services.workspace, services.policy
        self._alerts = AlertSender(crawler)

    async def run_task(self, lease: ActiveLease[WatchTask]) -> Outcome:
        policy = WatchPolicy(*get_intervals(self._settings.config))
        match lease.task.action:
            case "plan":
                return await self._plan_round(lease)
            case "coordinate":
                await self._coordinate_hosts(lease.task, policy)
                return Retry(min(policy.interval, COORDINATION_INTERVAL))
        await self._send_due_mail(lease.task, policy.interval)
        return Retry(min(policy.interval, MAIL_POLL_INTERVAL))

    @property
    def _now(self) -> float:
        return self._frontier.now / 1000

    async def _plan_round(self, lease: ActiveLease[WatchTask]) -> Outcome:
        self._leases.release_unused_slot(lease)
        host, started_at, request_seconds = lease.url.host, self._now, self._estimate_request_seconds(lease)
        traps = self._frontier.crawl_metadata["spent_spaces"]

        def plan_requests() -> tuple[RoundPlanner, list[Request]]:
            planner = RoundPlanner(
                self._workspace, self._crawl_policy, self._settings.config, host, started_at
            )
            return planner, planner.plan_requests(request_seconds, traps)

        planner, requests = await self._run_blocking(plan_requests)
        for request in requests:
            scrapy_compat.schedule_request(self._crawler, request)
        # The state has the sweep's cursor, so it is saved only once the frontier has the checks.
        await self._frontier.wait_for_sync()
        if lease.is_active:
            await self._run_blocking(partial(save_host_state, self._workspace.store, host, planner.state))
        period = planner.policy.get_round_period(len(requests), request_seconds)
        return Retry(max(0, started_at + period - self._now))

    def _estimate_request_seconds(self, lease: ActiveLease[WatchTask]) -> float:
        """Return the time from one request to the next that the limits of the host allow."""
        config, entries = self._settings.config, lease.host_metadata.entries.values()
        latency: float = orjson.loads(lease.grant.latency_stats or "[0]")[0]
        delay = max(
            self._settings.site_limits.get_limits(lease.url).delay,
            config["CAMPUS_IP_DELAY"],
            config["CAMPUS_DELAY_FACTOR"] * latency,
            *(entry["floor"] / 1000 for entry in entries),
        )
        return float(max(MIN_REQUEST_SECONDS, delay + latency))

    async def _coordinate_hosts(self, task: WatchTask, policy: WatchPolicy) -> None:
        """Start the rounds of new hosts, publish the status, and end the crawl when it is due."""
        store, backend = self._workspace.store, self._frontier.backend
        failures = {"reason": TEMPORARY_SKIP_REASONS}
        for host in await self._run_blocking(
            lambda: {*store.count_records(PAGES, "host"), *store.count_records(SKIPPED, "host", failures)}
        ):
            enqueue_watch_task(self._frontier, WatchTask(f"http://{host}/", action="plan"))
        status = await self._run_blocking(partial(summarize_hosts, store, policy.interval))
        await self._run_blocking(partial(update_value, backend, STATUS_NAME, lambda _: status))
        age = self._now - self._frontier.crawl.started_at / 1000
        is_due = self._frontier.crawl_metadata["watch"] == FULL_WATCH or age >= policy.get_generation_period()
        if not is_due or await self._has_backlog():
            return
        if not task.state.get("is_finalized"):
            await self._run_blocking(
                partial(finalize.finalize_crawl, self._workspace, self._frontier, self._crawl_policy)
            )
            await self._alerts.update_records(is_final=False)
            await self._alerts.send_digests(urgent_only=False, with_coverage=True)
            task.state["is_finalized"] = True
        if not await self._has_backlog():
            token = self._frontier.crawl_token
            await self._run_blocking(
                lambda: backend.compare_and_set(ENDED_CRAWL_NAME, backend.get_value(ENDED_CRAWL_NAME), token)
            )

    async def _has_backlog(self) -> bool:
        return count_backlog(await self._run_blocking(self._frontier.backend.get_snapshot)) > 0

    async def _send_due_mail(self, task: WatchTask, interval: float) -> None:
        """Send high-severity findings once they stop arriving, and all others once a day."""
        if not self._alerts.has_channel:
            return
        state, now = task.state, self._now
        if (digest := await self._run_blocking(self._hash_urgent_findings)) != state.get("digest"):
            state.update(digest=digest, changed_at=now, pending_since=state.get("pending_since") or now)
        debounce = min(max(2 * interval, MIN_MAIL_DEBOUNCE), MAX_MAIL_DEBOUNCE)
        is_pending = state.get("pending_since") and (
            now - state["changed_at"] >= debounce or now - state["pending_since"] >= MAX_MAIL_DELAY
        )
        is_daily = now - state.setdefault("daily_at", now) >= DAY_FACTOR * interval
        if now < state.get("retry_at", 0) or not (is_pending or is_daily):
            return
        with_coverage = is_daily and not await self._has_backlog()
        if await self._alerts.send_digests(urgent_only=not is_daily, with_coverage=with_coverage):
            state.update(pending_since=0, daily_at=now if is_daily else state["daily_at"])
        else:
            state["retry_at"] = self._now + max(debounce, min(interval, MAX_MAIL_DELAY))

    def _hash_urgent_findings(self) -> str:
        where = {"severity": "high", "state": "open"}
        findings = self._workspace.store.scan_records(FINDINGS, where, ["news_at"])
        return compute_digest(" ".join(finding["id"] + finding["news_at"] for finding in findings))
