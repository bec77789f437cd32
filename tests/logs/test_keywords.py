from urllib.parse import quote_plus

import pytest

from campuscrawl.logs.parsing.search_engines import extract_keywords, find_search_engine
from tests.logs.samples import LogWorkspace, get_counts, make_line

GOOGLE = find_search_engine("www.google.com")


@pytest.mark.parametrize("legacy_encoding", ["", "gb18030", "cp949", "latin-1"])
@pytest.mark.parametrize("keywords", ["奖学金", "장학금", "é", "да", "open day", "a+b & c=d", ""])
def test_utf8_is_decoded_under_any_legacy_encoding(keywords, legacy_encoding):
    for host, parameter in ("www.google.com", "q"), ("www.baidu.com", "wd"):
        query = f"{parameter}={quote_plus(keywords)}"
        assert extract_keywords(find_search_engine(host), query, legacy_encoding) == keywords


@pytest.mark.parametrize(
    ("encoding", "keywords"),
    [
        ("gb18030", "招生"),
        ("GBK", "手机 123"),
        ("gb2312", "宿舍"),
        ("cp949", "입학"),
        ("euc-kr", "수강신청"),
        ("big5", "招生"),
        ("shift_jis", "入試"),
    ],
)
def test_undeclared_legacy_keywords_use_the_legacy_encoding(encoding, keywords):
    assert extract_keywords(GOOGLE, f"q={quote_plus(keywords, encoding=encoding)}", encoding) == keywords


@pytest.mark.parametrize(("encoding", "keywords"), [("gbk", "学校"), ("big5", "學校"), ("utf8", "学校")])
def test_declared_encoding_overrides_the_legacy_encoding(encoding, keywords):
    query = f"ie={encoding}&q={quote_plus(keywords, encoding=encoding)}"
    assert extract_keywords(GOOGLE, query, "cp949") == keywords


@pytest.mark.parametrize("label", ["", "unknown", "base64", '%22;"'])
def test_invalid_declared_encoding_is_ignored(label):
    assert extract_keywords(GOOGLE, f"ie={label}&q={quote_plus('奖学金')}") == "奖学金"


def test_import_uses_the_legacy_encoding_setting(tmp_path):
    logs = LogWorkspace(tmp_path, CAMPUS_LEGACY_ENCODING="gb18030")
    queries = [quote_plus("招生", encoding=encoding) for encoding in ("gbk", "utf-8")]
    logs.import_log(*(make_line(referer=f"https://www.baidu.com/s?wd={query}") for query in queries))
    assert get_counts(logs.build_report()["keywords"]) == {"招生": 2}
