"""A task while this worker holds its lease, and the ways in which the lease can end."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from scrapy.exceptions import IgnoreRequest

from campuscrawl.engine.host_metadata import HostMetadata
from campuscrawl.frontier.protocol import TaskLease
from campuscrawl.frontier.tasks import Task
from campuscrawl.lists.url_filter import SkipReason
from campuscrawl.urls import NormalizedUrl

TaskT_co = TypeVar("TaskT_co", bound=Task, covariant=True)


class Ack(NamedTuple):
    """The task is done."""


class Retry(NamedTuple):
    """Queue the task again after `delay` seconds, with the changes made to it."""

    delay: float = 0


class Defer(NamedTuple):
    """Queue the task again when its host's metadata changes."""


class Skip(NamedTuple):
    """The task's URL is not fetched."""

    reason: SkipReason
    #: Whether a later link to the URL is queued again.
    is_reversible: bool = False
    #: Queued instead, if the URL has meanwhile been found on a page outside the suspected trap.
    fallback_task: Task | None = None


Outcome: TypeAlias = Ack | Retry | Defer | Skip


class SkipRequest(IgnoreRequest):
    """Raised by a downloader middleware for a request that must not be sent."""

    def __init__(self, reason: SkipReason) -> None:
        super().__init__(f"{reason.reason}: {reason.detail}")
        self.reason = reason


class LeaseInterruptedError(IgnoreRequest):
    """The worker is stopping or has lost its leases, so a download was not completed."""


@dataclass(slots=True, eq=False)
class ActiveLease(Generic[TaskT_co]):
    """One leased task and the state of its request."""

    grant: TaskLease
    task: TaskT_co
    url: NormalizedUrl
    host_metadata: HostMetadata
    #: False once the lease is completed or lost.
    is_active: bool = True
    #: Whether the engine has its request, whose callback may still yield links and items.
    is_in_engine: bool = False
    #: The first one that a component chose; the frontier may not know it yet.
    outcome: Outcome | None = None
    #: Why the URL is skipped, unless a component chooses another outcome.
    skip_reason: SkipReason | None = None
    #: The crawl's statistics that are incremented when the lease is acknowledged.
    stats: list[str] = field(default_factory=list)
    #: The download, while it can be cancelled.
    transfer: asyncio.Task[Any] | None = None
    #: When the download handler was called, and then when the request was sent, on the monotonic clock.
    sent_at: float = 0.0
    #: Whether the worker cancelled the download, which then says nothing about the URL.
    is_interrupted: bool = False
    #: Once the response has ended: the seconds that it took, and those until the host is due again.
    latency: float = 0.0
    host_wait: float = 0.0
    is_host_blocked: bool = False
    response_size: int = 0
    #: The cookies that a redirect or an attachment of the response may need on another worker.
    cookies: Sequence[Any] = ()
    #: Whether a downloader middleware replaced the request with one for another URL.
    is_replaced: bool = False
