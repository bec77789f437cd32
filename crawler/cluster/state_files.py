"""Small state files in data/, which a crash or a full disk must not leave half written."""

import os
import uuid
from pathlib import Path

from campuscrawl.errors import CampusError


def read_state_file(path: Path) -> bytes | None:
    """Return the content of `path`, or None if it does not exist."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CampusError(f"{path} cannot be read: {error.strerror}.") from error


def write_state_file(path: Path, content: bytes) -> None:
    """Replace `path` atomically and durably, readable by its owner only."""
    temporary_path = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        temporary_path.touch(0o600)
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        temporary_path.unlink(missing_ok=True)
        raise CampusError(f"{path} cannot be written: {error.strerror}.") from error
