"""The table model, and the splitting of lines into cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from campuscrawl.sensitive.patterns import compile_lazily

Row = list[str]

#: A table continues across this many consecutive other lines, such as a page footer.
MAX_NON_TABLE_LINES = 3
SENTENCE = compile_lazily(r"[。!?]|(?<!\bN)[a-z]\.$|(?:니다|세요)\.?$")
#: Articles, pronouns, auxiliaries, conjunctions and verb endings, which headings omit.
_GRAMMAR = compile_lazily(
    r"(?<![\w/-])(?:[Tt]he|[Tt]his|[Tt]hese|that|which|an|[Ww]e|[Yy]ou|[Oo]ur|its?|is|are|was|were|be|been"
    r"|has|have|can|will|may|must|should|not|but|when|than|then|with|from|into|also)(?![\w/-])"
    r"|[가-힣](?:[을를]|에서|으로|하여|하고|하는|되는) |[请請了]"
)
_DELIMITED = compile_lazily(r" *[,;|] *|  +")
_HEADING = compile_lazily(
    r"[姓学學性成住] [名号號别別绩績址](?!\S)|[성이학주] [명름번소적](?!\S)|"
    r"(?:\w+\. (?=Sec))?\S+(?: (?:[a-z]\w*|ID|Nos?\.?|Number|Phone|Security|Birth|Address|#|번호"
    r"|(?<!Mobile )(?<!Phone )(?<!SSN )Card|(?<!No )(?<!No\. )(?<!ID )(?<!SSN )Name)(?!\S))*"
)
_CELL = compile_lazily(
    r"""[A-Za-z]+(?:\ [A-Za-z]{2,}(?!\S))+                  # a name
      | (?:[A-Z]{2}\d\d|\d{4})(?:\ \w{4}(?!\S)){2,}          # a card or an IBAN
      | (?:\+\d\d?\ )?(?:\(\d{3}\)\ \S+ | \d{3}\ \d{3,4}\ \d{4}(?!\S))  # a telephone
      | \d{4}-\d\d-\d\d\ \d\d:\S+ | \S+""",
    re.X,
)


@dataclass(slots=True)
class Table:
    """The header and the data rows of one table."""

    #: The offset in the text.
    start: int
    #: Empty if the table has no header. The tiers of a merged header are joined by a newline, lowest first.
    headings: Row
    rows: list[Row] = field(default_factory=list)
    #: The lines above the table, nearest first; or its name in JSON or SQL.
    titles: list[str] = field(default_factory=list)

    def get_column(self, index: int) -> list[str]:
        """Return the cell at `index` of every row, stripped; "" where a row is shorter."""
        return [row[index].strip() if index < len(row) else "" for row in self.rows]


def is_prose(text: str) -> bool:
    """Return whether `text` is running text, as opposed to headings or cell values."""
    return len(text.split()) > 2 and bool(_GRAMMAR.search(text))


def split_cells(line: str) -> Row:
    """Split a data row at its tabs, or else at its delimiters, or else at its spaces."""
    if "\t" in line:
        return line.split("\t")
    return cells if len(cells := _DELIMITED.split(line.strip())) > 2 else _CELL.findall(line)


def split_headings(line: str) -> Row:
    """Split a header row like `split_cells`, but keep the words of one heading together."""
    if "\t" in line:
        return line.split("\t")
    return cells if len(cells := _DELIMITED.split(line.strip())) > 2 else _HEADING.findall(" ".join(cells))


def locate_cell(before: str, after: str) -> tuple[Row, int]:
    """Return the cells of the row `before + after`, and the index of the cell in which `after` starts."""
    line = before + after
    cells = split_cells(line)
    if "\t" in line:
        return cells, before.count("\t")
    end = 0
    for index, cell in enumerate(cells):
        if (end := line.find(cell, end) + len(cell)) > len(before):
            return cells, index
    return cells, len(cells) - 1


def merge_tiers(upper: Sequence[str], lower: Sequence[str]) -> Row:
    """Return the headings of a two-row header. A merged cell of `upper` spans the empty cells after it."""
    headings = []
    group = ""
    for above, below in zip_longest(map(str.strip, upper), map(str.strip, lower), fillvalue=""):
        group = above or group
        headings.append(f"{below}\n{group}".strip() if below else above)
        group = group if below else ""
    return headings
