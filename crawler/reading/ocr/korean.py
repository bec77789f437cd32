"""Recognition of Hangul, which the bundled model lacks, by Tesseract if it is installed."""

import io
import os
import re
import shutil
import subprocess
import unicodedata
from functools import cache
from itertools import zip_longest
from statistics import fmean

import numpy as np
from PIL import Image, ImageOps, ImageStat

_TIMEOUT = 60
_MIN_CONFIDENCE, _HIGH_CONFIDENCE = 20, 85
_HANGUL = re.compile("[가-힣]")
#: Tesseract reports most syllables as words.
_SYLLABLE_GAP = re.compile("(?<=[가-힣]) (?=[가-힣])")
#: A number or a code, which may have letters anywhere.
_VALUE = re.compile(
    r"(?=(?:[A-Za-z -]?\d){5}|[A-Z]+(?:[A-Z]?\d){5})[A-Z]{0,5}\d(?:[ -]?\d|[A-Z]{1,2}\d)+[Xx]?"
)
#: The same in Tesseract's text, whose Korean model turns a Latin letter into digits and symbols.
_MISREAD_VALUE = re.compile(r"(?=(?:[^\d가-힣:,]{0,3}\d){5})[^\s가-힣:,]+(?: [^\s가-힣:,]*\d[^\s가-힣:,]*)*")
#: The labels and headings on which detection depends.
_LABELS = """주민등록번호 외국인등록번호 운전면허번호 주민번호 면허번호 운전면허 여권번호
    계좌번호 입금계좌 환불계좌 카드번호 휴대전화 전화번호 비밀번호 생년월일 소득분위 장애유형 징계내용"""


@cache
def is_tesseract_installed() -> bool:
    """Return whether Tesseract is on PATH and has its Korean model."""
    return bool(shutil.which("tesseract")) and "kor" in _run_tesseract(["--list-langs"]).split()


def recognize_hangul(crops: list[np.ndarray]) -> list[str]:
    """Return the text of each line in `crops`, or "" for one that is not legible as Korean."""
    lines = list(map(_prepare_line, crops))
    readings = _read_lines([ImageOps.expand(line, 10, ImageStat.Stat(line).median[0]) for line in lines], 7)
    # Tesseract also reads Chinese characters and noise as Hangul, but seldom with confidence.
    syllable_counts = np.array([len(_HANGUL.findall(text)) for _, text in readings])
    is_confident = np.array([confidence >= _HIGH_CONFIDENCE for confidence, _ in readings])
    if syllable_counts[is_confident].sum() < max(2, syllable_counts.sum() / 4):
        return [""] * len(crops)
    # Its line finder rejects some short words, which mode 13 reads without one.
    if indices := np.flatnonzero(~is_confident).tolist():
        for index, reading in zip(indices, _read_lines([lines[i] for i in indices], 13), strict=True):
            readings[index] = max(readings[index], reading)
    return [correct_labels(text) if confidence >= _MIN_CONFIDENCE else "" for confidence, text in readings]


def _read_lines(lines: list[Image.Image], segmentation_mode: int) -> list[tuple[float, str]]:
    """Return, for each of `lines`, the mean confidence of its Hangul and its text."""
    tiff = io.BytesIO()
    lines[0].save(tiff, "TIFF", save_all=True, append_images=lines[1:])
    words: list[list[str]] = [[] for _ in lines]
    confidences: list[list[float]] = [[] for _ in lines]
    arguments = ["stdin", "stdout", "-l", "kor", "--psm", str(segmentation_mode), "tsv"]
    for row in _run_tesseract(arguments, tiff.getvalue()).splitlines()[1:]:
        _, page, *_, confidence, text = row.split("\t")
        words[int(page) - 1] += text.split()
        confidences[int(page) - 1] += [float(confidence)] * len(_HANGUL.findall(text))
    return [
        (fmean(values or [0]), _SYLLABLE_GAP.sub("", " ".join(line)).strip("|_;,!'\" "))
        for values, line in zip(confidences, words, strict=True)
    ]


def has_value(korean_text: str) -> bool:
    return bool(_MISREAD_VALUE.search(korean_text))


def merge_readings(korean_text: str, model_texts: list[str]) -> str:
    """Return `korean_text` with the values of the most complete of `model_texts`, which are more reliable."""
    values = max(map(_VALUE.findall, model_texts), key=lambda found: sum(map(str.isalnum, "".join(found))))
    if not values:
        return korean_text
    remaining = iter(values)
    merged = _MISREAD_VALUE.sub(lambda _: next(remaining, ""), korean_text)
    return " ".join([merged, *remaining])


def correct_labels(text: str) -> str:
    """Return `text` with each known label restored, if at most one jamo in three syllables is misread."""
    for label in _LABELS.split():
        for match in re.finditer(f"(?=([가-힣]{{{len(label)}}}))", text):
            error_count = sum(map(_count_different_jamo, match[1], label))
            if error_count <= len(label) // 3:
                text = text[: match.start(1)] + label + text[match.end(1) :]
    return text


def _count_different_jamo(first: str, second: str) -> int:
    jamo = zip_longest(unicodedata.normalize("NFD", first), unicodedata.normalize("NFD", second))
    return sum(left != right for left, right in jamo)


def _prepare_line(crop: np.ndarray) -> Image.Image:
    """Return `crop` as dark text on a light background."""
    line = ImageOps.autocontrast(Image.fromarray(crop).convert("L"))
    if ImageStat.Stat(line).median[0] < 110:
        line = ImageOps.invert(line)
    return ImageOps.scale(line, 0.8)


def _run_tesseract(arguments: list[str], content: bytes = b"") -> str:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    command = ["tesseract", *arguments]
    result = subprocess.run(command, input=content, capture_output=True, env=environment, timeout=_TIMEOUT)
    return result.stdout.decode(errors="replace")
