"""Links inside PDFs and office files."""

import struct
from pathlib import Path

import pytest

from campuscrawl.urls import parse_url
from tests.support import files
from tests.support.crawling import build_article, get_stored_pages
from tests.support.site import SiteServer

SAMPLE_DIRECTORY = Path(__file__).with_name("samples")
FILE_URL = parse_url("http://www.example.edu/docs/notice")
TARGET = "http://www.example.edu/docs/files/list.xlsx"
HWP_COMMAND = TARGET.replace(":", "\\:") + ";1;0;0;"
RELATIONSHIPS = (
    '<Relationships><Relationship Id="rId9" Type="http://x/hyperlink" Target="files\\list.xlsx" '
    'TargetMode="External"/><Relationship Id="rId8" Type="http://x/attachedTemplate" Target="a.dotx" '
    'TargetMode="External"/></Relationships>'
)
RUN = "<w:r><w:t>List</w:t></w:r>"
COMPLEX_FIELD = (
    '<w:fldChar w:fldCharType="begin"/><w:instrText> HYPERLINK \\o "Tip" "files/li</w:instrText>'
    f'<w:instrText>st.xlsx" </w:instrText><w:fldChar w:fldCharType="separate"/>{RUN}'
    '<w:fldChar w:fldCharType="end"/><w:t> follows</w:t>'
)
LINE_RECTANGLE = "25 805 300 822"


def build_ppt(target):
    def pack_record(options, record_type, data):
        return struct.pack("<HHI", options, record_type, len(data)) + data

    strings = pack_record(0, 0xFBA, "Label".encode("utf-16-le"))
    strings += pack_record(0x10, 0xFBA, target.encode("utf-16-le"))
    stream = pack_record(0xF, 0x3E8, pack_record(0xF, 0x409, pack_record(0xF, 0xFD7, strings)))
    return files.build_compound_file({"PowerPoint Document": stream})


def build_uri_link(uri, rectangle=LINE_RECTANGLE):
    return rectangle, f"/S/URI/URI<{uri.encode().hex()}>"


def read_links(reader, body, url=FILE_URL):
    document = reader.read(body, url)
    assert document.unread == []
    return [(link.url.href, link.text) for link in document.links]


CASES = {
    "pdf uri": (files.build_pdf("List", links=[build_uri_link("files/list.xlsx#top")]), "List"),
    "pdf file": (files.build_pdf("List", links=[(LINE_RECTANGLE, "/S/Launch/F(files/list.xlsx)")]), "List"),
    "pdf without scheme": (files.build_pdf("List", links=[build_uri_link(TARGET[7:])]), "List"),
    "pdf partial number": (
        files.build_pdf("320583199803024019", links=[build_uri_link(TARGET, "25 805 90 822")]),
        "",
    ),
    "docx relationship": (
        files.build_docx(
            xml=f'<w:p><w:hyperlink r:id="rId9">{RUN}</w:hyperlink><w:hyperlink w:anchor="top"/></w:p>',
            members={"word/_rels/document.xml.rels": RELATIONSHIPS},
        ),
        "List",
    ),
    "docx complex field": (files.build_docx(xml=COMPLEX_FIELD), "List"),
    "docx simple field": (
        files.build_docx(xml=f'<w:fldSimple w:instr="HYPERLINK {TARGET}">{RUN}</w:fldSimple>'),
        "List",
    ),
    "xlsx relationship": (
        files.build_xlsx([["a"]], members={"xl/worksheets/_rels/sheet1.xml.rels": RELATIONSHIPS}),
        "",
    ),
    "xlsx formula": (
        files.build_xlsx(
            members={
                "xl/worksheets/sheet1.xml": '<worksheet><sheetData><row r="1"><c r="A1" t="str">'
                '<f>HYPERLINK(&quot;files/list.xlsx&quot;,"List")</f><v>List</v></c></row></sheetData></worksheet>'
            }
        ),
        "",
    ),
    "odt": (
        files.build_zip(
            {
                "mimetype": "opendocument.text",
                "content.xml": '<p>See <a xlink:href="../files/list.xlsx">List</a>.</p>',
            }
        ),
        "List",
    ),
    "rtf": (rb'{\rtf1{\field{\*\fldinst{HYPERLINK "files/}{list.xlsx"}}{\fldrslt List}}}', ""),
    "ppt": (build_ppt(TARGET), ""),
    "hwp": (
        files.build_hwp(
            "List",
            controls=[b"klh%" + struct.pack("<5xH", len(HWP_COMMAND)) + HWP_COMMAND.encode("utf-16-le")],
        ),
        "",
    ),
    "hwpx": (
        files.build_zip(
            {
                "Contents/section0.xml": '<p><fieldBegin type="HYPERLINK">'
                f'<stringParam name="Command">{HWP_COMMAND}</stringParam></fieldBegin><t>List</t></p>'
            }
        ),
        "",
    ),
    "mht": (f'MIME-Version: 1.0\nContent-Type: text/html\n\n<a href="{TARGET}">List</a>'.encode(), "List"),
}


@pytest.mark.parametrize("case", CASES)
def test_link_is_resolved_against_the_file_url(reader, case):
    body, text = CASES[case]
    assert read_links(reader, body) == [(TARGET, text)]


@pytest.mark.parametrize("name", ["links.doc", "links.xls"])
def test_links_in_legacy_office_files(reader, name):
    assert read_links(reader, (SAMPLE_DIRECTORY / name).read_bytes()) == [
        ("https://www.example.edu/list?id=7&y=2", ""),
        ("http://www.example.edu/docs/files/%E5%90%8D%E5%8D%95.xlsx", ""),
    ]


def test_only_web_targets_are_links_and_members_have_no_base_url(reader):
    targets = ["", "#top", "mailto:a@example.edu", "C:\\a.doc", "\\\\server\\a.doc", "a.doc", TARGET, TARGET]
    body = files.build_pdf("List", links=map(build_uri_link, targets))
    assert read_links(reader, body) == [("http://www.example.edu/docs/a.doc", "List"), (TARGET, "List")]
    assert read_links(reader, body, None) == [(TARGET, "List")]
    assert read_links(reader, files.build_zip({"a.pdf": body})) == [(TARGET, "List")]


def test_crawl_follows_and_masks_links_in_files(make_workspace):
    mobile_number = "13928471653"
    headers = {"Content-Type": "application/octet-stream"}
    pages = {
        "/": build_article("home", "/docs/notice.pdf"),
        "/docs/notice.pdf": (
            200,
            headers,
            files.build_pdf(f"手机 {mobile_number}", links=[build_uri_link("a.docx")]),
        ),
        "/docs/a.docx": (200, headers, files.build_docx(xml=COMPLEX_FIELD)),
        "/docs/files/list.xlsx": (200, headers, files.build_xlsx([["护照号码"], ["EK4729183"]])),
    }
    with SiteServer(pages) as site:
        workspace = make_workspace(site.url)
        workspace.run_crawl()
    assert set(get_stored_pages(workspace)) == set(pages)
    links = workspace.export_records("links")
    (text,) = (link["text"] for link in links if link["target"].endswith("/a.docx"))
    assert text.startswith("手机 1")
    assert "****" in text
    assert mobile_number not in str(links)
    assert "passport" in {finding["kind"] for finding in workspace.run_json("findings")}
