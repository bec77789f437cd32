import struct
import zlib

import libarchive
import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.reading.document import UnreadPart
from tests.support import files

MEMBERS = {"2026/名单.xlsx": files.build_xlsx([["cell"]]), "empty.txt": b"", "note.txt": b"note"}


def build_7z(members, options="compression=store"):
    chunks = []

    def write_chunk(chunk):
        chunks.append(bytes(chunk))
        return len(chunk)

    with libarchive.custom_writer(write_chunk, "7zip", options=options) as archive:
        for name, content in members.items():
            archive.add_file_from_memory(name, len(content), content)
    return b"".join(chunks)


def build_rar4(members, *, flags=0, declared_size=None):
    def pack_block(block_type, block_flags, fields):
        header = struct.pack("<BHH", block_type, block_flags, len(fields) + 7) + fields
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    blocks = [b"Rar!\x1a\x07\0", pack_block(0x73, 0, bytes(6))]
    for name, content in members.items():
        sizes = (len(content), declared_size or len(content))
        fields = struct.pack(
            "<IIBIIBBHI", *sizes, 2, zlib.crc32(content), 0, 20, 0x30, len(name.encode()), 32
        )
        blocks += [pack_block(0x74, 0x8000 | flags, fields + name.encode()), content]
    return b"".join([*blocks, pack_block(0x7B, 0x4000, b"")])


def build_rar5(members):
    def pack_integer(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + pack_integer(number >> 7)

    def pack_block(fields):
        header = pack_integer(len(fields)) + fields
        return struct.pack("<I", zlib.crc32(header)) + header

    blocks = [b"Rar!\x1a\x07\x01\0", pack_block(b"\1\0\0")]
    for name, content in members.items():
        size, checksum = pack_integer(len(content)), struct.pack("<I", zlib.crc32(content))
        fields = (
            b"\2\2" + size + b"\4" + size + b"\x20" + checksum + b"\0\0" + pack_integer(len(name.encode()))
        )
        blocks += [pack_block(fields + name.encode()), content]
    return b"".join([*blocks, pack_block(b"\5\0\0")])


@pytest.mark.parametrize(
    ("format", "build_archive"),
    [
        ("7z", lambda members: build_7z(members, "compression=lzma2")),
        ("rar", build_rar4),
        ("rar", build_rar5),
    ],
)
def test_members_are_read_and_located(reader, format, build_archive):
    document = reader.read(build_archive(MEMBERS))
    assert (document.format, document.unread) == (format, [])
    assert [part[:2] for part in document.parts if part.visible] == [
        ("cell", "2026/名单.xlsx > sheet Sheet1"),
        ("note", "note.txt"),
    ]


@pytest.mark.parametrize("build_archive", [build_7z, build_rar4, build_rar5])
def test_truncated_archive_is_reported(reader, build_archive):
    body = build_archive({"a.txt": b"first", "b.txt": b"second"})
    for length in range(8, body.index(b"second") + 6):
        assert reader.read(body[:length]).unread, length


def test_7z_checksum_error_is_reported(reader):
    body = build_7z({"a.txt": b"first"}).replace(b"first", b"fir5t")
    assert reader.read(body).unread == [UnreadPart("corrupt", "a.txt")]


def test_limits_and_passwords_apply(reader):
    assert reader.read(build_rar4({"a": b"x"}, declared_size=1 << 30)).unread[0] == ("too_large", "a")
    assert reader.read(build_rar4({"a": b"x"}, flags=4)).unread[0].reason == "encrypted"
    body = b"core"
    for _ in range(3):
        body = build_7z({"a": build_rar5({"b": files.build_zip({"c": body})})})
    assert [unread.reason for unread in reader.read(body).unread] == ["too_deep"]


def test_archive_is_unread_without_the_system_library(tmp_path, monkeypatch):
    monkeypatch.setenv("LIBARCHIVE", str(tmp_path / "missing.so"))
    with Reader(Config(tmp_path)) as reader:
        document = reader.read(build_7z(MEMBERS))
    assert (document.format, document.unread) == ("7z", [UnreadPart("unsupported")])
