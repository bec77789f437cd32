"""The parsers and masking of one import, built the same way in this process and on every executor."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy

from campuscrawl.config import Config
from campuscrawl.logs.importing.remasking import MaskingContext
from campuscrawl.logs.importing.value_dictionary import ValueDictionary
from campuscrawl.logs.parsing.block_parser import BlockParser, ParsedBlock
from campuscrawl.logs.parsing.blocks import LineBlock
from campuscrawl.logs.parsing.clients import ClientParser
from campuscrawl.logs.parsing.line_parser import LineParser
from campuscrawl.logs.parsing.paths import PathParser
from campuscrawl.logs.parsing.timestamps import TimestampParser, get_time_zone
from campuscrawl.logs.parsing.user_agents import UserAgentParser

#: By default the garbage collector would repeatedly traverse every distinct value, and none is in a cycle.
GC_THRESHOLD = 1_000_000
_BLOCKS_AHEAD = 2


class ImportContext:
    """The picklable parameters of an import. `site` is the host of lines that name none."""

    def __init__(self, config: Config, masking: MaskingContext, site: str) -> None:
        self.site, self.directory = site, masking.directory
        self._masking, self._zone = masking, get_time_zone(config)

    def create_dictionaries(self) -> dict[str, ValueDictionary]:
        """Return, for each text field, a dictionary that masks and parses its values."""
        config, scanner = self._masking.config, self._masking.get_scanner()
        clients = ClientParser(scanner.mask_text, self.site)
        paths, agents = (
            PathParser(scanner, config["CAMPUS_LEGACY_ENCODING"]),
            UserAgentParser(config, scanner),
        )
        return {
            "client": ValueDictionary(clients.parse_clients, clients.get_host),
            "request": ValueDictionary(paths.parse_requests),
            "referer": ValueDictionary(paths.parse_referers),
            "agent": ValueDictionary(lambda logged: [agents.parse_header(agent) for agent in logged]),
        }

    def parse_blocks(
        self, blocks: Iterator[LineBlock], line_parser: LineParser
    ) -> Iterator[tuple[LineBlock, ParsedBlock]]:
        """Yield each of `blocks` with its columns. A thread parses ahead; NumPy and Arrow release the GIL."""
        parser = BlockParser(TimestampParser(self._zone), copy(line_parser))
        ahead: deque[tuple[LineBlock, Future[ParsedBlock]]] = deque()
        with ThreadPoolExecutor(1) as thread:
            for block in blocks:
                ahead.append((block, thread.submit(parser.parse, block.lines)))
                if len(ahead) > _BLOCKS_AHEAD:
                    oldest, parsing = ahead.popleft()
                    yield oldest, parsing.result()
            yield from ((block, parsing.result()) for block, parsing in ahead)
