"""Crawl 200 hosts with three workers, and report limit violations and time relative to the lower bound."""

import gc
import tempfile
from itertools import product
from pathlib import Path

from tests.support.servers import RedisServer
from tests.support.uneven_campus import UnevenCampus
from tests.support.workspace import WorkspaceDriver

#: Two sizes, because a crawl spends its first seconds finding the largest host of each address.
SCALES = (3, 12)


def main():
    # The web server runs in this process, and a garbage collection pause would delay its timestamps.
    gc.disable()
    with RedisServer() as redis:
        for scale, (frontier, url) in product(SCALES, [("SQLite", ""), ("Redis", redis.url)]):
            settings = {"REDIS_URL": url, "CAMPUS_PREFIX": f"scale{scale}"}
            with (
                tempfile.TemporaryDirectory() as directory,
                UnevenCampus(scale) as campus,
                WorkspaceDriver(Path(directory), [], settings) as workspace,
            ):
                campus.prepare_workspace(workspace)
                workspace.run_crawl(workers=3)
            site = campus.site
            elapsed = site.log[-1].end - site.log[0].start
            ratio = elapsed / campus.compute_min_duration()
            print(f"{frontier}: {len(site.log)} requests in {elapsed:.1f} s, {ratio:.2f}x the lower bound")
            for group_by, since, delay, limit in [
                ("host", "end", campus.delay, 1),
                ("address", "start", campus.address_delay, campus.address_limit),
            ]:
                gap, max_concurrency = (
                    site.get_min_interval(group_by, since),
                    site.get_max_concurrency(group_by),
                )
                print(
                    f"  by {group_by}: minimum gap {gap:.3f} s (limit {delay}); "
                    f"{max_concurrency} concurrent (limit {limit})"
                )


if __name__ == "__main__":
    main()
