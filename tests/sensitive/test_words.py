from pathlib import Path
from pydoc_data.topics import topics

import pytest

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.sensitive.files import load_default_words

WORDS = [
    "在线赌场",
    "博彩",
    "六合彩",
    "賭博",
    "토토",
    "바카라 사이트",
    "Casino",
    "buy viagra",
    "therapist",
    "c++",
]


@pytest.fixture(scope="module")
def words():
    return SensitiveDataScanner(Config(Path()), WORDS)


@pytest.mark.parametrize(
    "text",
    [
        "欢迎在線賭場", "赌博", "在*线*赌*场", "在线\u200b赌 场",
        "六、合、彩", "博★彩网", "在线赌\n场", "&#21338;&#24425;",
        "ＣＡＳＩＮＯ", "玩casino吧", "c.a.s.i.n.o", "c a s i n o",
        "cas-ino", "𝐜𝐚𝐬𝐢𝐧𝐨", "BUY  Viagra!", "buy-viagra",
        "스포츠토토는", "토 토", "바카라사이트", "C++",
    ],
)  # fmt: skip
def test_obfuscated_word_is_detected(words, text):
    assert words.has_words(text)


@pytest.mark.parametrize(
    "text",
    [
        "casinos",
        "occasino",
        "关注微博，彩色照片",
        "张博\t彩云",
        "포토 토론",
        "the rapist",
        "we buy. Viagra is",
        "plan c",
        "",
    ],
)
def test_adjacent_words_do_not_match(words, text):
    assert not words.has_words(text)


def test_words_are_reported_with_location_and_not_masked(words):
    text = "one\ntwo 博彩 13912045678 casino 博*彩"
    scan = words.scan_document(Document("text", parts=[Part(text)]))
    flag = next(flag for flag in scan.detections if flag.kind == "word")
    assert (len(flag.hashes), flag.location) == (2, "line 2")
    assert flag.sample == "博彩"
    assert words.find_words(scan.text) == flag
    assert words.find_words("one two") is None


def test_default_words_match_spam_but_not_campus_news():
    scanner = SensitiveDataScanner(Config(Path()), load_default_words())
    assert all(
        map(scanner.has_words, ["澳門新葡京官網", "안전 토토사이트 추천", "SLOT GACOR", "Hacked By Mr.X"])
    )
    news = [
        "远离网络赌博和博彩陷阱；排演《威尼斯商人》；严禁代开发票。", "도박 예방 교육과 카지노 산업 연구",
        "The vendor was hacked by criminals. A study of casino labour.", *topics.values(),
    ]  # fmt: skip
    assert not any(map(scanner.has_words, news))
