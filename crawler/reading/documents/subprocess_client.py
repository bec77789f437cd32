"""The client of the subprocess that reads attachments."""

import contextlib
import os
import signal
import subprocess
import sys
import threading

from campuscrawl.errors import CampusError
from campuscrawl.reading.document import Document, UnreadPart, UnreadReason
from campuscrawl.reading.documents import ipc
from campuscrawl.urls import NormalizedUrl

#: Native code aborts or traps when an allocation fails, and the kernel's OOM killer sends SIGKILL.
_REASON_BY_SIGNAL: dict[int, UnreadReason] = {
    signal.SIGALRM: "too_slow",
    **dict.fromkeys([signal.SIGABRT, signal.SIGTRAP, signal.SIGILL, signal.SIGKILL], "too_large"),
}


class SubprocessClient:
    """Sends files to the reader subprocess one at a time, and starts or replaces it as needed."""

    def __init__(self, options: ipc.ReaderOptions) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._process: _ReaderProcess | None = None
        self._closed = False

    def read(
        self, file_type: str, body: bytes, url: NormalizedUrl | None, content_type: str, name: str
    ) -> Document:
        request = ipc.encode_message(len(body), url, content_type, name)
        with self._lock:
            # SIGKILL may come from another process and be unrelated to the file, so retry once.
            for _ in range(2):
                document = Document(file_type)
                exit_status = self._send_request(request, body, document)
                if exit_status != -signal.SIGKILL:
                    break
            if exit_status is not None:
                self._check_open()
                document.unread.append(UnreadPart(_REASON_BY_SIGNAL.get(-exit_status, "corrupt")))
            return document

    def close(self) -> None:
        self._closed = True
        if process := self._process:
            process.kill()
        with self._lock:
            self._stop_process()

    def _send_request(self, request: bytes, body: bytes, document: Document) -> int | None:
        """Read `body` into `document`. Return the subprocess's exit status if it exited, else None."""
        self._check_open()
        try:
            if self._process is None:
                self._process = _ReaderProcess(self._options)
                if not self._process.receive_events(document):
                    self._check_open()
                    raise CampusError(
                        "The attachment reader subprocess exited during startup. "
                        f"`{sys.executable} -c 'import {_ReaderProcess.MODULE}'` may show the cause."
                    )
            self._process.send_file(request, body)
            finished = self._process.receive_events(document)
        except BaseException:
            self._stop_process()
            raise
        exit_status = None if finished else self._process.wait()
        # A failed allocation may have left a library in an inconsistent state.
        if not finished or any(unread.reason == "too_large" for unread in document.unread):
            self._stop_process()
        return exit_status

    def _check_open(self) -> None:
        if self._closed:
            raise CampusError("The attachment reader is closed.")

    def _stop_process(self) -> None:
        if self._process:
            self._process.kill_and_close()
            self._process = None


class _ReaderProcess(subprocess.Popen[bytes]):
    MODULE = "campuscrawl.reading.documents.subprocess_main"

    def __init__(self, options: ipc.ReaderOptions) -> None:
        read_fd, write_fd = os.pipe()
        self._liveness_pipe = os.fdopen(write_fd, "wb")
        try:
            super().__init__(
                # -P prevents imports from the directory being scanned.
                [sys.executable, "-P", "-m", self.MODULE, str(read_fd), ipc.encode_message(*options)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # Libraries' warnings quote the file's content.
                pass_fds=[read_fd],
                start_new_session=True,  # Ctrl-C must not reach the subprocess.
            )
        except OSError as error:
            self._liveness_pipe.close()
            raise CampusError(f"Cannot start the attachment reader subprocess: {error}.") from error
        finally:
            os.close(read_fd)

    def send_file(self, request: bytes, body: bytes) -> None:
        assert self.stdin
        with contextlib.suppress(BrokenPipeError):
            self.stdin.writelines([request, body])
            self.stdin.flush()

    def receive_events(self, document: Document) -> bool:
        """Apply events to `document` until the subprocess is ready. Return False if it exits first."""
        assert self.stdout
        while (line := self.stdout.readline()).endswith(b"\n"):
            if line == ipc.READY:
                return True
            ipc.apply_event(document, ipc.decode_event(line))
        return False

    def kill_and_close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self, self._liveness_pipe:
            self.kill()
