"""Password hashes in dumps and password files."""

import hashlib
import re
from collections.abc import Iterator

from campuscrawl.sensitive.detector import Hit
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.secret_context import is_illustration
from campuscrawl.sensitive.text import Text

#: The literal prefixes of the hashes that name their algorithm.
PREFIXES = (
    "$2a$ $2b$ $2y$ $1$ $5$ $6$ $y$ $apr1$ $P$ $H$ $S$ $argon2 pbkdf2_sha pbkdf2:sha scrypt: {SSHA {SHA}"
)

_HASH = compile_lazily(
    r"""(?: \$2[aby]\$\d\d\$[./\w]{53} | \$(?:[156y]|apr1)\$(?:[./\w=]{1,40}\$){1,2}[./\w]{22,86}
          | \$[PH]\$[./\w]{31} | \$S\$[./\w]{52} | \$argon2\w+\$[\w=,$+/]{40,200}
          | (?:pbkdf2[_:]sha|scrypt:)[\w:$]{1,20}\$[\w+/=$.]{30,200} | \{S?SHA\d*\}[\w+/=]{28,200} )""",
    re.X | re.A,
)
#: What precedes a hash in a record: a row's earlier field, an account's name, or the name of a field.
_RECORD_PREFIX = compile_lazily(
    r"""(?: [,\t|;(]\ ?N?["']?(?:\$wp|argon2|\{\w+\})? | ^[\w.@-]+:
          | (?:pass(?:word|wd)?|pwd|hash)["']?\ ?(?::\ ?|=\ ?|>)["']?(?:\{\w+\})? )\Z""",
    re.X | re.I | re.M,
)
_PASSWORD_COLUMN = compile_lazily(
    r"""[(,\t\n]\s{0,20}[`"\[]?\w{0,20}(?:pass(?:word|wd)?|pwd)(?:_?(?:hash|md5|sha\d*|digest))?[`"\]]?
        (?:\s*[,)\t]|\s+\[?n?(?:var)?(?:char|text|binary))""",
    re.X | re.I,
)
_STATEMENT = compile_lazily(
    r"""(?: CREATE\s+TABLE(?:\s+IF\s+NOT\s+EXISTS)?
          | (?P<rows>(?:INSERT|REPLACE)(?:\s+IGNORE)?(?:\s+INTO)?|^COPY) )\s+([^\s(]+)""",
    re.X | re.I | re.M,
)
_DIGEST = compile_lazily(
    r"""(?<=['"\t])\*?([0-9a-fA-F]{32}(?:[0-9a-fA-F]{8}|[0-9a-fA-F]{32})?)(?=['"\t\n])"""
)
#: The passwords of fixtures, and those with which installation scripts create their first account.
_EXAMPLE_PASSWORDS = ("", "admin", "password", "secret", "test", "changeme")
_FAST_HASH = compile_lazily(r"(?:(?:md5|sha1)\$(\w*)\$)?([0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64})")
_ALGORITHM_BY_LENGTH = {32: "md5", 40: "sha1", 64: "sha256"}
_HEX_TO_ZERO = bytes.maketrans(b"123456789abcdefABCDEF", b"0" * 21)
_MAX_COLUMNS_LENGTH = 5000


def is_example_hash(value: str) -> bool:
    """Return whether `value` is a plain or salted hexadecimal digest of a well-known example password."""
    if not (match := _FAST_HASH.fullmatch(value)):
        return False
    salt, digest = match.groups("")
    algorithm = _ALGORITHM_BY_LENGTH[len(digest)]
    return any(
        hashlib.new(algorithm, (salt + password).encode(), usedforsecurity=False).hexdigest() == digest
        for password in _EXAMPLE_PASSWORDS
    )


def is_named_hash(value: str) -> bool:
    return bool(_HASH.fullmatch(value))


def find_named_hash(plain: str, offset: int) -> Hit | None:
    """Return the hash that starts with one of `PREFIXES` at `offset` of `plain`, if it is in a record."""
    match = _HASH.match(plain, offset)
    if match and _RECORD_PREFIX.search(plain, max(0, offset - 60), offset):
        return Hit("secret", *match.span(), match[0])
    return None


def iter_dumped_digests(text: Text) -> Iterator[Hit]:
    """Yield the hexadecimal digests in the rows of each SQL table that has a password column."""
    if b"0" * 32 not in text.ascii.translate(_HEX_TO_ZERO):
        return
    plain = text.plain
    statements, tables = list(_STATEMENT.finditer(plain)), set()
    for statement, end in zip(statements, [*(s.start() for s in statements[1:]), len(plain)], strict=False):
        table, start = statement[2].strip('`"[]'), statement.end()
        if table not in tables:
            columns = re.split(
                r"(?i);|\bVALUES\b", plain[start : min(end, start + _MAX_COLUMNS_LENGTH)], maxsplit=1
            )[0]
            if not _PASSWORD_COLUMN.search(columns) or is_illustration(plain, start):
                continue
            tables.add(table)
        if statement["rows"]:
            for digest in _DIGEST.finditer(plain, start, end):
                yield Hit("secret", *digest.span(1), digest[1], certain=not is_example_hash(digest[1]))
