"""The steps of an alert. One that fails is repeated by the next alert, and does not fail the crawl."""

import logging
from collections.abc import Callable
from functools import partial

from scrapy.crawler import Crawler

from campuscrawl.cluster.host_coverage import read_coverage
from campuscrawl.crawl.services import get_crawl_services
from campuscrawl.engine.services import get_engine_services
from campuscrawl.errors import CampusError
from campuscrawl.tasks import finalize

logger = logging.getLogger(__name__)


class AlertSender:
    """Bring the stored records up to date, and send the due digests."""

    def __init__(self, crawler: Crawler) -> None:
        engine = get_engine_services(crawler)
        self._settings, self._run_blocking = engine.settings, engine.supervisor.run_blocking
        self._workspace = get_crawl_services(crawler).workspace

    @property
    def has_channel(self) -> bool:
        config = self._settings.config
        return bool(config["MAIL_HOST"] or config["CAMPUS_WEBHOOK_URL"] or config["CAMPUS_NOTIFY_URLS"])

    async def update_records(self, *, is_final: bool) -> None:
        """Mask the URL values that pages have revealed, and count the downloads of each finding."""
        from campuscrawl.logs import update_exposures

        config, store = self._settings.config, self._workspace.store
        await self._run_step(partial(finalize.mask_url_values, store, config, is_final=is_final))
        await self._run_step(partial(update_exposures, config, store))

    async def send_digests(self, *, urgent_only: bool, with_coverage: bool = False) -> bool:
        """Return False if a delivery failed and should be repeated."""
        if not self.has_channel:
            return True
        return bool(await self._run_step(partial(self._notify_owners, urgent_only, with_coverage)))

    async def _run_step(self, step: Callable[[], object]) -> object:
        try:
            return await self._run_blocking(step)
        except CampusError as error:
            logger.warning("%s", error)
            return None

    def _notify_owners(self, urgent_only: bool, with_coverage: bool) -> bool:
        from campuscrawl.alerts import notify_owners

        workspace = self._workspace
        digests = notify_owners(
            workspace.store,
            self._settings.config,
            workspace.owners,
            coverage=read_coverage(workspace) if with_coverage else None,
            urgent_only=urgent_only,
        )
        for digest in digests:
            level = logging.WARNING if digest.error else logging.INFO
            logger.log(
                level, "Digest for %s: %s.", digest.recipient or "nobody", digest.error or digest.state
            )
        return all(digest.state != "failed" for digest in digests)
