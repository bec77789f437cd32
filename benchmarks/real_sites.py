"""Crawl six real sites with planted leaks: audited with the extras, and by default without them."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from benchmarks import measure
from campuscrawl.download.robots import RobotsFile, RobotsRules
from tests.support.real_sites.board import BoardSite
from tests.support.real_sites.docsify import DocsifySite
from tests.support.real_sites.listing import ListingSite
from tests.support.real_sites.mediawiki import MediaWikiSite
from tests.support.real_sites.vue import VueSite
from tests.support.real_sites.wordpress import WordPressSite
from tests.support.workspace import WorkspaceDriver

SITE_CLASSES = {
    "mediawiki": MediaWikiSite,
    "wordpress": WordPressSite,
    "listing": ListingSite,
    "docsify": DocsifySite,
    "vue": VueSite,
    "board": BoardSite,
}
MODES = {"audited": "Audited, with the extras", "default": "Default, without the extras"}
EXTRA_MODULES = ("playwright", "rapidocr", "onnxruntime", "cv2")
#: nginx logs cached times of millisecond resolution, and may log a response after the client has read it.
LOG_TOLERANCE = 0.01
CRAWL_TIMEOUT = 900


def list_unread_leaks(site, requests, missed_leaks):
    """Return those of `missed_leaks` whose content the server never sent."""
    targets = {unquote(request.target) for request in requests if request.status == 200}

    def is_sent(leak):
        # The route of a single-page site is answered with a shell that does not hold the leak.
        has_aliases = "browser" not in leak.requirements
        return leak.target in targets or (
            has_aliases and any(leak.matches_url(site.url + t) for t in targets)
        )

    return [leak for leak in missed_leaks if not is_sent(leak)]


def list_broken_limits(site, requests, delay, *, is_audited):
    """Describe each of `requests` that overlaps another, comes before the delay, or is disallowed."""
    path = site.web_root / "robots.txt"
    robots = RobotsFile.parse(path.read_bytes() if path.exists() else b"", "campuscrawl")
    minimum_interval, rules = max(delay, robots.crawl_delay) - LOG_TOLERANCE, RobotsRules(robots.rules)
    return [
        f"{second.target} began {interval:.3f} s after {first.target} ended"
        for first, second in pairwise(requests)
        if (interval := second.start_time - first.end_time) < minimum_interval
    ] + [
        f"{request.target} is disallowed"
        for request in requests
        if not is_audited and not rules.is_allowed(site.url + request.target)
    ]


def crawl_sites(directory, sites, delay, *, is_audited):
    """Return the findings, and the coverage reasons by host."""
    settings = {"DOWNLOAD_DELAY": delay, "CAMPUS_SITES": {site.host: {"audit": is_audited} for site in sites}}
    with WorkspaceDriver(directory, [site.seed_url for site in sites], settings) as workspace:
        prefix = () if is_audited else measure.hide_modules(directory, EXTRA_MODULES)
        workspace.wait_for_worker(workspace.start_worker(prefix=prefix), timeout=CRAWL_TIMEOUT)
        reasons = {row["host"]: row["reasons"] for row in workspace.run_json("coverage")}
        return workspace.run_json("findings"), reasons


def report_mode(mode, site_names, delay):
    """Crawl new instances of the sites, print the results, and return whether every check passed."""
    is_audited, problems, notes = mode == "audited", [], []
    with ExitStack() as stack:
        sites = {
            name: stack.enter_context(SITE_CLASSES[name](f"127.0.0.{index + 2}"))
            for index, name in enumerate(site_names)
        }
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        findings, reasons = crawl_sites(directory, sites.values(), delay, is_audited=is_audited)
        columns = ["Requests", "Planted", "Pages read", "Leaks found", "Broken limits", "Changes", "Coverage"]
        print(f"\n| {' | '.join([MODES[mode], *columns])} |\n" + "|---" * (len(columns) + 1) + "|")
        for name, site in sites.items():
            requests, missed = site.read_requests(), site.find_missed_leaks(findings)
            unread, changes = list_unread_leaks(site, requests, missed), site.find_changes()
            broken_limits = list_broken_limits(site, requests, delay, is_audited=is_audited)
            gaps = ", ".join(f"{gap['reason']} {gap['count']}" for gap in reasons[site.host])
            leak_counts = [len(site.leaks) - len(leaks) for leaks in ([], unread, missed)]
            cells = [name, len(requests), *leak_counts, len(broken_limits), len(changes), gaps or "complete"]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)
            problems += [f"{name}: {text}" for text in [*broken_limits, *(f"changed {c}" for c in changes)]]
            for leak in missed:
                requirements = ", ".join(sorted(leak.requirements)) or "nothing"
                outcome = "not read" if leak in unread else "read but not found"
                is_reported_gap = not is_audited and leak.requirements and gaps
                (notes if is_reported_gap else problems).append(
                    f"{name}: {leak.description} ({leak.target}, requires {requirements}) was {outcome}"
                )
    print("", *(f"Gap: {note}" for note in notes), *(f"FAILED: {text}" for text in problems), sep="\n")
    return not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=list(SITE_CLASSES), choices=SITE_CLASSES)
    parser.add_argument("--modes", nargs="+", default=list(MODES), choices=MODES)
    parser.add_argument("--delay", type=float, default=0.05, help="DOWNLOAD_DELAY, in seconds")
    options = parser.parse_args()
    results = [report_mode(mode, options.sites, options.delay) for mode in options.modes]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
