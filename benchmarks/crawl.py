"""Compare pages per CPU second with scrapy-redis, Scrapy, Crawlee and a minimal loop, against local nginx."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import trustme

from benchmarks import measure, sites
from tests.support.nginx import NginxServer
from tests.support.servers import RedisServer
from tests.support.workspace import BIN, WorkspaceDriver

CONCURRENCY = 32
PEERS = Path(__file__).resolve().parent / "peers"
CRAWLERS = ["ours-sqlite", "ours-redis", "scrapy-redis", "scrapy", "crawlee", "bare-loop"]
GZIP = "gzip on; gzip_comp_level 1;"


def install_crawlee(extras="parsel"):
    directory = sites.BUILD / f"crawlee-{extras.partition(',')[0]}"
    if not (directory / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", directory], check=True)
        subprocess.run([directory / "bin/pip", "install", "--quiet", f"crawlee[{extras}]"], check=True)
        (directory / "installed").touch()
    return directory / "bin/python"


def build_command(crawler, directory, seeds, redis, ca_file):
    limits = {"CONCURRENT_REQUESTS": CONCURRENCY, "CONCURRENT_REQUESTS_PER_DOMAIN": CONCURRENCY // len(seeds)}
    if crawler.startswith("ours"):
        settings = {**limits, "CAMPUS_IP_CONCURRENCY": 0, "CAMPUS_CA_CERTS": ca_file}
        WorkspaceDriver(directory, seeds, {**settings, "REDIS_URL": redis.url if redis else ""})
        return [BIN / "scrapy", "crawl", "campus"]
    if crawler == "crawlee":
        return [install_crawlee(), PEERS / "crawlee_peer.py", str(CONCURRENCY), *seeds]
    if crawler == "bare-loop":
        return [sys.executable, PEERS / "bare_loop.py", str(CONCURRENCY), *seeds]
    settings = {**limits, "LOG_LEVEL": "INFO", "TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}
    if redis:
        settings |= {
            "REDIS_URL": redis.url,
            "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
            "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
            "ITEM_PIPELINES": '{"scrapy_redis.pipelines.RedisPipeline": 300}',
        }
    options = [part for name, value in settings.items() for part in ("-s", f"{name}={value}")]
    return [BIN / "scrapy", "runspider", PEERS / "scrapy_peer.py", "-a", f"seeds={' '.join(seeds)}", *options]


def run_once(crawler, server, ca_file):
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer()) if crawler.endswith("redis") else None
        command = build_command(
            crawler, directory, [f"{url}/index.html" for url in server.urls], redis, ca_file
        )
        cost = measure.run_commands([command], directory)
        cpu = cost.cpu + (measure.get_cpu_seconds(redis.process) if redis else 0)
    pages = len({(r.host, r.target) for r in server.drain_log() if r.status == 200})
    return pages, pages / cpu, cost.wall, cost.megabytes


def compare_crawlers(name, crawlers, runs):
    site, _, tls = name.partition("+")
    with ExitStack() as stack:
        certificate, ca_file = None, ""
        if tls:
            issuer = trustme.CA()
            ca_file = stack.enter_context(issuer.cert_pem.tempfile())
            certificate = stack.enter_context(
                issuer.issue_cert(*sites.ADDRESSES).private_key_and_cert_chain_pem.tempfile()
            )
        server = stack.enter_context(
            NginxServer(
                sites.build_site(site),
                sites.ADDRESSES[: sites.HOSTS.get(site)],
                certificate,
                GZIP * bool(tls),
            )
        )
        results = {crawler: [] for crawler in crawlers}
        for _ in range(runs):
            for crawler in crawlers:
                results[crawler].append(run_once(crawler, server, ca_file))
    medians = {
        crawler: list(map(statistics.median, zip(*rows, strict=True))) for crawler, rows in results.items()
    }
    for crawler, (pages, rate, wall, megabytes) in medians.items():
        ratios = [
            f"{rate / medians[peer][1]:.1f}x" if peer in medians else ""
            for peer in ("scrapy-redis", "crawlee")
        ]
        cells = [name, crawler, f"{pages:.0f}", f"{rate:.0f}", f"{wall:.1f}", f"{megabytes:.0f}", *ratios]
        print("| " + " | ".join(cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", nargs="+", default=[*sites.NAMES, "postgresql+tls"])
    parser.add_argument("--crawlers", nargs="+", default=CRAWLERS, choices=CRAWLERS)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Site | Crawler | Pages | Pages per CPU s | Wall s | Peak MB | To scrapy-redis | To Crawlee |")
    print("|---" * 8 + "|")
    for name in options.sites:
        compare_crawlers(name, options.crawlers, options.runs)


if __name__ == "__main__":
    main()
