"""Reading and writing a text file in Unicode or CAMPUS_LEGACY_ENCODING."""

from codecs import BOM_UTF8
from pathlib import Path

from campuscrawl.errors import CampusError
from campuscrawl.localization import LocalizedError

#: Far above any real list: 50,000 words take one megabyte.
MAX_BYTES = 32 * 1024 * 1024
#: UTF-32 precedes UTF-16, whose little-endian byte order mark is a prefix of its own.
_BOM_ENCODINGS = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")


class UnreadableFileError(LocalizedError):
    """A file is inaccessible, too large or undecodable."""


def decode_text(content: bytes, legacy_encoding: str = "") -> str | None:
    """Decode `content` as Unicode, or else as `legacy_encoding`. Return None if it is valid in neither."""
    from charset_normalizer import from_bytes

    # `chunk_size=0` disables the library's scoring, which misreads short CJK lists, so valid UTF-8 wins.
    encodings = ["utf_8", "utf_16", "utf_32", legacy_encoding or "utf_8"]
    match = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match) or (content.startswith(BOM_UTF8) and not match.bom):
        return None
    return str(match)


def read_text(path: Path, legacy_encoding: str = "") -> str:
    """Return the text of `path`. Raise UnreadableFileError if it has none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadableFileError("file_too_large", file=path.name, limit=MAX_BYTES >> 20)
        text = decode_text(path.read_bytes(), legacy_encoding)
    except OSError as error:
        raise UnreadableFileError("unreadable", file=path, cause=error.strerror) from error
    if text is None:
        raise UnreadableFileError(
            "undecodable", file=path.name, encodings=" / ".join(filter(None, ["Unicode", legacy_encoding]))
        )
    return text


def write_text(path: Path, text: str, legacy_encoding: str = "") -> None:
    """Atomically replace the text of `path`, keeping its encoding, byte order mark and permissions."""
    path = path.resolve()
    temporary_path = path.with_name(f".{path.name}.new")
    try:
        previous_content = path.read_bytes() if path.exists() else b""
        encoding = next(
            (name for name in _BOM_ENCODINGS if previous_content.startswith("\ufeff".encode(name))), ""
        )
        if encoding:
            content = f"\ufeff{text}".encode(encoding)
        else:
            is_legacy = legacy_encoding and decode_text(previous_content) is None
            content = text.encode(legacy_encoding if is_legacy else "utf-8")
        temporary_path.write_bytes(content)
        if path.exists():
            temporary_path.chmod(path.stat().st_mode)
        temporary_path.replace(path)
    except UnicodeEncodeError as error:
        characters = error.object[error.start : error.end]
        raise LocalizedError(
            "unencodable", file=path.name, encoding=error.encoding, text=characters
        ) from None
    except OSError as error:
        raise CampusError(f"{path} cannot be written: {error.strerror}.") from error
