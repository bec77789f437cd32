"""A crawl whose workers and servers are killed and frozen, to compare with a crawl without faults."""

import random
import signal
import time
from collections import Counter
from functools import partial

from tests.support.crawling import build_tree_page
from tests.support.servers import wait_until

LEASE_SECONDS = 2
#: Faults that take long to recover from are rarer. Any other kind has a weight of 4.
FAULT_WEIGHTS = {"kill": 10, "freeze": 10, "OpenSearch": 1}


def build_leaky_tree(size, hit):
    body = build_tree_page(size, hit)
    if body and int(hit.path[1:]) % 17 == 3:
        return body + f"<p>手机 139{int(hit.path[1:]) * 7919 % 10**8 + 20_481_357:08}</p>"
    return body


def collect_outcome(workspace):
    return {
        "pages": sorted(
            (p["url"], p["status"], p["text"], p["duplicate_of"]) for p in workspace.export_records("pages")
        ),
        "links": sorted(tuple(link.values()) for link in workspace.export_records("links")),
        "findings": sorted(
            (f["url"], f["kind"], f["count"], f["state"]) for f in workspace.export_records("findings")
        ),
        "skipped": workspace.export_records("skipped"),
    }


def build_failover_faults(deployment):
    """Return the faults of a `SentinelDeployment`, for the `server_faults` of `crawl_with_faults`."""

    def crash_after_replication_lag(_):
        deployment.interrupt_replication()
        time.sleep(LEASE_SECONDS)
        deployment.crash_primary()

    return {
        "primary crash": lambda _: deployment.crash_primary(),
        "primary crash with rollback": crash_after_replication_lag,
        "forced failover": lambda _: deployment.force_failover(overlap_seconds=LEASE_SECONDS),
    }


def crawl_with_faults(workspace, site, faults, seed, servers=(), prefixes=((), (), ()), server_faults=None):
    """Inject up to `faults` faults, each after a few more requests, and return their counts by kind."""
    rng = random.Random(seed)
    workspace.set_settings(CAMPUS_LEASE_SECONDS=LEASE_SECONDS)
    workers = [workspace.start_worker(prefix=prefix) for prefix in prefixes]

    def kill_worker(index):
        workers[index].kill()
        workers[index].wait()
        workers[index] = workspace.start_worker("-a", "join=1", prefix=prefixes[index])

    def suspend_worker(index):
        workers[index].send_signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS * rng.uniform(0.5, 1.5))
        workers[index].send_signal(signal.SIGCONT)

    def restart_server(server, _):
        server.kill_process()
        time.sleep(rng.uniform(0, 1))
        server.start()

    outages = {
        type(server).__name__.removesuffix("Server"): partial(restart_server, server) for server in servers
    } | (server_faults or {})
    injectors = {"kill": kill_worker, "freeze": suspend_worker, **outages}
    # Every kind is injected once before any is repeated.
    schedule = [
        *injectors,
        *rng.choices(list(injectors), [FAULT_WEIGHTS.get(kind, 4) for kind in injectors], k=faults),
    ]
    injected_faults = Counter()
    for kind in schedule[:faults]:
        request_count = len(site.log) + rng.randint(5, 25)
        wait_until(
            lambda request_count=request_count: (
                len(site.log) >= request_count or workers[0].poll() is not None
            ),
            120,
        )
        if workers[0].poll() is not None:
            break
        if kind in outages:
            # A worker exits, as intended, if a server is down while it starts.
            wait_until(lambda: all(" crawl " in worker.log.read_text() for worker in workers))
        injectors[kind](rng.randrange(len(workers)))
        injected_faults[kind] += 1
    for worker in workers:
        workspace.wait_for_worker(worker, timeout=1200)
    return injected_faults
