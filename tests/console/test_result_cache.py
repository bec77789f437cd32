"""Results that are computed in the background."""

import threading

import pytest

from campuscrawl.console import result_cache
from campuscrawl.console.cluster import compute_rates
from campuscrawl.console.result_cache import ResultCache
from campuscrawl.errors import BackendUnavailableError
from tests.support.servers import wait_until


def test_slow_result_is_computed_once_and_blocks_no_other_group():
    jobs, release, calls = ResultCache(), threading.Event(), []

    def compute_slowly():
        calls.append(release.wait())
        return "graph"

    assert [jobs.get_result(("slow", 1), compute_slowly, 0) for _ in range(3)] == [(None, True)] * 3
    assert jobs.get_result(("quick",), lambda: "findings", None) == ("findings", False)
    threading.Timer(0.05, release.set).start()
    assert jobs.get_result(("slow", 1), compute_slowly, None) == ("graph", False)
    assert calls == [True]


def test_stale_result_is_returned_as_pending_until_invalidated(monkeypatch):
    monkeypatch.setattr(result_cache, "REUSE_FACTOR", 0)
    jobs, release = ResultCache(), threading.Event()
    jobs.get_result(("key",), lambda: "old", None)
    wait_until(lambda: jobs.get_result(("key",), release.wait, 0) == ("old", True))
    jobs.invalidate_results()
    assert jobs.get_result(("key",), lambda: "new", 0) == (None, True)
    release.set()
    assert jobs.get_result(("key",), lambda: "new", None) == ("new", False)


def test_exception_is_raised_and_not_cached():
    def raise_error():
        raise BackendUnavailableError("down")

    jobs = ResultCache()
    with pytest.raises(BackendUnavailableError):
        jobs.get_result(("key",), raise_error, None)
    assert jobs.get_result(("key",), lambda: 1, None).value == 1


def test_rates():
    assert compute_rates([[100, 0], [105, 10], [105, 10], [115, 15]]) == [(0, 2), (5, 2), (5, 0.5), (15, 0.5)]
    assert compute_rates([[100, 0]]) == compute_rates([]) == []
