"""Joining the unfinished crawl, or beginning the next one."""

import fcntl
import os
import re
import secrets
import socket
import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from campuscrawl import __version__
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier.protocol import (
    CrawlState,
    EnqueueOperation,
    FrontierBackend,
    FrontierSnapshot,
    SyncRequest,
)

UNFINISHED_STATES = ("running", "stopped")
#: How long a worker without a proposal waits for another worker to begin a crawl.
JOIN_SECONDS = 5.0


class CrawlProposal(NamedTuple):
    """The crawl that this worker would begin."""

    metadata: dict[str, Any]
    minimum_number: int = 1
    initial_tasks: Sequence[EnqueueOperation] = ()
    keep_seen: bool = False
    #: Whether to discard an unfinished crawl that has no live workers.
    restart: bool = False


class WorkerLock:
    """A worker's name, and a lock by which the next worker on this machine can tell that it has died."""

    def __init__(self, config: Config, spider: str) -> None:
        machine = re.sub(r"[^\w.-]", "", socket.gethostname())
        self.name = f"{machine}-{os.getpid()}-{secrets.token_hex(2)}"
        self._directory = config.get_data_path(f"workers-{spider}")
        self._directory.mkdir(exist_ok=True)
        temporary_path = self._directory / f"{self.name}.new"
        self._lock = temporary_path.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._path = temporary_path.replace(self._directory / f"{self.name}.lock")

    def release_dead_workers(self, frontier: FrontierBackend) -> None:
        """Requeue the leases of this machine's dead workers without waiting for them to expire."""
        for path in self._directory.glob("*.lock"):
            try:
                with path.open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except (BlockingIOError, FileNotFoundError):
                continue
            snapshot = frontier.get_snapshot(details=False)
            dead = [(name, True) for name in snapshot.workers if name.partition("#")[0] == path.stem]
            frontier.sync_batch(SyncRequest(crawl=snapshot.crawl.token, departures=dead))
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._lock.close()


def list_live_workers(snapshot: FrontierSnapshot) -> list[str]:
    return sorted(
        {name.partition("#")[0] for name, expires_at in snapshot.workers.items() if expires_at > snapshot.now}
    )


def check_frontier(frontier: FrontierBackend) -> bool:
    """Raise CampusError if `frontier` may lose data or its live workers run another version.

    Return whether it has no live workers.
    """
    if durability_error := frontier.get_durability_error():
        raise CampusError(durability_error)
    is_only_worker = not list_live_workers(frontier.get_snapshot(details=False))
    version = frontier.get_value("version")
    if is_only_worker:
        frontier.compare_and_set("version", version, __version__)
    elif version != __version__:
        raise CampusError(
            f"The cluster runs campuscrawl {version} and this is {__version__}: install the same version."
        )
    return is_only_worker


def join_crawl(frontier: FrontierBackend, proposal: CrawlProposal | None, age: float) -> CrawlState | None:
    """Return the unfinished crawl, or begin one from `proposal` if that is set.

    Return None if there is no crawl to join, or one has finished within the last `age` seconds, the age of
    this process.
    """
    deadline = time.monotonic() + JOIN_SECONDS
    restart = bool(proposal and proposal.restart)
    while True:
        snapshot = frontier.get_snapshot(details=False)
        crawl = snapshot.crawl
        if crawl.state in UNFINISHED_STATES and not (restart and not list_live_workers(snapshot)):
            return crawl
        # Workers started together run one crawl, even if the fastest has already finished it.
        if crawl.state == "finished" and snapshot.now - crawl.ended_at < age * 1000:
            return None
        if proposal:
            metadata = {**proposal.metadata, "after": crawl.token if crawl.state == "finished" else ""}
            number = max(crawl.number + 1, proposal.minimum_number)
            next_crawl = CrawlState(number, uuid.uuid4().hex, "running", orjson.dumps(metadata).decode())
            frontier.begin_crawl(crawl.token, next_crawl, proposal.initial_tasks, proposal.keep_seen)
            restart = False
        elif time.monotonic() > deadline:
            return None
        else:
            time.sleep(0.1)
