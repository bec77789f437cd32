import sys
from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner

DETECTOR = """
import re
from campuscrawl.sensitive import Hit

class Badges:
    def find(self, text):
        for match in re.finditer(r"B-(\\d{6})", text.plain):
            yield Hit("badge", *match.span(), match[1], "low")
"""


def make_scanner(words=(), secret=b"", **settings):
    return SensitiveDataScanner(Config(Path(), settings), words, secret)


def test_a_pattern_finds_and_masks_its_value():
    scanner = make_scanner(
        CAMPUS_PATTERNS={"staff": r"\bstaff (?P<value>T\d{5})\b", "anything": r"key=(?P<value>\S+)"}
    )
    scan = scanner.scan_document(Document("text", parts=[Part("我是staff Ｔ１２３４５号 T12345 key=abc")]))
    assert scan.text == "我是staff ********号 ******** key=********"
    assert [flag.kind for flag in scan.detections] == ["staff", "anything"]
    assert scanner.mask_text(scan.text) == scan.text


def test_a_pattern_and_a_built_in_detector_both_report():
    scan = make_scanner(CAMPUS_PATTERNS={"alumni": r"139\d{8}"}).scan_document(
        Document("text", title="13912045678")
    )
    assert (scan.title, {flag.kind for flag in scan.detections}) == ("13*******78", {"mobile", "alumni"})


def test_detector_class_is_loaded_and_included_in_signature(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "badges.py").write_text(DETECTOR)
    scanner = make_scanner(CAMPUS_DETECTORS=["badges.Badges"])
    scan = scanner.scan_document(Document("text", title="B-123456"))
    assert (scan.title, scan.detections[0][:2]) == ("********", ("badge", "low"))
    signature = scanner.signature
    (tmp_path / "badges.py").write_text(DETECTOR.replace("{6}", "{7}"))
    assert make_scanner(CAMPUS_DETECTORS=["badges.Badges"]).signature != signature
    del sys.modules["badges"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"CAMPUS_PATTERNS": {"a": "("}}, "not a regular expression"),
        ({"CAMPUS_PATTERNS": {"a": 5}}, "not a regular expression"),
        ({"CAMPUS_PATTERNS": {"a": r"\d*"}}, "matches empty text"),
        ({"CAMPUS_PATTERNS": {"<a>": "x"}}, "must be a name"),
        ({"CAMPUS_DETECTORS": ["no.such.Class"]}, "No module named"),
        ({"CAMPUS_DETECTORS": ["collections.Counter"]}, "no attribute 'find'"),
    ],
)
def test_invalid_detector_is_rejected(settings, cause):
    with pytest.raises(CampusError, match=cause):
        make_scanner(**settings)


def test_signature_changes_with_words_and_patterns():
    scanners = (
        make_scanner(),
        make_scanner(["a"]),
        make_scanner(["b"]),
        make_scanner(CAMPUS_PATTERNS={"a": "x"}),
    )
    assert len({scanner.signature for scanner in scanners}) == 4
    assert make_scanner(["a", "b"]).signature == make_scanner(["b", "a"]).signature


def test_hashes_are_keyed():
    assert (
        make_scanner(secret=b"a").hash_value("1")
        == make_scanner(secret=b"a").hash_value("1")
        != make_scanner(secret=b"b" * 100).hash_value("1")
    )
