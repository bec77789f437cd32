import bz2
import gzip
import io
import lzma
import tarfile

import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from campuscrawl.reading.document import UnreadPart
from tests.support import files


def get_text_by_location(document):
    return {part.location: part.text for part in document.parts}


@pytest.mark.parametrize(
    ("name", "encoding", "legacy_encoding"),
    [
        ("2026/学生名单.xlsx", "gbk", ""),
        ("2026/학생 명단.xlsx", "cp949", ""),
        ("2026/명단.xlsx", "cp949", "cp949"),
        ("名单.xlsx", "utf-8", "gb18030"),
        ("명단.xlsx", None, ""),
    ],
)
def test_nested_zip_members_are_located_by_name(tmp_path, name, encoding, legacy_encoding):
    inner = files.build_zip({name: files.build_xlsx([["cell"]])}, encoding)
    with Reader(Config(tmp_path, {"CAMPUS_LEGACY_ENCODING": legacy_encoding})) as reader:
        document = reader.read(files.build_zip({"inner.zip": inner, "__MACOSX/._inner.zip": bytes(99)}))
    assert (document.format, document.unread) == ("zip", [])
    assert get_text_by_location(document)[f"inner.zip > {name} > sheet Sheet1"] == "cell"
    assert get_text_by_location(document)["inner.zip > file names"] == name


def test_unreadable_member_does_not_affect_other_members(reader):
    members = {"locked.txt": "x", "bad.pdf": "%PDF-1.4", "scan.png": files.PNG, "good.txt": "read"}
    body = bytearray(files.build_zip(members))
    body[body.index(b"PK\x01\x02") + 8] |= 1
    document = reader.read(bytes(body))
    assert document.unread == [
        ("encrypted", "locked.txt"),
        ("corrupt", "bad.pdf"),
        ("image_only", "scan.png"),
    ]
    assert document.text == "read"


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_tar(reader, module):
    buffer, content = io.BytesIO(), files.build_docx("inside")
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        entry = tarfile.TarInfo("www/名单.docx")
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    document = reader.read(module.compress(buffer.getvalue()))
    assert (get_text_by_location(document)["www/名单.docx"], document.unread) == ("inside", [])


def test_truncated_gzip_is_read_up_to_the_truncation(reader):
    body = gzip.compress("".join(f"row,{number}\n" for number in range(5000)).encode())
    document = reader.read(body[: len(body) // 2], name="list.csv.gz")
    assert document.unread == [UnreadPart("corrupt")]
    assert get_text_by_location(document)["list.csv"].startswith("row\t0\nrow\t1\n")


@pytest.mark.parametrize(("depth", "reasons"), [(8, []), (9, ["too_deep"])])
def test_nesting_is_limited(reader, depth, reasons):
    body = b"core"
    for _ in range(depth):
        body = files.build_zip({"a": body})
    document = reader.read(body)
    assert [unread.reason for unread in document.unread] == reasons
    assert document.text == ("" if reasons else "core")


def test_decompression_bomb_is_rejected(reader):
    document = reader.read(files.build_zip({"bomb.gz": gzip.compress(bytes(1 << 20)) * 300, "b.txt": "read"}))
    assert (document.unread, document.text) == ([UnreadPart("too_large", "bomb.gz")], "read")


def test_member_with_oversized_declared_size_is_not_extracted(reader):
    body = bytearray(files.build_zip({"huge.txt": "x"}))
    body[body.index(b"PK\x01\x02") + 27] = 0x7F
    assert reader.read(bytes(body)).unread == [UnreadPart("too_large", "huge.txt")]
