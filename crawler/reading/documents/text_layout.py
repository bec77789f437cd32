"""Layout of word processor text: one line for each paragraph or row, and a tab between cells."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from campuscrawl.reading.document import Part
from campuscrawl.reading.documents.events import Hyperlink
from campuscrawl.reading.documents.text import format_grid_row

#: Far wider than any page; a larger column index indicates corruption.
_MAX_COLUMNS = 1024
#: Text at these locations is scanned but is not displayed in the document.
_HIDDEN_LOCATIONS = frozenset(
    {"comment", "tracked changes", "field code", "description", "speaker notes", "shown values", "ruby text"}
)


@dataclass(slots=True)
class _LayoutFrame:
    fragments: list[str] = field(default_factory=list)
    #: The completed cells of the current row.
    cells: list[str] = field(default_factory=list)
    has_table: bool = False
    #: For a cell: its column index, if known, and the number of columns that it spans.
    column: int = 0
    span: int = 1
    #: For side text whose start tag gives its type or id.
    name: str = ""
    #: The target of the open link, and the index of its first fragment.
    link: tuple[str, int] | None = None


class TextLayout:
    """Accumulates text in a stack of frames, one for each open cell or side text.

    Side text, such as a comment or a footnote, is collected separately so that it cannot split a number.
    """

    def __init__(self) -> None:
        self.frame = _LayoutFrame()
        #: True inside a tracked change whose text is excluded.
        self.is_suppressed = False
        #: The text of tracked changes, which ODF stores separately from the references to them.
        self.changes_by_id: dict[str, str] = {}
        self.links: list[Hyperlink] = []
        #: The fragments of the current field's code, which Word may split over several runs.
        self.field_code: list[str] = []
        self._stack: list[_LayoutFrame] = []
        self._side_texts: dict[str, list[str]] = defaultdict(list)

    def write(self, text: str) -> None:
        if not self.is_suppressed:
            self.frame.fragments.append(text)

    def open_link(self, href: str) -> None:
        self.close_link()
        self.frame.link = (href, len(self.frame.fragments))

    def close_link(self) -> None:
        """End the current frame's open link, if any. Its text is what was written since it was opened."""
        if self.frame.link:
            (href, start), self.frame.link = self.frame.link, None
            self.links.append(Hyperlink(href, "".join(self.frame.fragments[start:])))

    def push_frame(self) -> None:
        """Start a cell or side text."""
        self._stack.append(self.frame)
        self.frame = _LayoutFrame()

    def close_cell(self) -> None:
        cell = self._pop_frame()
        text = "".join(cell.fragments).strip()
        cells = self.frame.cells
        if cell.has_table:  # The outer table is a layout table.
            self.write(text + "\n")
            text = ""
        if cell.column > len(cells):
            cells += [""] * (min(cell.column, _MAX_COLUMNS) - len(cells))
        cells.append(text)
        if cell.span > 1:
            cells += [""] * (min(cell.span, _MAX_COLUMNS) - 1)

    def end_row(self) -> None:
        frame = self.frame
        if frame.fragments and not frame.fragments[-1].endswith("\n"):
            frame.fragments.append("\n")
        frame.fragments.append(format_grid_row(frame.cells) + "\n")
        frame.cells.clear()
        frame.has_table = True

    def close_side_text(self, name: str) -> None:
        """End the current frame, and store its text under the location `name`. An empty name discards it."""
        self._side_texts[name].append(self.pop_text().strip())

    def add_side_text(self, name: str, text: str) -> None:
        self._side_texts[name].append(text.strip())

    def pop_text(self) -> str:
        """End the current frame, and return its text instead of storing it."""
        return "".join(self._pop_frame().fragments)

    def iter_parts(self, location: str = "") -> Iterator[Part]:
        """Yield all text as parts under `location`, even if the file ended inside a table."""
        while self._stack or self.frame.cells:
            self.end_row()
            if self._stack:
                self.close_cell()
        yield Part("".join(self.frame.fragments).strip("\n"), location, location not in _HIDDEN_LOCATIONS)
        for name, texts in self._side_texts.items():
            if name:
                visible = name not in _HIDDEN_LOCATIONS and location not in _HIDDEN_LOCATIONS
                yield Part(
                    "\n".join(dict.fromkeys(texts)), f"{location} > {name}" if location else name, visible
                )

    def _pop_frame(self) -> _LayoutFrame:
        inner, self.frame = self.frame, self._stack.pop()
        return inner
