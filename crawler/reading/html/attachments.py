"""Recognition of the attachment links that campus content management systems generate."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from campuscrawl.urls import NormalizedUrl, resolve_url

_DOCUMENT_EXTENSION = r"\.(?:pdf|docx?|docm|xlsx?|xls[mb]|pptx?|od[tsp]|wps|et|dps|hwpx?|rtf|csv|zip|rar|7z)"
_DOWNLOAD_PATH = re.compile(
    rf"""{_DOCUMENT_EXTENSION}(?:$|[?&;])
       | (?:download|filedown|downfile|getfile|attach)[\w-]{{0,40}}+
         (?:\.(?:jsp|do|php|aspx?|ashx|action|vsb))?/?\?
       | /down\.(?:jsp|do|php|aspx?)\? | /(?:download|filedown)\.do$
       | [?&](?:wbfileid|atchfileid|file_?id|file_?sn|attach(?:ment)?_?id)=""",
    re.I | re.X,
)
_VIEWER = re.compile(r"viewer\.html?\?(?:[^&]{0,100}+&){0,10}?file=([^&#]+)", re.I)
_VSB_PDF = re.compile(r"""showVsbpdfIframe\(\s*["']([^"']+)""")
_EGOV_CALL = re.compile(r"""fn_egov_downFile\(\s*["']([^"']+)["']\s*,\s*["']?(\d+)""")
# The site's definition of the function contains the path at which the application is deployed.
_EGOV_PATH = re.compile(r"""["']([^"'\s?]{0,200}/FileDown\.do)[?;"']""")
_CAPTCHA = re.compile(r"验证码|驗證碼|captcha|보안\s?문자|자동\s?입력\s?방지|verification code", re.I)
_DOWNLOAD_WORDS = re.compile(r"下载|下載|附件|다운로드|첨부|download", re.I)
_COMMENT_WORDS = re.compile(r"评论|留言|評論|댓글|comment", re.I)


def is_download_url(url: NormalizedUrl) -> bool:
    """Return whether `url` has a document extension or the path of a download script."""
    return _DOWNLOAD_PATH.search(url.path) is not None


def get_viewer_file_url(url: NormalizedUrl) -> NormalizedUrl | None:
    """Return the URL of the file that the PDF.js viewer at `url` displays, or None."""
    match = _VIEWER.search(url.href)
    return resolve_url(url.href, unquote(match[1])) if match else None


def iter_scripted_downloads(code: str) -> Iterator[str]:
    """Yield the href of each file that a CMS function call in `code` would download."""
    yield from _VSB_PDF.findall(code)
    if calls := _EGOV_CALL.findall(code):
        path = match[1] if (match := _EGOV_PATH.search(code)) else "/cmm/fms/FileDown.do"
        for file_id, file_number in calls:
            yield f"{path}?atchFileId={quote(file_id, '%')}&fileSn={file_number}"


def is_captcha_page(title: str, text: str, url: NormalizedUrl | None, *, has_field: bool) -> bool:
    """Return whether the page with `title` and `text` is only a captcha that guards a download."""
    if len(text) > 500 or not _CAPTCHA.search(text := f"{title}\n{text}"):
        return False
    if url and is_download_url(url):
        return True
    lines = filter(_CAPTCHA.search, text.split("\n"))
    return has_field and any(map(_DOWNLOAD_WORDS.search, lines)) and not _COMMENT_WORDS.search(text)
