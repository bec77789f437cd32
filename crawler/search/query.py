"""Parsing of a query into phrases. Quotation marks are the only syntax."""

import re

#: A longer query is truncated.
MAX_LENGTH = 500
MAX_PHRASES = 32

_PHRASE = re.compile(r'["“”＂]([^"“”＂]*)["“”＂]|([^\s"“”＂]+)')


def parse_phrases(query: str) -> list[str]:
    text = query.strip()[:MAX_LENGTH].encode(errors="replace").decode()
    found = (quoted or word for quoted, word in _PHRASE.findall(text))
    return [phrase for phrase in dict.fromkeys(found) if any(map(str.isalnum, phrase))][:MAX_PHRASES]
