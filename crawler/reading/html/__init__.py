"""Extraction of text, links and directives from HTML."""

from campuscrawl.reading.html.reader import read_html

__all__ = ["read_html"]
