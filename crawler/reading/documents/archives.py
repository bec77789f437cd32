"""Readers for zip, tar and single compressed files. Members are extracted in memory, never to disk."""

import bz2
import copy
import gzip
import io
import lzma
import re
import struct
import tarfile
import zlib
from collections.abc import Callable, Iterator
from zipfile import ZIP_STORED, ZipFile, ZipInfo

from stream_inflate import stream_inflate64
from w3lib.encoding import to_unicode

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.documents import charsets
from campuscrawl.reading.documents.events import MAX_MEMBER_SIZE, Event, FieldEvent, MemberFile, handle_errors

COMPRESSORS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DEFLATE64 = 9
#: The flags and the name's length in a local file header.
_LOCAL_HEADER = struct.Struct("<6xH18xH2x")
_MACOS_METADATA = re.compile(r"(?:^|/)(?:__MACOSX/|\.DS_Store$)")


def read_entry(archive: ZipFile, entry: ZipInfo | str) -> bytes:
    """Return the content of `entry`, or raise `UnreadableError`."""
    info = archive.getinfo(entry) if isinstance(entry, str) else entry
    if info.flag_bits & _ENCRYPTED:
        raise UnreadableError("encrypted")
    if info.file_size > MAX_MEMBER_SIZE:
        raise UnreadableError("too_large")
    info = copy.copy(info)
    info.orig_filename = _read_local_name(archive, info)
    if info.compress_type == _DEFLATE64:
        return _read_deflate64(archive, info)
    try:
        with archive.open(info) as member:
            # The size argument bounds decompression if the member understates its size.
            return member.read(info.file_size + 1)
    except NotImplementedError:
        raise UnreadableError("unsupported") from None


def _read_local_name(archive: ZipFile, info: ZipInfo) -> str:
    """Return the name in the local header of `info`. zipfile requires it to equal `orig_filename`."""
    assert archive.fp
    archive.fp.seek(info.header_offset)
    flags, length = _LOCAL_HEADER.unpack(archive.fp.read(_LOCAL_HEADER.size))
    return archive.fp.read(length).decode("utf-8" if flags & _UTF8_NAME else "cp437")


def _read_deflate64(archive: ZipFile, info: ZipInfo) -> bytes:
    """Decompress the method that Windows uses for large files, which zipfile lacks."""
    stored = copy.copy(info)
    stored.compress_type, stored.file_size = ZIP_STORED, info.compress_size
    del stored.CRC  # It is the checksum of the decompressed content.
    decompress_chunks, _, _ = stream_inflate64()
    content = bytearray()
    for chunk in decompress_chunks([archive.read(stored)]):
        content += chunk
        if len(content) > info.file_size:
            break
    if len(content) != info.file_size or zlib.crc32(content) != info.CRC:
        raise UnreadableError("corrupt")
    return bytes(content)


def read_optional_entry(archive: ZipFile, path: str) -> bytes:
    return read_entry(archive, path) if path in archive.NameToInfo else b""


def extract_zip_member(archive: ZipFile, entry: ZipInfo | str, name: str) -> Iterator[Event]:
    def extract_member() -> Iterator[Event]:
        yield MemberFile(name, read_entry(archive, entry))

    return handle_errors(extract_member(), name)


def read_zip(archive: ZipFile, legacy_encoding: str) -> Iterator[Event]:
    entries = [info for info in archive.infolist() if not _MACOS_METADATA.search(info.filename)]
    # Windows encodes names in the system code page, which zipfile decodes as CP437.
    encoded = {
        info: info.filename.encode("cp437")
        for info in entries
        if not info.flag_bits & _UTF8_NAME and info.filename == info.orig_filename
    }
    encoding, _ = charsets.decode_text(b"\n".join(encoded.values()), legacy_encoding)
    names = [to_unicode(encoded[info], encoding) if info in encoded else info.filename for info in entries]
    yield Part("\n".join(names), "file names", visible=False)
    for info, name in zip(entries, names, strict=True):
        if info.file_size:
            yield from extract_zip_member(archive, info, name)


def read_tar(body: bytes, legacy_encoding: str) -> Iterator[Event]:
    with tarfile.open(fileobj=io.BytesIO(body), mode="r:", encoding="utf-8") as archive:
        for info in archive:
            _, name = charsets.decode_text(info.name.encode(errors="surrogateescape"), legacy_encoding)
            yield Part(name, "file names", visible=False)
            if info.size > MAX_MEMBER_SIZE:
                yield UnreadPart("too_large", name)
            elif info.isfile() and (member := archive.extractfile(info)):
                yield MemberFile(name, member.read())
        # tarfile treats a corrupt header as the end of the archive.
        if body[archive.offset :].strip(b"\0"):
            raise UnreadableError("corrupt")


def read_compressed(file_type: str, body: bytes, name: str) -> Iterator[Event]:
    yield FieldEvent("format", file_type)
    member_name = re.sub(r"\.(?:gz|bz2|xz)$", "", name.rpartition("/")[2], flags=re.I)
    content = io.BytesIO()
    try:
        with COMPRESSORS[file_type](io.BytesIO(body)) as stream:
            while chunk := stream.read1(1 << 20):
                content.write(chunk)
                if content.tell() > MAX_MEMBER_SIZE:
                    raise UnreadableError("too_large")
    except (EOFError, OSError):
        yield UnreadPart("corrupt")
    yield MemberFile(member_name, content.getvalue())
