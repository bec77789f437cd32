"""Compare CPU time with Crawlee's AdaptivePlaywrightCrawler on a campus where one site in ten needs scripts.

Also measure what the browser extra adds to the cost of a static site. CPU time includes Chromium's.
"""

import argparse
import json
import socket
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import measure
from benchmarks.crawl import PEERS, install_crawlee
from tests.support.nginx import NginxServer
from tests.support.servers import find_program
from tests.support.site import generate_words
from tests.support.workspace import BIN, WorkspaceDriver

SITE_COUNT = 10
CONCURRENCY = 10
ADDRESSES = [f"127.0.0.{number + 2}" for number in range(SITE_COUNT)]
SCRIPT = """
fetch(location.pathname.replace(/html$/, "json"))
  .then(response => response.json())
  .then(page => {
    const text = page.words.reverse().join(" ");
    document.querySelector("main").innerHTML = `<h1>${page.title}</h1><p>${text}</p>`
      + page.children.map(child => `<a href="/page/${child}.html">Page ${child}</a>`).join(" ");
  });
"""


class CampusServer(NginxServer):
    http_directives = "types { text/javascript js; application/json json; }"


def write_site(directory, page_count, *, needs_scripts):
    """Write a tree of `page_count` pages, and return each page's text by its target.

    A scripted page's JSON holds the words in reverse, so that only running the script yields the text.
    """
    (directory / "page").mkdir(parents=True)
    (directory / "app.js").write_text(SCRIPT)
    texts = {}
    for index in range(page_count):
        title, text = (generate_words(f"{directory.name} {index} {count}", count) for count in (4, 300))
        children = list(range(5 * index + 1, min(5 * index + 6, page_count)))
        if needs_scripts:
            data = {"title": title, "words": text.split()[::-1], "children": children}
            (directory / f"page/{index}.json").write_text(json.dumps(data))
            body = '<main id="app"></main><script src="/app.js"></script>'
        else:
            links = " ".join(f'<a href="/page/{child}.html">Page {child}</a>' for child in children)
            body = f"<main><h1>{title}</h1><p>{text}</p>{links}</main><script>var page = {index};</script>"
        head = f'<meta charset="utf-8"><title>{directory.name}</title>'
        html = f"<!doctype html><html><head>{head}</head><body>{body}</body></html>"
        (directory / f"page/{index}.html").write_text(html)
        texts[f"/page/{index}.html"] = text
    return texts


def run_campuscrawl(directory, seeds, hidden_modules=()):
    """Return the crawl's `ResourceUsage` and its pages."""
    limits = {"CONCURRENT_REQUESTS": CONCURRENCY, "CONCURRENT_REQUESTS_PER_DOMAIN": CONCURRENCY // len(seeds)}
    workspace = WorkspaceDriver(directory, seeds, {**limits, "CAMPUS_IP_CONCURRENCY": 0})
    prefix = measure.hide_modules(directory, hidden_modules)
    usage = measure.run_process_tree([*prefix, BIN / "scrapy", "crawl", "campus"], directory)
    return usage, workspace.export_records("pages")


def run_crawlee(directory, seeds):
    python = install_crawlee("adaptive-crawler,parsel")
    # A bound socket that does not listen refuses every connection.
    with socket.socket() as proxy_socket:
        proxy_socket.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{proxy_socket.getsockname()[1]}"
        arguments = [find_program("chromium"), proxy, str(CONCURRENCY), *seeds]
        usage = measure.run_process_tree([python, PEERS / "crawlee_adaptive_peer.py", *arguments], directory)
    return usage, list(map(json.loads, (directory / "pages.jsonl").read_text().splitlines()))


def measure_crawl(run_crawler, urls, expected_texts, **options):
    """Return the `ResourceUsage` of one crawl of `urls`. Exit unless it read each of `expected_texts`."""
    with tempfile.TemporaryDirectory() as directory:
        usage, pages = run_crawler(Path(directory), [f"{url}/page/0.html" for url in urls], **options)
    texts = {page["url"]: page["text"] or "" for page in pages}
    if missed := [url for url, text in expected_texts.items() if text not in texts.get(url, "")]:
        sys.exit(f"{run_crawler.__name__} missed {len(missed)} of {len(expected_texts)} pages: {missed[:3]}")
    return usage


def compare_crawlers(root, page_count, run_count):
    with CampusServer(f"{root}/$host", ADDRESSES) as server:
        texts = {
            url + target: text
            for address, url in zip(ADDRESSES, server.urls, strict=True)
            for target, text in write_site(
                root / address, page_count, needs_scripts=address == ADDRESSES[0]
            ).items()
        }
        crawlers = {"campuscrawl": run_campuscrawl, "Crawlee": run_crawlee}
        usages = {name: [] for name in crawlers}
        for _ in range(run_count):
            for name, run_crawler in crawlers.items():
                usages[name].append(measure_crawl(run_crawler, server.urls, texts))
    print_table(f"{len(texts)} pages, {page_count} of them scripted, all read", usages)


def compare_installs(root, page_count, run_count):
    with CampusServer(root) as server:
        site = write_site(root, page_count, needs_scripts=False)
        texts = {server.urls[0] + target: text for target, text in site.items()}
        installs = {"With the browser extra": (), "Without it": ("playwright",)}
        usages = {name: [] for name in installs}
        for _ in range(run_count):
            for name, modules in installs.items():
                usages[name].append(
                    measure_crawl(run_campuscrawl, server.urls, texts, hidden_modules=modules)
                )
    print_table(f"{page_count} static pages, all read", usages)


def print_table(title, usages):
    """Print the medians of each row of `usages`, and the ratio of its CPU time to that of the last row."""
    baseline = statistics.median(usage.cpu for usage in list(usages.values())[-1])
    print(f"\n| {title} | CPU s | Range | Wall s | CPU ratio |\n" + "|---" * 5 + "|")
    for name, runs in usages.items():
        seconds = [usage.cpu for usage in runs]
        cpu, wall = statistics.median(seconds), statistics.median(usage.wall for usage in runs)
        spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
        print(f"| {name} | {cpu:.2f} | {spread} | {wall:.1f} | {cpu / baseline:.3f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=30, help="pages of each campus site; 0 skips the campus")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--static-pages", type=int, default=2000, help="0 skips the static site")
    parser.add_argument("--static-runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.pages:
            compare_crawlers(Path(directory, "campus"), options.pages, options.runs)
        if options.static_pages:
            compare_installs(Path(directory, "static"), options.static_pages, options.static_runs)


if __name__ == "__main__":
    main()
