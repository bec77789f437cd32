"""`CAMPUS_LOG_DIRECTORY`: a mounted directory, or the URL of a file system that Arrow supports."""

import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote, urlsplit

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

#: The subdirectories for line checksums and non-request lines, and for files that no transaction outlives.
INDEX, STAGING = "index", "staging"

# Other files in a shared directory are never deleted.
_OWN_FILE = re.compile(rf"(?:site=[^/]+/day=[^/]+|{INDEX}|{STAGING})/[0-9a-f-]{{32,36}}\.\w+")


def generate_path(subdirectory: str, extension: str) -> str:
    """Return a unique path, so that a repeated task never overwrites the output of another attempt."""
    return f"{subdirectory}/{uuid.uuid4()}.{extension}"


class LogDirectory(ABC):
    """The files of imported logs. Every `path` is relative to the directory. Instances are picklable."""

    #: The absolute path, or the URL without credentials and options.
    location: str
    #: The path of the directory within its file system.
    root: Path | str

    @abstractmethod
    def has_file(self, path: str) -> bool: ...

    @abstractmethod
    def open_input(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def open_output(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Open a file that atomically and durably replaces `path` when the block exits without an error."""

    @abstractmethod
    def delete_file(self, path: str) -> None: ...

    @abstractmethod
    def _iter_paths(self) -> Iterable[str]: ...

    def list_files(self) -> set[str]:
        """Return the paths of the files that imports have written, other than the catalog."""
        return set(filter(_OWN_FILE.fullmatch, self._iter_paths()))

    def read_bytes(self, path: str, offset: int = 0, size: int = -1) -> bytes:
        with self.open_input(path) as file:
            file.seek(offset)
            return file.read(size)

    def write_bytes(self, path: str, content: bytes) -> None:
        with self.open_output(path) as file:
            file.write(content)


class MountedDirectory(LogDirectory):
    """A directory on a local or network file system. It does not need Arrow, whose import is slow."""

    root: Path

    def __init__(self, root: Path) -> None:
        self.root, self.location = root, str(root)

    def has_file(self, path: str) -> bool:
        return (self.root / path).exists()

    def open_input(self, path: str) -> BinaryIO:
        return (self.root / path).open("rb")

    @contextmanager
    def open_output(self, path: str) -> Iterator[BinaryIO]:
        temporary_path, final_path = self.root / generate_path(STAGING, "tmp"), self.root / path
        temporary_path.parent.mkdir(exist_ok=True)
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        final_path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.replace(final_path)
        descriptor = os.open(final_path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def delete_file(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)

    def _iter_paths(self) -> Iterable[str]:
        patterns = "site=*/day=*/*", f"{INDEX}/*", f"{STAGING}/*"
        return (str(file.relative_to(self.root)) for pattern in patterns for file in self.root.glob(pattern))


class RemoteDirectory(LogDirectory):
    """The directory `root` of the Arrow file system `filesystem`, such as HDFS or an object store."""

    def __init__(self, filesystem: Any, root: str, location: str) -> None:
        self.filesystem, self.root, self.location = filesystem, root.rstrip("/"), location.rstrip("/")

    def has_file(self, path: str) -> bool:
        return bool(self.filesystem.get_file_info(f"{self.root}/{path}").is_file)

    def open_input(self, path: str) -> BinaryIO:
        return cast(BinaryIO, BufferedReader(self.filesystem.open_input_file(f"{self.root}/{path}")))

    @contextmanager
    def open_output(self, path: str) -> Iterator[BinaryIO]:
        temporary_path, final_path = f"{self.root}/{generate_path(STAGING, 'tmp')}", f"{self.root}/{path}"
        for file_path in temporary_path, final_path:
            self.filesystem.create_dir(file_path.rpartition("/")[0])
        with self.filesystem.open_output_stream(temporary_path) as file:
            yield file
        self.filesystem.move(temporary_path, final_path)

    def delete_file(self, path: str) -> None:
        self.filesystem.delete_file(f"{self.root}/{path}")

    def _iter_paths(self) -> Iterable[str]:
        from pyarrow.fs import FileSelector

        files = self.filesystem.get_file_info(FileSelector(self.root, allow_not_found=True, recursive=True))
        return (file.path.removeprefix(f"{self.root}/") for file in files if file.is_file)


def get_log_directory(config: Config) -> LogDirectory:
    """Return `CAMPUS_LOG_DIRECTORY`. A relative path is relative to the workspace."""
    location = config["CAMPUS_LOG_DIRECTORY"].strip()
    if not location:
        raise CampusError("CAMPUS_LOG_DIRECTORY must be a path or a URL, got an empty string.")
    if local_url := re.fullmatch(r"file:(?://(?:localhost)?)?(/(?!/).*)", location):
        location = unquote(local_url[1])
    if "://" not in location:
        return MountedDirectory((config.root / Path(location).expanduser()).absolute())
    try:
        url = urlsplit(location)
        public_url = url._replace(netloc=url.netloc.rpartition("@")[2], query="").geturl()
        filesystem, root = _open_filesystem(location)
        return RemoteDirectory(filesystem, root, public_url)
    except (OSError, ValueError, NotImplementedError) as error:
        reason = re.sub(r"//\S*@", "//", str(error))
        raise CampusError(
            f"CAMPUS_LOG_DIRECTORY must be a path or a usable file, hdfs, s3a or gs URL: {reason}"
        ) from None


def _open_filesystem(url: str) -> Any:
    """Return the Arrow file system of `url`, and the path within it."""
    from pyarrow.fs import FileSystem

    # Hadoop names S3 `s3a`, and Arrow `s3`.
    return FileSystem.from_uri(re.sub("^s3a:", "s3:", url))
