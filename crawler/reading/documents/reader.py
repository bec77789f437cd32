"""The entry point for reading a body: small pages and text in process, the rest in a subprocess."""

from typing import Self

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, UnreadPart
from campuscrawl.reading.documents import ipc
from campuscrawl.reading.documents.events import handle_errors
from campuscrawl.reading.documents.file_types import TEXT_TYPES, detect_file_type
from campuscrawl.reading.documents.picture_pass import PicturePass
from campuscrawl.reading.documents.subprocess_client import SubprocessClient
from campuscrawl.reading.documents.text import read_text
from campuscrawl.reading.html import read_html
from campuscrawl.urls import NormalizedUrl

MAX_LIGHT_BYTES = 1024 * 1024


class Reader:
    """Reads a body of any supported format, which it detects from the content.

    Threads may share a reader. Its subprocess reads one file at a time.
    """

    def __init__(self, config: Config, ocr_cache_path: str = ":memory:") -> None:
        self._options = ipc.ReaderOptions(
            config["CAMPUS_DOCUMENT_SECONDS"],
            config["CAMPUS_DOCUMENT_MEMORY"],
            config["CAMPUS_LEGACY_ENCODING"],
            config["ROBOTSTXT_USER_AGENT"],
        )
        self._subprocess = SubprocessClient(self._options)
        self.picture_pass = PicturePass(self._options, ocr_cache_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the subprocess. A later or unfinished `read` that needs it raises `CampusError`."""
        self._subprocess.close()
        self.picture_pass.close()

    def is_light(self, body: bytes, content_type: str = "") -> bool:
        """Return whether `read` is fast enough on `body` to run in the event loop."""
        return _is_light(body, detect_file_type(body, content_type))

    def read(
        self, body: bytes, url: NormalizedUrl | None = None, content_type: str = "", name: str = ""
    ) -> Document:
        """Read `body`, which came from `url` or from the file `name`.

        Invalid content raises no exception: it is reported in `Document.unread`.
        """
        document = self.read_first_pass(body, url, content_type, name)
        self.picture_pass.read_pictures(document, body, url, content_type, name)
        return document

    def read_first_pass(
        self, body: bytes, url: NormalizedUrl | None = None, content_type: str = "", name: str = ""
    ) -> Document:
        """Like `read`, but leave the pictures to `picture_pass`."""
        file_type = detect_file_type(body, content_type)
        is_light = _is_light(body, file_type)
        if is_light and file_type == "html":
            try:
                return read_html(body, url, content_type, self._options.user_agent)
            except Exception:
                return Document(file_type, unread=[UnreadPart("corrupt")])
        name = name or (url.path.partition("?")[0].rpartition("/")[2] if url else "")
        if not is_light:
            return self._subprocess.read(file_type, body, url, content_type, name)
        document = Document(file_type)
        events = read_text(body, file_type, content_type, name, self._options.legacy_encoding)
        for event in handle_errors(events):
            ipc.apply_event(document, event)
        return document


def _is_light(body: bytes, file_type: str) -> bool:
    return file_type in TEXT_TYPES and len(body) <= MAX_LIGHT_BYTES
