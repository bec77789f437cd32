"""The text detection and line recognition models in RapidOCR's wheel. Nothing is downloaded."""

import re
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from campuscrawl.id_patterns import has_valid_cn_checksum

LINE_HEIGHT = 48
MAX_BOXES = 3000
_MAX_LINE_WIDTH = 3200
_CN_ID_CANDIDATE = re.compile(r"(?<![\dA-Za-z])(?=\d{6})[\dA-Za-z×]{18}(?![\dA-Za-z])", re.A)
_ID_CHARACTERS = "0123456789X"
#: A less probable character is no plausible reading, whatever the check character says.
_MIN_ALTERNATIVE_PROBABILITY = 0.02


class LineReading(NamedTuple):
    """The text of one line, and the mean probability of its characters."""

    text: str
    confidence: float


class OcrModels:
    """Runs both models on one thread. Pictures are RGB arrays."""

    def __init__(self) -> None:
        cv2.setNumThreads(0)
        self._detector, self._recognizer = _load_model("det"), _load_model("rec")
        self._extract_boxes = DBPostProcess(0.3, 0.5, MAX_BOXES, 1.6, use_dilation=True)
        characters = self._recognizer.get_modelmeta().custom_metadata_map["character"].splitlines()
        self._characters = ["", *characters, " "]
        self._id_classes = [self._characters.index(character) for character in _ID_CHARACTERS]

    def detect_boxes(self, pixels: np.ndarray, max_pixels: int) -> list[np.ndarray]:
        """Return the corners of each line of text, clockwise, found at no more than `max_pixels`."""
        height, width = pixels.shape[:2]
        scale = min(1.5, (max(max_pixels, 1) / (height * width)) ** 0.5)
        size = [max(1, round(length * scale / 32)) * 32 for length in (width, height)]
        resized = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        corners, _ = self._extract_boxes(_run_model(self._detector, resized), (height, width))
        boxes = [box.astype(np.float32) for box in corners]
        line_height = scale * np.median([min(cv2.minAreaRect(box)[1]) for box in boxes] or 0)
        # The detector cuts off parts of very large glyphs.
        if line_height > 2 * LINE_HEIGHT and min(size) > 32:
            return self.detect_boxes(pixels, int(size[0] * size[1] * (LINE_HEIGHT / line_height) ** 2))
        return boxes

    def read_line(self, crop: np.ndarray) -> LineReading:
        """Read `crop`, which is `LINE_HEIGHT` pixels high."""
        if crop.shape[1] > _MAX_LINE_WIDTH:
            crop = cv2.resize(crop, (_MAX_LINE_WIDTH, LINE_HEIGHT), interpolation=cv2.INTER_AREA)
        frames = _run_model(self._recognizer, crop)[0]
        classes = frames.argmax(axis=1)
        # CTC decoding: class 0 is a blank, and consecutive frames of one class are one character.
        frames = frames[(classes != 0) & (np.diff(classes, prepend=0) != 0)]
        if not len(frames):
            return LineReading("", 0)
        text = "".join(self._characters[index] for index in frames.argmax(axis=1))
        probabilities = frames[:, self._id_classes]
        text = _CN_ID_CANDIDATE.sub(lambda m: correct_cn_id(m[0], probabilities[m.start() : m.end()]), text)
        return LineReading(text.strip(), float(frames.max(axis=1).mean()))


def correct_cn_id(number: str, probabilities: np.ndarray) -> str:
    """Return the only plausible one-character change of `number` with a valid checksum, or else `number`.

    `probabilities` has a row for each character, and a column for each digit and for X.
    """

    def is_valid(candidate: str) -> bool:
        return candidate[:17].isdigit() and has_valid_cn_checksum(candidate.upper())

    candidates = [
        number[:index] + _ID_CHARACTERS[column] + number[index + 1 :]
        for index, column in np.argwhere(probabilities >= _MIN_ALTERNATIVE_PROBABILITY)
    ]
    valid_numbers = set(filter(is_valid, [*candidates, number.replace("×", "X")]))
    return valid_numbers.pop() if len(valid_numbers) == 1 and not is_valid(number) else number


def _load_model(task: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    path = files("rapidocr") / "models" / f"PP-OCRv6_{task}_small.onnx"
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def _run_model(session: onnxruntime.InferenceSession, pixels: np.ndarray) -> np.ndarray:
    tensor = pixels[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1
    output: np.ndarray = session.run(None, {session.get_inputs()[0].name: tensor})[0]
    return output
