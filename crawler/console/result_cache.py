"""A cache of slow results, computed in the background so that pages render without blocking."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from concurrent import futures
from typing import Any, NamedTuple

#: The seconds that a page waits for a result.
WAIT_TIMEOUT = 0.12
#: A result expires after this multiple of its computation time, so a fast one is always fresh.
REUSE_FACTOR = 20
MAX_REUSE_SECONDS = 300
MAX_CACHED_RESULTS = 16


class CachedResult(NamedTuple):
    """The latest value for a key."""

    #: None until the first computation completes.
    value: Any
    #: Whether a newer one is being computed.
    pending: bool


class BackgroundJob:
    """One computation in a thread."""

    def __init__(self, work: Callable[[], Any], group_lock: threading.Lock, previous_value: Any) -> None:
        self.future: futures.Future[Any] = futures.Future()
        self.previous_value = previous_value
        self.expires = float("inf")
        # A daemon, so that Ctrl-C need not wait for it.
        threading.Thread(target=self._run_job, args=(work, group_lock), daemon=True).start()

    def _run_job(self, work: Callable[[], Any], group_lock: threading.Lock) -> None:
        start_time = time.monotonic()
        with group_lock:
            try:
                self.future.set_result(work())
            except Exception as error:
                self.future.set_exception(error)
        self.previous_value = None
        now = time.monotonic()
        self.expires = now + min((now - start_time) * REUSE_FACTOR, MAX_REUSE_SECONDS)


class ResultCache:
    """An LRU cache of background computations."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, BackgroundJob] = {}
        self._lock = threading.Lock()
        self._group_locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def get_result(
        self, key: tuple[Hashable, ...], work: Callable[[], Any], wait: float | None = WAIT_TIMEOUT
    ) -> CachedResult:
        """Return the result of `work` for `key`, waiting up to `wait` seconds.

        Jobs with the same `key[0]` run one at a time, which bounds memory and does not block other groups.
        """
        with self._lock:
            job = self._jobs.pop(key, None)
            if job is None or job.expires < time.monotonic():
                previous_value = job.future.result() if job and not job.future.exception() else None
                job = BackgroundJob(work, self._group_locks[key[0]], previous_value)
            self._jobs[key] = job
            if len(self._jobs) > MAX_CACHED_RESULTS:
                del self._jobs[next(iter(self._jobs))]
        if not futures.wait([job.future], wait).done:
            return CachedResult(job.previous_value, True)
        if job.future.exception():
            # An exception is raised once and not cached, so the next call retries.
            with self._lock:
                self._jobs.pop(key, None)
        return CachedResult(job.future.result(), False)

    def invalidate_results(self) -> None:
        """Drop every result, so that the next request reflects a change."""
        with self._lock:
            self._jobs.clear()
