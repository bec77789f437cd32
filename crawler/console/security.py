"""The middleware that authenticates every request and adds security headers to every response."""

import logging
import re
import traceback
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from campuscrawl.console.auth import AccessPolicy
from campuscrawl.console.rendering import build_error_response, get_query_parameters, is_api

logger = logging.getLogger(__name__)

_BASE_PATH = re.compile(r"/~[0-9a-f]{16}(?=/)")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class SecurityMiddleware:
    """Authenticate the request, and set `caller` and the link prefix `base` in its state."""

    def __init__(self, app: ASGIApp, access: AccessPolicy) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A bookmark may have the prefix of an earlier token.
        base = prefix[0] if (prefix := _BASE_PATH.match(scope["path"])) else ""
        scope = {**scope, "path": scope["path"].removeprefix(base), "app": self._app, "state": {"base": base}}
        request = Request(scope)
        headers = {**HEADERS, "Cache-Control": "no-cache" if "/static/" in scope["path"] else "no-store"}
        if origin := self._access.get_allowed_origin(request):
            headers |= {
                "Access-Control-Allow-Origin": origin,
                "Access-Control-Expose-Headers": "X-Total-Count",
            }

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        try:
            await self._select_responder(request, headers)(scope, receive, send_with_headers)
        except Exception as error:
            # Without its message, which could quote what someone searched for.
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("A request failed with %s:\n%s", type(error).__name__, frames)

    def _select_responder(self, request: Request, headers: dict[str, str]) -> ASGIApp:
        try:
            request.state.caller = self._access.authenticate_request(request)
        except HTTPException as error:
            return build_error_response(request, error.status_code, error.detail, error.headers)
        if is_api(request) or not self._access.has_link_token(request):
            return self._app
        # Only a browser sends cookies to other ports, or keeps the link's token in its address bar.
        if "sec-fetch-mode" not in request.headers and "text/html" not in request.headers.get("accept", ""):
            headers["Set-Cookie"] = self._build_cookie(request, "")
            return self._app
        headers["Set-Cookie"] = self._build_cookie(request, self._access.base_path)
        query = urlencode(get_query_parameters(request))
        target = self._access.base_path + quote(request.scope["path"])
        return RedirectResponse(f"{target}?{query}" if query else target, 303)

    def _build_cookie(self, request: Request, base_path: str) -> str:
        response, secure = Response(), request.scope["scheme"] == "https"
        name, value = self._access.cookie_name, self._access.cookie_value
        response.set_cookie(name, value, path=f"{base_path}/", secure=secure, httponly=True, samesite="lax")
        return response.headers["set-cookie"]
