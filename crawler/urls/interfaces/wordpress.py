"""WordPress's administration pages, reply links and REST API."""

import re
from urllib.parse import unquote

from campuscrawl.urls.interfaces.models import ACCOUNT_PAGE, ACTION, PAGE_VIEW, InterfacePage, ParsedTarget

_ACTION_SCRIPT = re.compile(r"/wp-(?:comments-post|cron|trackback)\.php")
# Plugins serve public downloads through admin-ajax.php.
_ACCOUNT_PATH = re.compile(r"/(?:wp-(?:login|signup)\.php|xmlrpc\.php|wp-admin(?:$|/(?!admin-ajax\.php)))")
_MEDIA_ROUTE = "/wp/v2/media"
_MEDIA_PAGE_SIZE = "per_page=50"


def classify_target(target: ParsedTarget) -> InterfacePage | None:
    parameters = target.parameters
    if "_wpnonce" in parameters or _ACTION_SCRIPT.search(target.path):
        return ACTION
    if _ACCOUNT_PATH.search(target.path):
        return ACCOUNT_PAGE
    if "replytocom" in parameters:
        return PAGE_VIEW
    if "rest_route" in parameters:
        return _classify_route(unquote(parameters["rest_route"]), f"?rest_route={_MEDIA_ROUTE}&")
    _, prefix, route = target.path.partition("/wp-json/")
    return _classify_route(f"/{route}", f"{_MEDIA_ROUTE[1:]}?") if prefix else None


def _classify_route(route: str, media_href: str) -> InterfacePage | None:
    """Skip the core routes, which repeat pages, except the media library: it lists unlinked files too."""
    if route == "/":
        return InterfacePage("the index of a REST API", content_hrefs=(media_href + _MEDIA_PAGE_SIZE,))
    return PAGE_VIEW if route.startswith(("/wp/v2/", "/oembed/")) and route != _MEDIA_ROUTE else None
