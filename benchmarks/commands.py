"""Measure the time and peak memory of every command, and a crawl's startup and shutdown time."""

import argparse
import shlex
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import measure
from tests.support.crawling import build_tree_page
from tests.support.servers import RedisServer
from tests.support.site import SiteServer
from tests.support.workspace import BIN, WorkspaceDriver

COMMANDS = """--help; stats; doctor; seeds list; blacklist add a.example; pause; resume; why {url}; changes;
    findings; notify --dry-run; report; scan seeds.txt; search news; popular; export pages; export links;
    export findings; export skipped; graph; graph broken; logs report; logs graph; logs orphans;
    logs exposure; prune --dry-run"""
# Runs in a separate process, because a child inherits its parent's peak memory.
PREPARE = """import sys, pathlib, benchmarks.console as c
small, large = map(pathlib.Path, sys.argv[1:3])
small.exists() or c.run_demo(small)
large.exists() or c.create_large_workspace(large, int(large.name))"""


def measure_startup_and_shutdown(settings):
    """Return the seconds from launch to the first request, and from the last response to exit."""
    with (
        tempfile.TemporaryDirectory() as directory,
        SiteServer(partial(build_tree_page, 200)) as site,
        WorkspaceDriver(Path(directory), [f"{site.url}/0"], settings) as workspace,
    ):
        start_time = time.monotonic()
        workspace.start_worker().wait()
        return site.log[0].start - start_time, time.monotonic() - site.log[-1].end


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument(
        "--folder", dest="directory", type=Path, help="keep the workspaces here, as benchmarks.console does"
    )
    options = parser.parse_args()
    with RedisServer() as redis:
        for name, url in ("SQLite", ""), ("Redis", redis.url):
            runs = [
                measure_startup_and_shutdown({"REDIS_URL": url, "CAMPUS_PREFIX": f"run{n}"}) for n in range(3)
            ]
            first, last = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: first request after {first:.2f} s; exit {last:.2f} s after the last page")
    with tempfile.TemporaryDirectory() as temporary_directory:
        roots = [
            Path(options.directory or temporary_directory, name).resolve()
            for name in ("demo", str(options.pages))
        ]
        measure.run_commands(
            [[BIN / "python", "-c", PREPARE, *roots]], Path.cwd(), Path(temporary_directory, "log")
        )
        print(f"| Command | Demo, s | {options.pages:,} pages, s | Peak MB |\n|---|---|---|---|")
        for command in map(str.strip, COMMANDS.split(";")):
            arguments = shlex.split(command.format(url="http://dept0.example.edu/"))
            small, large = (
                measure.run_commands([[BIN / "campus", *arguments]], root, "/dev/null") for root in roots
            )
            print(
                f"| `{command}` | {small.wall:.2f} | {large.wall:.2f} | {large.megabytes:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
