"""Frontier behaviour outside the model: delays, suspected traps, set-if-absent and the next crawl."""

import time
from collections import Counter
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier import open_frontier
from campuscrawl.frontier.bloom import BloomHasher
from campuscrawl.frontier.protocol import (
    FORMAT_VERSION,
    CrawlState,
    EnqueueOperation,
    HostMetadataUpdate,
    LeaseCompletion,
    SlotRelease,
    SlotReservation,
    SyncRequest,
)
from tests.support.servers import wait_until

MINUTE = 60_000


@pytest.fixture
def frontier(tmp_path, frontier_settings):
    with closing(open_frontier(Config(tmp_path, frontier_settings))) as opened:
        opened.begin_crawl("", CrawlState(1, "first", "running"))
        yield opened


@pytest.fixture
def sync(frontier):
    sequences = Counter()

    def sync_batch(worker="w", lifetime=MINUTE, crawl="first", **fields):
        sequences[worker] += 1
        return frontier.sync_batch(SyncRequest(worker, sequences[worker], crawl, lifetime, **fields))

    return sync_batch


def build_enqueues(host, count):
    return [EnqueueOperation(f"{host}{n}", host, f"{host}{n}") for n in range(count)]


def test_rate_limiter_blocks_until_the_request_is_sent(sync):
    shared = [HostMetadataUpdate(host, "address", "", "10.0.0.1") for host in "ab"]
    (lease,) = sync(
        metadata_updates=shared,
        enqueues=build_enqueues("a", 2) + build_enqueues("b", 2),
        lease_count=9,
        address_delay=MINUTE,
    ).leases
    assert lease.awaits_start
    assert sync(lease_count=9, address_delay=MINUTE).wait == -1
    response = sync(starts=[lease.token], lease_count=9, address_delay=MINUTE)
    assert not response.leases
    assert response.wait == MINUTE + 1


def test_at_concurrency_one_the_delay_runs_from_the_end(sync):
    (lease,) = sync(enqueues=build_enqueues("a", 2), lease_count=9).leases
    assert sync(releases=[SlotRelease(lease.token, MINUTE, 1)], lease_count=9).wait == MINUTE + 1


def test_minimum_delay_overrides_a_shorter_delay(sync):
    (lease,) = sync(enqueues=build_enqueues("a", 2), lease_count=9).leases
    sync(metadata_updates=[HostMetadataUpdate("a", "robots", "", minimum_delay=MINUTE)])
    assert sync(releases=[SlotRelease(lease.token, 0, 1)], lease_count=9).wait == MINUTE + 1


def test_backoff_of_two_hosts_delays_their_address(sync):
    shared = [HostMetadataUpdate(host, "address", "", "10.0.0.1") for host in "abc"]
    first, second = sync(
        metadata_updates=shared, enqueues=build_enqueues("a", 1) + build_enqueues("b", 1), lease_count=9
    ).leases
    assert sync(
        releases=[SlotRelease(first.token, 0, 1, ip_backoff=MINUTE)],
        enqueues=build_enqueues("c", 1),
        lease_count=9,
    ).leases
    response = sync(
        releases=[SlotRelease(second.token, 0, 1, ip_backoff=MINUTE)],
        enqueues=build_enqueues("a", 2),
        lease_count=9,
    )
    assert (response.leases, response.wait) == ([], MINUTE + 1)


def test_largest_host_has_priority_without_starving_others(sync):
    sync(
        metadata_updates=[HostMetadataUpdate(h, "address", "", "10.0.0.1") for h in ("big", "s")],
        enqueues=build_enqueues("big", 99) + build_enqueues("s", 9),
    )
    order, completions = [], []
    for _ in range(12):
        time.sleep(0.002)
        (lease,) = sync(completions=completions, lease_count=9, address_limit=1).leases
        order.append(lease.host)
        completions = [LeaseCompletion(lease.token, "ack")]
    assert order.count("s") == 3


def test_largest_host_skips_the_rotation_if_its_delay_leaves_slots(sync):
    updates = [
        HostMetadataUpdate("big", "address", "", "10.0.0.1", minimum_delay=1),
        HostMetadataUpdate("s", "address", "", "10.0.0.1"),
    ]
    sync(metadata_updates=updates, enqueues=build_enqueues("big", 99) + build_enqueues("s", 9))
    completions = []
    for _ in range(8):
        time.sleep(0.005)
        (lease,) = sync(completions=completions, lease_count=9, address_limit=1).leases
        assert lease.host == "big"
        completions = [LeaseCompletion(lease.token, "ack")]
    (lease,) = sync(releases=[SlotRelease(lease.token, 1)], lease_count=9, address_limit=1).leases
    assert lease.host == "s"


def test_a_host_of_unknown_size_goes_before_a_longer_queue(sync):
    updates = [HostMetadataUpdate(host, "address", "", "10.0.0.1") for host in ("known", "new")]
    (lease,) = sync(
        metadata_updates=updates, enqueues=build_enqueues("known", 6), lease_count=9, address_limit=1
    ).leases
    response = sync(
        releases=[SlotRelease(lease.token, is_page=True)],
        enqueues=build_enqueues("new", 1),
        lease_count=9,
        address_limit=1,
    )
    assert [lease.host for lease in response.leases] == ["new"]


def test_expired_worker_is_fenced_and_its_leases_are_requeued(sync):
    (lost,) = sync("frozen", 50, enqueues=build_enqueues("a", 1), lease_count=1).leases
    (again,) = wait_until(lambda: sync(lease_count=1).leases)
    assert (again.payload, again.crash_count) == (lost.payload, 1)
    assert not sync("frozen", completions=[LeaseCompletion(lost.token, "ack")]).accepted


def test_repeated_sync_is_not_applied_twice(frontier):
    request = SyncRequest("w", 1, "first", MINUTE, counter_increments=[("n", 1)])
    assert [frontier.sync_batch(request).accepted for _ in range(2)] == [True, False]
    assert frontier.get_counters(["n", "other"]) == [1, 0]


def test_delayed_retry_is_requeued(sync):
    (lease,) = sync(enqueues=build_enqueues("a", 1), lease_count=1).leases
    assert not sync(
        completions=[LeaseCompletion(lease.token, "retry", payload="again", wait=50)], lease_count=1
    ).leases
    assert wait_until(lambda: sync(lease_count=1).leases)[0].payload == "again"


def test_reopened_url_can_be_enqueued_again(sync):
    (lease,) = sync(
        enqueues=[EnqueueOperation("u", "a", "suspected", suspected_trap=True)], lease_count=1
    ).leases
    assert sync(completions=[LeaseCompletion(lease.token, "reopen", id="u", payload="trusted")]).drained
    assert [
        lease.payload
        for lease in sync(enqueues=[EnqueueOperation("u", "a", "found")] * 2, lease_count=9).leases
    ] == ["found"]


def test_clearing_suspected_trap_while_queued_prevents_the_skip(sync):
    (lease,) = sync(
        enqueues=[
            EnqueueOperation("u", "a", "suspected", suspected_trap=True),
            EnqueueOperation("u", "a", "found"),
        ],
        lease_count=1,
    ).leases
    (lease,) = sync(
        completions=[LeaseCompletion(lease.token, "reopen", id="u", payload="trusted")], lease_count=1
    ).leases
    assert lease.payload == "trusted"


def test_set_if_absent_keeps_the_first_value_and_counters_reset(sync, frontier):
    assert sync(set_if_absent=[("k", "一"), ("k", "2"), ("l", "[3]")]).stored_values == ["一", "一", "[3]"]
    sync(counter_increments=[("t", 5), ("t", 0), ("t", 2), ("u", 1), ("u", 1)])
    assert frontier.get_counters(["u", "t"]) == [2, 2]


def test_empty_is_not_finished(sync):
    sync("starting", busy=True)
    assert sync(state="finished").crawl.state == "running"
    (maintenance_task,) = sync(
        "starting", enqueues=[EnqueueOperation("c", payload="maintenance")], lease_maintenance_task=True
    ).leases
    assert sync(state="finished").crawl.state == "running"
    assert (
        sync(
            "starting", completions=[LeaseCompletion(maintenance_task.token, "ack")], state="finished"
        ).crawl.state
        == "finished"
    )


@pytest.mark.parametrize("keep_seen", [False, True])
def test_next_crawl_keeps_due_times_and_host_metadata(sync, frontier, keep_seen):
    sync(
        enqueues=build_enqueues("a", 3),
        host_delays=[("a", MINUTE)],
        metadata_updates=[HostMetadataUpdate("a", "closed", "yes")],
    )
    frontier.begin_crawl("first", CrawlState(2, "second", "running"), build_enqueues("a", 1), keep_seen)
    frontier.begin_crawl("first", CrawlState(2, "late", "running"))
    assert not sync().accepted
    response = sync("new", crawl="second", lease_count=9)
    assert (response.leases, response.crawl.waiting) == ([], 0 if keep_seen else 1)
    assert frontier.get_host_metadata(["a", "b"]) == [{"closed": "yes"}, {}]


def test_bloom_false_positives_match_the_estimate(sync):
    bloom = BloomHasher(1000, 0.05)
    batch = [
        operation._replace(bloom_bits=bloom.get_bit_indexes(operation.id))
        for operation in build_enqueues("a", 2000)
    ]
    admitted = sync(enqueues=batch).crawl.admitted
    assert sync(enqueues=batch).crawl.admitted == admitted
    assert 2000 - admitted == pytest.approx(bloom.estimate_false_positives(admitted), rel=0.3)


def test_newer_format_is_rejected_and_unchanged(frontier, tmp_path, frontier_settings):
    current, newer = str(FORMAT_VERSION), str(FORMAT_VERSION + 1)
    assert frontier.compare_and_set("format", current, newer)
    assert not frontier.compare_and_set("format", current, "99")
    with pytest.raises(CampusError, match=f"format {newer}, from a newer"):
        open_frontier(Config(tmp_path, frontier_settings))
    assert frontier.get_value("format") == newer


def test_a_reservation_takes_the_next_slot_and_outlives_the_crawl(frontier, sync):
    shared = [HostMetadataUpdate(host, "address", "", "10.0.0.1") for host in "ab"]
    (lease,) = sync(metadata_updates=shared, enqueues=build_enqueues("a", 2), lease_count=9).leases
    reservation = SlotReservation("guest", "a", "10.0.0.1", MINUTE)
    assert not frontier.reserve_slot(reservation)
    assert not sync(completions=[LeaseCompletion(lease.token, "ack")], lease_count=9).leases
    assert not frontier.reserve_slot(reservation._replace(owner="other"))
    assert frontier.reserve_slot(reservation)
    assert not sync(enqueues=build_enqueues("b", 1), lease_count=9).leases

    frontier.begin_crawl("first", CrawlState(2, "second", "running"))
    assert not sync(
        "new",
        crawl="second",
        metadata_updates=shared,
        enqueues=build_enqueues("a", 1) + build_enqueues("b", 1),
        lease_count=9,
    ).leases
    frontier.reserve_slot(reservation._replace(lifetime=0, sent=True, delay=MINUTE))
    assert [lease.host for lease in sync("new", crawl="second", lease_count=9).leases] == ["b"]


def test_a_reservation_expires_and_respects_pauses(frontier, sync):
    assert frontier.reserve_slot(SlotReservation("dead", "a", lifetime=50))
    sync(enqueues=build_enqueues("a", 1), pauses=[("b", True)])
    wait_until(lambda: sync(lease_count=1).leases)
    assert not frontier.reserve_slot(SlotReservation("guest", "b", lifetime=MINUTE))
