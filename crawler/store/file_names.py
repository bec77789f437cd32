"""The file name of an attachment, which stands in for a missing title."""

import re
from urllib.parse import unquote

from campuscrawl.store.protocol import Record

_FILE_NAME = re.compile(r"(?<!/)/([^/]+\.[a-z0-9]{1,5})$", re.IGNORECASE)
_SCRIPT_EXTENSION = re.compile(r"\.(?:action|as[hp]x|asp|cfm|cgi|do|jsp|php|pl)$", re.IGNORECASE)


def get_file_name(page: Record) -> str:
    """Return the decoded file name in the masked URL of the attachment `page`, or "" if it has none."""
    if page.get("format") in (None, "", "html"):
        return ""
    match = _FILE_NAME.search((page.get("url") or "").partition("?")[0])
    name = unquote(match[1]) if match and not _SCRIPT_EXTENSION.search(match[1]) else ""
    return "" if "\ufffd" in name else name
