"""One headless Chromium without a network. Playwright is imported when the first page is rendered."""

import asyncio
import logging
import os
import shutil
import signal
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import orjson

from campuscrawl.config import Config
from campuscrawl.urls.actions import ACTION_WORDS, COMMAND_WORDS

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Page, Playwright, Route

logger = logging.getLogger(__name__)

#: Seconds that a page's scripts may run, unless CAMPUS_DOCUMENT_SECONDS is less. Downloads do not count.
MAX_RENDER_SECONDS = 30.0
MAX_TAB_USES = 200
_CHECK_INTERVAL = 0.25
_EXECUTABLES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_PAGE_OPTIONS = {
    "timerBudget": 5000,
    "quietInterval": 50,
    "maxHandlers": 1000,
    "actionSource": ACTION_WORDS.pattern,
    "commandSource": COMMAND_WORDS.pattern,
}
#: This list replaces Playwright's. The second row keeps a tab's frame across navigations, and the others
#: remove the browser's own interface, which together save about 40% of the CPU time for a small page.
_DISABLED_FEATURES = """HttpsUpgrades HttpsFirstBalancedModeAutoEnable MediaRouter OptimizationHints
    RenderDocument ProactivelySwapBrowsingInstance SpareRendererForSitePerProcess
    PaintHolding AimEnabled LensOverlay Translate PreloadTopChromeWebUI InitialWebUI WebUIReloadButton
    WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup"""
_ARGUMENTS = [
    f"--disable-features={','.join(_DISABLED_FEATURES.split())}",
    # Requests that bypass Playwright's routing go to the proxy, whose name never resolves.
    "--proxy-server=http://proxy.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--blink-settings=imagesEnabled=false",
    "--kiosk",
    "--disable-gpu",
    "--disable-software-rasterizer",
]


class RenderError(Exception):
    """A page was not rendered. `reason` is an unread reason."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason, self.detail = reason, detail


class BrowserRequest(NamedTuple):
    """A request of a page for a script or for data."""

    url: str
    method: str
    headers: dict[str, str]
    is_script: bool


class BrowserResponse(NamedTuple):
    """What the browser receives for a request."""

    status: int
    headers: dict[str, str]
    body: bytes


class DomSnapshot(NamedTuple):
    """A page after its scripts have run."""

    html: str
    #: The page's location, which a router may have changed.
    url: str
    #: The href and text of each hash route, blocked navigation and handler's target.
    targets: list[tuple[str, str]]
    #: False if it has more handlers than are run.
    is_complete: bool


#: Returns None to fail the request.
LoadResource = Callable[[BrowserRequest], Awaitable[BrowserResponse | None]]


class _Tab:
    """A page in a context of its own, which renders one document at a time."""

    def __init__(self, page: "Page") -> None:
        self.page, self.use_count, self.has_crashed = page, 0, False
        self.downloads: set[asyncio.Future[BrowserResponse | None]] = set()
        self._document: BrowserResponse | None = None
        self._load: LoadResource | None = None
        self._request_count = 0
        page.on("crash", lambda _: setattr(self, "has_crashed", True))

    async def render_document(
        self, url: str, document: BrowserResponse, load: LoadResource, runs_handlers: bool
    ) -> DomSnapshot:
        if "#" in url and self.page.url.partition("#")[0] == url.partition("#")[0]:
            # A change of the fragment alone loads no document.
            self._document = document._replace(body=b"")
            await self.page.goto(url.partition("#")[0].partition("?")[0] + "?blank", timeout=0)
        self._document, self._load, self.use_count = document, load, self.use_count + 1
        await self.page.goto(url, wait_until="domcontentloaded", timeout=0)
        request_count = -1
        while request_count != self._request_count or self.downloads:
            if self.downloads:
                await asyncio.wait(self.downloads)
            request_count = self._request_count
            await self.page.evaluate("campuscrawl.waitUntilIdle()")
        self._load = None
        result = await self.page.evaluate("value => campuscrawl.extractPage(value)", runs_handlers)
        targets = [(_to_text(href), _to_text(text)) for href, text in result["targets"]]
        return DomSnapshot(
            _to_text(result["html"]), _to_text(result["url"]), targets, bool(result["isComplete"])
        )

    async def handle_route(self, route: "Route") -> None:
        from playwright.async_api import Error

        request, response = route.request, None
        kind = request.resource_type
        if kind == "document":
            response, self._document = self._document, None
        elif kind == "stylesheet":
            # Text needs no style, but a bundler waits for its style sheets to load.
            response = BrowserResponse(200, {"content-type": "text/css"}, b"")
        elif self._load and kind in ("script", "xhr", "fetch"):
            self._request_count += 1
            download = asyncio.ensure_future(
                self._load(BrowserRequest(request.url, request.method, request.headers, kind == "script"))
            )
            self.downloads.add(download)
            download.add_done_callback(self.downloads.discard)
            await asyncio.wait([download])
            response = None if download.cancelled() else download.result()
        with suppress(Error):  # the tab was closed
            if response:
                await route.fulfill(status=response.status, headers=response.headers, body=response.body)
            else:
                await route.abort("aborted")


class HeadlessBrowser:
    """Start Chromium on demand, and reuse its tabs."""

    def __init__(self, config: Config) -> None:
        self._configured_path = config["CAMPUS_BROWSER_PATH"]
        self._timeout = min(MAX_RENDER_SECONDS, config["CAMPUS_DOCUMENT_SECONDS"])
        self._memory_limit: int = config["CAMPUS_DOCUMENT_MEMORY"]
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._session: CDPSession | None = None
        self._launch_lock, self._launch_error = asyncio.Lock(), ""
        self._idle_tabs: list[_Tab] = []

    async def render_document(
        self, url: str, document: BrowserResponse, load: LoadResource, *, runs_handlers: bool
    ) -> DomSnapshot:
        """Run the scripts of `document` at `url`. Raise `RenderError` at a limit, or without a browser."""
        browser = await self._get_browser()
        from playwright.async_api import Error

        tab, is_reusable = None, False
        try:
            tab = self._idle_tabs.pop() if self._idle_tabs else await self._open_tab(browser)
            snapshot = await self._enforce_limits(
                tab, asyncio.create_task(tab.render_document(url, document, load, runs_handlers))
            )
            is_reusable = tab.use_count < MAX_TAB_USES
            return snapshot
        except (Error, KeyError, TypeError, ValueError) as error:
            if tab and (tab.has_crashed or "crashed" in str(error)):
                raise RenderError("too_large", "its scripts, which exceed CAMPUS_DOCUMENT_MEMORY") from None
            logger.debug("Rendering failed: %s", error)
            raise RenderError("corrupt", "its scripts, on which the browser failed") from None
        finally:
            if tab and is_reusable:
                self._idle_tabs.append(tab)
            elif tab:
                for download in tab.downloads:
                    download.cancel()
                with suppress(Error):
                    await tab.page.context.close()

    async def close(self) -> None:
        if self._playwright:
            # The driver closes the browser as it exits.
            await self._playwright.stop()

    async def _enforce_limits(self, tab: _Tab, task: asyncio.Task[DomSnapshot]) -> DomSnapshot:
        remaining, checked_at = self._timeout, time.monotonic()
        try:
            while not (await asyncio.wait([task], timeout=_CHECK_INTERVAL))[0]:
                previous, checked_at = checked_at, time.monotonic()
                remaining -= 0 if tab.downloads else checked_at - previous
                if remaining < 0:
                    raise RenderError("too_slow", f"its scripts, which ran for {self._timeout:g} s")
                await self._kill_oversized_renderers()
            return task.result()
        finally:
            task.cancel()

    async def _kill_oversized_renderers(self) -> None:
        """V8's heap limit would cover neither array buffers nor the DOM."""
        assert self._session is not None
        processes: list[Any] = (await self._session.send("SystemInfo.getProcessInfo"))["processInfo"]
        for process_id in (process["id"] for process in processes if process["type"] == "renderer"):
            with suppress(OSError):
                _, resident, shared, *_ = map(int, Path(f"/proc/{process_id}/statm").read_text().split())
                if (resident - shared) * os.sysconf("SC_PAGE_SIZE") > self._memory_limit:
                    os.kill(process_id, signal.SIGKILL)

    async def _open_tab(self, browser: "Browser") -> _Tab:
        context = await browser.new_context(service_workers="block", accept_downloads=False)
        source = (resources.files(__package__) / "resources/page.js").read_text("utf-8")
        await context.add_init_script(f"{source}({orjson.dumps(_PAGE_OPTIONS).decode()})")
        tab = _Tab(await context.new_page())
        await context.route("**/*", tab.handle_route)
        return tab

    async def _get_browser(self) -> "Browser":
        async with self._launch_lock:
            if not self._launch_error and not (self._browser and self._browser.is_connected()):
                self._idle_tabs.clear()
                if error := await self._launch_browser():
                    self._launch_error = error
                    logger.warning("Pages that need a browser are not read: %s.", error)
        if self._launch_error or not self._browser:
            raise RenderError("needs_browser")
        return self._browser

    async def _launch_browser(self) -> str:
        """Return why Chromium cannot be started, or "" once it runs."""
        if not find_spec("playwright"):
            return "install campuscrawl[browser] and Chromium"
        names = [str(self._configured_path)] if self._configured_path else _EXECUTABLES
        if not (path := next(filter(None, map(shutil.which, names)), None)):
            return f"no executable is named {' or '.join(names)}; install Chromium or set CAMPUS_BROWSER_PATH"
        from playwright.async_api import Error, async_playwright

        self._playwright = self._playwright or await async_playwright().start()
        try:
            self._browser = await self._playwright.chromium.launch(
                executable_path=path,
                args=_ARGUMENTS,
                chromium_sandbox=os.geteuid() != 0,
                handle_sigint=False,
            )
            self._session = await self._browser.new_browser_cdp_session()
        except Error as error:
            return f"{path} did not start: {error.message[:1000]}"
        return ""


def _to_text(value: object) -> str:
    """A JavaScript string may hold lone surrogates, which cannot be stored."""
    return str(value).encode(errors="replace").decode()
