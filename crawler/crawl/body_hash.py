"""Recognizes an unchanged response without validators, so that it is neither parsed nor scanned again."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from scrapy.http import Response

from campuscrawl import __version__
from campuscrawl.config import Config
from campuscrawl.lists.url_filter import UrlFilter
from campuscrawl.reading.ocr import is_ocr_installed

#: Besides the body, the inputs of reading a response.
_HEADERS = (b"Content-Type", b"Link", b"Refresh", b"X-Robots-Tag")
_SETTINGS = ("CAMPUS_LEGACY_ENCODING", "CAMPUS_SITES", "ROBOTSTXT_USER_AGENT")
#: The packages whose code decides a verdict. The scanner's signature covers `sensitive`.
_PACKAGES = ("reading", "tampering")


class BodyHasher:
    """Hash a response together with everything else that its stored record depends on."""

    def __init__(self, config: Config, key: bytes, scanner_signature: str, url_filter: UrlFilter) -> None:
        settings = [config[name] for name in _SETTINGS]
        inputs = _describe_installation(), scanner_signature, settings, sorted(url_filter.scope.domains)
        # The hash is keyed, since a short body could otherwise be searched for its value.
        self._state = hashlib.sha256(key + ascii(inputs).encode())

    def hash_response(self, response: Response) -> str:
        state, get_values = self._state.copy(), response.headers.getlist
        state.update(repr([get_values(name) for name in _HEADERS]).encode())
        state.update(response.body)
        return state.hexdigest()[:24]


@cache
def _describe_installation() -> tuple[object, ...]:
    """Return the version, the installed extras and a digest of the readers' code."""
    root, code = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py")):
        code.update(path.read_bytes())
    return __version__, is_ocr_installed(), bool(find_spec("playwright")), code.hexdigest()
