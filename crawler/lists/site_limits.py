"""The limits for one site: the general settings, overridden by CAMPUS_SITES."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, get_args

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.urls import NormalizedUrl, parse_url
from campuscrawl.urls.patterns import SitePattern, SitePatternMap

RenderMode = Literal["auto", "always", "never"]


class SiteLimits(NamedTuple):
    """The limits that apply to one origin."""

    delay: float
    concurrency: int
    depth: int | None
    pages: int
    verify_tls: bool = True
    #: The operator owns the host, so Disallow and nofollow do not apply.
    audit: bool = False
    render: RenderMode = "auto"


class SiteLimitsResolver:
    """Resolves and caches the SiteLimits of each origin."""

    def __init__(self, config: Config) -> None:
        self._general = SiteLimits(
            config["DOWNLOAD_DELAY"],
            config["CONCURRENT_REQUESTS_PER_DOMAIN"],
            config["DEPTH_LIMIT"] or None,
            config["CAMPUS_HOST_PAGES"],
        )
        self._overrides = SitePatternMap(_validate_override(*item) for item in config["CAMPUS_SITES"].items())
        self._get_origin_limits = lru_cache(maxsize=10_000)(self._merge_overrides)

    def get_limits(self, url: NormalizedUrl) -> SiteLimits:
        return self._get_origin_limits(url.origin)

    def _merge_overrides(self, origin: str) -> SiteLimits:
        limits, url = self._general, parse_url(origin)
        for override in reversed(list(self._overrides.iter_matches(url)) if url else []):
            limits = limits._replace(**override)
        return limits


def _validate_override(name: str, override: Any) -> tuple[SitePattern, Mapping[str, Any]]:
    try:
        pattern = SitePattern.parse(name)
        if pattern.regex or pattern.prefix != "/":
            raise ValueError("the key must be a host or *.domain")
        if not isinstance(override, Mapping) or not override.keys() <= set(SiteLimits._fields):
            raise ValueError(f"the value must be a dict with any of {', '.join(SiteLimits._fields)}")
        for key, value in override.items():
            _validate_value(key, value)
    except ValueError as error:
        raise CampusError(f"CAMPUS_SITES[{name!r}] is invalid: {error}.") from None
    return pattern, override


def _validate_value(key: str, value: Any) -> None:
    if key == "render":
        if value not in get_args(RenderMode):
            raise ValueError(f"render cannot be {value!r}, only one of {', '.join(get_args(RenderMode))}")
    elif key in ("verify_tls", "audit"):
        if not isinstance(value, bool):
            raise ValueError(f"{key} cannot be {value!r}, only True or False")
    else:
        allowed_types = (int, float) if key == "delay" else (int,)
        if type(value) not in allowed_types or not (key == "concurrency") <= value < math.inf:
            raise ValueError(f"{key} cannot be {value!r}")
