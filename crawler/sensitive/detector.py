"""The detector protocol, and the loading of custom detectors."""

import pkgutil
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.sensitive.results import Severity
from campuscrawl.sensitive.text import Text

#: The kind of a hit that is masked everywhere, also in stored text, but is not reported as a finding.
UNVERIFIED = "unverified"


class Hit(NamedTuple):
    """One occurrence of a value in a text."""

    kind: str
    #: Offsets in `Text.plain`.
    start: int
    end: int
    #: The normalized value, equal for all its spellings.
    value: str
    severity: Severity = "high"
    #: False for a possible value, which is masked in logs and queries but is not reported as a finding.
    certain: bool = True


class ValueDetector(Protocol):
    """The interface of built-in detectors and of the classes in CAMPUS_DETECTORS."""

    def find(self, text: Text) -> Iterable[Hit]:
        """Return the hits in `text`. Must be thread-safe."""


class PatternDetector:
    """Detects one entry of CAMPUS_PATTERNS. The value is the group named `value`, or else the match."""

    def __init__(self, kind: str, pattern: str) -> None:
        if not isinstance(kind, str) or not re.fullmatch(r"\w[\w -]{0,39}", kind):
            raise CampusError(f"CAMPUS_PATTERNS: {kind!r} must be a name of at most 40 letters or digits.")
        try:
            # A Unicode \b does not match next to a Chinese or Korean character.
            self._pattern = re.compile(re.sub(r"\\.", _to_ascii_boundary, pattern))
        except (re.error, TypeError, OverflowError) as error:
            raise CampusError(f"CAMPUS_PATTERNS: {kind} is not a regular expression: {error}.") from None
        if self._pattern.match(""):
            raise CampusError(f"CAMPUS_PATTERNS: {kind} matches empty text: {pattern!r}.")
        self._kind = kind
        self._group = self._pattern.groupindex.get("value", 0)

    def find(self, text: Text) -> Iterator[Hit]:
        for match in self._pattern.finditer(text.plain):
            if value := match[self._group]:
                yield Hit(self._kind, *match.span(self._group), value, "medium")


def load_custom_detectors(config: Config) -> list[ValueDetector]:
    patterns = [PatternDetector(kind, pattern) for kind, pattern in config["CAMPUS_PATTERNS"].items()]
    return [*patterns, *map(_load_detector, config["CAMPUS_DETECTORS"])]


def _to_ascii_boundary(escape: re.Match[str]) -> str:
    return r"(?a:\b)" if escape[0] == r"\b" else escape[0]


def _load_detector(path: str) -> ValueDetector:
    try:
        detector: ValueDetector = pkgutil.resolve_name(path)()
        list(detector.find(Text("")))
    except Exception as error:
        raise CampusError(
            f"CAMPUS_DETECTORS: {path} cannot be used: {type(error).__name__}: {error}"
        ) from error
    return detector
