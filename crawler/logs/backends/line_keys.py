"""The files of line checksums, which identify the lines that have been imported."""

from campuscrawl.logs.backends.directory import INDEX, LogDirectory, generate_path

MAX_FILE_BYTES = 8 * 1024 * 1024


class KeyWriter:
    """A buffer that packs the checksums of consecutive segments into files in `directory`."""

    def __init__(self, directory: LogDirectory) -> None:
        self._directory = directory
        self._path, self._buffer = generate_path(INDEX, "keys"), bytearray()

    def add_keys(self, keys: bytes) -> tuple[str, int, int]:
        """Append `keys`, and return the path, offset and size that they have after `flush_keys`."""
        location = self._path, len(self._buffer), len(keys)
        self._buffer += keys
        if len(self._buffer) >= MAX_FILE_BYTES:
            self.flush_keys()
        return location

    def flush_keys(self) -> None:
        if self._buffer:
            self._directory.write_bytes(self._path, bytes(self._buffer))
            self._path, self._buffer = generate_path(INDEX, "keys"), bytearray()
