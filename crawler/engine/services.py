"""The services that the engine's components share. Each component takes the ones that it uses."""

from collections.abc import Callable
from dataclasses import dataclass, field

from scrapy.crawler import Crawler

from campuscrawl.cluster.schedule import WeeklySchedule
from campuscrawl.config import Config
from campuscrawl.engine import signals
from campuscrawl.engine.addon import get_addon
from campuscrawl.engine.dispatcher import RequestDispatcher
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.leases import LeaseManager, TaskHandler
from campuscrawl.engine.local_requests import LocalRequestRegistry
from campuscrawl.engine.supervisor import TaskSupervisor
from campuscrawl.frontier.protocol import SyncResponse
from campuscrawl.frontier.tasks import Task
from campuscrawl.lists.site_limits import SiteLimitsResolver


class ClusterSettings:
    """The settings in force. Another worker or a command may change them during a crawl."""

    def __init__(self, config: Config) -> None:
        self.apply_config(config)

    def apply_config(self, config: Config) -> None:
        self.config = config
        self.site_limits = SiteLimitsResolver(config)
        self.crawl_windows = WeeklySchedule(config, config["CAMPUS_WINDOWS"])


@dataclass(slots=True)
class WorkerHooks:
    """The points at which components extend the worker loop. They run too often to be signals."""

    task_handlers: dict[type[Task], TaskHandler] = field(default_factory=dict)
    #: While one returns True, the worker may queue tasks without holding a lease, so the crawl cannot finish.
    busy_checks: list[Callable[[], bool]] = field(default_factory=list)
    #: While one returns True, no URL is leased.
    backpressure_checks: list[Callable[[], bool]] = field(default_factory=list)
    #: Called before a sync that acknowledges tasks, to make their output survive this process.
    flush_callbacks: list[Callable[[], None]] = field(default_factory=list)
    #: Called after each sync, with the response and whether the worker is only waiting for its commits.
    sync_listeners: list[Callable[[SyncResponse, bool], None]] = field(default_factory=list)

    @property
    def is_busy(self) -> bool:
        return any(check() for check in self.busy_checks)


class EngineServices:
    """The services of one crawler. They are connected to the frontier when the scheduler opens."""

    def __init__(self, crawler: Crawler) -> None:
        addon = get_addon(crawler)
        #: A guest has a private queue, and shares only the cluster's rate limits; see `GuestFrontier`.
        self.is_guest: bool = addon.is_dry_run or getattr(crawler.spider, "is_guest", False)
        self.settings = ClusterSettings(addon.config)
        self.hooks = WorkerHooks()
        self.supervisor = TaskSupervisor(crawler)
        self.frontier = FrontierClient(self.supervisor)
        self.leases = LeaseManager(self.frontier)
        self.local_requests = LocalRequestRegistry(self.supervisor, self.frontier, self.leases)
        self.dispatcher = RequestDispatcher(crawler, self.frontier, self.leases, self.local_requests)
        crawler.signals.connect(self.leases.interrupt_transfers, signals.worker_failed)
        crawler.signals.connect(self.leases.interrupt_expired_transfers, signals.backend_unavailable)
        crawler.signals.connect(self.local_requests.requeue_awaited, signals.frontier_reset)


def get_engine_services(crawler: Crawler) -> EngineServices:
    return get_addon(crawler).get_instance(EngineServices)
