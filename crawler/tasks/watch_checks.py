"""The watch's tasks and their priorities within a host's queue."""

from scrapy import Request

from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.engine.serialization import build_request
from campuscrawl.frontier.tasks import PERIODIC_QUEUED_STAT, RequestTask, WatchTask
from campuscrawl.watch.policy import CheckReason

#: A new URL goes first. Each hop adds one, so that an article's attachments precede the next article.
DISCOVERY_PRIORITY = 5000
CHECK_PRIORITIES: dict[CheckReason, int] = {
    "source": 4000, "finding": 3500, "new": 3000, "retry": 2500, "sweep": 2000,
}  # fmt: skip
#: Below every check, so that a round begins only when the last one is done, and above every link.
ROUND_PRIORITY = 1500
#: The skip reasons after which a watch tries the URL again.
TEMPORARY_SKIP_REASONS = [
    "bad_response", "connect", "dns", "dropped", "host_down", "host_refusing", "outage", "retry_after",
    "server_error", "timeout", "tls_handshake",
]  # fmt: skip


def enqueue_watch_task(frontier: FrontierClient, task: WatchTask) -> None:
    """Queue `task` once in a crawl. It then recurs as a retry."""
    frontier.enqueue_task(task, f"watch {task.action} {task.url}", ROUND_PRIORITY, stat=PERIODIC_QUEUED_STAT)


def build_check_request(task: RequestTask, url_id: str, priority: int, prefix: str = "check") -> Request:
    """Return a request for `task`, which the frontier rejects while another check of `url_id` is queued."""
    task.periodic_id = f"{prefix} {url_id}"
    return build_request(task, task.periodic_id, priority)
