"""Check that a crawl with seeded fault injection stores exactly what a fault-free crawl stores.

Redis runs as a primary and a replica under Sentinel, and the faults include failovers that roll it back.

With --namespaces (as root, with iproute2 and nftables), each worker runs in its own network namespace, and
the faults include partitions from Redis and OpenSearch.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from tests.support import chaos
from tests.support.sentinel import SentinelDeployment
from tests.support.servers import OpenSearchServer
from tests.support.site import SiteServer
from tests.support.workspace import WorkspaceDriver

#: These addresses exist only in the namespaces that this script creates, which have no external route.
BRIDGE_IP = "10.99.0.1"
SITE_ADDRESSES = ["10.99.0.2", "10.99.0.3", "10.99.0.4"]
DELAY = 0.25


def run_ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


def create_namespaces(stack):
    """Create a network namespace for each worker, bridged to the current one, and return their names."""
    for arguments in ["link set lo up", "link add hub type bridge", "link set hub up"]:
        run_ip(arguments)
    for address in [BRIDGE_IP, *SITE_ADDRESSES]:
        run_ip(f"address add {address}/24 dev hub")
    names = [f"campuscrawl-{os.getpid()}-{number}" for number in range(3)]
    for number, name in enumerate(names):
        run_ip(f"netns add {name}")
        stack.callback(run_ip, f"netns delete {name}")
        run_ip(f"link add port{number} type veth peer name eth0 netns {name}")
        run_ip(f"link set port{number} master hub up")
        run_ip(f"-n {name} address add 10.99.0.{10 + number}/24 dev eth0")
        run_ip(f"-n {name} link set eth0 up")
    return names


def inject_partition(names, index):
    """Block worker `index` from Redis and OpenSearch, but not from the sites, whose limits still apply."""
    nft = ["ip", "netns", "exec", names[index], "nft"]
    chain = f"chain out {{ type filter hook output priority 0; ip daddr {BRIDGE_IP} drop; }}"
    subprocess.run([*nft, f"table ip cut {{ {chain}; }}"], check=True)
    time.sleep(2 * chaos.LEASE_SECONDS)
    subprocess.run([*nft, "delete table ip cut"], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--namespaces", action="store_true")
    parser.add_argument("--embedded", action="store_true", help="on SQLite, where only workers fail")
    parser.add_argument("--redis", default="redis-server", choices=["redis-server", "valkey-server"])
    options = parser.parse_args()
    if options.namespaces and not os.environ.get("CHAOS_ISOLATED"):
        command = ["unshare", "--net", sys.executable, "-m", "benchmarks.chaos", *sys.argv[1:]]
        sys.exit(subprocess.run(command, env={**os.environ, "CHAOS_ISOLATED": "1"}).returncode)

    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host, addresses, network = "127.0.0.1", ["127.0.0.2", "127.0.0.3", "127.0.0.4"], {}
        server_faults = {}
        if options.namespaces:
            names = create_namespaces(stack)
            host, addresses = BRIDGE_IP, SITE_ADDRESSES
            prefixes = [("ip", "netns", "exec", name) for name in names]
            network = {"prefixes": prefixes}
            server_faults["partition"] = partial(inject_partition, names)
        site = stack.enter_context(
            SiteServer(partial(chaos.build_leaky_tree, 13 * options.faults + 30), addresses)
        )
        seeds = [f"{site.get_host_url(address)}/0" for address in addresses]
        baseline = stack.enter_context(WorkspaceDriver(directory / "baseline", seeds, {}))
        baseline.run_crawl()
        site.log.clear()
        workspace = stack.enter_context(
            WorkspaceDriver(directory / "chaos", seeds, {"DOWNLOAD_DELAY": DELAY})
        )
        servers = []
        if not options.embedded:
            deployment = stack.enter_context(SentinelDeployment(host, options.redis))
            servers = [stack.enter_context(OpenSearchServer(host))]
            server_faults |= chaos.build_failover_faults(deployment)
            server_faults["Redis restart"] = lambda _: deployment.restart_servers()
            workspace.set_settings(REDIS_URL=deployment.build_url(), ELASTICSEARCH_URL=servers[0].url)
        fault_counts = chaos.crawl_with_faults(
            workspace, site, options.faults, options.seed, servers, server_faults=server_faults, **network
        )
        expected, actual = chaos.collect_outcome(baseline), chaos.collect_outcome(workspace)
    print(f"{fault_counts.total()} faults: {dict(fault_counts)}")
    for name, records in expected.items():
        verdict = "the same" if actual[name] == records else "DIFFERENT"
        print(f"{name}: {len(actual[name])} of {len(records)}, {verdict}")
    print(f"{len(site.log)} requests; minimum gap on a host {site.get_min_interval():.3f} s (limit {DELAY})")
    sys.exit(actual != expected or site.get_min_interval() < DELAY or fault_counts.total() < options.faults)


if __name__ == "__main__":
    main()
