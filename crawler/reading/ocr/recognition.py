"""Recognition of a picture's text, at any rotation and under colored seals."""

from itertools import groupby

import cv2
import numpy as np
from PIL import Image

from campuscrawl.reading.ocr import geometry, korean
from campuscrawl.reading.ocr.layout import TextCell, format_cells
from campuscrawl.reading.ocr.models import LINE_HEIGHT, MAX_BOXES, LineReading, OcrModels

#: The resolutions of detection: first to reject a photograph without text, and then to find every line.
_PROBE_PIXELS, _DETECTION_PIXELS = 400_000, 2_000_000
_MIN_CONFIDENCE, _HIGH_CONFIDENCE = 0.6, 0.95
_ORIENTATION_SAMPLES = 4
_MARGIN = 40
#: A seal is darker than the paper, even in its brightest channel, by up to this share of its saturation.
_SATURATION_WEIGHT = 0.5
#: A picture with this many illegible lines, and fewer legible ones, is reported as unread.
_MIN_ILLEGIBLE_LINES = 5


class TextRecognizer:
    """Turns a picture into lines of text, with tabs between table cells."""

    def __init__(self) -> None:
        self._models = OcrModels()

    def recognize_text(self, image: Image.Image) -> tuple[str, bool]:
        """Return the text of the RGB `image`, and whether most of it was legible."""
        if _is_large_photograph(image) and not self._models.detect_boxes(np.asarray(image), _PROBE_PIXELS):
            return "", True
        pixels = np.asarray(_trim_margins(image))
        layers = self._detect_layers(pixels)
        if not (boxes := [box for _, layer_boxes in layers for box in layer_boxes]):
            return "", True
        direction = self._find_direction(pixels, boxes)
        crops, readings, cell_boxes = [], [], []
        for layer, layer_boxes in layers:
            for box in layer_boxes:
                for cell_box in geometry.split_box(layer, geometry.orient_box(box, direction)):
                    crop, reading = self._read_box(layer, pixels, cell_box)
                    crops.append(crop)
                    readings.append(reading)
                    cell_boxes.append(cell_box)
        texts = self._select_texts(crops, readings)
        illegible_count = sum(
            not text and crop.shape[1] > 1.5 * LINE_HEIGHT for text, crop in zip(texts, crops, strict=True)
        )
        is_legible = illegible_count < max(_MIN_ILLEGIBLE_LINES, len(texts) / 5) and len(boxes) < MAX_BOXES
        return _arrange_texts(texts, cell_boxes, direction) if texts else "", is_legible

    def _detect_layers(self, pixels: np.ndarray) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        """Return each version of `pixels` that must be read, with its boxes.

        A colored seal fades in the brightest channel. So does colored text, which is read from the original.
        """
        boxes = self._detect_boxes(pixels)
        # Averaging cancels the colored fringes of a screen's text.
        saturation = np.ptp(cv2.blur(pixels, (3, 3))[::2, ::2], axis=2)
        if not boxes or not 0.0005 < (saturation > 70).mean() < 0.1:
            return [(pixels, boxes)]
        unsealed = _remove_colored_ink(pixels)
        unsealed_boxes = self._detect_boxes(unsealed)
        is_covered = np.zeros(pixels.shape[:2], np.uint8)
        for box in unsealed_boxes:
            cv2.fillConvexPoly(is_covered, box.astype(np.int32), 1)
        colored_boxes = [box for box in boxes if geometry.crop_box(is_covered, box).mean() < 0.2]
        return [(unsealed, unsealed_boxes), (pixels, colored_boxes)]

    def _detect_boxes(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Detect in overlapping strips, so that the text of a long screenshot is not reduced too far."""
        height, width = pixels.shape[:2]
        step, overlap = height if height <= max(2 * width, 2000) else max(width, 1500), 100
        boxes = []
        for top in range(0, height, step):
            start = max(0, top - overlap)
            for box in self._models.detect_boxes(pixels[start : top + step + overlap], _DETECTION_PIXELS):
                box[:, 1] += start
                if top <= box[:, 1].mean() < top + step:
                    boxes.append(box)
        return boxes

    def _find_direction(self, pixels: np.ndarray, boxes: list[np.ndarray]) -> complex:
        """Return the unit vector in which the text reads."""
        axis = geometry.find_text_direction(boxes)
        oriented = [geometry.orient_box(box, axis) for box in boxes]
        oriented.sort(key=lambda box: np.divide(*geometry.measure_box(box)), reverse=True)
        samples = oriented[: len(oriented) // 2 + 2]
        samples = samples[:: max(1, len(samples) // _ORIENTATION_SAMPLES)][:_ORIENTATION_SAMPLES]
        crops = [geometry.crop_box(pixels, box) for box in samples]
        # Both rotations read both ends of a line, since the model may lack the script at one of them.
        length = 6 * LINE_HEIGHT
        segments = [crop[:, :length] for crop in crops]
        segments += [crop[:, length:][:, -length:] for crop in crops if crop.shape[1] > length + LINE_HEIGHT]

        def score_rotation(quarter_turns: int) -> float:
            readings = (self._models.read_line(np.rot90(segment, quarter_turns)) for segment in segments)
            return sum(len(text) * confidence**4 for text, confidence in readings)

        return -axis if score_rotation(2) > score_rotation(0) else axis

    def _read_box(
        self, layer: np.ndarray, pixels: np.ndarray, box: np.ndarray
    ) -> tuple[np.ndarray, LineReading]:
        """Return the crop and reading of `box` in `layer`, or in the original `pixels` if that is clearer."""
        reading = self._models.read_line(crop := geometry.crop_box(layer, box))
        if layer is not pixels and reading.confidence < _HIGH_CONFIDENCE:
            original_reading = self._models.read_line(original_crop := geometry.crop_box(pixels, box))
            if original_reading.confidence > max(reading.confidence, _HIGH_CONFIDENCE):
                return original_crop, original_reading
        return crop, reading

    def _select_texts(self, crops: list[np.ndarray], readings: list[LineReading]) -> list[str]:
        """Return the text of each line in `crops`, from `readings` or Tesseract, or "" if it is illegible."""
        texts = [text if confidence >= _MIN_CONFIDENCE else "" for text, confidence in readings]
        indices = [index for index, crop in enumerate(crops) if _may_contain_hangul(readings[index], crop)]
        if indices and korean.is_tesseract_installed():
            korean_texts = korean.recognize_hangul([crops[index] for index in indices])
            for index, korean_text in zip(indices, korean_texts, strict=True):
                if not korean_text:
                    continue
                latin_words = self._read_latin_words(crops[index]) if korean.has_value(korean_text) else ""
                texts[index] = korean.merge_readings(korean_text, [latin_words, readings[index].text])
        return texts

    def _read_latin_words(self, crop: np.ndarray) -> str:
        """Read the words of `crop` that are ASCII, alone: beside Hangul, the model drops characters."""

        def is_latin(span: tuple[int, int]) -> bool:
            text, confidence = self._models.read_line(crop[:, span[0] : span[1]])
            return text.isascii() and confidence >= _MIN_CONFIDENCE and any(map(str.isalnum, text))

        runs = (list(spans) for is_match, spans in groupby(geometry.split_words(crop), is_latin) if is_match)
        return ", ".join(self._models.read_line(crop[:, run[0][0] : run[-1][1]]).text for run in runs)


def _remove_colored_ink(pixels: np.ndarray) -> np.ndarray:
    """Return the brightest channel of `pixels`, with colored ink raised to the level of the paper."""
    brightest = pixels.max(axis=2)
    raised = cv2.addWeighted(brightest, 1, np.ptp(pixels, axis=2), _SATURATION_WEIGHT, 0)
    gray = np.maximum(brightest, np.minimum(raised, np.uint8(np.median(brightest[::4, ::4]))))
    return np.repeat(gray[:, :, None], 3, axis=2)


def _is_large_photograph(image: Image.Image) -> bool:
    """Return whether `image` is large and lacks the dominant background of a scan or screenshot."""
    pixel_count = image.width * image.height
    histogram = np.convolve(image.convert("L").histogram(), np.ones(16))
    return pixel_count > _PROBE_PIXELS and bool(histogram.max() < pixel_count * 0.4)


def _trim_margins(image: Image.Image) -> Image.Image:
    """Return `image` without most of its blank margins, since detection costs time for each pixel."""
    gray = np.asarray(image.convert("L"))
    has_ink = cv2.morphologyEx(gray, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 30
    left, top, width, height = cv2.boundingRect(has_ink.astype(np.uint8))
    right, bottom = min(image.width, left + width + _MARGIN), min(image.height, top + height + _MARGIN)
    return image.crop((max(0, left - _MARGIN), max(0, top - _MARGIN), right, bottom))


def _may_contain_hangul(reading: LineReading, crop: np.ndarray) -> bool:
    """Return whether `reading` is doubtful or too short for `crop`: the model omits or misreads Hangul."""
    expected_width = sum(0.4 if character.isascii() else 0.8 for character in reading.text) * LINE_HEIGHT
    return reading.confidence < _HIGH_CONFIDENCE or crop.shape[1] > 1.15 * expected_width + LINE_HEIGHT


def _arrange_texts(texts: list[str], boxes: list[np.ndarray], direction: complex) -> str:
    """Lay out `texts` by their `boxes`. Oblique text, such as a watermark, follows on lines of its own."""
    cells, oblique_texts = [], []
    is_oblique = np.array([abs(np.angle(geometry.get_direction(box) / direction)) > 0.3 for box in boxes])
    level_boxes = [box for box, flag in zip(boxes, is_oblique, strict=True) if not flag]
    straightened = iter(geometry.straighten_boxes(level_boxes, direction) if level_boxes else ())
    for text, flag in zip(texts, is_oblique, strict=True):
        if flag:
            oblique_texts.append(text)
        else:
            box = next(straightened)
            width, height = geometry.measure_box(box)
            # An illegible word keeps its column, but a speck gets none.
            if text or width > 1.2 * height:
                cells.append(TextCell(text, box[:, 0].min(), box[:, 0].max(), box[:, 1].mean(), height))
    return "\n".join([format_cells(cells), *filter(None, oblique_texts)])
