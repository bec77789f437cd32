"""Parse a block of lines into columns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from campuscrawl.logs.parsing.columns import IntegerArray, TextColumn
from campuscrawl.logs.parsing.fields import NotARequestError
from campuscrawl.logs.parsing.line_parser import LineParser
from campuscrawl.logs.parsing.timestamps import TimestampParser
from campuscrawl.logs.parsing.vectorized_parser import parse_vectorized


class ParsedBlock(NamedTuple):
    """The columns of a block. Each line is either a request or has an entry in `causes`."""

    #: `time`, `status` and `bytes` for each line. The time is negative unless the line is a request.
    numbers: dict[str, IntegerArray]
    #: The raw `client`, `request`, `referer` and `agent`. A client may include a proxy chain and a host.
    texts: dict[str, TextColumn]
    #: The reason that a line is not a request, by line index.
    causes: dict[int, str]
    checksums: NDArray[np.uint64]


class BlockParser:
    """Parser for the blocks of one file, which must be passed in order."""

    def __init__(self, time_parser: TimestampParser, line_parser: LineParser) -> None:
        self._time_parser, self._line_parser = time_parser, line_parser
        self._is_custom = line_parser.custom_parser is not None

    def parse(self, lines: list[bytes]) -> ParsedBlock:
        """Parse `lines` with the vectorized parser, and those that it leaves with the line parser."""
        numbers, texts = parse_vectorized([b""] * len(lines) if self._is_custom else lines, self._time_parser)
        times, statuses, sizes = numbers.values()
        clients, requests, referers, agents = texts.values()
        causes = {}
        for index in np.flatnonzero(times < 0).tolist():
            try:
                fields = self._line_parser.parse_line(lines[index])
                if (time := self._time_parser.parse(fields.time)) < 0:
                    raise NotARequestError("a missing or impossible date")
            except NotARequestError as cause:
                causes[index] = str(cause)
                continue
            times[index], statuses[index], sizes[index] = time, fields.status, fields.size
            clients[index] = fields.client, fields.forwarded, fields.host
            requests[index], referers[index], agents[index] = fields.request, fields.referer, fields.agent
        return ParsedBlock(numbers, texts, causes, np.fromiter(map(xxh3_64_intdigest, lines), np.uint64))
