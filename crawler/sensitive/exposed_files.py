"""Recognition, by content, of files that a site should never serve: dumps, configuration and repositories."""

import re
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive.patterns import compile_lazily
from campuscrawl.sensitive.results import Severity

#: The formats that are a plain text file, or whose members may be.
_FILE_FORMATS = frozenset(
    {
        "text",
        "csv",
        "json",
        "xml",
        "sql",
        "sqlite",
        "binary",
        "zip",
        "tar",
        "gzip",
        "bzip2",
        "xz",
        "7z",
        "rar",
    }
)
_HEAD_LENGTH = 4000
_MAX_LISTING_LENGTH = 3000
_MAX_CONFIGURATION_LENGTH = 200_000
_MIN_ACCOUNT_COUNT = 3
_MIN_SETTING_COUNT = 2
_MIN_SETTING_RATIO = 0.6

_REPOSITORY_FILE = compile_lazily(
    r"""\s* (?: ref:\ refs/heads/\S+\s*\Z
              | \[core\]\s[^\[]{0,300}repositoryformatversion\s*=
              | [0-9a-f]{40}\ [0-9a-f]{40}\ .{1,200}>\ \d{9,10}\ [+-]\d{4}
              | [0-9a-f]{40}(?:[ \t]refs/|\t(?:not-for-merge)?\tbranch\ ')
              | \[paths\]\s+default\s*=\s*(?:https?|ssh)://                    # Mercurial
              | :(?:pserver|ext):\S+\s*\Z | (?:D/\S+/{4}\s+)*/[^/\n]+/1\.[\d.]+/[^/\n]+/\S*/  # CVS
              | K\ \d+\nsvn: | (?:[a-z-]+\n)*revlogv1\n
              | \#\ pack-refs\ with:
              | \d{1,2}\s+dir\s+\d+\s+(?:https?|svn(?:\+ssh)?|file):// )""",
    re.X,
)
#: The entries that identify a Git, Subversion or Mercurial directory.
_REPOSITORY_ENTRIES = (
    {"HEAD", "objects", "refs"},
    {"HEAD", "config", "index"},
    {"wc.db", "pristine"},
    {"entries", "text-base"},
    {"00changelog.i", "requires"},
)
_SQL_START = compile_lazily(
    r"""(?:\s+|(?:--|\#|\\|mysqldump:|Warning:|<\?php\ (?:exit|die))[^\n]*|/\*.*?\*/|;)*+
        (?:SET|USE|DROP|CREATE|ALTER|INSERT|REPLACE|BEGIN|START|PRAGMA|LOCK|COPY|SELECT|REM|PROMPT)\b""",
    re.I | re.S | re.X,
)
_DUMP_HEADER = compile_lazily(
    r"""(?:mysql|mariadb|sql|database|cluster|adminer\b.{0,30})[ -]dump | dump(?:ing|ed)\ (?:data|by|from)
      | LOCK\ TABLES\ \S+\ WRITE
      | navicat | sqlyog | heidisql | sequel\ (?:pro|ace) | database\ backup | /\*!40\d{3}\ SET
      | PRAGMA\ foreign_keys=OFF;\s+BEGIN | Script\ Date: | REM\ INSERTING | 转存表中的数据 | 덤프\ 데이터
      | (?:--|\#|/\*)[^\n]{0,40}(?:backup|exported|백업|备份|导出)
      | AUTO_INCREMENT=(?!1\b)\d | SET\ IDENTITY_INSERT | pg_catalog\.set_config | --\ Records\ of
      | (?:--|\#|\n)\ *(?:source\ )?host\ *: | data\ transfer | (?:im|ex)port\ file | records\ loaded
      | \ABEGIN\ TRANSACTION;\nCREATE\ TABLE""",
    re.I | re.X,
)
_SQL_ROWS = compile_lazily(
    r"""(?:INSERT|REPLACE|[Ii]nsert)\s+(?:IGNORE\s+)?(?:(?:INTO|into)\s|\[)[^;]{1,2000}?(?:VALUES|[Vv]alues)\s*\(
      | COPY\ [^;]{1,2000}FROM\ stdin;\s++(?!\\\.)""",
    re.X,
)
#: An email address that is a whole field, and not a mention in a text.
_MAILBOX = compile_lazily(r"""[\t\n'"][\w.+-]++@[\w-]++\.[a-z.-]++(?![^\t\n'"])""")
_COMMENT = compile_lazily(r"/\*.*?(?:\*/|\Z)|<!--.*?(?:-->|\Z)|^[ \t]*(?:[#;!]|//).*?$", re.S | re.M)
_SETTING = compile_lazily(
    r"""\s* (?: define\s*\( | <[\w:.-]+(?:>[^<]|\ [^<>=]*=)
              | (?:export\ |set\ |-\ |(?:public|var)\ (?=\$))?
                [$"']?[\w.-]+["']? (?:\[[^\]]*\]|->\w+)* \s*[=:] )""",
    re.X,
)
#: The lines that neither set a value nor compute one: brackets, tags, sections, imports and list items.
_STRUCTURE = compile_lazily(
    r"""\W*(?: <\?.* | </?[\w:.-]+> | \[[^\]]+\] | return\W*(?:array\W*)? | (?:import|from|require\w*)\b.*
             | [\w./*-]+["'],? | -\ \S+ )?\s*""",
    re.X,
)
_JSON_SETTING = compile_lazily(r'"[\w.-]+"\s*:')


class ExposedFile(NamedTuple):
    """A document, or a member of one, that is not meant to be served."""

    #: The index in `Document.parts`.
    part_index: int
    description: str
    severity: Severity = "high"


def find_exposed_file(
    document: Document, secret_part_indexes: Container[int], *, has_private_data: bool
) -> ExposedFile | None:
    """Return the most severe exposed file in `document`.

    `secret_part_indexes` are the parts with a secret. `has_private_data` raises a database's severity.
    """
    if document.format == "html":
        return _classify_page(document, has_private_data=has_private_data)
    found = None
    # A member with a title is a page or an office document.
    titled = {
        part.location.removesuffix(" > title") for part in document.parts if " > title" in part.location
    }
    for index, part in enumerate(document.parts):
        location = part.location.rpartition(" > ")[2]
        if location == "file type":
            description = part.text
        elif (
            document.format in _FILE_FORMATS and part.visible and not re.match(r"(?:page|slide) \d", location)
        ):
            description = _describe_text(
                part.text, has_secret=index in secret_part_indexes, has_private_data=has_private_data
            )
        else:
            continue
        if not description or part.location in titled:
            continue
        if "database" not in description or has_private_data or _has_accounts(document, part):
            return ExposedFile(index, description)
        found = found or ExposedFile(index, description, "medium")
    return found


def _classify_page(document: Document, *, has_private_data: bool) -> ExposedFile | None:
    """Recognize a directory listing, or a dump that was parsed as HTML because its rows hold markup."""
    text = document.parts[0].text if document.parts else ""
    if not document.title and text.startswith(("--", "/*")) and _has_dumped_rows(text):
        return ExposedFile(0, "A database dump", "high" if has_private_data else "medium")
    if len(text) < _MAX_LISTING_LENGTH and any(name in text for name in ("HEAD", "wc.db", "-base", "log.i")):
        names = {link.text.rstrip("/") for link in document.links}
        if any(entries <= names for entries in _REPOSITORY_ENTRIES):
            return ExposedFile(0, "The listing of a version-control directory")
    return None


def _describe_text(text: str, *, has_secret: bool, has_private_data: bool) -> str:
    if _REPOSITORY_FILE.match(text):
        return "A file of a version-control directory"
    if _is_dump(text, has_private_data=has_private_data):
        return "A database dump"
    return "A configuration file with credentials" if has_secret and _is_configuration(text) else ""


def _is_dump(text: str, *, has_private_data: bool) -> bool:
    """Return whether `text` is SQL with exported rows, unlike a schema, a migration or an exercise."""
    if not _SQL_START.match(text):
        return False
    return bool(_SQL_ROWS.search(text)) if has_private_data else _has_dumped_rows(text)


def _has_dumped_rows(text: str) -> bool:
    return bool(_DUMP_HEADER.search(text, 0, _HEAD_LENGTH) and _SQL_ROWS.search(text))


def _is_configuration(text: str) -> bool:
    if len(text) > _MAX_CONFIGURATION_LENGTH:
        return False
    if text.lstrip().startswith(("{", "[{", "[\n")):
        # An array of records repeats its keys, whereas most settings are named once.
        keys = _JSON_SETTING.findall(text)
        return len(set(keys)) >= max(_MIN_SETTING_COUNT + 1, len(keys) * _MIN_SETTING_RATIO)
    lines = [line for line in _COMMENT.sub("", text).split("\n") if not _STRUCTURE.fullmatch(line[:200])]
    setting_count = sum(1 for line in lines if _SETTING.match(line[:200]))
    is_server_script = text.lstrip().startswith(("<%", "<?php"))
    is_xml = text.lstrip().startswith(("<?xml", "<configuration", "<Context", "<tomcat-users", "<settings"))
    return (
        is_xml
        or is_server_script
        or setting_count >= max(_MIN_SETTING_COUNT, len(lines) * _MIN_SETTING_RATIO)
    )


def _has_accounts(document: Document, database: Part) -> bool:
    """Return whether `database` has several email addresses, unlike reference data or an installer's rows."""
    member = database.location.removesuffix("file type")
    tables = (part for part in document.parts if part.location.startswith(member))
    addresses = (match for table in tables for match in _MAILBOX.finditer(table.text))
    return len(list(islice(addresses, _MIN_ACCOUNT_COUNT))) == _MIN_ACCOUNT_COUNT
