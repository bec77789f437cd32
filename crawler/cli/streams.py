"""Write errors on the standard streams and on output files."""

import io
import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from campuscrawl.errors import CampusError


class _StandardOutput(io.FileIO):
    """Raises once for a write error, and then discards data so that the flush at exit succeeds."""

    _has_failed = False

    def write(self, data: Any) -> int:
        if self._has_failed:
            return len(data)
        try:
            return os.write(self.fileno(), data)
        except OSError as error:
            self._has_failed = True
            if isinstance(error, BrokenPipeError):
                sys.exit(128 + signal.SIGPIPE)
            raise CampusError(f"Standard output cannot be written: {error.strerror}.") from None


class _StandardError(io.FileIO):
    """Discards a message that cannot be written, so that the command's work and status are unaffected."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            return os.write(self.fileno(), data)
        return len(data)


def _get_descriptor(stream: TextIO | None) -> int:
    """For a closed stream, return a descriptor on which every write fails."""
    return stream.fileno() if stream else os.open(os.devnull, os.O_RDONLY)


@contextmanager
def guard_standard_streams() -> Iterator[None]:
    """Replace `sys.stdout` and `sys.stderr`, and flush while a write error can still set the exit status."""
    output = _StandardOutput(_get_descriptor(sys.stdout), "w", closefd=False)
    is_unbuffered = output.isatty() or getattr(sys.stdout, "write_through", False)
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8", "replace", line_buffering=is_unbuffered)
    messages = _StandardError(_get_descriptor(sys.stderr), "w", closefd=False)
    encoding = getattr(sys.stderr, "encoding", None)
    sys.stderr = io.TextIOWrapper(
        io.BufferedWriter(messages), encoding, "backslashreplace", line_buffering=True
    )
    try:
        yield
    finally:
        sys.stdout.flush()


@contextmanager
def open_output_file(path: Path, new_file_mode: int = 0o666) -> Iterator[TextIO]:
    """Yield a text file that replaces `path` once it is complete. A device or pipe is written directly."""
    try:
        if path.exists() and (not path.is_file() or os.path.samestat(path.stat(), os.fstat(1))):
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
        else:
            with _replace_atomically(Path(os.path.realpath(path)), new_file_mode) as file:
                yield file
    except OSError as error:
        raise CampusError(f"{path} cannot be written: {error.strerror}.") from error


@contextmanager
def _replace_atomically(path: Path, new_file_mode: int) -> Iterator[TextIO]:
    temporary_path = path.with_name(f".campus-{secrets.token_hex(8)}.tmp")
    if is_replacing := path.exists():
        # A rename would ignore that the file is read-only.
        path.open("a").close()
    temporary_path.touch(0o600 if is_replacing else new_file_mode, exist_ok=False)
    try:
        with temporary_path.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if is_replacing:
            with suppress(PermissionError):
                os.chown(temporary_path, path.stat().st_uid, path.stat().st_gid)
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
