"""Orientation and cropping of text boxes. A box is four corners, clockwise from the start of its text."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from campuscrawl.reading.ocr.models import LINE_HEIGHT

#: A blank gap of this many line heights separates two cells.
_CELL_GAP = 0.8
#: One of this many separates two words.
_WORD_GAP = 0.2


def measure_box(box: np.ndarray) -> tuple[float, float]:
    """Return the width and height of `box`."""
    return float(np.linalg.norm(box[1] - box[0])), max(1, float(np.linalg.norm(box[3] - box[0])))


def get_direction(box: np.ndarray) -> complex:
    """Return the vector along the top edge of `box`."""
    return complex(*(box[1] - box[0]))


def find_text_direction(boxes: list[np.ndarray]) -> complex:
    """Return the unit vector along which most text runs, or its opposite."""
    edges = np.array([max(get_direction(box), complex(*(box[3] - box[0])), key=abs) for box in boxes])
    # Doubling an angle makes opposite directions equal.
    doubled = np.exp(2j * np.angle(edges)) * np.abs(edges)
    is_similar = np.abs(np.angle(doubled[:, None] * doubled.conj())) < 0.2
    dominant = doubled[is_similar[(is_similar @ np.abs(edges)).argmax()]].sum()
    return complex(np.exp(0.5j * np.angle(dominant)))


def orient_box(box: np.ndarray, direction: complex) -> np.ndarray:
    """Return `box` starting at the corner from which its top edge is closest to `direction`."""
    rotations = (np.roll(box, shift, axis=0) for shift in range(4))
    return min(rotations, key=lambda rotation: abs(np.angle(get_direction(rotation) / direction)))


def crop_box(pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the content of `box`, upright and `LINE_HEIGHT` pixels high."""
    width, height = (max(1, round(length)) for length in measure_box(box))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    transform = cv2.getPerspectiveTransform(box, corners)
    crop = cv2.warpPerspective(
        pixels, transform, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    size = max(16, round(width * LINE_HEIGHT / height)), LINE_HEIGHT
    return cv2.resize(crop, size, interpolation=cv2.INTER_AREA if height > LINE_HEIGHT else cv2.INTER_CUBIC)


def split_box(pixels: np.ndarray, box: np.ndarray) -> Iterator[np.ndarray]:
    """Split `box` at table rules and wide gaps, since the detector joins cells that are close together."""
    # A rule, unlike a stroke, continues above and below the line.
    margin = (box[3] - box[0]) * 0.15
    gray = crop_box(pixels, box + np.array([-margin, -margin, margin, margin])).mean(axis=2)
    # Subtracting the local background removes a photograph's uneven lighting.
    deviation = np.abs(gray - cv2.medianBlur(gray.astype(np.uint8), LINE_HEIGHT + 1))
    column_count, line_height = gray.shape[1], LINE_HEIGHT / 1.3
    contrast = np.percentile(deviation, 98)
    beside = np.maximum(np.roll(deviation, 4, axis=1), np.roll(deviation, -4, axis=1))
    is_rule = (deviation - beside > contrast * 0.1).mean(axis=0) > 0.85
    has_ink = (deviation[LINE_HEIGHT // 4 : -LINE_HEIGHT // 4] > contrast * 0.35).any(axis=0)
    columns = np.flatnonzero(has_ink & (np.convolve(is_rule, np.ones(5), "same") == 0))
    is_boundary = (np.diff(columns) > _CELL_GAP * line_height) | (np.diff(is_rule.cumsum()[columns]) > 0)
    if not is_boundary.any():
        yield box
        return
    for run in np.split(columns, np.flatnonzero(is_boundary) + 1):
        if run[-1] - run[0] > 2:
            start, end = (run[0] - 3) / column_count, (run[-1] + 4) / column_count
            top, bottom = box[1] - box[0], box[2] - box[3]
            corners = box[0] + top * start, box[0] + top * end, box[3] + bottom * end, box[3] + bottom * start
            yield np.array(corners, np.float32)


def split_words(crop: np.ndarray) -> list[tuple[int, int]]:
    """Return the first and last column of each word in the line `crop`, up to the middle of each space."""
    gray = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY)
    deviation = np.abs(gray - np.median(gray))[LINE_HEIGHT // 6 : -LINE_HEIGHT // 6].max(axis=0)
    columns = np.flatnonzero(deviation > deviation.max() * 0.4)
    gaps = np.flatnonzero(np.diff(columns) > _WORD_GAP * LINE_HEIGHT)
    cuts = [0, *((columns[gaps] + columns[gaps + 1]) // 2).tolist(), crop.shape[1]]
    return [(start, end) for start, end in pairwise(cuts) if end - start >= 8]


def straighten_boxes(boxes: list[np.ndarray], direction: complex) -> list[np.ndarray]:
    """Return `boxes` in coordinates in which lines are horizontal, allowing for a camera's perspective."""
    points = (np.array(boxes) @ np.array([1, 1j])) / direction
    x, y = points.real - points.real.mean(), points.imag - points.imag.mean()
    widths = x[:, 1] - x[:, 0]
    is_long = widths > 4 * (y[:, 3] - y[:, 0])
    if is_long.sum() >= 6:
        slopes = (y[is_long, 1] - y[is_long, 0]) / widths[is_long]
        heights = y[is_long].mean(axis=1)
        (convergence, slope), *_ = np.linalg.lstsq(np.c_[heights, np.ones(len(heights))], slopes)
        y = (y - slope * x) / np.clip(1 + convergence * x, 0.5, 2)
    return list(np.stack([x, y], axis=2))
