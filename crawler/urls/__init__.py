"""Resolving, normalising and matching URLs."""

from campuscrawl.urls.normalize import NormalizedUrl, from_href, parse_url, resolve_url

__all__ = ["NormalizedUrl", "from_href", "parse_url", "resolve_url"]
