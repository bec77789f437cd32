"""Human-readable locations in a document."""

from collections.abc import Sequence

from campuscrawl.reading.document import Part
from campuscrawl.sensitive.patterns import compile_lazily

_PAGE = compile_lazily(r"(.*)\bpage \d+.*")


def describe_location(part: Part, offset: int) -> str:
    row = part.text.count("\n", 0, offset) + 1
    if not part.grid:
        return part.location or f"line {row}"
    column = part.text.count("\t", part.text.rfind("\n", 0, offset) + 1, offset)
    cell = f"cell {_format_column_name(column)}{row}"
    return f"{part.location}, {cell}" if part.location else cell


def find_continuation_parts(parts: Sequence[Part]) -> list[int]:
    """Return the indexes of the `parts` that continue the previous part after a page break."""
    files = [page[1] if (page := _PAGE.fullmatch(part.location)) else None for part in parts]
    return [
        index
        for index in range(1, len(parts))
        if files[index] is not None and files[index] == files[index - 1]
    ]


def _format_column_name(index: int) -> str:
    return (_format_column_name(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
