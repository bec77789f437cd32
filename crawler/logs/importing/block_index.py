"""What deduplication needs of a block of lines. It holds no text of a line, so executors can stage it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from campuscrawl.logs.importing.value_dictionary import ValueDictionary
from campuscrawl.logs.parsing.block_parser import ParsedBlock
from campuscrawl.logs.parsing.blocks import LineBlock
from campuscrawl.logs.parsing.columns import BooleanMask, IntegerArray, TextColumn
from campuscrawl.logs.parsing.sites import get_host_aliases

KeyArray = NDArray[np.uint64]


class BlockIndex(NamedTuple):
    """The times and keys of the lines of a `LineBlock`."""

    start: int
    unfinished: bool
    #: Negative for a line that is not a request.
    times: IntegerArray
    #: A line's checksum combined with its host, so that equal lines of different sites do not match.
    keys: KeyArray
    causes: dict[int, str]
    hosts: list[str]
    #: Whether any line has a virtual host.
    shared: bool
    #: The number of quotes in the last line.
    quote_count: int
    #: Returns the mask of the lines whose client and request occur once in the block.
    find_distinctive_lines: Callable[[], BooleanMask]
    #: Returns the line at an index. It is rarely called, and may read the file again.
    read_line: Callable[[int], bytes]


def index_block(
    block: LineBlock, parsed: ParsedBlock, dictionary: ValueDictionary
) -> tuple[BlockIndex, IntegerArray]:
    """Return the index of `block`, and the code in `dictionary` of the client of each request."""
    times = parsed.numbers["time"]
    valid = times >= 0
    column = parsed.texts["client"].filter_rows(valid)
    # There are far fewer distinct clients than lines, and fewer hosts still.
    codes = dictionary.encode(TextColumn(column.values, np.arange(len(column.values))))
    hosts = list(map(dictionary.cached_attributes.__getitem__, codes.tolist()))
    salts = {host: xxh3_64_intdigest(get_host_aliases(host[0])[0].encode()) for host in set(hosts)}
    keys, clients = parsed.checksums.copy(), codes[column.indices]
    keys[valid] ^= np.fromiter(map(salts.__getitem__, hosts), np.uint64)[column.indices]
    index = BlockIndex(
        block.start, block.unfinished, times, keys, parsed.causes, sorted({name for name, _ in salts}),
        any(shared for _, shared in salts), block.lines[-1].count(b'"'),
        partial(_find_distinctive_lines, clients, parsed.texts["request"], valid), block.lines.__getitem__,
    )  # fmt: skip
    return index, clients


def _find_distinctive_lines(clients: IntegerArray, requests: TextColumn, valid: BooleanMask) -> BooleanMask:
    codes = {request: code for code, request in enumerate(requests.values)}
    request_codes = np.fromiter(map(codes.__getitem__, requests.values), np.int64)[requests.indices[valid]]
    pairs = clients * len(requests.values) + request_codes
    _, positions, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    mask = valid.copy()
    mask[valid] = counts[positions] == 1
    return mask
