"""The tables that have one row on each line of a text."""

from collections.abc import Callable, Iterable, Iterator

from campuscrawl.sensitive.normalization import BARRIER
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.tables.model import (
    MAX_NON_TABLE_LINES,
    Row,
    Table,
    merge_tiers,
    split_cells,
    split_headings,
)

RowPredicate = Callable[[Row], bool]

#: A tab after a cell, as opposed to indentation.
_SEPARATOR = compile_lazily(r"\t(?<=[^\t\n]\t)")
_TABBED_LINES = compile_lazily(
    rf"[^\n]*+(?:(?:\n[^\t\n\f]{{0,200}}+(?=\n)){{0,{MAX_NON_TABLE_LINES + 1}}}+\n[^\t\n\f]*+\t[^\n]*+)*+"
)
_LINE = compile_lazily(r"\n([^\t\n\f]{0,500}+)(?![^\n])")
_NOT_HEADER = compile_lazily(r"[\t:=<;]|\w [a-z]+ [a-z]|, [a-z_]+\)|\.$")
#: Running text or code follows the keyword.
_MORE_WORDS = compile_lazily(r"(?i:name)(?:,? [a-z]+ [a-z]| [^\w| ]|, [a-z_]+[,)=])")
_RULE = compile_lazily(r"[\s|:+=-]*")
_NUMBER = compile_lazily(r" *[\d.,-]+ *")
_MAX_HEADER_LENGTH = 200
_ISO_DATE = compile_lazily(r" *\d{4}[.-]\d\d?[.-]\d\d?\.? *")
_TITLE_LINES = 4
_TITLE_LENGTH = 600


def find_tabbed_tables(
    text: str, is_candidate: Callable[[str], bool], is_header: RowPredicate
) -> Iterator[Table]:
    """Yield the tables in each run of tab-separated lines that `is_candidate` accepts."""
    position = text.find("\t")
    while position >= 0 and (separator := _SEPARATOR.search(text, position)):
        start = text.rfind("\n", 0, separator.start()) + 1
        if not (block := _TABBED_LINES.match(text, start)):
            return
        if "\n" in block[0] and is_candidate(block[0]):
            yield from _split_block(text, start, block[0], is_header)
        position = text.find("\t", block.end())


def find_spaced_tables(
    text: str, offsets: Iterable[int], is_candidate: Callable[[str], bool], is_header: RowPredicate
) -> Iterator[Table]:
    """Yield the tables without tabs that `is_candidate` accepts and whose header has one of `offsets`."""
    end = 0
    for offset in sorted(offsets):
        if offset < end or _MORE_WORDS.match(text, offset):
            continue
        start = text.rfind("\n", max(0, offset - _MAX_HEADER_LENGTH), offset) + 1
        end = text.find("\n", offset, start + _MAX_HEADER_LENGTH)
        line = text[start:end] if end >= 0 else ""
        if not line or _NOT_HEADER.search(line) or not is_candidate(text[start : end + _TITLE_LENGTH]):
            continue
        if not is_header(headings := split_headings(line)):
            continue
        table = Table(start, headings, titles=_get_titles(text, start))
        skipped_count = 0
        while skipped_count <= MAX_NON_TABLE_LINES and (row := _LINE.match(text, end)):
            if _RULE.fullmatch(row[1]):
                end = row.end()
                continue
            cells = split_cells(row[1])
            if is_header(cells):
                break
            end = row.end()
            # The last cell may be empty or contain spaces.
            is_row = max(2, len(headings) - 1) <= len(cells) <= len(headings) + 4
            skipped_count = 0 if is_row else skipped_count + 1
            if is_row:
                table.rows.append([*cells[: len(headings) - 1], " ".join(cells[len(headings) - 1 :])])
        yield table


def _split_block(text: str, start: int, block: str, is_header: RowPredicate) -> Iterator[Table]:
    table = Table(start, [], titles=_get_titles(text, start))
    is_after_gap = False
    for line in block.split("\n"):
        offset, start = start, start + len(line) + 1
        cells = [cell.strip() for cell in line.split("\t")]
        has_one_cell = len(cells) - cells.count("") < 2 or _RULE.fullmatch(line)
        if not table.rows and table.headings and "\t" in line and _is_lower_tier(table, cells, is_header):
            table.headings = merge_tiers(table.headings, cells)
        elif has_one_cell:
            is_after_gap = True
            continue
        elif not any(map(_NUMBER.fullmatch, cells)) and is_header(cells):
            if table.rows and not is_after_gap and _is_upper_tier(table.rows[-1], cells):
                cells = merge_tiers(table.rows.pop(), cells)
            # A header is repeated on each page.
            if cells != table.headings or not _is_page_break(text, offset):
                yield table
                table = Table(offset, cells, titles=_get_titles(text, offset))
        elif is_after_gap and table.rows and not _has_same_layout(table.rows[-1], cells):
            yield table
            table = Table(offset, [], [cells], _get_titles(text, offset))
        else:
            table.rows.append(cells)
        is_after_gap = False
    yield table


def _is_page_break(text: str, offset: int) -> bool:
    return "\n \n" in text[max(0, offset - _MAX_HEADER_LENGTH) : offset]


def _is_lower_tier(table: Table, cells: Row, is_header: RowPredicate) -> bool:
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    is_merged = "" in table.headings or len(cells) > len(table.headings)
    return (is_merged and not cells[0].strip()) or is_header(cells)


def _is_upper_tier(upper: Row, cells: Row) -> bool:
    is_merged = "" in upper or len(upper) < len(cells)
    return is_merged and not any(":" in cell or _NUMBER.fullmatch(cell) for cell in upper)


def _has_same_layout(first: Row, second: Row) -> bool:
    """Return whether both rows have numbers in mostly the same columns, and so belong to one table."""
    matches = [a[0].isdigit() == b[0].isdigit() for a, b in zip(first, second, strict=False) if a and b]
    return abs(len(first) - len(second)) < 2 and sum(matches) >= len(matches) * 0.75


def _get_titles(text: str, start: int) -> list[str]:
    """Return the lines above `start`, nearest first, up to the previous table."""
    titles: list[str] = []
    for line in reversed(text[max(0, start - _TITLE_LENGTH) : start].rpartition(BARRIER)[2].split("\n")):
        cells = list(filter(str.strip, line.split("\t")))
        is_byline = len(cells) == 2 and _ISO_DATE.fullmatch(cells[1])
        is_row = len(cells) > 1 and not is_byline and any(map(_NUMBER.fullmatch, cells))
        if len(titles) == _TITLE_LINES or is_row:
            break
        if cells:
            titles.append(" ".join(cells))
    return titles
