"""The frontier in Redis. Each change is one Lua script, and therefore atomic."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import orjson
import redis
from redis.commands.core import Script

from campuscrawl.config import Config
from campuscrawl.frontier import RECOVERY_MILLISECONDS, protocol
from campuscrawl.frontier.protocol import (
    CrawlState,
    EnqueueOperation,
    FrontierSnapshot,
    HostState,
    SlotReservation,
    SyncRequest,
    SyncResponse,
    TaskLease,
)
from campuscrawl.frontier.redis import create_redis_client, describe_maxmemory, translate_errors
from campuscrawl.frontier.sentinel import PrimaryPool


class RedisFrontier:
    """A FrontierBackend in Redis, which workers on several machines can share."""

    def __init__(self, config: Config, spider: str) -> None:
        self._prefix = f"{config['CAMPUS_PREFIX']}:frontier:{spider}:"
        self._lease_timeout = int(config["CAMPUS_LEASE_SECONDS"] * 1000)
        self._client = create_redis_client(config, self._register_server)
        self._begin_script = self._register_script("rate_limits", "begin")
        self._sync_script = self._register_script("rate_limits", "sync")
        self._reserve_script = self._register_script("rate_limits", "reserve")
        self._compare_and_set_script = self._register_script("compare_and_set")
        #: The last `evicted_keys`, by the `run_id` of its server, which a failover changes.
        self._evicted_key_counts: dict[str, int] = {}

    def begin_crawl(
        self, after: str, crawl: CrawlState, first: Sequence[EnqueueOperation] = (), keep_seen: bool = False
    ) -> None:
        with translate_errors(self._client):
            self._begin_script(
                [self._prefix + "crawl"], [after, _encode_json(crawl), _encode_json(first), int(keep_seen)]
            )

    def sync_batch(self, request: SyncRequest) -> SyncResponse:
        constants = (
            protocol.FAIRNESS_INTERVAL,
            protocol.IP_BACKOFF_WINDOW,
            protocol.SAMPLE_INTERVAL,
            protocol.MAX_SAMPLES,
        )
        with translate_errors(self._client):
            response = orjson.loads(
                self._sync_script([self._prefix + "crawl"], [_encode_json(request), *constants])
            )
        response["crawl"] = CrawlState(**response["crawl"])
        # Lua's empty table arrives as an empty object.
        response["leases"] = [TaskLease(*lease) for lease in response.get("leases", ())]
        response["stored_values"] = list(response.get("stored_values", ()))
        return SyncResponse(**response)

    def reserve_slot(self, reservation: SlotReservation) -> bool:
        with translate_errors(self._client):
            return bool(self._reserve_script([self._prefix + "crawl"], [_encode_json(reservation._asdict())]))

    def get_host_metadata(self, hosts: Sequence[str]) -> list[dict[str, str]]:
        with translate_errors(self._client), self._client.pipeline(transaction=False) as pipeline:
            for host in hosts:
                pipeline.hgetall(f"{self._prefix}notes:{host}")
            return pipeline.execute()

    def get_counters(self, names: Sequence[str]) -> list[int]:
        with translate_errors(self._client):
            return [int(value or 0) for value in self._client.hmget(self._prefix + "tallies", list(names))]

    def is_seen(self, id: str, bloom_bits: Sequence[int] = ()) -> bool:
        with translate_errors(self._client), self._client.pipeline(transaction=False) as pipeline:
            for number, bit in enumerate(bloom_bits, 1):
                pipeline.getbit(f"{self._prefix}bloom:{number}", bit)
            if not bloom_bits:
                # `mark_seen` in rate_limits.lua packs a hexadecimal id.
                member: Any = bytes.fromhex(id) if re.fullmatch("[0-9a-fA-F]{24}", id) else id
                pipeline.sismember(self._prefix + "seen", member)
            return all(pipeline.execute())

    def get_snapshot(self, *, details: bool = True) -> FrontierSnapshot:
        # At maxmemory, Redis refuses even reads inside MULTI.
        with translate_errors(self._client), self._client.pipeline(transaction=False) as pipeline:
            pipeline.time()
            pipeline.get(self._prefix + "crawl")
            pipeline.zrange(self._prefix + "workers", 0, -1, withscores=True)
            if details:
                pipeline.hvals(self._prefix + "hosts")
                pipeline.hgetall(self._prefix + "counters")
                pipeline.lrange(self._prefix + "samples", 0, -1)
            (seconds, microseconds), crawl, workers, *rest = pipeline.execute()
        hosts, counters, samples = rest or ([], {}, [])
        return FrontierSnapshot(
            seconds * 1000 + microseconds // 1000,
            CrawlState(**orjson.loads(crawl or "{}")),
            {name: int(expires_at) for name, expires_at in workers},
            [HostState(**orjson.loads(host)) for host in hosts],
            {name: int(count) for name, count in counters.items()},
            [tuple(orjson.loads(sample)) for sample in samples],
        )

    def get_value(self, name: str) -> str:
        with translate_errors(self._client):
            return str(self._client.hget(self._prefix + "lasting", name) or "")

    def compare_and_set(self, name: str, old: str, new: str) -> bool:
        with translate_errors(self._client):
            return bool(self._compare_and_set_script([self._prefix + "lasting"], [name, old, new]))

    def get_durability_error(self) -> str:
        with translate_errors(self._client):
            try:
                info = self._client.info()
            except redis.ResponseError:
                # INFO is renamed or not permitted. Any other cause also fails the next command.
                return ""
        # Frontier keys have no TTL, so the volatile policies never evict them.
        may_evict = info.get("maxmemory") and info.get("maxmemory_policy", "").startswith("allkeys")
        run_id, evicted_count = info.get("run_id", ""), info.get("evicted_keys", 0)
        has_evicted = evicted_count > self._evicted_key_counts.get(run_id, evicted_count)
        self._evicted_key_counts = {run_id: evicted_count}
        if may_evict or (has_evicted and not info.get("maxmemory_policy", "").startswith("volatile")):
            return (
                "Redis evicts keys when it is full, which loses URLs: set its maxmemory-policy to noeviction."
            )
        return ""

    def get_capacity_error(self) -> str:
        with translate_errors(self._client):
            try:
                # The key does not exist, so this changes nothing. It works where INFO is disabled.
                self._client.set(self._prefix + "absent", "", xx=True)
            except redis.OutOfMemoryError:
                return describe_maxmemory(self._client)
            except redis.ResponseError:
                # A replica or a read-only user can still serve commands that only read.
                pass
        return ""

    def close(self) -> None:
        self._client.close()
        self._client.connection_pool.close()

    def _register_server(self, connection: Any) -> None:
        pool = self._client.connection_pool
        epoch = pool.epoch if isinstance(pool, PrimaryPool) else 0
        script, key = _read_script("rate_limits", "register_server"), self._prefix + "crawl"
        connection.send_command("EVAL", script, 1, key, epoch, RECOVERY_MILLISECONDS, self._lease_timeout)
        # A connection that cannot write cannot lease either, and is closed when it tries.
        with suppress(redis.ResponseError):
            connection.read_response()

    def _register_script(self, *parts: str) -> Script:
        return self._client.register_script(_read_script(*parts))


def _read_script(*parts: str) -> str:
    directory = files("campuscrawl.frontier") / "lua"
    return "".join((directory / f"{part}.lua").read_text("utf-8") for part in ("maxmemory", *parts))


def _encode_json(value: object) -> bytes:
    return orjson.dumps(value, default=tuple)
