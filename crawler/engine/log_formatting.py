"""Keeps passwords, items and sensitive values out of the log, at every level."""

import logging
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import unquote

from scrapy import LogRootFormatter, Request, Spider
from scrapy.http import Response
from scrapy.logformatter import LogFormatter, LogFormatterResult
from scrapy.settings import BaseSettings
from twisted.python.failure import Failure

from campuscrawl.config import Config
from campuscrawl.settings import SETTINGS

if TYPE_CHECKING:
    from campuscrawl.sensitive import SensitiveDataScanner

#: The passwords in server URLs: after a user, or in a query parameter such as `sentinel_password`.
_PASSWORD = re.compile(r"(?<=password=)[^&]+|(?<=:)[^/]+(?=@)")
_URL = re.compile(r"(https?://[^/\s]*)(\S*)")
#: A token with six or more digits, as a passport number has.
_IDENTIFIER = re.compile(r"(?<![0-9A-Za-z])(?=(?:[A-Za-z]*+\d){6})[0-9A-Za-z]+")


def configure_logging(settings: BaseSettings, config: Config, *, is_quiet: bool) -> None:
    """Install `MaskingFormatter`. If `is_quiet` and `LOG_LEVEL` is unset, hide Scrapy's INFO messages."""
    MaskingFormatter.config = config
    settings.set("LOG_ROOT_FORMATTER", MaskingFormatter, "addon")
    if is_quiet and not settings.getpriority("LOG_LEVEL"):
        # An operator needs progress and a summary, not the list of Scrapy's components.
        quiet_settings = {
            "LOG_LEVEL": "INFO",
            "LOG_VERSIONS": [],
            "STATS_DUMP": False,
            "LOG_FORMAT": "%(asctime)s %(levelname)s: %(message)s",
        }
        settings.setdict(quiet_settings, "addon")
        settings["LOG_LEVELS"].update({"scrapy": "WARNING"}, "addon")


class MaskingFormatter(LogRootFormatter):
    """Mask the formatted line, so that tracebacks and other libraries' messages are covered too."""

    config: ClassVar[Config]
    #: Set by the campus scheduler to a scanner with the cluster's detectors.
    cluster_scanner: ClassVar["SensitiveDataScanner | None"] = None

    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        for secret in self._secrets:
            line = line.replace(secret, "***")
        line = (self.cluster_scanner or self._scanner).mask_text(line)
        if record.levelno <= logging.DEBUG or record.name.startswith("scrapy."):
            # These lines name a URL before its page is scanned, and only that page may label a value in it.
            return _URL.sub(lambda url: url[1] + _IDENTIFIER.sub("*" * 8, url[2]), line)
        return line

    @cached_property
    def _scanner(self) -> "SensitiveDataScanner":
        from campuscrawl.sensitive import SensitiveDataScanner

        return SensitiveDataScanner(self.config)

    @cached_property
    def _secrets(self) -> list[str]:
        secrets = []
        for name in (name for name, setting in SETTINGS.items() if setting.private and self.config[name]):
            value = self.config[name]
            if name in ("REDIS_URL", "ELASTICSEARCH_URL"):
                value = _PASSWORD.findall(value)
            for secret in value if isinstance(value, list) else [value]:
                secrets += [secret, unquote(secret)]
        return [secret for secret in secrets if secret]


class ItemOmittingLogFormatter(LogFormatter):
    """Format Scrapy's messages with a placeholder instead of the item."""

    def crawled(self, request: Request, response: Response, spider: Spider) -> Any:
        # Scrapy filters by level only in the handler, so a discarded record would be built for every page.
        return super().crawled(request, response, spider) if self._is_debug_enabled(spider) else None

    def scraped(self, item: Any, response: Response | Failure | None, spider: Spider) -> Any:
        return super().scraped("(item)", response, spider) if self._is_debug_enabled(spider) else None

    def dropped(
        self, item: Any, exception: BaseException, response: Any, spider: Spider
    ) -> LogFormatterResult:
        return super().dropped("(item)", exception, response, spider)

    def item_error(
        self, item: Any, exception: BaseException, response: Any, spider: Spider
    ) -> LogFormatterResult:
        return super().item_error("(item)", exception, response, spider)

    def _is_debug_enabled(self, spider: Spider) -> bool:
        return spider.settings["LOG_LEVEL"] in ("DEBUG", logging.DEBUG)
