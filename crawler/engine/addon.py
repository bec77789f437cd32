"""The one setting that puts a spider on the frontier: `ADDONS = {"campuscrawl.engine.Addon": 0}`."""

import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from campuscrawl.cluster.validation import validate_settings
from campuscrawl.config import Config, find_workspace
from campuscrawl.engine import log_formatting, scrapy_compat
from campuscrawl.errors import CampusError
from campuscrawl.frontier import build_redis_params
from campuscrawl.settings import SETTINGS

T = TypeVar("T")

logger = logging.getLogger(__name__)

#: The approximate start of this process. Its time so far was spent on imports, which is CPU time.
LAUNCHED_AT = time.monotonic() - time.process_time()

_DEFAULTS: dict[str, Any] = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_FORMATTER": "campuscrawl.engine.log_formatting.ItemOmittingLogFormatter",
    "REFERRER_POLICY": "strict-origin-when-cross-origin",
}
_HANDLERS = {
    **dict.fromkeys(("http", "https"), "campuscrawl.download.handler.CurlDownloadHandler"),
    **dict.fromkeys(("file", "data", "ftp", "ftps", "s3")),
}
_STOCK = "scrapy.downloadermiddlewares"
#: Each downloader middleware, its order, and the one of Scrapy's that it replaces.
_MIDDLEWARES = [
    ("throttle.HostBlockMiddleware", 80, None),
    ("address.LocalAddressMiddleware", 90, None),
    ("robots.RobotsMiddleware", 100, "robotstxt.RobotsTxtMiddleware"),
    ("user_agent.UserAgentMiddleware", 500, "useragent.UserAgentMiddleware"),
    ("render.RenderMiddleware", 540, None),
    ("retry.RetryMiddleware", 550, "retry.RetryMiddleware"),
    ("certificates.MissingIssuerMiddleware", 560, None),
    ("cookies.SharedCookiesMiddleware", 700, "cookies.CookiesMiddleware"),
    ("address.DnsMiddleware", 800, None),
    # Nearest to the downloader, so that no other middleware can keep a response from it.
    ("throttle.ThrottleMiddleware", 10_000, None),
]
#: If a project disables or moves one of these, it has chosen its own, and no replacement is added.
_OPTIONAL_REPLACEMENTS = ("retry.RetryMiddleware", "cookies.CookiesMiddleware")
_SERVER_EXTENSIONS = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}
_FEED_EXPORTER = "scrapy.extensions.feedexport.FeedExporter"
_REPLACED_EXTENSIONS = ("scrapy.extensions.throttle.AutoThrottle", "scrapy.extensions.logstats.LogStats")
#: Scrapy's settings that have no effect, by what applies instead.
_OVERRIDDEN_SETTINGS = {
    "robots.txt is always obeyed": "ROBOTSTXT_OBEY ROBOTSTXT_PARSER",
    "the frontier applies DOWNLOAD_DELAY, CAMPUS_DELAY_FACTOR, CAMPUS_IP_CONCURRENCY and CAMPUS_SITES": (
        "AUTOTHROTTLE_ENABLED RANDOMIZE_DOWNLOAD_DELAY DOWNLOAD_DELAY_JITTER DOWNLOAD_SLOTS "
        "CONCURRENT_REQUESTS_PER_IP DOWNLOADER"
    ),
    "the frontier holds the queue and the seen-set": (
        "SCHEDULER DUPEFILTER_CLASS JOBDIR SCHEDULER_QUEUE_CLASS SCHEDULER_PRIORITY_QUEUE "
        "SCHEDULER_DISK_QUEUE SCHEDULER_MEMORY_QUEUE"
    ),
}
#: These commands fetch what was asked for, and touch no queue, store or mail.
_DRY_RUN_COMMANDS = {f"scrapy.commands.{name}" for name in ("shell", "fetch", "parse", "check")}


class Addon:
    """Install the scheduler, the downloader and the politeness middlewares."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._instances: dict[object, Any] = {}
        self.config = _read_config(crawler.settings)
        self.is_dry_run = not _DRY_RUN_COMMANDS.isdisjoint(scrapy_compat.get_command_modules())

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        """Validate the settings before logging is set up, so that an error is printed without a traceback."""
        try:
            config = _read_config(settings)
            validate_settings(config)
        except CampusError as error:
            sys.exit(str(error))
        if config["REDIS_URL"]:
            # scrapy-redis's spiders and pipeline do not read the environment.
            settings.set("REDIS_URL", config["REDIS_URL"], "addon")
            parameters = build_redis_params(config) | settings.getdict("REDIS_PARAMS")
            settings.set("REDIS_PARAMS", parameters, settings.getpriority("REDIS_PARAMS") or "addon")
        if "twisted.internet.reactor" not in sys.modules:
            settings.set("ASYNCIO_EVENT_LOOP", "uvloop.Loop", "addon")
        log_formatting.configure_logging(settings, config, is_quiet=has_campus_spider(settings))

    def update_settings(self, settings: BaseSettings) -> None:
        spider_class = self._crawler.spidercls
        _report_overridden_settings(
            settings, _OVERRIDDEN_SETTINGS | getattr(spider_class, "overridden_settings", {})
        )
        settings.setdict(_DEFAULTS, "addon")
        settings.setdict(
            {name: self.config[name] for name in ("DOWNLOAD_MAXSIZE", "DOWNLOAD_TIMEOUT")}, "addon"
        )
        required_settings = {
            "SCHEDULER": "campuscrawl.engine.scheduler.FrontierScheduler",
            "DOWNLOADER": "campuscrawl.engine.downloader.LeaseDownloader",
        }
        settings.setdict(required_settings | getattr(spider_class, "required_settings", {}), "cmdline")
        settings["DOWNLOAD_HANDLERS_BASE"].update(_HANDLERS, "addon")
        middlewares, project_middlewares = (
            settings["DOWNLOADER_MIDDLEWARES_BASE"],
            settings["DOWNLOADER_MIDDLEWARES"],
        )
        for name, order, replaced in _MIDDLEWARES:
            if replaced in _OPTIONAL_REPLACEMENTS and f"{_STOCK}.{replaced}" in project_middlewares:
                continue
            middlewares.pop(f"{_STOCK}.{replaced}", None)
            middlewares.setdefault(f"campuscrawl.middlewares.{name}", order, "addon")
        if _FEED_EXPORTER not in settings["EXTENSIONS"]:
            order = settings["EXTENSIONS_BASE"].pop(_FEED_EXPORTER, None)
            settings["EXTENSIONS_BASE"]["campuscrawl.engine.feeds.CheckedFeedExporter"] = order
        # Removed, they are not even imported, which saves a third of a second at each start.
        disabled = [path for name, path in _SERVER_EXTENSIONS.items() if not settings.getbool(name)]
        for path in (*disabled, *_REPLACED_EXTENSIONS):
            settings["EXTENSIONS_BASE"].pop(path, None)

    def get_instance(self, factory: Callable[[Crawler], T]) -> T:
        """Return the crawler's only instance of `factory`, which is created at the first call."""
        if factory not in self._instances:
            self._instances[factory] = factory(self._crawler)
        instance: T = self._instances[factory]
        return instance


def get_addon(crawler: Crawler) -> Addon:
    addon = crawler.get_addon(Addon)
    if addon is None:
        raise CampusError('This component needs ADDONS = {"campuscrawl.engine.Addon": 0} in the settings.')
    return addon


def has_campus_spider(settings: BaseSettings) -> bool:
    return "campuscrawl.spiders" in settings.getlist("SPIDER_MODULES")


def _read_config(settings: BaseSettings) -> Config:
    explicit_values = {
        name: dict(value) if isinstance(value, BaseSettings) else value
        for name, value in settings.items()
        if (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["default"]
        and (name in SETTINGS or name.startswith(("CAMPUS_", "REDIS_", "MAX_IDLE_")))
    }
    return Config(find_workspace() or Path.cwd(), explicit_values)


def _report_overridden_settings(settings: BaseSettings, names_by_reason: dict[str, str]) -> None:
    """Warn of each setting in `names_by_reason` by which the user asks for other behaviour."""
    effective_values = {
        "ROBOTSTXT_OBEY": True,
        "AUTOTHROTTLE_ENABLED": False,
        "RANDOMIZE_DOWNLOAD_DELAY": False,
    }
    for reason, names in names_by_reason.items():
        for name in names.split():
            if (settings.getpriority(name) or 0) <= SETTINGS_PRIORITIES["addon"]:
                continue
            if name in effective_values:
                is_overridden = settings.getbool(name) != effective_values[name]
            else:
                is_overridden = settings[name] != getattr(default_settings, name, None)
            if is_overridden:
                logger.warning("%s = %r has no effect: %s.", name, settings[name], reason)
