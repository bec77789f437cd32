import pytest
from compressed_rtf import compress

from tests.support import files


def build_item(strings, binaries=(), **storages):
    """Return the storage of an item, recipient or attachment with properties by id."""
    return {
        **{f"__substg1.0_{tag}001F": value.encode("utf-16-le") for tag, value in strings.items()},
        **{f"__substg1.0_{tag}0102": value for tag, value in dict(binaries).items()},
        **storages,
    }


def test_message_is_read_with_recipients_and_attachments(reader):
    forwarded = build_item({"001A": "IPM.Note", "0037": "Old subject", "1000": "Old body"})
    storages = {
        "__recip_version1.0_#00000000": build_item({"3001": "홍길동"}),
        "__attach_version1.0_#00000000": build_item(
            {"3707": "名单.xlsx"}, {"3701": files.build_xlsx([["cell"]])}
        ),
        "__attach_version1.0_#00000001": {"__substg1.0_3701000D": forwarded},
    }
    item = build_item({"001A": "IPM.Note", "0037": "Subject", "1000": "Body"}, **storages)
    document = reader.read(files.build_compound_file(item))
    texts = {part.location: part.text for part in document.parts}
    assert (document.format, document.title, document.unread) == ("msg", "Subject", [])
    assert document.text == "Body\ncell\nOld body"
    assert (texts["名单.xlsx > sheet Sheet1"], texts["embedded object > title"]) == ("cell", "Old subject")
    assert "홍길동" in texts["headers"]


@pytest.mark.parametrize(
    "streams",
    [
        {"__substg1.0_1000001E": "姓名\t护照号码".encode("gbk")},
        build_item({"1000": "姓名 护照号码"}, {"1013": "<table><tr><td>姓名<td>护照号码</table>".encode()}),
        build_item({}, {"1009": compress(files.build_rtf(rows=[["姓名", "护照号码"]]))}),
    ],
    ids=["code page", "html", "rtf"],
)
def test_body_is_read_in_each_representation(reader, streams):
    document = reader.read(files.build_compound_file({"__substg1.0_001A001E": b"IPM.Note", **streams}))
    assert (document.text, document.unread) == ("姓名\t护照号码", [])
