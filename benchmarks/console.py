"""Time every console page and API route, on the demo and on a large crawl with many findings."""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import urlencode

from benchmarks.logs import write_log
from benchmarks.search_data import CampusGenerator, fill_store
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.crawl_metadata import build_crawl_metadata
from campuscrawl.config import Config
from campuscrawl.demo import run_demo
from campuscrawl.findings import PageObservation, build_finding_writes
from campuscrawl.frontier.protocol import CrawlState, EnqueueOperation
from campuscrawl.frontier.tasks import PageTask
from campuscrawl.graph import REPORTS, update_ranks
from campuscrawl.logs.importing.importer import import_logs
from campuscrawl.sensitive.results import Detection
from campuscrawl.store import WriteOperation
from campuscrawl.store.records import iter_batches, save_records
from campuscrawl.store.tables import PAGES, QUERIES, SKIPPED
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url
from campuscrawl.workspace import create_workspace
from tests.console.client import ConsoleClient

TARGET_MILLISECONDS = 300
REPEATS = 5
HOSTS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000, help="0 for the demo alone")
    parser.add_argument("--findings", type=int, default=20_000, help="at most one for each page")
    parser.add_argument(
        "--folder", dest="directory", type=Path, help="keep the workspaces here, and reuse them"
    )
    options = parser.parse_args()
    slow_pages = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        small, large = (
            Path(options.directory or temporary_directory, name)
            for name in ("demo", f"{options.pages}-{options.findings}")
        )
        if not small.exists():
            run_demo(small)
        slow_pages += measure_console("The demo", small, "news")
        if options.pages:
            if not large.exists():
                create_large_workspace(large, options.pages, options.findings)
            most_frequent_word = CampusGenerator(options.pages).vocabularies[0][0]
            title = f"{options.pages:,} pages and {options.findings:,} findings on {HOSTS} sites"
            slow_pages += measure_console(title, large, most_frequent_word)
    print(f"\nPages over {TARGET_MILLISECONDS} ms: {', '.join(slow_pages) or 'none'}")
    sys.exit(bool(slow_pages))


def create_large_workspace(root: Path, size: int, finding_count: int) -> None:
    """Create a workspace of `size` pages in `root`.

    Each page has 30 links, and `finding_count` of them have a finding. There are `size` searches and twice as
    many log lines.
    """
    campus = CampusGenerator(size, host_count=HOSTS)
    create_workspace(root, ["example.edu"])
    with (root / "sites.csv").open("a") as file:
        file.writelines(f"dept{n}.example.edu,Owner {n},owner{n}@example.edu\n" for n in range(HOSTS))
    with WorkspaceContext(Config(root)) as project:
        store = project.store
        fill_store(store, size, host_count=HOSTS)
        update_ranks(store)
        project.sync_workspace()
        rng = random.Random(0)
        ids = [parse_url(campus.get_url(number)).id for number in rng.sample(range(size), finding_count)]
        for batch in iter_batches(ids):
            pages = store.get(PAGES, batch, ["url", "host", "status", "format", "title", "fetched_at"])
            observations = [PageObservation(page, [generate_detection(rng)]) for page in pages.values()]
            save_records(store, build_finding_writes(store, observations))
        for batch in iter_batches(range(size), 5000):
            day, urls = format_timestamp()[:10], [parse_url(f"{campus.get_url(n)}?sort=1") for n in batch]
            searches = [
                {"id": str(n), "word": campus.generate_text(n, 1), "total": n % 9, "day": day} for n in batch
            ]
            skips = [
                {"id": u.id, "url": u.href, "host": u.host, "reason": "robots", "detail": "", "crawl": 1}
                for u in urls
            ]
            save_records(store, [WriteOperation("put", QUERIES, search) for search in searches])
            save_records(store, [WriteOperation("put", SKIPPED, skip) for skip in skips])
        queued = [EnqueueOperation(url.id, url.host, PageTask(url.href).encode(), 0) for url in urls]
        project.frontier.begin_crawl(
            "", CrawlState(1, uuid.uuid4().hex, "running", json.dumps(build_crawl_metadata(project))), queued
        )
        write_log(root / "access.log", 2 * size)
        import_logs(project.config, [str(root / "access.log")], "dept0.example.edu")


def generate_detection(rng: random.Random) -> Detection:
    """Return a detection of 1 to 900 values. One in ten repeats a leak, and so may join an incident."""
    if rng.random() < 0.1:
        return Detection("hidden_link", "high", ("repeated",), "https://casino.example/", "")
    kind, severity = rng.choice(
        [("cn_id", "high"), ("kr_rrn", "high"), ("mobile", "medium"), ("word", "low")]
    )
    hashes = tuple(rng.randbytes(12).hex() for _ in range(min(int(rng.paretovariate(1)), 900)))
    return Detection(kind, severity, hashes, "**************123X", "")


def measure_console(title: str, root: Path, word: str) -> list[str]:
    """Time the console of the workspace `root`, and return the pages slower than `TARGET_MILLISECONDS`."""
    with ConsoleClient(root) as console:
        finding = console.get_json("/api/findings")[0]
        page, host = finding["page"], finding["host"]
        query, url = urlencode({"q": word}), urlencode({"url": finding["url"]})
        pages = [
            "/", "/hosts", "/skipped", "/findings", f"/findings?site={host}", f"/findings/{finding['id']}",
            "/find", f"/find?{query}", "/terms", "/why", f"/pages/{page}", "/lists/seeds", "/lists/blacklist",
            "/why?url=other.example", "/coverage", "/lists/owners", "/findings?state=all",
            "/unread", "/findings?overdue=1", f"/findings?{urlencode({'owner': finding['owner']})}",
            "/lists/words", "/graph", *(f"/graph/{name}" for name in REPORTS), "/traffic", "/traffic/walks",
            "/traffic/orphans", "/traffic/exposure", "/reference",
        ]  # fmt: skip
        routes = [
            f"/search?{query}", "/popular", "/metrics", "/openapi.json", "/api/status", "/api/findings",
            f"/api/findings/{finding['id']}", "/api/unread", "/api/report", f"/api/why?{url}",
            f"/api/pages/{page}", "/api/skipped", "/api/lists/words", "/graph/picture?level=site",
            f"/graph/picture?site={host}", "/traffic/picture", "/api/graph",
            *(f"/api/graph/{name}" for name in REPORTS), "/api/traffic", "/api/traffic/graph",
            "/api/traffic/orphans", "/api/traffic/exposure",
        ]  # fmt: skip
        changes = [
            (f"/api/findings/{finding['id']}/accept", {}), (f"/api/findings/{finding['id']}/reopen", {}),
            ("/api/pause", {}), ("/api/resume", {}), ("/api/queue", {"urls": [finding["url"]]}),
            ("/api/lists/blacklist", {"add": ["a.example"]}),
            ("/api/lists/blacklist", {"remove": ["a.example"]}),
        ]  # fmt: skip
        print(f"\n{title}, in ms. A page computed in the background is polled until complete.")
        print(f"{'':44}{'first':>8}{'complete':>10}{'slowest':>9}{'again':>8}")
        slow_pages = [
            f"{path} ({title})" for path in pages if measure_page(console, path) > TARGET_MILLISECONDS
        ]
        for path, body in [*((route, None) for route in routes), *changes]:
            name = path if body is None else f"POST {path}"
            print(f"{name[:43]:44}{measure_request(console, path, body)[0]:8.0f}", flush=True)
    return slow_pages


def measure_page(console: ConsoleClient, path: str) -> float:
    start_time = time.perf_counter()
    first, pending = measure_request(console, path)
    slowest = first
    while pending:
        milliseconds, pending = measure_request(console, path)
        slowest = max(slowest, milliseconds)
    complete = (time.perf_counter() - start_time) * 1000
    repeat_median = statistics.median(measure_request(console, path)[0] for _ in range(REPEATS))
    print(f"{path[:43]:44}{first:8.0f}{complete:10.0f}{slowest:9.0f}{repeat_median:8.0f}", flush=True)
    return max(slowest, repeat_median)


def measure_request(console: ConsoleClient, path: str, body: object = None) -> tuple[float, bool]:
    """Request `path`, and return the latency in milliseconds and whether the result is still pending."""
    start_time = time.perf_counter()
    reply = console.get(path) if body is None else console.post_json(path, body)
    assert reply.status == 200, (path, reply.text)
    return (time.perf_counter() - start_time) * 1000, b" data-pending" in reply.body


if __name__ == "__main__":
    main()
