"""Filtering URLs by the lists, the settings and URL heuristics, without a request."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.seeds import CrawlScope, SeedEntry, list_www_variants
from campuscrawl.lists.site_limits import SiteLimitsResolver
from campuscrawl.urls import NormalizedUrl, heuristics
from campuscrawl.urls.interfaces import classify_interface_page
from campuscrawl.urls.normalize import strip_possible_session
from campuscrawl.urls.patterns import SitePattern, SitePatternMap


class SkipReason(NamedTuple):
    """Why a URL is not fetched."""

    reason: str
    detail: str = ""
    #: For a trap, the pattern of its URLs.
    pattern: str = ""


class UrlFilter:
    """Applies the scope, the blacklist, the URL heuristics and the depth limit."""

    def __init__(self, config: Config, seeds: Sequence[str], blacklist: Sequence[str]) -> None:
        self.scope = CrawlScope(map(SeedEntry.parse, seeds))
        self.blacklist = SitePatternMap(_parse_blacklist(blacklist))
        self.exempt = parse_pattern_setting(config, "CAMPUS_TRAP_EXEMPT")
        self.site_limits = SiteLimitsResolver(config)

    def get_skip_reason(
        self,
        url: NormalizedUrl,
        depth: int = 0,
        *,
        sitemap: bool = False,
        referrer: str = "",
        is_redirect: bool = False,
    ) -> SkipReason | None:
        """Return why `url` at `depth` must be skipped, or None if it may be fetched.

        An interface page is fetched if `is_redirect`, because a login form shows that a URL is restricted.
        """
        # A sitemap belongs to its host, although it seldom lies under a seed's prefix.
        if url not in self.scope and not (sitemap and url.host in self.scope.named_hosts):
            return SkipReason("out_of_scope")
        if line := self.blacklist.get(url) or self.blacklist.get(strip_possible_session(url)):
            return SkipReason("blacklisted", line)
        if url.id in self.scope.starts:
            return None
        if heuristics.is_media(url):
            return SkipReason("media")
        if heuristics.is_action(url, referrer):
            return SkipReason("action", "it looks like a logout or delete link")
        if page := classify_interface_page(url):
            if page.is_action:
                return SkipReason("action", page.description)
            if not is_redirect and not self.exempt.get(url):
                return SkipReason("interface", page.description)
        if (rule := heuristics.find_violated_rule(url)) and not self.exempt.get(url):
            return SkipReason("trap", rule, heuristics.get_narrowest_pattern(url))
        limit = self.site_limits.get_limits(url).depth
        if limit is not None and depth > limit:
            return SkipReason("depth_limit", f"more than {limit} links from a seed")
        return None

    def is_audited(self, url: NormalizedUrl) -> bool:
        """Return whether `url` is fetched regardless of Disallow and nofollow."""
        return self.site_limits.get_limits(url).audit


def parse_pattern_setting(config: Config, name: str) -> SitePatternMap[str]:
    try:
        return SitePatternMap((SitePattern.parse(line), line) for line in config[name])
    except (ValueError, TypeError) as error:
        raise CampusError(f"{name} has an invalid entry: {error}.") from None


def _parse_blacklist(lines: Iterable[str]) -> Iterator[tuple[SitePattern, str]]:
    for line in lines:
        pattern = SitePattern.parse(line)
        # The scope includes a host with and without www., so a blacklisted prefix applies to both.
        for host in list_www_variants(pattern) if pattern.prefix != "/" else [pattern.host]:
            yield pattern._replace(host=host), line
