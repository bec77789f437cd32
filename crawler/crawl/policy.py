"""The lists and detectors in force, which change whenever an operator edits a list."""

from functools import lru_cache

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.crawl.body_hash import BodyHasher
from campuscrawl.frontier.tasks import PageTask, RequestTask, SitemapTask
from campuscrawl.lists.url_filter import SkipReason, parse_pattern_setting
from campuscrawl.urls import NormalizedUrl, parse_url


class CrawlPolicy:
    """What may be fetched, and what must be masked. It is loaded before the worker leases any task."""

    #: The crawl under which pages are recorded.
    crawl_number: int

    def load_lists(self, workspace: WorkspaceContext) -> None:
        """Read the cluster's lists and settings from `workspace`. It blocks."""
        workspace.invalidate_cache()
        scanner, url_filter = workspace.scanner, workspace.url_filter
        queued_urls = filter(None, map(parse_url, workspace.shared_config.get_entries("queued")))
        self.seed_urls = [*(seed.start for seed in url_filter.scope.seeds), *queued_urls]
        self.own_sites = parse_pattern_setting(workspace.config, "CAMPUS_OWN_SITES")
        self.hash_key = workspace.secret
        self.url_filter, self.scanner, self.scanner_signature = url_filter, scanner, scanner.signature
        self.body_hasher = BodyHasher(workspace.config, self.hash_key, self.scanner_signature, url_filter)
        self.mask_url = lru_cache(maxsize=4096)(scanner.mask_url)
        self.mask_header = lru_cache(maxsize=4096)(scanner.mask_text)

    def get_skip_reason(self, url: NormalizedUrl, task: RequestTask) -> SkipReason | None:
        return self.url_filter.get_skip_reason(
            url,
            task.depth,
            sitemap=isinstance(task, SitemapTask),
            referrer=task.referrer,
            is_redirect=isinstance(task, PageTask) and task.source == "redirect",
        )

    def mask_task_urls(self, task: RequestTask) -> tuple[str, str | None]:
        """Return the masked URL and referrer of `task`."""
        url, referrer = task.masked_urls or (task.url, task.referrer)
        return self.mask_url(url), self.mask_url(referrer) if referrer else None

    def mask_host(self, url: NormalizedUrl) -> str:
        home_url = f"http://{url.host}/"
        if self.mask_url(home_url) == home_url:
            return url.host
        masked_url = parse_url(self.mask_url(home_url))
        return masked_url.host if masked_url else "masked.invalid"
