"""Time store writes, search and the link graph.

python -m benchmarks.search --store sqlite --pages 100000
"""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.search_data import HOSTS, CampusGenerator, fill_store
from campuscrawl.config import Config
from campuscrawl.graph import FORMATS, REPORTS, links_to, page_graph, update_ranks, write_graph
from campuscrawl.logs.reports.crawled_pages import find_linked_pages, find_origins
from campuscrawl.search import search
from campuscrawl.store import StoreBackend, WriteOperation, open_store
from campuscrawl.store.tables import PAGES
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls.normalize import compute_digest
from tests.support.servers import OpenSearchServer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--store", choices=["sqlite", "opensearch", "both"], default="both")
    parser.add_argument("--write-only", action="store_true", help="to compare the cost per page across sizes")
    options = parser.parse_args()
    for kind in ["sqlite", "opensearch"] if options.store == "both" else [options.store]:
        with contextlib.ExitStack() as stack:
            settings = {"ELASTICSEARCH_URL": "", "CAMPUS_PREFIX": f"bench-{uuid.uuid4().hex[:8]}"}
            if kind == "opensearch":
                configured_url = os.environ.get("TEST_ELASTICSEARCH_URL")
                settings["ELASTICSEARCH_URL"] = configured_url or stack.enter_context(OpenSearchServer()).url
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            store = stack.enter_context(contextlib.closing(open_store(Config(directory, settings))))
            print(f"\n{kind}, {options.pages:,} pages. CPU is this process's, without the server's.")
            campus = CampusGenerator(options.pages)
            measure_writes(store, campus)
            if not options.write_only:
                measure_graph(store, campus)
                measure_search(store, campus)


def measure_writes(store: StoreBackend, campus: CampusGenerator) -> None:
    start_time = time.perf_counter()
    seconds = fill_store(store, campus.size, 200)
    first, overall = statistics.mean(seconds[: len(seconds) // 10 or 1]), statistics.mean(seconds)
    print(f"{'fill, with making the pages':34}{time.perf_counter() - start_time:8.1f} s")
    print(
        f"{'put':34}{overall / 200 * 1e6:8.0f} µs CPU a page, {overall / first:.2f} times the first tenth's"
    )
    ids = [compute_digest(campus.get_url(number)) for number in range(min(campus.size, 4000))]
    start = time.process_time()
    for n in range(0, len(ids), 200):
        changes = {"fetched_at": format_timestamp(), "crawl": 2, "change": "same"}
        store.write([WriteOperation("patch", PAGES, {"id": name, **changes}) for name in ids[n : n + 200]])
    print(f"{'patch':34}{(time.process_time() - start) / len(ids) * 1e6:8.0f} µs CPU a page")


def measure_graph(store: StoreBackend, campus: CampusGenerator) -> None:
    def export_graph(format: str) -> None:
        with Path(os.devnull).open("w", encoding="utf-8") as out:
            write_graph(page_graph(store), format, out)

    measure_call("update_ranks", partial(update_ranks, store))
    measure_call("links to the most linked page", partial(links_to, store, compute_digest(campus.get_url(0))))
    measure_call("one site's graph", partial(page_graph, store, "dept1.example.edu"))
    for name, report in REPORTS.items():
        measure_call(f"{name} report", partial(report, store, ""))
    hosts = [f"dept{number}.example.edu" for number in range(HOSTS)]
    measure_call("crawl data for orphans", lambda: find_linked_pages(store, find_origins(store, hosts)))
    for format in FORMATS:
        measure_call(f"PageRank and {format} export", partial(export_graph, format))


def measure_search(store: StoreBackend, campus: CampusGenerator) -> None:
    """Time queries whose words have the text's distribution: a fifth are in their language's top ten."""
    walls, cpus = [], []
    for number in range(330):
        query = " ".join(campus.generate_text(number, 1) for _ in range(1 + number // 3 % 2))
        site = "" if number % 5 else f"dept{number % HOSTS}.example.edu"
        wall, cpu = time.perf_counter(), time.process_time()
        search(store, query, site=site)
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    for name, seconds in ("search", walls), ("search, CPU", cpus):
        percentiles = statistics.quantiles(seconds[30:], n=100)
        print(f"{name:34}" + ", ".join(f"p{n} {percentiles[n - 1] * 1000:.0f} ms" for n in (50, 95, 99)))


def measure_call(name: str, function: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    function()
    print(f"{name:34}{time.perf_counter() - wall:8.3f} s, {time.process_time() - cpu:.3f} s CPU", flush=True)


if __name__ == "__main__":
    main()
