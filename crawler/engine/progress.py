"""Progress output: a live line on a terminal, a periodic log record elsewhere, and a final summary."""

import asyncio
import logging
import shutil
import sys
from contextlib import suppress

from scrapy.settings import BaseSettings

from campuscrawl.cluster.status import format_progress, format_summary, read_status
from campuscrawl.errors import BackendUnavailableError
from campuscrawl.frontier.protocol import FrontierBackend

logger = logging.getLogger(__name__)

TERMINAL_INTERVAL = 1
LOG_INTERVAL = 10
_CLEAR_LINE = "\r\x1b[K"


class ProgressReporter(logging.Filter):
    """Report the cluster's progress. As a log filter, it erases the live line before each log record."""

    def __init__(self, backend: FrontierBackend, settings: BaseSettings) -> None:
        super().__init__()
        self._backend = backend
        self._is_terminal = sys.stderr.isatty() and settings.getbool("LOG_ENABLED")

    async def run(self) -> None:
        handlers = list(logging.root.handlers) if self._is_terminal else []
        for handler in handlers:
            handler.addFilter(self)
        try:
            while True:
                await asyncio.sleep(TERMINAL_INTERVAL if self._is_terminal else LOG_INTERVAL)
                with suppress(BackendUnavailableError):
                    self._show_line(format_progress(await asyncio.to_thread(read_status, self._backend)))
        finally:
            for handler in handlers:
                handler.removeFilter(self)
                sys.stderr.write(_CLEAR_LINE)

    def filter(self, record: logging.LogRecord) -> bool:
        sys.stderr.write(_CLEAR_LINE)
        return True

    def log_summary(self) -> None:
        for line in format_summary(read_status(self._backend)):
            logger.info("%s", line)

    def _show_line(self, line: str) -> None:
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            print(_CLEAR_LINE + line[:width], end="", file=sys.stderr, flush=True)
        else:
            logger.info("%s", line)
