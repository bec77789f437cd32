"""The cluster's request queues, leases and rate limiters."""

import logging
import uuid
from collections.abc import Callable
from typing import Any

import orjson

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.protocol import FORMAT_VERSION, CrawlState, FrontierBackend, SyncRequest
from campuscrawl.sqlite_version import require_sqlite_version

logger = logging.getLogger(__name__)

#: After the frontier may have lost data, no task is leased for this long, while workers restore host delays.
RECOVERY_MILLISECONDS = 1500


def is_redis_configured(config: Config) -> bool:
    return bool(
        config["REDIS_URL"] or {"REDIS_HOST", "REDIS_PORT", "REDIS_PARAMS"} & config.explicit_values.keys()
    )


def is_sentinel_url(url: str) -> bool:
    return url.lower().startswith(("redis+sentinel://", "rediss+sentinel://"))


def build_redis_params(config: Config) -> dict[str, str]:
    """Return the REDIS_PARAMS that scrapy-redis's own client needs for REDIS_URL and REDIS_PASSWORD."""
    parameters = {"password": config["REDIS_PASSWORD"]} if config["REDIS_PASSWORD"] else {}
    if is_sentinel_url(config["REDIS_URL"]):
        parameters["redis_cls"] = "campuscrawl.frontier.sentinel.SentinelRedis"
    return parameters


def apply_command(frontier: FrontierBackend, command: SyncRequest) -> None:
    """Apply a workerless `command` to the current crawl, creating a placeholder crawl if there is none."""
    while not (response := frontier.sync_batch(command)).accepted:
        command.crawl = response.crawl.token
        if not command.crawl:
            frontier.begin_crawl("", CrawlState(token=uuid.uuid4().hex))


def update_value(
    frontier: FrontierBackend, name: str, change: Callable[[dict[str, Any]], dict[str, Any]]
) -> None:
    """Atomically replace the JSON object called `name` with the result of `change`."""
    while True:
        old = frontier.get_value(name)
        new = orjson.dumps(change(orjson.loads(old or "{}")), default=str).decode()
        if new == (old or "{}") or frontier.compare_and_set(name, old, new):
            return


def open_frontier(config: Config, spider: str = "campus") -> FrontierBackend:
    """Open the frontier of `spider`: in Redis if `config` names a server, otherwise in SQLite."""
    frontier: FrontierBackend
    if is_redis_configured(config):
        from campuscrawl.frontier.redis_frontier import RedisFrontier

        frontier = RedisFrontier(config, spider)
    else:
        from campuscrawl.frontier.sqlite.frontier import SqliteFrontier

        require_sqlite_version()
        frontier = SqliteFrontier(config.get_data_path(f"frontier-{spider}.sqlite"))
    try:
        if capacity_error := frontier.get_capacity_error():
            logger.warning("%s", capacity_error)
        stored_format = frontier.get_value("format")
        if int(stored_format or 0) < FORMAT_VERSION:
            # Tasks of an older format are upgraded as they are leased.
            frontier.compare_and_set("format", stored_format, str(FORMAT_VERSION))
        elif int(stored_format) > FORMAT_VERSION:
            raise CampusError(
                f"The frontier has format {stored_format}, from a newer campuscrawl: upgrade this one."
            )
    except CampusError:
        frontier.close()
        raise
    return frontier
