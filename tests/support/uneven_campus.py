"""Two hundred hosts of uneven size, some slow and some sharing a server."""

import asyncio
from collections import Counter

from tests.support.crawling import build_tree_page, install_fake_resolver
from tests.support.site import SiteServer


class UnevenCampus:
    """Serve the hosts, with page counts proportional to `scale`, and hold the limits to crawl them with."""

    delay = 0.5
    address_delay = 0.1
    address_limit = 2

    def __init__(self, scale):
        names = [f"h{n}" for n in range(200)]
        self.sizes = {name: scale * (14 if n % 50 == 0 else 1 + n % 7 // 3) for n, name in enumerate(names)}
        self.response_times = {name: 0.3 * (n % 9 == 4) for n, name in enumerate(names)}
        # Sixty hosts share three servers, and the rest have one each.
        self.addresses = {name: f"127.0.2.{1 + (n % 3 if n < 60 else n)}" for n, name in enumerate(names)}
        self.site = SiteServer(self._handle_request, sorted(set(self.addresses.values())))

    def prepare_workspace(self, workspace):
        workspace.append_lines(
            "seeds.txt", *(f"http://{name}.test:{self.site.port}/0" for name in self.sizes)
        )
        workspace.set_settings(DOWNLOAD_DELAY=self.delay, CAMPUS_IP_DELAY=self.address_delay)
        workspace.set_settings(CAMPUS_IP_CONCURRENCY=self.address_limit)
        install_fake_resolver(workspace, **self.addresses)

    def compute_min_duration(self):
        """Return the shortest time in which the logged requests can be sent within the limits."""
        by_host = Counter(hit.host.removesuffix(".test") for hit in self.site.log)
        by_address = Counter(hit.address for hit in self.site.log)
        hosts = (n * self.response_times[host] + (n - 1) * self.delay for host, n in by_host.items())
        return max(*hosts, (max(by_address.values()) - 1) * self.address_delay)

    async def _handle_request(self, hit):
        name = hit.host.removesuffix(".test")
        await asyncio.sleep(self.response_times[name])
        return build_tree_page(self.sizes[name], hit)

    def __enter__(self):
        self.site.__enter__()
        return self

    def __exit__(self, *_):
        self.site.__exit__()
