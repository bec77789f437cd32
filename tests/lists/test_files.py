"""List files as Notepad and Excel save them."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.files import TitleNotice, parse_entries, validate_entries
from campuscrawl.lists.seeds import SeedEntry
from campuscrawl.lists.textfile import decode_text, read_text
from campuscrawl.lists.url_filter import UrlFilter
from campuscrawl.workspace import create_workspace

CLEAN = {
    "seeds": ["https://www.example.edu/", "https://lib.example.edu/人事/*", "example.ac.kr"],
    "blacklist": ["mail.example.edu", "*.lab.example.edu", "www.example.edu/人事/", "re:[?&]sort="],
    "words": ["online casino", "六合彩", "hello, world"],
}
PIECES = [
    *"/?#*.,;:@[]()\\\"' \t\r\n\0\ufeff\u2028a1中한%", "re:", "http://", "*.", "/*", "example.edu", "www.",
    ":80", "127.0.0.1", "[::1]", "xn--", "url", "sep=",
]  # fmt: skip
texts = st.lists(st.sampled_from(PIECES)).map("".join)


@pytest.mark.parametrize("name", CLEAN)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030", "cp949"])
@pytest.mark.parametrize(
    "form", ["{}\r\n", "{}\r", " {}\u3000\n\n", "{};;\r\n;;\r\n", '"{}",\n', "\t{}\t\n", "{}, # note\n"]
)
def test_file_formats_parse_to_the_same_entries(tmp_path, name, encoding, form):
    path = tmp_path / "list.txt"
    path.write_bytes("".join(map(form.format, CLEAN[name])).encode(encoding))
    legacy = "" if encoding.startswith("utf") else encoding
    assert parse_entries(name, read_text(path, legacy)) == (CLEAN[name], [])
    if legacy:
        with pytest.raises(CampusError, match="CAMPUS_LEGACY_ENCODING"):
            read_text(path)


@pytest.mark.parametrize(
    ("name", "top"),
    [
        ("seeds", "Sites to crawl, March 2026\n\nURL"),
        ("seeds", "수집 대상"),
        ("blacklist", "Blacklist"),
        ("blacklist", "黑名单;;\nHost;Note"),
        ("words", "Forbidden words 2026\n\nword"),
        ("words", "敏感词"),
        ("words", "금칙어 목록"),
    ],
)
def test_a_title_or_header_is_no_entry(name, top):
    entries, problems = parse_entries(name, "\n".join([top, *CLEAN[name]]))
    assert entries == CLEAN[name]
    assert all(isinstance(problem, TitleNotice) for problem in problems)


@pytest.mark.parametrize("name", ["seeds", "blacklist"])
@pytest.mark.parametrize("line", ["staff area", "人事处", "(intranet", "intranet:port"])
def test_a_wrong_first_line_is_reported(name, line):
    entries, [problem] = parse_entries(name, f"{line}\nexample.edu")
    assert entries == ["example.edu"]
    assert f"line 1 ({line}) is left out" in problem


@pytest.mark.parametrize(
    "seed",
    ["http//127.0.0.1/", "HTTPS//a.edu", "htp//a.edu/", "http:/a.edu", "http/a.edu", "http;//a.edu/",
     "http://http//a.edu/", "http://https://a.edu/", "www/a.edu", " ", ""],
)  # fmt: skip
def test_a_mistyped_seed_is_rejected(seed):
    with pytest.raises(CampusError, match=r"cannot go in seeds\.txt"):
        validate_entries("seeds", [seed])


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("blacklist", "intranet"),
        ("blacklist", "example.edu/My Documents/"),
        ("blacklist", "example.edu/staff list.xlsx"),
        ("blacklist", r"re:a\;"),
        ("seeds", "http://example.edu/list?ids=1,2&q=a b"),
        ("seeds", "http://example.edu/;jsessionid=1"),
        ("seeds", "http://127.0.0.1:8000/1"),
        ("seeds", "http://httpd/a//b"),
        ("seeds", "localhost/news/"),
        ("words", "win 1,000 dollars"),
    ],
)
def test_an_unusual_first_entry_is_kept(name, entry):
    assert parse_entries(name, f"{entry}\nexample.edu") == ([entry, "example.edu"], [])


@pytest.mark.parametrize(
    "line",
    [
        "example.edu/a,example.edu/b", "example.edu/hr/\tStaff", "example.edu/hr/;Staff",
        "example.edu/hr Staff", "example.edu/??/", "example.edu\\hr\\", "“example.edu”", "*.pdf",
        "login.php", "private/", "/private/", "http//example.edu/", "192.0.2.0/24", "192.0.2",
        "example.edu/#/admin", "mail.example.edu (mail)",
        "example.edu/学校/".encode("gbk").decode(),
    ],
)  # fmt: skip
def test_a_blacklist_line_that_would_be_misread_is_reported(line):
    entries, [problem] = parse_entries("blacklist", f"{line}\nmail.example.edu")
    assert entries == ["mail.example.edu"]
    assert "blacklist.txt line 1" in problem


@pytest.mark.parametrize("line", ["赌场,赌博", "casino\tgambling", "????"])
def test_a_word_that_could_never_match_is_reported(line):
    entries, [problem] = parse_entries("words", line)
    assert not entries
    assert "words.txt line 1" in problem


def test_init_refuses_a_seed_that_the_file_would(tmp_path):
    with pytest.raises(CampusError, match="one entry to a line"):
        create_workspace(tmp_path, ["http://a.example/,http://b.example/"])
    assert not list(tmp_path.iterdir())


@settings(derandomize=True, deadline=None)
@given(text=texts)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_any_text_parses_to_entries_that_the_url_filter_accepts(tmp_path_factory, text):
    seeds, blacklist = (parse_entries(name, text)[0] for name in ("seeds", "blacklist"))
    rules = UrlFilter(Config(tmp_path_factory.getbasetemp()), seeds, blacklist)
    assert all(SeedEntry.parse(seed).start in rules.scope for seed in seeds)


@settings(derandomize=True, deadline=None)
@given(name=st.sampled_from(list(CLEAN)), text=texts)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_added_entry_reads_back(name, text):
    with suppress(CampusError):
        entries = validate_entries(name, [text])
        assert parse_entries(name, entries[0]) == (entries, [])


@pytest.mark.parametrize(
    ("text", "legacy_encoding"),
    [
        ("赌场", "gb18030"),
        ("#똠", "cp949"),
        ("賭場", "big5"),
        ("café", "cp850"),
        ("да", "koi8_r"),
        ("", "gbk"),
    ],
)
def test_short_lists_decode_in_unicode_and_the_legacy_encoding(text, legacy_encoding):
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-32", legacy_encoding]
    assert {decode_text(text.encode(encoding), legacy_encoding) for encoding in encodings} == {text}


@pytest.mark.parametrize(
    "content", [b"\xff\xff", "casino".encode("utf-16-le"), b"\xef\xbb\xbf" + "赌场a".encode("gbk")]
)
def test_undecodable_content_is_rejected(content):
    assert decode_text(content, "gb18030") is None
