"""Simulate the watch's policy against per-page adaptive intervals, at the same number of requests.

A site has a home page, boards with later pages, and articles. Site sizes and posting rates are log-normal.
Posts appear in working hours. The home page shows the posts of two boards. A leak is in a new post, in an
attachment that is added to a post later, or in an edit of an old article that no page reports.

The watch starts without history, with `SECTION_COUNT` useless sources and without some real ones. The peer
has a month of history, and sees only real changes. Both fetch a new post as soon as they see its link.
"""

import argparse
import itertools
import math
import random
import statistics
import sys
from bisect import bisect_right
from collections import OrderedDict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from campuscrawl.settings import SETTINGS
from campuscrawl.watch.policy import HostSchedule, Source, WatchPolicy

HOUR, DAY = 3600, 86400
INTERVAL = SETTINGS["CAMPUS_WATCH_INTERVAL"].default
#: Simulated time starts at 0. The peer's history ends, and the measurement begins, here.
START = 30 * DAY
REQUEST_SECONDS = 1.2
SECTION_COUNT, RECOGNIZED_SHARE, HOME_BOARD_COUNT, PAGE_SIZE = 6, 0.9, 2, 10
#: The leaks in late attachments and in old articles, for each post that leaks at once.
ATTACHMENT_SHARE, EDIT_SHARE = 0.15, 0.05
MIN_SPEEDUP = 2


class SimulatedSite(NamedTuple):
    seed: int
    article_count: int
    #: The publication times of each board's posts.
    boards: list
    #: When an attachment is added, by board and post index.
    attachments: dict
    #: The time of an edit, by the index of an old article.
    edits: dict


class PeerParameters(NamedTuple):
    """A change multiplies the interval by 1 - `decrease`, and any other check by 1 + `increase`."""

    max_interval: float
    decrease: float
    initial_interval: float
    #: If False, the peer is spared the shifts of a board's later pages, which no real crawler is.
    has_shifts: bool
    increase: float = 0.4


def generate_site(seed, end):
    rng = random.Random(seed)
    boards, attachments = [], {}
    for board in range(rng.randint(2, 12)):
        rate, times, time = rng.lognormvariate(math.log(0.2), 1.2) / DAY, [], 0
        # Working hours are 45 of the week's 168.
        while (time := time + rng.expovariate(rate * 168 / 45)) < end:
            if time // DAY % 7 < 5 and 8 <= time % DAY / HOUR < 17:
                if rng.random() < ATTACHMENT_SHARE:
                    attachments[board, len(times)] = time + rng.lognormvariate(math.log(2 * HOUR), 1.5)
                times.append(time)
        boards.append(times)
    article_count = min(50_000, 20 + int(rng.lognormvariate(math.log(500), 1.3)))
    posts = [time for times in boards for time in times if time >= START]
    edits = {
        rng.randrange(article_count): rng.uniform(START, end) for _ in posts if rng.random() < EDIT_SHARE
    }
    return SimulatedSite(seed, article_count, boards, attachments, edits)


def count_later_pages(site):
    """Divide the articles among the boards by their posting rates, and return each board's later pages."""
    weights = [len(times) + 1 for times in site.boards]
    return [site.article_count * weight // sum(weights) // PAGE_SIZE for weight in weights]


def list_leaks(site, end):
    """Return the publication time of each leak in the measured period, by its key."""
    leaks = {
        ("post", board, n): time for board, times in enumerate(site.boards) for n, time in enumerate(times)
    }
    leaks |= {
        ("attachment", *key): time for key, time in site.attachments.items() if leaks["post", *key] >= START
    }
    leaks |= {("edit", article): time for article, time in site.edits.items()}
    return {key: time for key, time in leaks.items() if START <= time < end}


def simulate_watch(site, end):
    """Run the rounds of `WatchPolicy` on `site`. Return the request count and each leak's detection time."""
    rng, policy, found = random.Random(site.seed), WatchPolicy(INTERVAL), {}
    listed_boards = {f"board {n}": [n] for n in range(len(site.boards))} | {"home": range(HOME_BOARD_COUNT)}
    sources = {name: Source("list", START) for name in listed_boards if rng.random() < RECOGNIZED_SHARE}
    sources |= {f"section {n}": Source("section", START) for n in range(SECTION_COUNT)}
    schedule = HostSchedule(sources | {"home": Source("home", START)})
    names = [*listed_boards, *(f"later {n}" for n in range(sum(count_later_pages(site))))]
    names = list(dict.fromkeys([*names, *sources, *(f"article {n}" for n in range(site.article_count))]))
    # The pages in the order of their last fetch, beginning with a crawl that has just ended.
    fetch_times = OrderedDict(
        (name, START - (len(names) - n) * REQUEST_SECONDS) for n, name in enumerate(names)
    )
    changes = {f"article {n}": (("edit", n), time) for n, time in site.edits.items()}
    seen_counts, request_count = [bisect_right(times, START) for times in site.boards], 0

    def fetch_page(name, time):
        nonlocal request_count
        request_count += 1
        previous_time, fetch_times[name] = fetch_times.get(name), time
        fetch_times.move_to_end(name)
        if name in changes and changes[name][1] <= time:
            found[changes.pop(name)[0]] = time
        for board in listed_boards.get(name, ()):
            times = site.boards[board]
            while (index := seen_counts[board]) < len(times) and times[index] <= time:
                post, seen_counts[board] = f"post {board} {index}", index + 1
                if (board, index) in site.attachments:
                    changes[post] = ("attachment", board, index), site.attachments[board, index]
                fetch_page(post, time)
                found["post", board, index] = schedule.new_pages[post] = time
                policy.record_discovery(schedule, name, post, previous_time, may_promote=True)

    for number, now in enumerate(range(START, end, int(INTERVAL))):
        schedule.page_count = len(fetch_times)
        if number % 12 == 0:
            policy.expire_pages(schedule, now)
        checked_times = {name: fetch_times[name] for name in (*schedule.sources, *schedule.new_pages)}
        stalest = itertools.dropwhile(
            lambda page: page[0] <= schedule.sweep_cursor, zip(fetch_times.values(), fetch_times, strict=True)
        )
        for check in sorted(policy.plan_round(schedule, now, REQUEST_SECONDS, checked_times, (), stalest)):
            fetch_page(check.url_id, max(now, check.due_at))
    return request_count, found


def simulate_page(parameters, time, interval, change_times, end):
    """Return the page's requests in the measured period, and the check that sees each of `change_times`."""
    max_interval, growth = parameters.max_interval, 1 + parameters.increase
    request_count, seen_times, index = 0, [], bisect_right(change_times, time)
    seen_times += [time] * index
    while time < end:
        # Jump over the unchanged checks before the next change, or before a bound of the measured period.
        bound = START if time < START else end
        target = min(bound, change_times[index]) if index < len(change_times) else bound
        if interval >= max_interval:
            steps = max(1, math.ceil((target - time) / interval))
            time, last_interval = time + steps * interval, interval
        else:
            to_target = math.log1p((target - time) * parameters.increase / interval) / math.log(growth)
            steps = max(1, math.ceil(min(to_target, math.log(max_interval / interval, growth))))
            time += interval * (growth**steps - 1) / parameters.increase
            last_interval = interval * growth ** (steps - 1)
        request_count += (steps - 1) * (bound == end) + (START <= time < end)
        seen_count = bisect_right(change_times, time) - index
        seen_times, index = seen_times + [time] * seen_count, index + seen_count
        factor = 1 - parameters.decrease if seen_count else growth
        interval = max(INTERVAL, min(last_interval * factor, max_interval))
    return request_count, seen_times + [math.inf] * (len(change_times) - index)


def simulate_peer(site, parameters, end):
    """Return the request count and each leak's detection time, if every page adapts its own interval."""
    rng, found, max_interval = random.Random(site.seed), {}, parameters.max_interval

    def simulate_old_page(change_times):
        return simulate_page(parameters, -rng.uniform(0, max_interval), max_interval, change_times, end)

    home_changes = sorted(itertools.chain(*site.boards[:HOME_BOARD_COUNT]))
    request_count, home_times = simulate_old_page(home_changes)
    home_seen = dict(zip(home_changes, home_times, strict=True))
    request_count += (site.article_count + SECTION_COUNT) * (end - START) / max_interval
    for board, (times, later_count) in enumerate(zip(site.boards, count_later_pages(site), strict=True)):
        count, seen_times = simulate_old_page(times)
        # Each post shifts all later pages, which therefore adapt like the first.
        request_count += count + later_count * (
            count if parameters.has_shifts else (end - START) / max_interval
        )
        for index, (time, seen_at) in enumerate(zip(times, seen_times, strict=True)):
            seen_at = found["post", board, index] = min(seen_at, home_seen.get(time, math.inf))
            changes = [site.attachments[board, index]] if (board, index) in site.attachments else []
            count, change_seen = simulate_page(parameters, seen_at, parameters.initial_interval, changes, end)
            request_count += count + (START <= seen_at < end)
            found.update((("attachment", board, index), time) for time in change_seen)
    found.update((("edit", n), simulate_old_page([time])[1][0]) for n, time in site.edits.items())
    return request_count, found


def summarize_results(sites, results, end):
    """Return the request count, and the median, mean and 90th percentile of the minutes to detection.

    A leak that is still undetected counts with its age at `end`.
    """
    minutes = [
        (min(found.get(key, end), end) - time) / 60
        for site, (_, found) in zip(sites, results, strict=True)
        for key, time in list_leaks(site, end).items()
    ]
    percentile = statistics.quantiles(minutes, n=10)[-1]
    return (
        sum(count for count, _ in results),
        statistics.median(minutes),
        statistics.mean(minutes),
        percentile,
    )


def tune_peer(sites, end, request_count, parameters):
    """Return the parameters and summary at the largest `increase` that uses at least `request_count`."""
    low, high, best = math.log(1e-4), math.log(10), None
    for _ in range(10):
        candidate = parameters._replace(increase=math.exp((low + high) / 2))
        summary = summarize_results(sites, [simulate_peer(site, candidate, end) for site in sites], end)
        if summary[0] >= request_count:
            low, best = (low + high) / 2, (candidate, summary)
        else:
            high = (low + high) / 2
    return best if best and best[1][0] <= 1.05 * request_count else None


def print_row(name, summary):
    print(f"| {name} | {summary[0]:,.0f} | " + " | ".join(f"{value:.1f} min" for value in summary[1:]) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=300)
    parser.add_argument("--days", type=int, default=30)
    options = parser.parse_args()
    end = START + options.days * DAY
    sites = [generate_site(seed, end) for seed in range(options.sites)]
    grid = [
        PeerParameters(days * DAY, decrease, initial, has_shifts)
        for days, decrease, has_shifts in itertools.product((2, 30), (0.2, 0.5, 0.9), (True, False))
        for initial in (HOUR, days * DAY)
    ]
    with ProcessPoolExecutor() as pool:
        watch = summarize_results(sites, list(pool.map(partial(simulate_watch, end=end), sites)), end)
        peers = list(filter(None, pool.map(partial(tune_peer, sites, end, watch[0]), grid)))
    print(
        f"{sum(len(list_leaks(site, end)) for site in sites):,} leaks, {len(peers)} peers within the budget"
    )
    print("| Scheduler | Requests | Median | Mean | 90th percentile |\n" + "|---" * 5 + "|")
    print_row("Watch", watch)
    for has_shifts, (index, statistic) in itertools.product((True, False), ((1, "median"), (2, "mean"))):
        candidates = [peer for peer in peers if peer[0].has_shifts == has_shifts]
        parameters, summary = min(candidates, key=lambda peer: peer[1][index])
        print_row(f"Peer with the best {statistic}: {parameters}", summary)
    speedup = min(summary[1] for parameters, summary in peers if parameters.has_shifts) / watch[1]
    print(f"The median is {speedup:.1f}x shorter.")
    sys.exit(speedup < MIN_SPEEDUP)


if __name__ == "__main__":
    main()
