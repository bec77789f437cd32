"""Decoding of text files and archive member names."""

from collections.abc import Iterator

from w3lib.encoding import html_to_unicode, http_content_type_encoding, resolve_encoding

from campuscrawl.reading.document import UnreadPart
from campuscrawl.reading.misdecoding import is_misdecoded

#: w3lib takes the expected legacy encoding as a top-level domain, and applies it only to bytes that are not
#: UTF-8. Passed as a charset, it would override UTF-8. UTF-8 and Windows-1252 are absent because servers
#: declare them by default, whatever the file contains.
_TLD_BY_CODEC: dict[str | None, str] = {
    "gbk": "cn", "gb18030": "cn", "big5hkscs": "tw", "cp949": "kr", "cp932": "jp", "euc_jp": "jp",
    "cp874": "th", "cp1250": "cz", "cp1251": "ru", "cp1253": "gr", "cp1254": "tr", "cp1255": "il",
    "cp1256": "sa", "cp1257": "lv", "cp1258": "vn",
}  # fmt: skip


def decode_text(content: bytes, legacy_encoding: str = "", content_type: str = "") -> tuple[str, str]:
    """Return the encoding and the text of `content`.

    A legacy charset in `content_type` takes precedence over `legacy_encoding`.
    """
    declared_tld = _TLD_BY_CODEC.get(http_content_type_encoding(content_type))
    tld = declared_tld or _TLD_BY_CODEC.get(resolve_encoding(legacy_encoding), "invalid")
    return html_to_unicode(None, content, url=f"http://example.{tld}/")


def report_misdecoded(text: str, location: str = "") -> Iterator[UnreadPart]:
    """Yield an unread entry under `location` if `text` was decoded with the wrong encoding."""
    if is_misdecoded(text):
        yield UnreadPart("unsupported", " > ".join(filter(None, [location, "text in an unknown encoding"])))


def get_codec(number: int) -> str:
    """Return the name of the codec for the Windows code page `number`."""
    return "utf-8" if number == 65001 else resolve_encoding(f"cp{number}") or "cp1252"
