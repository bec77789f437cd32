import random
import zipfile
from io import BytesIO

import pytest

from campuscrawl.reading.document import UnreadPart
from tests.support import files

RANDOM_BYTES = random.Random(1).randbytes(70_000) + b"</"
CASES = {
    "image": (files.PNG, "image_only"),
    "media": (b"\0\0\0\x18ftypmp42" + RANDOM_BYTES, "unsupported"),
    "rar": (b"Rar!\x1a\x07\0" + RANDOM_BYTES, "corrupt"),
    "binary": (RANDOM_BYTES, "unsupported"),
    "pdf": (files.build_pdf(None, None), "image_only"),
    "zip": (files.build_docx("cut short")[:-40], "corrupt"),
    "ooxml": (files.build_compound_file({"EncryptionInfo": b"x", "EncryptedPackage": b"x"}), "encrypted"),
    "hwp": (files.build_hwp("x", flags=3), "encrypted"),
    "xls": (files.build_compound_file({"Workbook": b"\x2f\0\0\0"}), "encrypted"),
    "doc": (
        files.build_compound_file({"WordDocument": b"\xec\xa5\xc1\0" + bytes(6) + b"\0\x01"}),
        "encrypted",
    ),
    "odt": (
        files.build_zip({"mimetype": "opendocument.text", "META-INF/manifest.xml": "<encryption-data/>"}),
        "encrypted",
    ),
    "rtf": (b"{\\rtf1" + b"{" * 2000, "too_deep"),
}


@pytest.mark.parametrize("format", CASES)
def test_unread_reasons(reader, format):
    body, reason = CASES[format]
    document = reader.read(body, None, "text/html")
    assert (document.format, document.unread, document.text) == (format, [UnreadPart(reason)], "")


def test_password_protected_pdf_is_unread(reader, saved_files):
    assert reader.read(saved_files["locked.pdf"]).unread == [UnreadPart("encrypted")]


def test_scanned_pages_are_reported_and_blank_pages_are_not(reader):
    document = reader.read(files.build_pdf("cover", None, None, "", None))
    assert (document.text, document.unread) == ("cover", [UnreadPart("image_only", "pages 2-3, 5")])


def test_pdf_without_text_is_unread(reader):
    assert reader.read(files.build_pdf("")).unread == [UnreadPart("image_only")]


def test_entities_are_not_expanded(reader, tmp_path):
    (tmp_path / "local.txt").write_text("local")
    for declared in (f'SYSTEM "{(tmp_path / "local.txt").as_uri()}"', '"&a;&a;"'):
        xml = f'<!DOCTYPE d [<!ENTITY a "x"><!ENTITY b {declared}>]><d><t>&b;</t></d>'
        document = reader.read(files.build_docx(members={"word/document.xml": xml}))
        assert (document.parts, document.unread) == ([], [UnreadPart("unsupported")])


def test_truncated_file_is_fully_read_or_reported(reader, saved_files):
    samples = {**saved_files, "hwp": files.build_hwp("공고\n" * 50), "pdf": files.build_pdf("a", "b")}
    for name, body in samples.items():
        expected = reader.read(body)
        for fraction in (0.3, 0.6, 0.9):
            document = reader.read(body[: int(len(body) * fraction)])
            assert document.unread or document.text == expected.text, (name, fraction)


def make_corrupt_copy(body, rng):
    """Change a few bytes of `body`. In a zip, usually change one member, so that checksums stay valid."""
    if body.startswith(b"PK") and rng.random() < 0.8:
        with zipfile.ZipFile(BytesIO(body)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice([name for name, content in members.items() if content])
        return files.build_zip({**members, name: make_corrupt_copy(members[name], rng)})
    content = bytearray(body)
    for _ in range(rng.choice([1, 4, 30])):
        content[rng.randrange(len(content))] = rng.choice([0, 255, 57, rng.randrange(256)])
    return bytes(content)


def test_corrupt_file_does_not_raise_or_affect_the_next_read(reader, saved_files):
    rng = random.Random(5)
    for body in [
        *saved_files.values(),
        files.build_hwp("공고", [["a", "b"]], flags=0),
        "姓名,号\n1,2".encode("gbk"),
    ]:
        expected = reader.read(body)
        for _ in range(12):
            document = reader.read(make_corrupt_copy(body, rng))
            assert document.parts or document.unread
        assert reader.read(body) == expected
