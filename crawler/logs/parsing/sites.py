"""Parse and compare site names."""

import re

from campuscrawl.errors import CampusError
from campuscrawl.urls import parse_url


def parse_site(text: str) -> str:
    """Return the host in `text`, which is a URL or a host name with an optional port."""
    text = text.strip()
    url = parse_url(text if "://" in text else f"http://{text}")
    if not url or not re.fullmatch(r"[\w\[][\w.:\]-]{0,200}", url.host):
        raise CampusError(f"The site {text!r} is not a host name such as www.example.edu.")
    return url.host


def get_host_aliases(host: str) -> list[str]:
    """Return `host` without and with `www.`. As in seeds, both name the same site."""
    base_host = host.removeprefix("www.")
    return [base_host, f"www.{base_host}"]
