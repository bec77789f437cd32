"""Compare the CPU time of a first and a repeat crawl of sites that send no validators."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import measure, sites
from tests.support.nginx import NginxServer
from tests.support.workspace import BIN, WorkspaceDriver

MAX_RATIO = 0.4
NO_VALIDATORS = 'etag off; if_modified_since off; add_header Last-Modified "";'


def measure_crawls(server):
    """Return the page count, and the CPU seconds of the first and the second crawl."""
    with tempfile.TemporaryDirectory() as name:
        directory, seeds = Path(name), [f"{url}/index.html" for url in server.urls]
        WorkspaceDriver(directory, seeds, {"CONCURRENT_REQUESTS_PER_DOMAIN": 8, "CAMPUS_IP_CONCURRENCY": 0})
        seconds, pages = [], []
        for _ in range(2):
            seconds.append(measure.run_commands([[BIN / "scrapy", "crawl", "campus"]], directory).cpu)
            pages.append(
                {(request.host, request.target) for request in server.drain_log() if request.status == 200}
            )
    if pages[0] != pages[1]:
        sys.exit(f"The crawls differ in {len(pages[0] ^ pages[1])} responses with status 200.")
    return len(pages[0]), *seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=["cjk", "postgresql", "python"], choices=sites.NAMES)
    parser.add_argument("--runs", type=int, default=3)
    options, ratios = parser.parse_args(), []
    print("| Site | Pages | First, CPU s | Repeat, CPU s | Ratio |\n" + "|---" * 5 + "|")
    for name in options.sites:
        addresses = sites.ADDRESSES[: sites.HOSTS.get(name)]
        with NginxServer(sites.build_site(name), addresses, directives=NO_VALIDATORS) as server:
            runs = [measure_crawls(server) for _ in range(options.runs)]
        page_count, first, repeat = map(statistics.median, zip(*runs, strict=True))
        ratios.append(repeat / first)
        print(f"| {name} | {page_count:.0f} | {first:.1f} | {repeat:.1f} | {ratios[-1]:.2f} |", flush=True)
    sys.exit(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    main()
