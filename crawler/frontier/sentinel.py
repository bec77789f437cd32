"""Connections to the primary that Redis Sentinel names, from a redis+sentinel:// URL."""

import time
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import MasterNotFoundError, SentinelConnectionPool

SENTINEL_PORT = 26379
SENTINEL_TIMEOUT = 1.0
#: Seconds between checks for a new primary. The old one accepts writes until Sentinel demotes it.
CHECK_INTERVAL = 0.25


class SentinelsUnreachableError(MasterNotFoundError):
    """No Sentinel gave the state of the service."""


class PrimaryPool(SentinelConnectionPool):
    """A pool that leaves a primary as soon as Sentinel names another, although it still answers."""

    def __init__(self, service_name: str, sentinels: dict[str, redis.Redis], **options: Any) -> None:
        super().__init__(service_name, self, **options)  # type: ignore[no-untyped-call]
        self._sentinels = sentinels
        self._next_check = 0.0
        self.description = f"Redis service {service_name!r} (Sentinel at {', '.join(sentinels)})"
        #: Sentinel's configuration epoch, which each failover increments.
        self.epoch = 0

    def discover_master(self, service_name: str) -> tuple[str, int]:
        """Return the primary's address, from the first Sentinel that considers it available."""
        causes, is_down = [], False
        for address, sentinel in self._sentinels.items():
            try:
                # During a failover, `state` still describes the old primary after the promotion.
                primary: Any = sentinel.sentinel_get_master_addr_by_name(service_name, return_responses=True)
                state: Any = sentinel.sentinel_master(service_name, return_responses=True)
            except redis.AuthenticationError:
                causes.append(f"{address} refused the login: add sentinel_password to the URL's query")
            except redis.RedisError as error:
                causes.append(f"{address}: {str(error).rstrip('.')}")
            else:
                if not state["is_sdown"] or primary != (state["ip"], state["port"]):
                    self._sentinels, self.epoch = {address: sentinel} | self._sentinels, state["config-epoch"]
                    return primary[0], primary[1]
                is_down = True
        if is_down:
            raise MasterNotFoundError("its primary is down, and no replica has been promoted yet")
        raise SentinelsUnreachableError("; ".join(causes))

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if self.master_address and (started_at := time.monotonic()) >= self._next_check:
            try:
                # If the address has changed, this closes the pool's connections.
                self.get_master_address()  # type: ignore[no-untyped-call]
                self._next_check = time.monotonic() + CHECK_INTERVAL
            except SentinelsUnreachableError:
                # Open connections stay usable. The backoff limits the time spent in Sentinel timeouts.
                self._next_check = time.monotonic() + CHECK_INTERVAL + 5 * (time.monotonic() - started_at)
        return super().get_connection(*arguments, **options)

    def close(self) -> None:
        super().close()
        for sentinel in self._sentinels.values():
            sentinel.close()


class SentinelRedis(redis.Redis):
    """A client class whose `from_url` takes a Sentinel URL, as scrapy-redis's `redis_cls` must."""

    @classmethod
    def from_url(cls, url: str, redis_class: type[redis.Redis] = redis.Redis, **options: Any) -> redis.Redis:
        """Parse `redis[s]+sentinel://[user:password@]host[:port][,...]/service[/db][?options]`."""
        scheme, _, rest = url.partition("://")
        authority, _, path = rest.partition("/")
        login, _, addresses = authority.rpartition("@")
        path, _, query = path.partition("?")
        service_name, _, database = path.partition("/")
        if not service_name or "@" in path or "#" in url or not (database or "0").isdigit():
            raise ValueError("url must have the path /service or /service/db, and a percent-encoded password")
        options |= parse_url(f"redis://{login}@/{database}?{query}")  # type: ignore[no-untyped-call]
        options = {name: value for name, value in options.items() if name not in ("host", "port")}
        options["ssl"] = options.get("ssl") or scheme.lower().startswith("rediss")
        sentinel_options = {
            **{name: value for name, value in options.items() if name.startswith("ssl")},
            "socket_timeout": SENTINEL_TIMEOUT,
            "socket_connect_timeout": SENTINEL_TIMEOUT,
            "decode_responses": True,
            "retry": Retry(NoBackoff(), 0),
            # A Sentinel without a password accepts any for the default user.
            "username": options.pop("sentinel_username", None),
            "password": options.pop("sentinel_password", options.get("password")),
        }
        sentinels = {}
        for address in addresses.split(","):
            if not (parts := urlsplit(f"//{address}")).hostname:
                raise ValueError("each Sentinel address must have a host")
            sentinels[address] = redis.Redis(parts.hostname, parts.port or SENTINEL_PORT, **sentinel_options)
        return redis_class.from_pool(PrimaryPool(unquote(service_name), sentinels, **options))
