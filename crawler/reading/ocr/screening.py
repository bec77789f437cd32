"""A test for text that takes milliseconds and needs no model. It errs towards reporting text."""

import numpy as np
from PIL import Image

from campuscrawl.reading.ocr import is_icon_size

_MAX_PIXELS = 4_000_000
_TILE_SIZE = 24
_MIN_CONTRAST = 40
_MIN_TEXT_TILES = 3


def may_contain_text(image: Image.Image) -> bool:
    """Return whether `image` has, at some scale, several adjacent tiles of strokes on a plain background."""
    if is_icon_size(*image.size):
        return False
    gray = image.convert("L")
    gray = gray.reduce(int((gray.width * gray.height / _MAX_PIXELS) ** 0.5) + 1)
    while max(gray.size) >= _TILE_SIZE * _MIN_TEXT_TILES:
        is_text = _classify_tiles(gray)
        for grid in is_text, is_text.T:
            if (grid[:, 1:] & grid[:, :-1]).sum() >= _MIN_TEXT_TILES - 1:
                return True
        gray = gray.reduce(2)
    return False


def _classify_tiles(gray: Image.Image) -> np.ndarray:
    """Return a grid that is true for each tile of `gray` that looks like glyphs."""
    padding = (0, -gray.height % _TILE_SIZE), (0, -gray.width % _TILE_SIZE)
    pixels = np.pad(np.asarray(gray), padding, "edge")
    shape = pixels.shape[0] // _TILE_SIZE, pixels.shape[1] // _TILE_SIZE
    tiles = pixels.reshape(shape[0], _TILE_SIZE, shape[1], _TILE_SIZE).swapaxes(1, 2).reshape(*shape, -1)
    contrast = np.ptp(tiles, axis=2)
    is_text: np.ndarray = contrast >= _MIN_CONTRAST
    tiles, contrast = tiles[is_text].astype(np.int16), contrast[is_text][:, None]
    deviation = np.abs(tiles - np.median(tiles, axis=1, keepdims=True).astype(np.int16))
    has_background = (deviation <= contrast // 8).mean(axis=1) >= 0.5
    ink = (deviation > contrast * 0.4).reshape(-1, _TILE_SIZE, _TILE_SIZE)
    # An edge or a line crosses the tile in one direction, and at most twice.
    crossings = [np.diff(ink, axis=axis).sum(axis=(1, 2)) for axis in (1, 2)]
    is_text[is_text] = has_background & (np.minimum(*crossings) >= _TILE_SIZE)
    return is_text
