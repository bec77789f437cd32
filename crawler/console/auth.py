"""Authentication and authorization of requests."""

import hmac
import ipaddress
from enum import Enum, auto
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

MIN_TOKEN_LENGTH = 16
_LOOPBACK_NAMES = frozenset({"127.0.0.1", "localhost", "::1"})
_PUBLIC_PATHS = ("/search", "/popular")
_READ_METHODS = ("GET", "HEAD")


class CallerRole(Enum):
    """The access level of a request."""

    OPERATOR = auto()
    PUBLIC = auto()


class AccessPolicy:
    """Assign a `CallerRole` to each request from its host, origin and credentials."""

    def __init__(self, config: Config, token: str, address: str = "127.0.0.1") -> None:
        if len(token) < MIN_TOKEN_LENGTH:
            raise CampusError(f"CAMPUS_CONSOLE_TOKEN must have at least {MIN_TOKEN_LENGTH} characters.")
        self._token = token
        self._hosts = {
            *_LOOPBACK_NAMES,
            address,
            *(_parse_hostname(str(h)) for h in config["CAMPUS_CONSOLE_HOSTS"]),
        }
        self._public: bool = config["CAMPUS_PUBLIC_API"]
        self._origins = {str(origin).lower().rstrip("/") for origin in config["CAMPUS_PUBLIC_ORIGINS"]}
        #: Browsers send a host's cookies to all its ports, so ours is tied to a path that no other can guess.
        self.base_path = f"/~{self._derive_token('folder')[:16]}"
        self.cookie_name = f"campus-{self._derive_token('name')[:8]}"
        self.cookie_value = self._derive_token("session")

    def authenticate_request(self, request: Request) -> CallerRole:
        """Return the role of `request`, or raise `HTTPException` with status 401 or 403."""
        host, path = _parse_hostname(request.headers.get("host", "")), request.scope["path"]
        if not host or host not in self._hosts:
            raise HTTPException(403, "This Host is not known; add it to CAMPUS_CONSOLE_HOSTS.")
        if self.get_allowed_origin(request):
            return CallerRole.PUBLIC
        if _is_cross_origin(request):
            raise HTTPException(403, "Requests from other origins are refused.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if self.has_link_token(request) or (
            scheme.lower() == "bearer" and _compare_secrets(bearer.strip(), self._token)
        ):
            return CallerRole.OPERATOR
        if _compare_secrets(request.cookies.get(self.cookie_name, ""), self.cookie_value):
            if request.method not in _READ_METHODS and "origin" not in request.headers:
                raise HTTPException(403, "A change needs the token, or must come from the console's pages.")
            return CallerRole.OPERATOR
        is_open = (
            path.startswith("/static/")
            or (self._public and path in _PUBLIC_PATHS)
            or (path == "/popular" and host in _LOOPBACK_NAMES and _is_local(request))
        )
        # A script with a stale token must get an error, not the public results.
        if is_open and scheme.lower() != "bearer" and "token" not in request.query_params:
            return CallerRole.PUBLIC
        raise build_unauthorized_error()

    def has_link_token(self, request: Request) -> bool:
        return _compare_secrets(request.query_params.get("token", "").strip(), self._token)

    def get_allowed_origin(self, request: Request) -> str | None:
        """Return the origin of `request` if CORS allows it to read the response."""
        origin = request.headers.get("origin", "")
        listed = origin and not self._origins.isdisjoint({origin.lower(), "*"})
        return origin if listed and self._public and request.scope["path"] in _PUBLIC_PATHS else None

    def _derive_token(self, purpose: str) -> str:
        return hmac.digest(self._token.encode(), purpose.encode(), "sha256").hex()


def build_unauthorized_error() -> HTTPException:
    message = "This needs the token that `campus serve` printed."
    return HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def _compare_secrets(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _parse_hostname(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def _is_cross_origin(request: Request) -> bool:
    """Return whether `request` is cross-origin. A navigation is exempt: its source cannot read the page."""
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].lower().partition("://")[2] != headers["host"].lower()
    followed = request.method in _READ_METHODS and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed


def _is_local(request: Request) -> bool:
    if not {"forwarded", "x-forwarded-for", "x-real-ip"}.isdisjoint(request.headers):
        return False
    return bool(request.client and ipaddress.ip_address(request.client.host).is_loopback)
