"""Measure how a crawl scales with workers, latency, recrawls, stored pages and queued URLs."""

import argparse
import asyncio
import multiprocessing
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis
import uvloop

from benchmarks import measure, sites
from tests.support.nginx import NginxServer
from tests.support.servers import OpenSearchServer, RedisServer, find_free_port, is_listening, wait_until
from tests.support.site import generate_words
from tests.support.workspace import BIN, WorkspaceDriver

CRAWL = [BIN / "scrapy", "crawl", "campus"]
UNLIMITED = {"CAMPUS_IP_CONCURRENCY": 0, "CONCURRENT_REQUESTS_PER_DOMAIN": 32, "CAMPUS_HOST_PAGES": 0}


@contextmanager
def create_workspace(seeds, **settings):
    with (
        tempfile.TemporaryDirectory() as directory,
        WorkspaceDriver(Path(directory), seeds, UNLIMITED | settings) as workspace,
    ):
        yield workspace


@contextmanager
def serve_in_subprocess(protocol, hosts, *arguments):
    """Serve the asyncio `protocol` on `hosts` from a subprocess, and yield its port."""
    port = find_free_port()

    async def serve_forever():
        await asyncio.get_running_loop().create_server(lambda: protocol(*arguments), hosts, port)
        await asyncio.Future()

    process = multiprocessing.get_context("fork").Process(
        target=lambda: uvloop.run(serve_forever()), daemon=True
    )
    process.start()
    try:
        wait_until(lambda: is_listening(port, hosts[-1]))
        yield port
    finally:
        process.kill()
        process.join()


class TreeSiteProtocol(asyncio.Protocol):
    """Serves cheap 3 KB pages, each with unique text, ten menu links and `fan_out` child links."""

    VOCABULARY = generate_words("vocabulary", 50_000).split()

    def __init__(self, size, fan_out, latency, served):
        self.size, self.fan_out, self.latency, self.served = size, fan_out, latency, served

    def connection_made(self, transport):
        self.transport = transport
        self.host = transport.get_extra_info("sockname")[0]

    def data_received(self, data):
        name = data.split(b" ", 2)[1].rpartition(b"/")[2].removesuffix(b".html")
        body = self.render_page(int(name)) if name.isdigit() else b""
        head = b"HTTP/1.1 %d X\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n" % (
            200 if body else 404,
            len(body),
        )
        self.served.value += bool(body)
        asyncio.get_running_loop().call_later(self.latency, self.transport.write, head + body)

    def render_page(self, number):
        starts = (hash((self.host, number, line)) % 49_000 for line in range(12))
        text = "".join(
            f"<p>{' '.join(self.VOCABULARY[start : start + 10 + start % 7 * 20 : 1 + start % 7])}"
            for start in starts
        )
        children = range(self.fan_out * number + 1, min(self.fan_out * (number + 1) + 1, self.size))
        links = "".join(
            f'<a href="/department/notices/2026/{n}.html">notice</a>' for n in (*range(10), *children)
        )
        return f"<title>{self.host} {number}</title>{text}{links}".encode()


class DelayProxyProtocol(asyncio.Protocol):
    """Forwards a connection to `port`, delaying the client's data by `seconds`."""

    def __init__(self, port, seconds, client_transport=None):
        self.port, self.seconds, self.client_transport = port, seconds, client_transport

    def connection_made(self, transport):
        self.transport, loop = transport, asyncio.get_running_loop()
        if not self.client_transport:
            self.upstream = loop.create_task(
                loop.create_connection(lambda: DelayProxyProtocol(0, 0, transport), "127.0.0.1", self.port)
            )

    def data_received(self, data):
        if self.client_transport:
            self.client_transport.write(data)
        else:
            asyncio.get_running_loop().call_later(self.seconds, lambda: self.upstream.result()[0].write(data))


@contextmanager
def serve_tree_site(hosts, size, fan_out=5, latency=0.0):
    addresses = [f"127.1.{n // 250}.{n % 250 + 1}" for n in range(hosts)]
    served = multiprocessing.RawValue("q")
    with serve_in_subprocess(TreeSiteProtocol, addresses, size, fan_out, latency, served) as port:
        yield [f"http://{address}:{port}/department/notices/2026/0.html" for address in addresses], served


def measure_workers(_):
    with NginxServer(sites.build_site("postgresql"), sites.ADDRESSES) as server:
        rates = []
        # An unpinned worker's store and frontier threads already use part of a second core.
        for name, commands in [
            ("1 worker", [CRAWL]),
            ("1 worker pinned to one core", [["taskset", "--cpu-list", "0", *CRAWL]]),
            ("2 workers", [CRAWL] * 2),
        ]:
            runs = []
            for _ in range(3):
                with (
                    RedisServer() as frontier,
                    create_workspace(
                        [f"{url}/index.html" for url in server.urls], REDIS_URL=frontier.url
                    ) as workspace,
                ):
                    cost = measure.run_commands(commands, workspace.root)
                    log = server.drain_log()
                    runs.append(
                        (
                            len(log) / (log[-1].time - log[0].time),
                            cost.cpu / len(log),
                            measure.get_cpu_seconds(frontier.process) / len(log),
                        )
                    )
            rate, worker_cpu, redis_cpu = sorted(runs)[1]
            rates.append(rate)
            print(f"{name}: {rate:.0f} pages/s, {rate / rates[0]:.2f}x")
            print(f"  CPU ms a page: {worker_cpu * 1000:.2f} in workers, {redis_cpu * 1000:.3f} in Redis")


def measure_latency(_):
    rates = []
    for site_seconds, redis_seconds in [(0, 0), (0.1, 0.005)]:
        with ExitStack() as stack:
            port = stack.enter_context(RedisServer()).port
            if redis_seconds:
                port = stack.enter_context(
                    serve_in_subprocess(DelayProxyProtocol, ["127.0.0.1"], port, redis_seconds)
                )
            seeds, served = stack.enter_context(serve_tree_site(1000, 20, latency=site_seconds))
            settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "CONCURRENT_REQUESTS": 256}
            workspace = stack.enter_context(
                create_workspace(seeds, REDIS_URL=f"redis://127.0.0.1:{port}", **settings)
            )
            wall = measure.run_commands([CRAWL], workspace.root).wall
            rates.append(served.value / wall)
        where = f"{site_seconds * 1000:.0f} ms at the sites, {redis_seconds * 1000:.0f} ms to Redis"
        print(f"{where}: {rates[-1]:.0f} pages/s, {rates[-1] / rates[0]:.0%}")


def measure_repeat(_):
    with (
        NginxServer(sites.build_site("python"), sites.ADDRESSES[:1]) as server,
        create_workspace([f"{server.urls[0]}/index.html"]) as workspace,
    ):
        costs = []
        for name in ("first", "second"):
            costs.append(measure.run_commands([CRAWL], workspace.root).cpu)
            statuses = dict(Counter(request.status for request in server.drain_log()))
            print(f"{name} crawl: {costs[-1]:.1f} s of CPU, {costs[-1] / costs[0]:.2f}x; statuses {statuses}")


def get_peak_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) // 1024


def measure_pages(options):
    """Measure the CPU cost per page of one crawl, at a tenth of its size and at its end."""
    for store in options.stores:
        with ExitStack() as stack:
            servers = [
                stack.enter_context(kind())
                for kind in (RedisServer, OpenSearchServer)
                if store == "opensearch"
            ]
            settings = dict(
                zip(("REDIS_URL", "ELASTICSEARCH_URL"), (server.url for server in servers), strict=False)
            )
            seeds, served = stack.enter_context(serve_tree_site(10, options.pages // 10))
            workspace = stack.enter_context(create_workspace(seeds, **settings))
            worker = workspace.start_worker()
            processes, costs = [worker, *(server.process for server in servers)], []
            for end in (options.pages // 10, options.pages):
                samples = []
                for page_count in (end - options.pages // 20, end - 200):
                    wait_until(lambda page_count=page_count, served=served: served.value >= page_count, 3600)
                    peak = get_peak_megabytes(worker)
                    samples.append((sum(map(measure.get_cpu_seconds, processes)), served.value))
                costs.append((samples[1][0] - samples[0][0]) / (samples[1][1] - samples[0][1]))
                cost = f"{costs[-1] * 1000:.2f} ms of CPU a page, {costs[-1] / costs[0]:.2f}x"
                print(f"{store} at {end:,} pages: {cost}; worker peak {peak} MB", flush=True)
            start_time = time.monotonic()
            workspace.wait_for_worker(worker, timeout=3600)
            size = sum(
                path.stat().st_size
                for directory in (workspace.root, *(s.directory for s in servers))
                for path in directory.rglob("*")
            )
            print(
                f"  {time.monotonic() - start_time:.0f} s to end; "
                f"{size // options.pages} bytes a page on disk"
            )


def measure_queue(_):
    for urls in (10_000, 1_000_000):
        with (
            RedisServer() as frontier,
            redis.Redis(port=frontier.port) as client,
            serve_tree_site(10, urls // 10, fan_out=500) as (seeds, _),
            create_workspace(seeds, REDIS_URL=frontier.url, CONCURRENT_REQUESTS_PER_DOMAIN=1) as workspace,
        ):
            empty = client.info()["used_memory"]
            worker = workspace.start_worker()
            while (stats := workspace.run_json("stats"))["pages"] + stats["queued"] < 0.99 * urls:
                assert worker.poll() is None
            workspace.run_campus("pause")
            start_time = time.monotonic()
            stats = workspace.run_json("stats")
            elapsed = time.monotonic() - start_time
            bytes_per_url = (client.info()["used_memory"] - empty) / (stats["pages"] + stats["queued"])
            print(
                f"{stats['queued']:,} queued, {stats['pages']:,} fetched: "
                f"{bytes_per_url:.0f} bytes each in Redis"
            )
            print(f"  worker peak {get_peak_megabytes(worker)} MB; campus stats in {elapsed:.2f} s")


def main():
    benchmarks = {
        benchmark.__name__.removeprefix("measure_"): benchmark
        for benchmark in (measure_workers, measure_latency, measure_repeat, measure_queue, measure_pages)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(benchmarks), choices=benchmarks)
    parser.add_argument("--pages", type=int, default=500_000)
    parser.add_argument("--stores", nargs="+", default=["sqlite", "opensearch"])
    options = parser.parse_args()
    for name in options.only:
        benchmarks[name](options)


if __name__ == "__main__":
    main()
