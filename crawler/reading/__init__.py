"""Extraction of text and links from response bodies and files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from campuscrawl.reading.documents.reader import Reader

__all__ = ["Reader"]


def __getattr__(name: str) -> Any:
    """Import `Reader` lazily, because most importers need only `reading.document` and not the parsers."""
    if name != "Reader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from campuscrawl.reading.documents.reader import Reader

    return Reader
