"""Selection of the external scripts, frames and form targets whose first appearance on a host matters."""

import re
from collections.abc import Container, Sequence

from campuscrawl.reading.document import Document, PageResource, ResourceKind
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.tampering.evidence import get_domain, is_external, is_institution
from campuscrawl.tampering.script_loaders import find_loaded_resources
from campuscrawl.urls import NormalizedUrl, resolve_url

MAX_RESOURCES = 100

#: By kind, the hosts and paths at which an intruder can place no code and receive no data.
_HARMLESS: dict[ResourceKind, re.Pattern[str]] = {
    # Content delivery networks that serve only reviewed libraries.
    "script": compile_lazily(
        r"""(?: cdnjs\.cloudflare\.com | code\.jquery\.com | ajax\.(?:googleapis|aspnetcdn)\.com
              | \w+\.bootstrapcdn\.com | (?:libs\.baidu|apps\.bdimg|lib\.baomitu)\.com | cdn\.datatables\.net
              | (?:use|kit)\.fontawesome\.com | d3js\.org | (?:www\.)?youtube\.com | player\.vimeo\.com
              | maps\.googleapis\.com | api\.map\.baidu\.com | www\.(?:google|gstatic)\.com/recaptcha
              | challenges\.cloudflare\.com
              | (?:cdn\.jsdelivr\.net/npm|unpkg\.com)/
                (?:jquery(?:-ui)?|bootstrap|vue|react(?:-dom)?|lodash|moment|axios|d3|echarts|chart\.js|swiper
                  |mathjax|katex|leaflet|alpinejs|htmx\.org|popper\.js|@popperjs/core)
            )(?:[/@?]|$)""",
        re.X,
    ),
    # Video and audio players, maps and calendars.
    "frame": compile_lazily(
        r"""(?:[\w-]+\.)*
            (?: (?:youtube(?:-nocookie)?|vimeo|bilibili|youku|iqiyi|ixigua|douyin|dailymotion|ted|panopto
                  |kaltura|wistia|loom|soundcloud|spotify|v\.qq|tv\.kakao|map\.kakao|(?:tv|map|nmv)\.naver
                  |map\.baidu|amap|(?:maps|calendar)\.google)\.com
              | youtu\.be | panopto\.eu | (?:brightcove|wistia|slideshare)\.net | openstreetmap\.org
              | google\.com/(?:maps|calendar|recaptcha)
            )(?:[/?]|$)""",
        re.X,
    ),
    # Site search through a search engine.
    "form": compile_lazily(
        r"(?:www\.|cse\.|search\.)?(?:google|baidu|bing|naver|duckduckgo)\.com/(?:search|cse|s\b|baidu|$)"
    ),
}
#: Hosts on which anyone can publish, so that the path names the publisher. A version is not part of it.
_SHARED_HOST = compile_lazily(
    r"(?:\w+\.jsdelivr\.net/(?:gh|npm)|unpkg\.com|esm\.sh|raw\.githubusercontent\.com|raw\.githack\.com"
    r"|storage\.googleapis\.com|s3\.amazonaws\.com)/@?[\w.-]+"
)


def list_external_resources(
    document: Document,
    url: NormalizedUrl,
    known_domains: Container[str] | None,
    script_sources: Sequence[str] = (),
) -> dict[str, NormalizedUrl]:
    """Return the first URL for each distinct kind and publisher, keyed as in "script example.com".

    `script_sources` is the code of a script file. By default, a page's inline scripts are searched.
    """
    resources: dict[str, NormalizedUrl] = {}
    loaded = [
        PageResource(target, kind)
        for source in script_sources or document.scripts
        for kind, href in find_loaded_resources(source)
        if (target := resolve_url(url.href, href))
    ]
    for resource in [*document.resources, *loaded]:
        is_candidate = len(resources) < MAX_RESOURCES and is_external(resource.url, url, known_domains)
        if is_candidate and (publisher := _get_publisher(resource)):
            resources.setdefault(f"{resource.kind} {publisher}", resource.url)
    return resources


def _get_publisher(resource: PageResource) -> str:
    """Return the domain or the account that controls `resource`, or "" if it is harmless."""
    domain, address = get_domain(resource.url.host), resource.url.host + resource.url.path
    if is_institution(domain) or _HARMLESS[resource.kind].match(address):
        return ""
    return account[0] if (account := _SHARED_HOST.match(address)) else domain
