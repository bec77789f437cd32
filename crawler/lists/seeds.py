"""Seeds: the start URLs of a crawl, and the scope that they define."""

import re
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from campuscrawl.localization import InvalidValueError
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

if TYPE_CHECKING:
    from tldextract import TLDExtract

_ADDRESS = re.compile(r"[\d.]+|\[.*")


class SeedEntry(NamedTuple):
    """A start URL and the pattern of the URLs that it adds to the scope."""

    start: NormalizedUrl
    scope: SitePattern

    @classmethod
    def parse(cls, line: str) -> "SeedEntry":
        """Parse a `line` of seeds.txt. Raise ValueError if it is invalid."""
        if line[:3].lower() == "re:":
            raise InvalidValueError("seed_regex")
        is_prefix = line.endswith("/*")
        has_scheme = re.match(r"https?://", line, re.I)
        address = re.sub(r"(?<=//)\*?\.", "", line if has_scheme else f"http://{line}", count=1)
        # Only the site is parsed as a pattern, because the path of a start URL may contain a *.
        site = re.match(r"(?:https?://)?[^/?#]*", line, re.I)
        scope = SitePattern.parse(line if is_prefix or not site else site[0])
        start = parse_url(address[:-1] if is_prefix else address)
        if start is None or re.search(r"^\w+:/|\shttps?://", line[has_scheme.end() if has_scheme else 0 :]):
            raise InvalidValueError("invalid_seed")
        if not has_scheme and "/" not in line and not _ADDRESS.fullmatch(scope.host):
            if "." not in scope.host and scope.host != "localhost":
                raise InvalidValueError("invalid_seed")
            scope = scope._replace(subdomains=True)
        if scope.subdomains and not get_registered_domain(scope.host):
            raise InvalidValueError("public_suffix", host=scope.host)
        return cls(start, scope)


class CrawlScope:
    """The set of URLs that `seeds` allow."""

    def __init__(self, seeds: Iterable[SeedEntry]) -> None:
        self.seeds = list(seeds)
        self.named_hosts = {seed.start.host for seed in self.seeds}
        self.starts = {seed.start.id for seed in self.seeds}
        self._sites = SitePatternMap(
            (seed.scope._replace(host=host), True)
            for seed in self.seeds
            for host in list_www_variants(seed.scope)
        )

    @cached_property
    def domains(self) -> set[str]:
        return set(map(get_registered_domain, self.named_hosts))

    def __contains__(self, url: NormalizedUrl) -> bool:
        return self._sites.get(url) or url.id in self.starts


@lru_cache(maxsize=10_000)
def get_registered_domain(host: str) -> str:
    """Return the registered domain of `host` (snu.ac.kr for cs.snu.ac.kr), or "" for a public suffix."""
    if _ADDRESS.fullmatch(host):
        return host
    parts = _load_public_suffixes()(host)
    return parts.top_domain_under_public_suffix if parts.suffix else ".".join(host.split(".")[-2:])


@cache
def _load_public_suffixes() -> "TLDExtract":
    from tldextract import TLDExtract

    # The bundled list only: the default would download one.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


def list_www_variants(site: SitePattern) -> tuple[str, ...]:
    if site.subdomains or _ADDRESS.fullmatch(site.host):
        return (site.host,)
    return site.host, site.host[4:] if site.host.startswith("www.") else f"www.{site.host}"
