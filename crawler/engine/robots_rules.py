"""Evaluation of the robots.txt rules that come with a lease."""

from functools import lru_cache
from typing import Any

from campuscrawl.download.robots import RobotsRules
from campuscrawl.engine.active_lease import ActiveLease

_load_rules = lru_cache(maxsize=2000)(RobotsRules)


def is_disallowed(lease: ActiveLease[Any]) -> bool:
    """Return whether the stored rules of its origin disallow the URL of `lease`."""
    rules = lease.host_metadata.get_entry(lease.url.origin).get("rules")
    return bool(rules) and not _load_rules(rules).is_allowed(lease.url.href)
