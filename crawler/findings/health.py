"""Control requests, which check whether a site is healthy after a suspect response."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable, Callable
from typing import Literal, TypeAlias

from campuscrawl.findings.controls import ControlCandidates, ControlResult, compare_control, get_page_url
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.findings.snapshot import ResponseSnapshot
from campuscrawl.store.protocol import Record
from campuscrawl.urls import NormalizedUrl

#: Requests a URL, with a referrer, unconditionally and through the frontier. None if a rule forbids it.
Fetch: TypeAlias = Callable[[NormalizedUrl, str], Awaitable[ResponseSnapshot | None]]
#: `changed`: the controls are ordinary pages, but not the stored ones. `unknown`: there is no control.
Health: TypeAlias = Literal["healthy", "changed", "failed", "unknown"]

#: Seconds for which a control that did not match is not requested again, so that an outage adds few requests.
FAILURE_LIFETIME = 300.0
_MAX_CACHED_RESPONSES = 64


class HealthChecker:
    """Sends control requests, one at a time for each origin, and caches their responses."""

    def __init__(self, fetch: Fetch, signer: ContentSigner) -> None:
        self._fetch, self._signer = fetch, signer
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        #: By page id: the monotonic time at which the request was queued, and its response.
        self._responses: OrderedDict[str, tuple[float, ResponseSnapshot]] = OrderedDict()

    async def check_health(
        self,
        suspect: ResponseSnapshot,
        candidates: ControlCandidates,
        *,
        failure_lifetime: float,
        requires_sibling: bool,
    ) -> Health:
        """Request `candidates` until one matches. With `requires_sibling`, failing siblings are an outage."""
        since, origin = time.monotonic(), suspect.url.origin

        async def check_page(page: Record) -> tuple[ControlResult | None, ResponseSnapshot | None]:
            return await self._check_control(page, suspect, candidates, since, failure_lifetime)

        async with self._locks[origin]:
            results: list[ControlResult | None] = []
            for page in candidates.siblings:
                results.append((await check_page(page))[0])
                if results[-1] == "match":
                    return "healthy"
            # An application that is down answers 200 at every URL or at none.
            is_suspect_page = suspect.status == 200 and not suspect.is_redirect
            siblings_fail = "echo" in results or ("error" in results and not is_suspect_page)
            if requires_sibling and siblings_fail:
                # Unless the link to them is gone too: then a whole section was removed.
                child_id = suspect.url.id
                for page in candidates.ancestors if suspect.status in (404, 410) else ():
                    result, control = await check_page(page)
                    if control and result == "match":
                        return "failed" if any(link.id == child_id for link in control.links) else "healthy"
                    child_id = page["id"]
                return "failed"
            pages = [*candidates.ancestors[:1], *candidates.home, *candidates.others]
            # Pages of another origin are weak evidence, so they are only a fallback.
            local_pages = [page for page in pages if (url := get_page_url(page)) and url.origin == origin]
            for page in local_pages or pages:
                results.append((await check_page(page))[0])
                if results[-1] == "match":
                    return "healthy"
        if "echo" in results or ("error" in results and "changed" not in results):
            return "failed"
        return "changed" if "changed" in results else "unknown"

    async def _check_control(
        self,
        page: Record,
        suspect: ResponseSnapshot,
        candidates: ControlCandidates,
        since: float,
        failure_lifetime: float,
    ) -> tuple[ControlResult | None, ResponseSnapshot | None]:
        def compare_response(control: ResponseSnapshot) -> ControlResult:
            is_index = page in candidates.ancestors or page in candidates.home
            return compare_control(control, page, suspect, self._signer, candidates.home, is_index=is_index)

        if cached := self._responses.get(page["id"]):
            result = compare_response(cached[1])
            if cached[0] >= since - (0 if result == "match" else failure_lifetime):
                return result, cached[1]
        url, queued_at = get_page_url(page), time.monotonic()
        control = await self._fetch(url, page.get("referrer") or "") if url else None
        if control is None:
            return None, None
        self._responses[page["id"]] = queued_at, control
        if len(self._responses) > _MAX_CACHED_RESPONSES:
            self._responses.popitem(last=False)
        return compare_response(control), control
