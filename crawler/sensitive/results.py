"""Scan results. They never contain an unmasked value."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

Severity = Literal["low", "medium", "high"]
#: The kinds that report tampering. Every other kind, a custom detector's included, reports private data.
TAMPERING_KINDS = frozenset({"word", "hidden_link", "cloaking", "defacement", "injected_resource"})


def is_confidential(kind: str, severity: str) -> bool:
    """Return whether a finding is of private data, or of a file, whose page stores no text."""
    return kind in ("roster", "exposed_file") or (severity == "high" and kind not in TAMPERING_KINDS)


class Detection(NamedTuple):
    """All the values of one kind in one document."""

    kind: str
    severity: Severity
    #: The keyed hash of each distinct value.
    hashes: tuple[str, ...]
    #: The first value, masked, with its label; or the first word with its context.
    sample: str
    location: str
    #: For a roster: the categories of personal data that it holds, in alphabetical order.
    categories: tuple[str, ...] = ()


class ScanResult(NamedTuple):
    """The masked form of a document. A value that is masked in one field is masked in all."""

    title: str
    description: str
    text: str
    detections: list[Detection]
    #: The target, text and nofollow of each of the document's links, in order.
    links: Sequence[tuple[str, str, bool]] = ()
    canonical: str | None = None
    url: str = ""
