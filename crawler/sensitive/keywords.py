"""One search for the keywords without which the costlier detectors are skipped."""

from ahocorasick_rs import BytesAhoCorasick, MatchKind

# The first letter is omitted where its case varies. A two-byte keyword slows the search fourfold.
_LATIN = {
    **dict.fromkeys((b"assport", b"ASSPORT"), "passport"),
    **dict.fromkeys((b"IBAN", b"iban"), "iban"),
    **dict.fromkeys(
        (b"icen", b"ICEN", b"Lic ", b"Lic.", b"s lic", b"r lic", b"_lic", b"D.L", b"D/L"), "driver"
    ),
    **dict.fromkeys(
        (b"DL ", b"DL#", b"DL:", b"DLN", b"OLN", b"\tDL", b'"DL', b"`DL", b"dl_n", b"dlN", b"jszh"), "driver"
    ),
    **dict.fromkeys((b"ccount", b"CCOUNT", b"cct", b"CCT", b"acnt", b"ACNT", b"A/C", b"a/c"), "account"),
    **dict.fromkeys((b"Bank", b"bank", b"BANK", b"Checking", b"Savings", b"yhzh", b"YHZH"), "account"),
    **dict.fromkeys((b"INSERT ", b"insert into", b"REPLACE INTO", b"COPY "), "sql"),
    **dict.fromkeys((b"CREATE TABLE", b"create table"), "sql"),
    **dict.fromkeys((b"Name ", b"NAME ", b"Name,", b"name,", b"Name|", b"Student  ", b"Student |"), "name"),
}
_LATIN_TOPICS = tuple(_LATIN.values())
_LATIN_MATCHER = BytesAhoCorasick(list(_LATIN), MatchKind.LeftmostFirst)
# By a character that each of the words contains: one character is found many times faster than two.
_CJK = (
    ("照", "passport", ("护照", "护 照", "護照")),
    ("권", "passport", ("여권", "여 권")),
    ("券", "passport", ("旅券",)),
    ("驾", "driver", ("驾",)),
    ("駕", "driver", ("駕",)),
    ("허", "driver", ("면허", "면 허")),
    ("종", "driver", ("종 보통", "종보통")),
    ("姓", "name", ("姓",)),
    ("명", "name", ("성명", "성 명")),
    ("름", "name", ("이름",)),
)


def find_keywords(plain: str, ascii_text: bytes) -> dict[str, list[int]]:
    """Return the offsets of each topic's keywords in `plain`, whose ASCII form is `ascii_text`."""
    offsets: dict[str, list[int]] = {}
    for index, start, _ in _LATIN_MATCHER.find_matches_as_indexes(ascii_text):
        offsets.setdefault(_LATIN_TOPICS[index], []).append(start)
    if not plain.isascii():
        for character, topic, words in _CJK:
            for word in words if character in plain else ():
                start = -1
                while (start := plain.find(word, start + 1)) >= 0:
                    offsets.setdefault(topic, []).append(start)
    return offsets
