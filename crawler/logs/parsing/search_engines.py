"""Recognize search engine referers and extract their keywords."""

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from w3lib.encoding import html_to_unicode, resolve_encoding


class SearchEngine(NamedTuple):
    """A search engine's name, host pattern and keyword query parameters."""

    name: str
    #: A regex of the search hosts only: a referer from Gmail or a Naver blog is not a search.
    hosts: str
    parameters: tuple[str, ...]


_COUNTRY = r"(?:com?\.)?[a-z]{2,3}"
_ENGINES = (
    SearchEngine("Google", rf"(?:encrypted\.|scholar\.|images\.)?google\.{_COUNTRY}", ("q", "as_q")),
    SearchEngine("Google", r"com\.google\.android\.googlequicksearchbox", ()),
    SearchEngine("Bing", r"(?:\w\w\.|global\.)?bing\.com", ("q",)),
    SearchEngine("Baidu", r"(?:wap\.|image\.|xueshu\.)?baidu\.com", ("wd", "word", "kw")),
    SearchEngine("Sogou", r"(?:wap\.)?sogou\.com", ("query", "keyword")),
    SearchEngine("360", r"so\.com", ("q",)),
    SearchEngine("Shenma", r"(?:\w+\.)?(?:m\.)?sm\.cn", ("q",)),
    SearchEngine("Naver", r"(?:\w+\.)?search\.naver\.com", ("query",)),
    SearchEngine("Daum", r"search\.daum\.net", ("q",)),
    SearchEngine("Yahoo", rf"(?:\w+\.)?search\.yahoo\.{_COUNTRY}", ("p",)),
    SearchEngine("Yandex", rf"yandex\.{_COUNTRY}", ("text",)),
    SearchEngine("DuckDuckGo", r"duckduckgo\.com", ("q",)),
)
#: w3lib takes the expected legacy encoding as a top-level domain. A charset label would override valid UTF-8.
_TLD_BY_ENCODING = {"gb18030": "cn", "gbk": "cn", "big5hkscs": "tw", "cp949": "kr", "cp932": "jp"}


@lru_cache(maxsize=4096)
def find_search_engine(host: str) -> SearchEngine | None:
    """Return the search engine at `host`, or None."""
    return next((engine for engine in _ENGINES if re.fullmatch(rf"(?:www\.|m\.)?{engine.hosts}", host)), None)


def extract_keywords(engine: SearchEngine, query: str, legacy_encoding: str = "") -> str:
    """Return the keywords in `query`, the percent-encoded ASCII query string of a referer from `engine`.

    The `ie` parameter declares their encoding. Without it, `legacy_encoding` is the one to expect for
    keywords that are not UTF-8.
    """
    values = dict(pair.partition("=")[::2] for pair in query.split("&"))
    quoted = next((values[name] for name in engine.parameters if name in values), "")
    content_type = f"text/plain; charset={values.get('ie', '')}"
    url = f"http://example.{_TLD_BY_ENCODING.get(resolve_encoding(legacy_encoding) or '', 'com')}/"
    _, text = html_to_unicode(content_type, unquote_to_bytes(quoted.replace("+", " ")), url=url)
    return " ".join(text.split())
