"""Measure the CPU time of finding operations on the embedded store, at two sizes a factor of ten apart."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

from campuscrawl.alerts import notify_owners
from campuscrawl.config import Config
from campuscrawl.findings import PageObservation, build_finding_writes, list_findings
from campuscrawl.findings.coverage import compute_coverage
from campuscrawl.findings.report import build_report, render_report
from campuscrawl.findings.signature import ContentSigner
from campuscrawl.lists.owners import OwnerRegistry, parse_owners
from campuscrawl.sensitive.results import Detection
from campuscrawl.store import open_store
from campuscrawl.timestamps import format_timestamp
from campuscrawl.urls import parse_url
from campuscrawl.urls.normalize import compute_digest

SITES = 200
BATCH = 200
TEXT = "学院新闻 학과 소식 News of the department and its students. " * 60
SIGNATURE = (
    ContentSigner(compute_digest, lambda _: False)
    .get_page_signature({"format": "html", "text": TEXT})
    .encode()
)


def make_observation(number, value_count=30):
    """Return page `number`. Every page has its site's footer, and one in twenty has a roster."""
    url = parse_url(f"http://site{number % SITES}.example.edu/{number}")
    page = {"id": url.id, "url": url.href, "host": url.host, "status": 200, "format": "html",
            "title": f"Notice {number}", "text": TEXT, "fetched_at": format_timestamp()}  # fmt: skip
    flags = [Detection("mobile", "low", (url.host,), "Call *******5678", "")]
    if number // SITES % 20 == 0:
        hashes = tuple(f"{number:08x}{row:08x}" for row in range(value_count))
        flags.append(Detection("cn_id", "high", hashes, "**************123X", "sheet A, B2"))
    return PageObservation(page, flags, signature=SIGNATURE)


def run_crawl(store, pages):
    for start in range(0, pages, BATCH):
        batch = [make_observation(number) for number in range(start, min(start + BATCH, pages))]
        store.write(build_finding_writes(store, batch))


def measure_operations(pages):
    rows = "\n".join(f"site{n}.example.edu,Owner {n},owner{n}@example.edu" for n in range(SITES))
    owners = OwnerRegistry(parse_owners(rows)[0])
    large_observation = make_observation(pages * 20 * SITES, value_count=100_000)
    with tempfile.TemporaryDirectory() as directory:
        config = Config(Path(directory))
        with contextlib.closing(open_store(config)) as store:
            for name, operation in {
                "first crawl": lambda: run_crawl(store, pages),
                "next crawl": lambda: run_crawl(store, pages),
                "list": lambda: sum(1 for _ in list_findings(store)),
                "report": lambda: sum(
                    map(len, render_report(build_report(store, owners, compute_coverage(store, [], {}))))
                ),
                "digests": lambda: notify_owners(store, config, owners, dry_run=True),
                "100,000 values": lambda: build_finding_writes(store, [large_observation]),
            }.items():
                start_time = time.process_time()
                operation()
                print(f"{pages:>9,} pages  {name:<15} {time.process_time() - start_time:7.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="flagged pages in the larger run")
    size = parser.parse_args().size
    measure_operations(size // 10)
    measure_operations(size)
