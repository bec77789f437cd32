"""The second, slow pass over a document, which reads its pictures in a subprocess of its own."""

import hashlib

from campuscrawl.reading.document import Document
from campuscrawl.reading.documents import ipc
from campuscrawl.reading.documents.subprocess_client import SubprocessClient
from campuscrawl.reading.ocr import is_ocr_installed
from campuscrawl.reading.ocr.embedded import iter_inline_pictures
from campuscrawl.urls import NormalizedUrl

#: The pass may take this multiple of the first pass's timeout, and this much more address space.
TIMEOUT_FACTOR = 10
MODEL_MEMORY = 2 * 1024**3
_MAX_INLINE_RESULTS = 1000


class PicturePass:
    """Adds the text of pictures to documents. Its subprocess starts when the first picture needs it."""

    def __init__(self, options: ipc.ReaderOptions, cache_path: str) -> None:
        self._subprocess = SubprocessClient(
            options._replace(
                timeout=options.timeout * TIMEOUT_FACTOR,
                memory_limit=options.memory_limit + MODEL_MEMORY,
                ocr_cache_path=cache_path if is_ocr_installed() else "",
            )
        )
        #: By digest, since a template may embed one picture in every page.
        self._inline_results: dict[bytes, Document] = {}

    def close(self) -> None:
        self._subprocess.close()

    def is_light(self, document: Document) -> bool:
        """Return whether `read_pictures` needs no subprocess for `document`."""
        digests = (hashlib.sha256(content).digest() for _, content in iter_inline_pictures(document))
        return not _needs_ocr(document) and all(digest in self._inline_results for digest in digests)

    def read_pictures(
        self, document: Document, body: bytes, url: NormalizedUrl | None, content_type: str, name: str = ""
    ) -> None:
        """Add to `document`, the result of the first pass over `body`, what its pictures contain."""
        if _needs_ocr(document):
            result = self._subprocess.read(document.format, body, url, content_type, name)
            # The first pass's parts are kept, in case this pass ended at a limit.
            known_parts = set(document.parts)
            document.parts += [part for part in result.parts if part not in known_parts]
            other_unread = [unread for unread in document.unread if unread.reason != "image_only"]
            document.unread = list(dict.fromkeys(other_unread + result.unread))
        for location, content in iter_inline_pictures(document):
            result = self._read_inline_picture(content)
            # The text stays out of the page's own, whose fingerprint and baseline must not depend on OCR.
            document.parts += [part._replace(location=location, visible=False) for part in result.parts]
            document.unread += [unread._replace(location=location) for unread in result.unread]

    def _read_inline_picture(self, content: bytes) -> Document:
        digest = hashlib.sha256(content).digest()
        if (result := self._inline_results.get(digest)) is None:
            result = self._subprocess.read("image", content, None, "", "")
            if len(self._inline_results) >= _MAX_INLINE_RESULTS:
                self._inline_results.clear()
            self._inline_results[digest] = result
        return result


def _needs_ocr(document: Document) -> bool:
    return any(unread.reason == "image_only" for unread in document.unread) and is_ocr_installed()
