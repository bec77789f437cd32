"""Detects the trap that an error template with relative links creates."""

from collections.abc import Sequence

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.urls import NormalizedUrl
from campuscrawl.urls.heuristics import get_common_directory, get_directory


def find_loop_links(url: NormalizedUrl, links: Sequence[ExtractedLink]) -> set[str]:
    """Return the ids of the `links` that lead deeper, if one of them is the relative link that led to `url`.

    The error page at `/old/about/` that links to `/old/about/about/` is served for every such path.
    """
    directory = get_directory(url)
    same_host = (link.url for link in links if link.url.host == url.host)
    deeper = [target for target in same_host if get_directory(target).count("/") > directory.count("/")]
    relative_paths = (get_directory(each).removeprefix(get_common_directory([url, each])) for each in deeper)
    return {target.id for target in deeper} if any(map(directory.endswith, relative_paths)) else set()
