import gzip

import pytest

from campuscrawl.file_signatures import match_signature
from tests.support import files


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (files.build_docx("text"), "zip"),
        (b"\xef\xbb\xbf\r\n" + files.build_hwp("text"), "ole"),
        (b"Warning: line 1\n%PDF-1.7", "pdf"),
        (gzip.compress(b"text"), "gzip"),
        (files.PNG, "image"),
        (b"\0\0\0\x18ftypavif", "image"),
        (b"\0\0\0\x18ftypmp42", "media"),
        (b"ID3\x04", "media"),
        (b"ID3 tags and BMW cars", None),
        (b"<!DOCTYPE html>", None),
        (b"", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_match_signature(head, expected):
    assert match_signature(head) == expected
