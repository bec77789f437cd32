"""Text in pictures. Importing this package loads neither Pillow nor the OCR models."""

from functools import cache
from importlib.util import find_spec

#: The extensions of the picture formats that can be decoded.
PICTURE_EXTENSIONS = frozenset({"avif", "bmp", "gif", "jpeg", "jpg", "png", "tif", "tiff", "webp"})


@cache
def is_ocr_installed() -> bool:
    """Return whether the packages of the `ocr` extra are installed."""
    return all(map(find_spec, ("rapidocr", "onnxruntime")))


def is_icon_size(width: float, height: float) -> bool:
    """Return whether a picture of `width` by `height` pixels is too small for a legible number."""
    return (
        min(width, height) < 12
        or max(width, height) < 100
        or (max(width, height) <= 150 and 2 * height > width)
    )
