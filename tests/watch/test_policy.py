"""The scheduling policy, on a simulated clock."""

from collections import Counter
from itertools import dropwhile, pairwise

import pytest

from campuscrawl.watch.policy import Check, HostSchedule, Source, WatchPolicy

INTERVAL, HOUR, DAY, START = 300, 3600, 86400, 10**9
POLICY = WatchPolicy(INTERVAL)


def list_periods(schedule, count):
    times = [START]
    for _ in range(count):
        times.append(POLICY.get_next_check(schedule, "page", times[-1]).due_at)
    return [second - first for first, second in pairwise(times)]


def test_quiet_source_backs_off_to_a_limit_until_it_gives_a_new_url():
    schedule = HostSchedule({"page": Source("list", START)}, page_count=5000)
    periods = list_periods(schedule, 1000)
    assert (periods[0], periods[50], periods[-1]) == (INTERVAL, 3 * INTERVAL, 8 * INTERVAL)
    now = START + sum(periods)
    POLICY.record_discovery(schedule, "page", "post", now, may_promote=True)
    assert POLICY.get_next_check(schedule, "page", now) == Check(now + INTERVAL, "page", "source")


def test_new_page_decays_to_the_sweep_and_a_finding_to_half_an_hour():
    periods = list_periods(HostSchedule(new_pages={"page": START}, page_count=5000), 25)
    assert (periods[:4], periods[-1]) == ([300, 300, 300, 450], 7 * DAY)
    assert max(list_periods(HostSchedule(findings={"page": START}), 25)) == HOUR / 2


def test_learned_source_expires_and_a_new_page_is_not_promoted():
    schedule = HostSchedule(new_pages={"article": START})
    for source_id in "article", "page":
        POLICY.record_discovery(schedule, source_id, "file", START, may_promote=True)
    assert list(schedule.sources) == ["page"]
    POLICY.expire_pages(schedule, START + 8 * DAY)
    assert (schedule.sources, schedule.new_pages) == ({}, {})


@pytest.mark.parametrize("open_hours", [24, 8])
def test_sweep_is_even_and_reaches_each_page_weekly(open_hours):
    times = {f"page {n}": START - n // 3 for n in reversed(range(2100))}
    schedule, longest_gap, round_sizes = HostSchedule(page_count=len(times)), 0, []
    for now in range(START, START + 15 * DAY, INTERVAL):
        if now % DAY < open_hours * HOUR:
            stalest = dropwhile(
                lambda page: page[0] <= schedule.sweep_cursor, zip(times.values(), times, strict=True)
            )
            checks = POLICY.plan_round(schedule, now, 1, {}, (), stalest)
            round_sizes.append(len(checks))
            for check in checks:
                longest_gap = max(longest_gap, check.due_at - times.pop(check.url_id))
                times[check.url_id] = check.due_at
    assert max(longest_gap, now - min(times.values())) <= 7 * DAY
    assert max(round_sizes) <= (4 if open_hours == 24 else 202)  # The capacity, and a tie.


def test_overloaded_host_checks_every_source_and_starves_nothing():
    ids = {reason: [f"{reason} {n}" for n in range(50)] for reason in ("source", "new", "finding", "sweep")}
    schedule = HostSchedule(
        {url_id: Source("list", START) for url_id in ids["source"]},
        dict.fromkeys(ids["new"], START),
        dict.fromkeys(ids["finding"], START),
        page_count=200,
        planned_at=START,
    )
    checked_times = dict.fromkeys(ids["source"] + ids["new"] + ids["finding"], START)
    checks = POLICY.plan_round(schedule, START + DAY, 10, checked_times, (), enumerate(ids["sweep"], 1))
    assert Counter(check.reason for check in checks) == {"source": 50, "new": 1, "finding": 1, "sweep": 1}
    assert POLICY.get_round_period(len(checks), 10) == pytest.approx(1.5 * 53 * 10)
