"""Isolation of a URL that crashes workers from the URLs that a crashing worker merely held."""

from collections.abc import Iterable
from typing import Any

from campuscrawl.engine.active_lease import ActiveLease
from campuscrawl.lists.url_filter import SkipReason

#: A task that this many workers held when they crashed runs alone, so that a further crash is its own.
ISOLATION_CRASH_COUNT = 2
#: A task that this many workers held when they crashed is skipped.
FATAL_CRASH_COUNT = 4


class PoisonTaskIsolator:
    """Hold back one suspected task until the worker holds no other URL."""

    def __init__(self) -> None:
        self._suspect: ActiveLease[Any] | None = None
        self._is_waiting = False

    @property
    def suspect(self) -> ActiveLease[Any] | None:
        return self._suspect if self._suspect and self._suspect.is_active else None

    def can_run(self, lease: ActiveLease[Any]) -> bool:
        """Return whether `lease` may run now. If not, it becomes the suspect, unless there is one."""
        crash_count = lease.grant.crash_count
        if crash_count >= FATAL_CRASH_COUNT:
            lease.skip_reason = SkipReason("kills_workers", f"{crash_count} workers died while they held it")
        elif crash_count >= ISOLATION_CRASH_COUNT:
            if self.suspect is None:
                self._suspect, self._is_waiting = lease, True
            return False
        return True

    def pop_ready_suspect(self, active_leases: Iterable[ActiveLease[Any]]) -> ActiveLease[Any] | None:
        """Return the suspect once, when no other lease in `active_leases` has a URL."""
        suspect = self.suspect
        if not suspect or not self._is_waiting or any(x.url.host and x is not suspect for x in active_leases):
            return None
        self._is_waiting = False
        return suspect
