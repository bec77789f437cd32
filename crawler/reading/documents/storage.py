"""Access to the storages and streams of an OLE compound file."""

import struct
from collections.abc import Iterator
from typing import Any, Self

from olefile import ENDOFCHAIN, FATSECT, MAGIC, NOSTREAM, STGTY_ROOT, STGTY_STORAGE, STGTY_STREAM, OleFileIO

from campuscrawl.reading.document import UnreadableError
from campuscrawl.reading.documents.events import MAX_MEMBER_SIZE

_SECTOR_BYTES = 4096


class OleStorage:
    """One storage (directory) of a compound file. Names are case-insensitive."""

    def __init__(self, file: OleFileIO, entry: Any, path: tuple[str, ...] = ()) -> None:
        self._file = file
        self._path = path
        self._entries = {child.name.lower(): child for child in entry.kids}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._entries

    @property
    def has_truncated_stream(self) -> bool:
        """Whether a stream that was read was truncated. olefile records this but does not raise."""
        return any("stream" in message and "less" in message for _, message in self._file.parsing_issues)

    def list_names(self) -> list[str]:
        return [entry.name for entry in self._entries.values()]

    def read(self, name: str) -> bytes:
        if self._entries[name.lower()].size > MAX_MEMBER_SIZE:
            raise UnreadableError("too_large")
        content: bytes = self._file.openstream([*self._path, name]).read()
        return content

    def get_storage(self, name: str) -> Self:
        return type(self)(self._file, self._entries[name.lower()], (*self._path, name))

    def iter_storages(self) -> Iterator[Self]:
        entries = self._entries.values()
        return (self.get_storage(entry.name) for entry in entries if entry.entry_type == STGTY_STORAGE)


def build_compound_file(name: str, stream: bytes) -> bytes:
    """Return a compound file that contains only `stream`, under `name`.

    This is for libraries that cannot open an embedded stream.
    """
    sector_count = len(stream) // _SECTOR_BYTES + 1
    fat_sectors = range(sector_count + 1, sector_count + 2 + (sector_count + 1) // (_SECTOR_BYTES // 4 - 1))
    chain = [*range(1, sector_count), ENDOFCHAIN, ENDOFCHAIN, *[FATSECT] * len(fat_sectors)]

    def pack_entry(entry_name: str, entry_type: int, child: int, start: int, size: int) -> bytes:
        encoded_name = f"{entry_name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3I36xIQ",
            encoded_name,
            len(encoded_name),
            entry_type,
            1,
            NOSTREAM,
            NOSTREAM,
            child,
            start,
            size,
        )

    header_fields = (1, len(fat_sectors), sector_count, 0, _SECTOR_BYTES, ENDOFCHAIN, 0, ENDOFCHAIN, 0)
    header = struct.pack(
        f"<8s16x5H6x9I{len(fat_sectors)}I", MAGIC, 0x3E, 4, 0xFFFE, 12, 6, *header_fields, *fat_sectors
    )
    directory = pack_entry("Root Entry", STGTY_ROOT, 1, 0, _SECTOR_BYTES)
    directory += pack_entry(name, STGTY_STREAM, NOSTREAM, 0, max(len(stream), _SECTOR_BYTES))
    return b"".join(
        [
            header.ljust(512, b"\xff").ljust(_SECTOR_BYTES, b"\0"),
            stream.ljust(sector_count * _SECTOR_BYTES, b"\0"),
            directory.ljust(_SECTOR_BYTES, b"\0"),
            struct.pack(f"<{len(chain)}I", *chain).ljust(len(fat_sectors) * _SECTOR_BYTES, b"\xff"),
        ]
    )
