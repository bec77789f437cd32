"""The signatures of binary files that belong to a server's internals, whatever text they hold."""

import re
from collections.abc import Iterator

from campuscrawl.reading.document import Part

_SIGNATURES = {
    # An application ID at offset 68 marks a document format, such as GeoPackage.
    "A SQLite database": re.compile(rb"SQLite format 3\0.{52}\0{4}", re.S),
    "A PostgreSQL database dump": re.compile(rb"PGDMP\x01"),
    "The index of a version-control directory": re.compile(rb"DIRC\0\0\0[\x02-\x04]"),
}


def iter_file_type_parts(body: bytes) -> Iterator[Part]:
    """Yield a part that describes `body` if it has such a signature. It survives nesting in an archive."""
    for description, signature in _SIGNATURES.items():
        if signature.match(body):
            yield Part(description, "file type", visible=False)
