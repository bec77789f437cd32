"""The hyperlinks of PDFs and office files."""

import re
from collections.abc import Iterator

from campuscrawl.reading.document import ExtractedLink
from campuscrawl.reading.documents.events import Hyperlink
from campuscrawl.reading.html.links import LinkCollector
from campuscrawl.urls import NormalizedUrl

#: Word's HYPERLINK field. The target is its first argument that does not belong to a switch.
_WORD_FIELD = re.compile(
    r'^\s*+HYPERLINK(?:\s++\\[lot]\s*+"[^"]*+"|\s++\\[hmn])*+\s++(?:"([^"\n]*+)"|([^\s\\"]\S*+))', re.I | re.M
)
#: Excel's HYPERLINK function with a literal target.
_FORMULA = re.compile(r'HYPERLINK\(\s*"([^"]+)"\s*[,;)]', re.I)
#: A Hangul hyperlink command is the target, with backslash escapes, followed by options after semicolons.
_HWP_COMMAND = re.compile(r"((?:\\.|[^\\;])++);[1-9]", re.S)


def parse_field_links(codes: str) -> Iterator[Hyperlink]:
    """Yield the links of Word's field `codes`, which has one code on each line."""
    return (Hyperlink(match[1] or match[2] or "") for match in _WORD_FIELD.finditer(codes))


def parse_formula_links(formulas: str) -> Iterator[Hyperlink]:
    return map(Hyperlink, _FORMULA.findall(formulas))


def parse_hwp_link(command: str) -> str:
    """Return the target of a hyperlink field's `command`, or an empty string for a bookmark."""
    match = _HWP_COMMAND.match(command)
    return re.sub(r"\\(.)", r"\1", match[1]) if match else ""


class LinkResolver:
    """Resolves the hyperlinks of the file at `url`, and keeps one for each distinct target."""

    def __init__(self, url: NormalizedUrl | None) -> None:
        self._file_collector = LinkCollector(url, None, "utf-8")
        # A relative target in a member refers to another member, not to the server.
        self._member_collector = LinkCollector(None, None, "utf-8")
        self.by_id: dict[str, ExtractedLink] = {}

    def add_link(self, hyperlink: Hyperlink, *, is_in_member: bool) -> None:
        href = hyperlink.href.strip()
        if not href or href.startswith(("#", "\\")):  # A bookmark, or a path on a Windows drive or share.
            return
        if href[:4].lower() == "www.":
            href = f"http://{href}"
        collector = self._member_collector if is_in_member else self._file_collector
        if link := collector.build_link(href, hyperlink.text):
            existing = self.by_id.get(link.url.id)
            self.by_id[link.url.id] = existing if existing and existing.text else link
