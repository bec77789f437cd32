"""Queues the request for robots.txt on behalf of a task that must wait for it."""

from typing import Any

from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.engine.frontier_client import FrontierClient
from campuscrawl.frontier.tasks import RobotsTask

ROBOTS_PRIORITY = 2**31


def enqueue_robots_task(frontier: FrontierClient, lease: ActiveLease[Any], **fields: Any) -> None:
    """Queue a `RobotsTask` with `fields` for the origin of `lease`, once for each version of its entry."""
    origin = lease.url.origin
    entry = lease.host_metadata.get_entry(origin)
    task = RobotsTask(
        f"{origin}/robots.txt",
        page_url=lease.url.href,
        task_id=f"robots:{frontier.crawl_token}:{origin}:{entry.get('stamp', '')}",
        failing_since=entry.get("since", 0),
        page_count=lease.grant.page_count,
        **fields,
    )
    # The frontier would reject it too, but count it as a filtered request.
    if task.task_id not in frontier.robots_task_ids:
        frontier.robots_task_ids.add(task.task_id)
        frontier.enqueue_task(task, task.task_id, ROBOTS_PRIORITY)
