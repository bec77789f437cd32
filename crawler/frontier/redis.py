"""The Redis client, built from scrapy-redis's settings, and the translation of its errors."""

import pkgutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import orjson
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from campuscrawl.config import Config
from campuscrawl.errors import BackendUnavailableError, CampusError
from campuscrawl.frontier import is_sentinel_url
from campuscrawl.frontier.sentinel import PrimaryPool, SentinelRedis

_CLUSTER_ERROR = (
    "Redis Cluster is not supported, because the frontier's scripts need all keys on one server: set "
    "REDIS_URL to a standalone server, or to redis+sentinel:// for failover."
)
_URL_ERROR = (
    "REDIS_URL must look like redis://:password@host:6379/0 or "
    "redis+sentinel://:password@host1:26379,host2:26379/service/0, with the password percent-encoded or in "
    "REDIS_PASSWORD, and REDIS_PARAMS may hold only the Redis client's options."
)
_TRANSIENT_CODES = ("BUSY", "MISCONF", "READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS")


def create_redis_client(config: Config, on_connect: Callable[[Any], None] = lambda _: None) -> redis.Redis:
    """Create a client that passes each new connection to `on_connect` before using it.

    It never retries: the caller must detect a lost reply.
    """
    options = _build_options(config)
    factory = _load_factory(options.pop("redis_cls", None) or redis.Redis)
    url = options.pop("url", None)
    url = config["REDIS_URL"] or url or ""
    if "cluster" in url.partition(":")[0].lower() or "startup_nodes" in options:
        raise CampusError(_CLUSTER_ERROR)
    initialize = options.get("redis_connect_func") or (lambda connection: connection.on_connect())

    def prepare_connection(connection: Any) -> None:
        initialize(connection)
        _check_server_mode(connection)
        on_connect(connection)

    options["redis_connect_func"] = prepare_connection
    try:
        if is_sentinel_url(url):
            client = SentinelRedis.from_url(url, redis_class=factory, **options)
        else:
            client = factory.from_url(url, **options) if url else factory(**options)
    except (ValueError, TypeError, AttributeError):
        # The library's message may quote a piece of the password.
        raise CampusError(_URL_ERROR) from None
    if not isinstance(client, redis.Redis) or not client.get_connection_kwargs().get("decode_responses"):
        raise CampusError(
            f'REDIS_PARAMS["redis_cls"] must create a redis.Redis with the keyword arguments that it is '
            f"given, got {factory!r}."
        )
    return client


def describe_maxmemory(client: redis.Redis) -> str:
    return (
        f"{_describe_server(client)} has reached maxmemory, so workers wait and no URL is lost. Raise the "
        "limit with `CONFIG SET maxmemory` and in redis.conf, or delete other applications' keys."
    )


@contextmanager
def translate_errors(client: redis.Redis) -> Iterator[None]:
    """Raise a CampusError for each error of `client`, or BackendUnavailableError if it is transient."""
    try:
        yield
    except redis.RedisError as error:
        server, message = _describe_server(client), str(error)
        # redis-py moves the codes that it knows from the message to `status_code`.
        code = error.status_code or ""
        cause = message.partition(" script: ")[0].rstrip(".")
        cause = cause if code in ("ERR", "") or code in cause else f"{code} {cause}"
        if isinstance(error, redis.AuthenticationError):
            raise CampusError(
                f"{server} refused the user or password in REDIS_URL or REDIS_PASSWORD."
            ) from None
        if "cluster mode" in cause or code in ("MOVED", "ASK", "CLUSTERDOWN", "CROSSSLOT"):
            raise CampusError(_CLUSTER_ERROR) from None
        if "OOM " in cause:
            raise BackendUnavailableError(describe_maxmemory(client)) from None
        is_disconnected = isinstance(error, redis.ConnectionError | redis.TimeoutError)
        if is_disconnected or any(transient in cause for transient in _TRANSIENT_CODES):
            # After a failover, only a new connection reaches the new primary.
            client.connection_pool.disconnect(inuse_connections=False)
            raise BackendUnavailableError(f"{server} cannot be used: {cause}.") from None
        if code == "WRONGTYPE" or (cause.startswith("user_script") and "attempt to" in cause):
            raise CampusError(
                f"{server} failed, perhaps because keys were evicted or deleted: {cause}."
            ) from None
        raise CampusError(f"{server} refused a command: {cause}.") from None


def _describe_server(client: redis.Redis) -> str:
    if isinstance(client.connection_pool, PrimaryPool):
        return client.connection_pool.description
    options = client.get_connection_kwargs()
    return "Redis at " + (options.get("path") or f"{options.get('host')}:{options.get('port', 6379)}")


def _build_options(config: Config) -> dict[str, Any]:
    options: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 5}
    parameters = config.explicit_values.get("REDIS_PARAMS") or {}
    options.update(orjson.loads(parameters) if isinstance(parameters, str) else parameters)
    for name in ("host", "port", "db"):
        if value := config.explicit_values.get(f"REDIS_{name.upper()}"):
            options[name] = value
    if config["REDIS_PASSWORD"]:
        options.setdefault("password", config["REDIS_PASSWORD"])
    for name in ("retry_on_timeout", "encoding"):
        options.pop(name, None)
    options.update(decode_responses=True, encoding_errors="surrogateescape", retry=Retry(NoBackoff(), 0))
    return options


def _load_factory(factory: Any) -> Any:
    """Return the class or function that REDIS_PARAMS["redis_cls"] holds or names."""
    if isinstance(factory, str):
        try:
            factory = pkgutil.resolve_name(factory)
        except (ImportError, AttributeError, ValueError) as error:
            raise CampusError(f'REDIS_PARAMS["redis_cls"] cannot import {factory!r}: {error}.') from None
    if isinstance(factory, type) and issubclass(factory, redis.RedisCluster):
        raise CampusError(_CLUSTER_ERROR)
    return factory


def _check_server_mode(connection: Any) -> None:
    """Reject a Cluster node or a Sentinel. HELLO needs no permission, unlike INFO."""
    with suppress(redis.ResponseError):
        connection.send_command("HELLO")
        reply = connection.read_response()
        fields = reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))
        if fields.get("mode") == "cluster":
            raise CampusError(_CLUSTER_ERROR)
        if fields.get("mode") == "sentinel":
            raise CampusError("REDIS_URL names a Sentinel: write it as redis+sentinel://host:26379/service.")
