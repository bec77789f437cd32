"""Scrapy's cookie handling, with the cookies kept in the frontier so that they outlive a worker."""

from collections.abc import Iterable, Iterator
from http.cookiejar import Cookie
from itertools import chain
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Response
from scrapy.http.cookies import CookieJar, WrappedRequest, potential_domain_matches

from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.engine.host_metadata import SHARED_HOST
from campuscrawl.engine.services import get_engine_services
from campuscrawl.lists.seeds import get_registered_domain

#: Many boards set one cookie for each article read, and servers reject a header of more than 8 KB.
MAX_DOMAIN_COOKIES = 50
MAX_DOMAIN_COOKIE_BYTES = 7000
KEPT_COOKIES = 10


class SharedCookiesMiddleware(CookiesMiddleware):
    """Share each domain's cookies as host metadata, unless the spider's `shares_cookies` is False.

    A task may also carry cookies of its own, such as those of the article that links to an attachment.
    """

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        middleware = super().from_crawler(crawler)
        middleware._connect_services(crawler)
        return middleware

    def _connect_services(self, crawler: Crawler) -> None:
        services = get_engine_services(crawler)
        self._frontier, self._leases = services.frontier, services.leases
        self._is_shared = self._frontier.uses_shared_metadata = getattr(
            crawler.spidercls, "shares_cookies", True
        )
        #: The entry that was last stored or loaded for each jar and domain.
        self._entries: dict[str, dict[str, Any]] = {}

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        lease = self._leases.get_lease(request)
        if self._is_shared:
            self._load_cookies(request, lease)
        if self.jars or request.cookies:
            super().process_request(request)
        # Scrapy's jar finds no cookie for an IPv6 address, whereas the standard one that it wraps does.
        if lease.task.cookies or (self.jars and lease.url.host.startswith("[")):
            # A task's cookies apply to this request only, since the jar may hold a newer session.
            jar, own_cookies = CookieJar(), _iter_cookies(self._get_jar(request), lease.url.host)
            for fields in chain(*(cookies for _, cookies in own_cookies), lease.task.cookies):
                jar.set_cookie(_decode_cookie(fields))
            request.headers.pop("Cookie", None)
            jar.jar.add_cookie_header(WrappedRequest(request))  # type: ignore[arg-type]

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        sets_cookie = b"Set-Cookie" in response.headers
        if sets_cookie:
            super().process_response(request, response)
        if self.jars:
            lease = self._leases.get_lease(request)
            by_domain = dict(_iter_cookies(self._get_jar(request), lease.url.host))
            # A redirect through another host must bring the first host's cookies back to it.
            lease.cookies = [fields for fields in lease.task.cookies if not by_domain.get(fields[2])]
            lease.cookies += [fields for cookies in by_domain.values() for fields in cookies]
            if self._is_shared and (sets_cookie or request.cookies):
                self._store_cookies(request, lease, by_domain)
        return response

    def _process_cookies(self, cookies: Iterable[Cookie], *, jar: CookieJar, request: Request) -> None:
        """Like Scrapy's, but with the bundled public suffix list: Scrapy's may download one."""
        host = self._leases.get_lease(request).url.host
        for cookie in cookies:
            domain = cookie.domain.removeprefix(".")
            if cookie.domain_specified and ("." not in domain or not get_registered_domain(domain)):
                if domain != host:
                    continue
                cookie.domain = host
            jar.set_cookie_if_ok(cookie, request)
            _evict_cookies(jar, cookie.domain)

    def _get_jar(self, request: Request) -> CookieJar:
        return self.jars[request.meta.get("cookiejar")]

    def _load_cookies(self, request: Request, lease: ActiveLease[Any]) -> None:
        for domain in _list_domains(lease.url.host):
            key = _get_key(request, domain)
            entry = (
                self._frontier.shared_metadata if domain.startswith(".") else lease.host_metadata
            ).get_entry(key)
            if entry and entry["at"] > self._entries.get(key, {}).get("at", 0):
                self._entries[key], jar = entry, self._get_jar(request)
                jar._cookies.pop(domain, None)
                for fields in entry["cookies"]:
                    jar.set_cookie(_decode_cookie(fields))

    def _store_cookies(
        self, request: Request, lease: ActiveLease[Any], by_domain: dict[str, list[Any]]
    ) -> None:
        for domain, cookies in by_domain.items():
            key = _get_key(request, domain)
            previous = self._entries.get(key, {"at": 0, "cookies": []})
            if cookies != previous["cookies"]:
                entry = self._entries[key] = {
                    "at": max(self._frontier.now, previous["at"] + 1),
                    "cookies": cookies,
                }
                if domain.startswith("."):
                    self._frontier.update_host_metadata(SHARED_HOST, key, entry)
                # This also makes each worker reload the shared metadata before its next request to the host.
                self._frontier.update_host_metadata(
                    lease.url.host, key, {} if domain.startswith(".") else entry
                )


def _evict_cookies(jar: CookieJar, domain: str) -> None:
    """Remove the oldest of too many cookies of `domain`, but not its first few, which hold the session."""
    cookies = [cookie for by_name in jar._cookies.get(domain, {}).values() for cookie in by_name.values()]
    size = sum(len(cookie.name) + len(cookie.value or "") + 3 for cookie in cookies)
    while len(cookies) > 1 and (len(cookies) > MAX_DOMAIN_COOKIES or size > MAX_DOMAIN_COOKIE_BYTES):
        cookie = cookies.pop(min(KEPT_COOKIES, len(cookies) - 1))
        size -= len(cookie.name) + len(cookie.value or "") + 3
        jar.clear(cookie.domain, cookie.path, cookie.name)


def _get_key(request: Request, domain: str) -> str:
    return f"cookies {request.meta.get('cookiejar')!r} {domain}"


def _list_domains(host: str) -> list[str]:
    """Return the keys under which a jar may hold cookies for `host`."""
    parents = [domain for domain in potential_domain_matches(host) if domain.startswith(".")]
    return [host if "." in host else f"{host}.local", *parents]


def _iter_cookies(jar: CookieJar, host: str) -> Iterator[tuple[str, list[Any]]]:
    for domain in _list_domains(host):
        cookies = [cookie for by_name in jar._cookies.get(domain, {}).values() for cookie in by_name.values()]
        yield domain, [[c.name, c.value, c.domain, c.path, c.secure, c.expires] for c in cookies]


def _decode_cookie(fields: list[Any]) -> Cookie:
    name, value, domain, path, secure, expires = fields
    is_domain_cookie = domain.startswith(".")
    return Cookie(
        0, name, value, None, False, domain, is_domain_cookie, False, path, True, secure, expires,
        False, None, None, {},
    )  # fmt: skip
