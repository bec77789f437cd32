"""Post leaks at random times on two copies of a site: one is watched, the other crawled back to back."""

import argparse
import json
import random
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from campuscrawl.store.tables import FINDINGS
from campuscrawl.timestamps import parse_timestamp
from tests.support.boards import GeneratedBoards, get_post_target
from tests.support.real_sites.base import RESOURCES
from tests.support.real_sites.leaks import LeakGenerator
from tests.support.real_sites.mediawiki import MediaWikiSite
from tests.support.site import SiteServer, generate_words
from tests.support.watching import WatchDriver
from tests.support.workspace import WorkspaceDriver

MIN_SPEEDUP, MAX_REQUEST_SHARE = 10, 1 / 3
#: nginx logs cached times of millisecond resolution, and may log a response after the client has read it.
LOG_TOLERANCE = 0.01
CRAWL_TIMEOUT = 1800
#: `interval` and `sweep` are in crawl durations. For 50,000 pages, the defaults are 1/168 and 12.
DEFAULTS = {
    "boards": {"size": 750, "leaks": 18, "delay": 0.05, "interval": 1 / 22, "sweep": 8, "cycles": 2},
    "wiki": {"size": 250, "leaks": 9, "delay": 0.02, "interval": 1 / 16, "sweep": 30, "cycles": 1},
}
#: A leak is missed if it outlasts a sweep, or the duration of this many crawls.
MAX_CYCLES = 8


class BoardCampus(ExitStack):
    """Two sites of boards. Each method that publishes returns the URL of the leak."""

    def __init__(self, addresses, size):
        super().__init__()
        self.boards = [GeneratedBoards([size // 3] * 3, f"site {index}") for index in range(len(addresses))]
        self.servers = [
            self.enter_context(SiteServer(boards, [address]))
            for boards, address in zip(self.boards, addresses, strict=True)
        ]
        self.seeds, self.site_settings = [server.url for server in self.servers], {}
        self._size, self._latest_post = size, None

    def publish_post(self, rng, text):
        site = rng.randrange(len(self.boards))
        self._latest_post = site, self.boards[site].add_post(rng.randrange(3), text)
        return self.seeds[site] + get_post_target(self._latest_post[1])

    def extend_latest_post(self, text):
        site, index = self._latest_post
        return self.seeds[site] + self.boards[site].add_attachment(index, text)

    def edit_old_page(self, rng, text):
        index = rng.randrange(self._size // 2)
        self.boards[0].posts[index].text += text
        return self.seeds[0] + get_post_target(index)

    def list_requests(self):
        """Return the start and end times of each host's requests, in seconds since the epoch."""
        offset = time.time() - time.monotonic()
        return [
            sorted((each.start + offset, each.end + offset) for each in server.log) for server in self.servers
        ]


class CleanMediaWikiSite(MediaWikiSite):
    """A wiki without planted leaks."""

    def _plant_pages(self):
        return [("Main_Page", "Welcome to the department wiki. See [[Special:AllPages]].")]

    def _plant_uploads(self):
        return []


class WikiCampus(ExitStack):
    """MediaWiki, audited. Each method that publishes returns the title of the page with the leak."""

    def __init__(self, addresses, size):
        super().__init__()
        self.site = self.enter_context(CleanMediaWikiSite(addresses[0]))
        self.seeds, self.site_settings = [self.site.seed_url], {self.site.host: {"audit": True}}
        self._size, self._post_count = size, 0
        self._save_pages([(f"Topic_{index}_notes", generate_words(index, 60)) for index in range(size)])

    def publish_post(self, rng, text):
        self._post_count += 1
        return self._save_page(f"Notice_{self._post_count}_text", text)

    def extend_latest_post(self, text):
        return self._save_page(f"Talk:Notice_{self._post_count}_text", text)

    def edit_old_page(self, rng, text):
        return self._save_page(f"Topic_{rng.randrange(self._size)}_notes", text)

    def list_requests(self):
        return [[(request.start_time, request.end_time) for request in self.site.read_requests()]]

    def _save_page(self, title, text):
        self._save_pages([(title, f"{generate_words(title, 60)}\n\n{text}")], keeps_changes=True)
        return title

    def _save_pages(self, edits, keeps_changes=False):
        content = {"edits": edits, "uploads": [], "keeps_changes": keeps_changes}
        self.site.run_php(RESOURCES / "mediawiki_content.php", stdin=json.dumps(content))


CAMPUS_CLASSES = {"boards": BoardCampus, "wiki": WikiCampus}


class CampusTrial(ExitStack):
    """One copy of the campus with its workspace, and the publication time of each leak."""

    def __init__(self, campus_class, addresses, options):
        super().__init__()
        self.campus = self.enter_context(campus_class(addresses, options["size"]))
        settings = {"DOWNLOAD_DELAY": options["delay"], "CAMPUS_SITES": self.campus.site_settings}
        directory = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.workspace = self.enter_context(WorkspaceDriver(directory, self.campus.seeds, settings))
        self.driver = self.enter_context(WatchDriver(self.workspace))
        self.leak_times = {}

    def publish_leaks(self, start, seconds, count):
        """Publish the same `count` leaks as any other trial, within `seconds` after `start`."""
        rng, generator = random.Random(0), LeakGenerator("watch")
        for index, offset in enumerate(sorted(rng.uniform(0, seconds) for _ in range(count))):
            time.sleep(max(0, start + offset - time.time()))
            # A wiki's edit is visible before its command returns, so the time is taken first.
            text, published_at = generator.generate_labelled_identifier("cn_id"), time.time()
            if index == 0:
                name = self.campus.edit_old_page(rng, text)
            elif index % 6 == 5:
                name = self.campus.extend_latest_post(text)
            else:
                name = self.campus.publish_post(rng, text)
            self.leak_times[name] = published_at

    def list_delays(self):
        """Return the seconds from each leak's publication to its first finding, or None if it has none."""
        findings = list(self.driver.store.scan_records(FINDINGS, {"kind": "cn_id"}, ["url", "first_seen"]))
        delays = []
        for name, published_at in self.leak_times.items():
            times = [
                parse_timestamp(finding["first_seen"])
                for finding in findings
                if is_url_of(finding["url"], name)
            ]
            delays.append(min(times) - published_at if times else None)
        return delays

    def count_requests(self, start, end):
        return sum(start <= time < end for log in self.campus.list_requests() for time, _ in log)

    def count_early_requests(self, delay):
        pairs = (pair for log in self.campus.list_requests() for pair in pairwise(log))
        return sum(start - end < delay - LOG_TOLERANCE for (_, end), (start, _) in pairs)


def is_url_of(url, name):
    """Return whether `url` is `name`, or is a view of the wiki page with that title."""
    url = unquote(url)
    return url == name or url.endswith(f".php/{name}") or f"title={name}&" in url


def crawl_repeatedly(workspace, stop):
    while not stop.is_set():
        worker = workspace.start_worker()
        while worker.poll() is None and not stop.wait(0.05):
            pass
        worker.terminate()
        worker.wait()


def run_benchmark(name, options):
    """Print the row of campus `name`, and return whether it meets every target."""
    with ExitStack() as stack:
        watched, crawled = (
            stack.enter_context(CampusTrial(CAMPUS_CLASSES[name], addresses, options))
            for addresses in (["127.0.0.2", "127.0.0.3"], ["127.0.0.4", "127.0.0.5"])
        )
        for trial, worker in [(trial, trial.workspace.start_worker()) for trial in (watched, crawled)]:
            trial.workspace.wait_for_worker(worker, timeout=CRAWL_TIMEOUT)
        crawl = crawled.driver.get_crawl()
        cycle = (crawl.ended_at - crawl.started_at) / 1000
        interval, sweep = options["interval"] * cycle, options["sweep"] * cycle
        watched.workspace.set_settings(CAMPUS_WATCH_INTERVAL=interval, CAMPUS_SWEEP_INTERVAL=sweep)
        stop = threading.Event()
        crawler = threading.Thread(target=crawl_repeatedly, args=(crawled.workspace, stop))
        crawler.start()
        stack.callback(crawler.join)
        stack.callback(stop.set)
        # Whole cycles, so that the leaks fall evenly within a crawl. The watch's start-up counts too.
        start, seconds = time.time(), options["cycles"] * cycle
        watched.driver.start_watch()
        publisher = threading.Thread(target=crawled.publish_leaks, args=(start, seconds, options["leaks"]))
        publisher.start()
        watched.publish_leaks(start, seconds, options["leaks"])
        publisher.join()
        deadline = start + seconds + min(options["sweep"], MAX_CYCLES) * cycle
        while time.time() < deadline and None in watched.list_delays() + crawled.list_delays():
            time.sleep(1)
        end, delays = time.time(), [trial.list_delays() for trial in (watched, crawled)]
        counts = [trial.count_requests(start, end) for trial in (watched, crawled)]
        early_count = watched.count_early_requests(options["delay"])
    medians = [statistics.median(delay for delay in each if delay is not None) for each in delays]
    speedup, share, missed_count = medians[1] / medians[0], counts[0] / counts[1], delays[0].count(None)
    cells = [name, len(delays[0]), f"{medians[0]:.1f} s", f"{medians[1]:.1f} s", f"{speedup:.1f}x"]
    cells += [f"{share:.2f} ({counts[0]:,} of {counts[1]:,})", missed_count, early_count]
    print(f"| {' | '.join(map(str, cells))} |")
    print(
        f"\nCrawl {cycle:.0f} s, interval {interval:.1f} s, sweep {sweep:.0f} s, delay {options['delay']} s"
    )
    for label, values in zip(("watch", "crawls"), delays, strict=True):
        print(f"Seconds to each finding, {label}: {[value and round(value, 1) for value in values]}")
    return speedup >= MIN_SPEEDUP and share <= MAX_REQUEST_SHARE and not missed_count and not early_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campus", choices=CAMPUS_CLASSES)
    parser.add_argument("--leaks", type=int)
    parser.add_argument("--size", type=int, help="Articles on each site")
    parser.add_argument("--delay", type=float, help="DOWNLOAD_DELAY")
    parser.add_argument("--interval", type=float, help="CAMPUS_WATCH_INTERVAL, in crawl durations")
    parser.add_argument("--sweep", type=float, help="CAMPUS_SWEEP_INTERVAL, in crawl durations")
    parser.add_argument("--cycles", type=int, help="Leaks are published within this many crawl durations")
    arguments = vars(parser.parse_args())
    name = arguments.pop("campus")
    options = DEFAULTS[name] | {key: value for key, value in arguments.items() if value}
    columns = ["Site", "Leaks", "Median, watch", "Median, crawls", "Speed-up", "Share of requests", "Missed"]
    print(f"| {' | '.join(columns)} | Early |\n" + "|---" * 8 + "|", flush=True)
    sys.exit(not run_benchmark(name, options))


if __name__ == "__main__":
    main()
