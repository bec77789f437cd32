"""Reader for picture files and rendered pages. It runs in a reader subprocess."""

import io
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from campuscrawl.reading.document import Part, UnreadableError, UnreadPart
from campuscrawl.reading.ocr import is_icon_size
from campuscrawl.reading.ocr.metafiles import is_metafile, parse_metafile
from campuscrawl.reading.ocr.screening import may_contain_text

if TYPE_CHECKING:
    from campuscrawl.reading.ocr.cache import TextCache
    from campuscrawl.reading.ocr.recognition import TextRecognizer

MAX_PIXELS = 80_000_000
#: A larger picture is reduced to about this size.
_WORKING_PIXELS = 12_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "TIFF", "BMP", "WEBP", "AVIF", "JPEG2000", "ICO", "WMF")
#: A larger metafile without text records may draw its glyphs as outlines.
_MAX_DRAWING_BYTES = 4096
#: Ends the text of a picture in which much was illegible.
_ILLEGIBLE_MARKER = "\0"


def read_picture_file(body: bytes, cache_path: str) -> Iterator[Part | UnreadPart]:
    """Read the picture file `body`. If `cache_path` is empty, only report whether it may contain text."""
    if is_metafile(body):
        text, bitmaps = parse_metafile(body)
        yield Part(text)
        for bitmap in bitmaps:
            yield from read_picture_file(bitmap, cache_path)
        if not (text or bitmaps) and len(body) > _MAX_DRAWING_BYTES:
            yield UnreadPart("image_only")
        return
    Image.init()
    try:
        image = Image.open(io.BytesIO(body), formats=[name for name in _FORMATS if name in Image.OPEN])
        if image.format == "ICO":
            return
        # The frames of other formats are an animation or previews.
        page_count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        for index in range(page_count):
            image.seek(index)
            if not is_icon_size(*image.size):
                yield from read_picture(image, cache_path, f"page {index + 1}" if page_count > 1 else "")
    except Image.DecompressionBombError:
        raise UnreadableError("too_large") from None
    except (OSError, SyntaxError, ValueError):
        raise UnreadableError("image_only") from None


def read_picture(image: Image.Image, cache_path: str, location: str) -> Iterator[Part | UnreadPart]:
    """Yield the text of `image` or, if `cache_path` is empty, an unread entry if it may contain any."""
    image = _convert_to_rgb(image)
    if not may_contain_text(image):
        return
    if not cache_path:
        yield UnreadPart("image_only", location)
        return

    def recognize_text() -> str:
        text, is_legible = _load_recognizer().recognize_text(image)
        return text if is_legible else text + _ILLEGIBLE_MARKER

    text = _open_cache(cache_path).get_text(b"%d " % image.width + image.tobytes(), recognize_text)
    yield Part(text.removesuffix(_ILLEGIBLE_MARKER), location)
    if text.endswith(_ILLEGIBLE_MARKER):
        yield UnreadPart("image_only", location)


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    """Return `image` as a browser displays it on a white page, reduced if it is very large."""
    pixel_count = image.width * image.height
    if pixel_count > MAX_PIXELS:
        raise UnreadableError("too_large")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = image.point(lambda value: value / 256)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB").reduce(max(1, round((pixel_count / _WORKING_PIXELS) ** 0.5)))


@cache
def _load_recognizer() -> "TextRecognizer":
    from campuscrawl.reading.ocr.recognition import TextRecognizer

    return TextRecognizer()


@cache
def _open_cache(path: str) -> "TextCache":
    from importlib.metadata import version

    from campuscrawl import __version__
    from campuscrawl.reading.ocr.cache import TextCache
    from campuscrawl.reading.ocr.korean import is_tesseract_installed

    return TextCache(path, f"{__version__} {version('rapidocr')} {is_tesseract_installed()}")
