"""Builders of sample attachments. Each takes `text`, one paragraph per line, or `rows`, and returns bytes."""

import io
import itertools
import struct
import zipfile
import zlib
from xml.sax.saxutils import escape, quoteattr

_OPEN_XML = "http://schemas.openxmlformats.org"
_RELATIONSHIPS = f"{_OPEN_XML}/officeDocument/2006/relationships"
_ODF = "urn:oasis:names:tc:opendocument:xmlns"
WORD_NAMESPACE = f'xmlns:w="{_OPEN_XML}/wordprocessingml/2006/main"'
PNG = b"\x89PNG\r\n\x1a\n" + bytes(32)


def build_zip(members, name_encoding=None):
    """Return a zip of `members`.

    `name_encoding` encodes the names as Windows does, in a code page and without the UTF-8 flag.
    """

    class EncodedZipInfo(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            if name_encoding:
                return self.filename.encode(name_encoding), self.flag_bits
            return super()._encodeFilenameFlags()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            archive.writestr(EncodedZipInfo(name), content, method)
    return buffer.getvalue()


def _build_relationships(*links):
    items = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIPS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(links, 1)
    )
    return f'<Relationships xmlns="{_OPEN_XML}/package/2006/relationships">{items}</Relationships>'


def _build_office_package(main, kind, members):
    types = (
        f'<Types xmlns="{_OPEN_XML}/package/2006/content-types">'
        '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/><Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>'
    )
    root = _build_relationships(("officeDocument", main))
    return build_zip({"[Content_Types].xml": types, "_rels/.rels": root, **members})


def _render_blocks(text, rows, paragraph, table, row, cell):
    """Render `text` and `rows` with the templates `paragraph`, `table`, `row` and `cell`."""
    lines = "".join(paragraph.format(escape(line)) for line in text.splitlines())
    body = "".join(
        row.format("".join(cell.format(paragraph.format(escape(str(value)))) for value in values))
        for values in rows
    )
    return lines + (table.format(body) if rows else "")


def build_word_xml(text="", rows=()):
    paragraph = '<w:p><w:r><w:rPr><w:sz w:val="21"/></w:rPr><w:t xml:space="preserve">{}</w:t></w:r></w:p>'
    return _render_blocks(text, rows, paragraph, "<w:tbl>{}</w:tbl>", "<w:tr>{}</w:tr>", "<w:tc>{}</w:tc>")


def build_docx(text="", rows=(), *, header="", comment="", deleted="", xml="", members=None):
    """Return a docx. `xml` is appended to the body verbatim, and `members` are added to the package."""
    if deleted:
        xml += f'<w:p><w:del w:id="1"><w:r><w:delText>{escape(deleted)}</w:delText></w:r></w:del></w:p>'
    body = f"<w:body>{build_word_xml(text, rows)}{xml}</w:body>"
    parts = {"word/document.xml": f"<w:document {WORD_NAMESPACE}>{body}</w:document>"}
    if header:
        parts["word/header1.xml"] = f"<w:hdr {WORD_NAMESPACE}>{build_word_xml(header)}</w:hdr>"
    if comment:
        parts["word/comments.xml"] = (
            f"<w:comments {WORD_NAMESPACE}><w:comment>{build_word_xml(comment)}</w:comment></w:comments>"
        )
    return _build_office_package("word/document.xml", "wordprocessingml.document", parts | (members or {}))


def build_xlsx(rows=(), *, sheets=None, hidden=(), number_format="General", members=None):
    """Return an xlsx. `sheets` maps names to rows. Numbers keep all digits, and None is an empty cell."""
    sheets = sheets or {"Sheet1": rows}
    main = f'xmlns="{_OPEN_XML}/spreadsheetml/2006/main"'

    def render_cell(column, row, value):
        address = f"{chr(64 + column // 26) if column > 25 else ''}{chr(65 + column % 26)}{row}"
        if isinstance(value, str):
            return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{address}" s="1"><v>{value}</v></c>'

    parts, entries = {}, ""
    for number, (name, table) in enumerate(sheets.items(), 1):
        data = "".join(
            f'<row r="{row}">'
            + "".join(render_cell(column, row, value) for column, value in enumerate(values))
            + "</row>"
            for row, values in enumerate(table, 1)
            if values
        )
        parts[f"xl/worksheets/sheet{number}.xml"] = (
            f"<worksheet {main}><sheetData>{data}</sheetData></worksheet>"
        )
        state = "hidden" if name in hidden else "visible"
        entries += f'<sheet name={quoteattr(name)} sheetId="{number}" state="{state}" r:id="rId{number}"/>'
    links = [("worksheet", path.removeprefix("xl/")) for path in parts]
    parts["xl/_rels/workbook.xml.rels"] = _build_relationships(*links, ("styles", "styles.xml"))
    parts["xl/workbook.xml"] = (
        f'<workbook {main} xmlns:r="{_RELATIONSHIPS}"><sheets>{entries}</sheets></workbook>'
    )
    parts["xl/styles.xml"] = (
        f'<styleSheet {main}><numFmts><numFmt numFmtId="164" formatCode={quoteattr(number_format)}/>'
        "</numFmts>"
        '<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>'
    )
    return _build_office_package("xl/workbook.xml", "spreadsheetml.sheet", parts | (members or {}))


def build_xls(rows=(), *, sheets=None, hidden=(), number_format="General"):
    import xlwt

    book, style = xlwt.Workbook(), xlwt.easyxf(num_format_str=number_format)
    for name, table in (sheets or {"Sheet1": rows}).items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for row, values in enumerate(table):
            for column, value in enumerate(values):
                sheet.write(row, column, value, style)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def build_pptx(*slides):
    """Return a pptx with one slide for each text in `slides`."""
    namespaces = (
        f'xmlns:p="{_OPEN_XML}/presentationml/2006/main" xmlns:a="{_OPEN_XML}/drawingml/2006/main" '
        f'xmlns:r="{_RELATIONSHIPS}"'
    )
    parts, entries = {}, ""
    for number, text in enumerate(slides, 1):
        lines = _render_blocks(text, (), "<a:p><a:r><a:t>{}</a:t></a:r></a:p>", "", "", "")
        shapes = f"<p:cSld><p:spTree><p:sp><p:txBody>{lines}</p:txBody></p:sp></p:spTree></p:cSld>"
        parts[f"ppt/slides/slide{number}.xml"] = f"<p:sld {namespaces}>{shapes}</p:sld>"
        entries += f'<p:sldId id="{255 + number}" r:id="rId{number}"/>'
    links = [("slide", path.removeprefix("ppt/")) for path in parts]
    parts["ppt/_rels/presentation.xml.rels"] = _build_relationships(*links)
    parts["ppt/presentation.xml"] = (
        f"<p:presentation {namespaces}><p:sldIdLst>{entries}</p:sldIdLst></p:presentation>"
    )
    return _build_office_package("ppt/presentation.xml", "presentationml.presentation", parts)


def _build_open_document(kind, text, rows):
    content = _render_blocks(
        text,
        rows,
        "<text:p>{}</text:p>",
        '<table:table table:name="Sheet1">{}</table:table>',
        "<table:table-row>{}</table:table-row>",
        '<table:table-cell office:value-type="string">{}</table:table-cell>',
    )
    namespaces = " ".join(f'xmlns:{name}="{_ODF}:{name}:1.0"' for name in ("office", "text", "table"))
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    return build_zip(
        {
            "mimetype": media_type,
            "content.xml": f"<office:document-content {namespaces}><office:body><office:{kind}>{content}"
            f"</office:{kind}></office:body></office:document-content>",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{_ODF}:manifest:1.0">'
            f'<manifest:file-entry manifest:full-path="/" manifest:media-type="{media_type}"/>'
            '<manifest:file-entry manifest:full-path="content.xml" manifest:media-type="text/xml"/>'
            "</manifest:manifest>",
        }
    )


def build_odt(text="", rows=()):
    return _build_open_document("text", text, rows)


def build_ods(rows):
    return _build_open_document("spreadsheet", "", rows)


def build_hwpx(text="", rows=()):
    paragraph = "<hp:p><hp:run><hp:t>{}</hp:t></hp:run></hp:p>"
    table = "<hp:p><hp:run><hp:tbl>{}</hp:tbl></hp:run></hp:p>"
    content = _render_blocks(
        text, rows, paragraph, table, "<hp:tr>{}</hp:tr>", "<hp:tc><hp:subList>{}</hp:subList></hp:tc>"
    )
    namespaces = " ".join(
        f'xmlns:h{name[0]}="http://www.hancom.co.kr/hwpml/2011/{name}"' for name in ("section", "paragraph")
    )
    return build_zip(
        {
            "mimetype": "application/hwp+zip",
            "Contents/section0.xml": f"<hs:sec {namespaces}>{content}</hs:sec>",
        }
    )


def build_hwp(text="", rows=(), *, flags=1, controls=()):
    """Return an HWP file. A None cell is omitted, like a merged one. `flags`: 1 compressed, 2 encrypted.

    `controls` are the data of the control records that follow the last line of `text`.
    """

    def pack_record(tag, level, data):
        size = min(len(data), 0xFFF)
        extended_size = struct.pack("<I", len(data)) if size == 0xFFF else b""
        return struct.pack("<I", tag | level << 10 | size << 20) + extended_size + data

    def pack_paragraph(level, line):
        return pack_record(66, level, bytes(22)) + pack_record(67, level + 1, f"{line}\r".encode("utf-16-le"))

    records = [pack_paragraph(0, line) for line in text.splitlines()]
    records += [pack_record(71, 1, data) for data in controls]
    if rows:
        anchor = "\x0b" + b" lbt".decode("utf-16-le") + "\0\0\0\0\x0b"
        records += [
            pack_paragraph(0, anchor),
            pack_record(71, 1, b" lbt" + bytes(40)),
            pack_record(77, 2, bytes(24)),
        ]
        records += [
            pack_record(72, 2, struct.pack("<II4H", 1, 0, column, row, 1, 1) + bytes(18))
            + pack_paragraph(2, value)
            for row, values in enumerate(rows)
            for column, value in enumerate(values)
            if value is not None
        ]
    section = zlib.compress(b"".join(records), wbits=-15) if flags & 1 else b"".join(records)
    header = b"HWP Document File".ljust(32, b"\0") + struct.pack("<II", 0x05000300, flags) + bytes(216)
    return build_compound_file({"FileHeader": header, "BodyText": {"Section0": section}})


def build_compound_file(tree):
    """Return an OLE file from `tree`, which maps names to bytes (a stream) or to dicts (a storage)."""
    end, none, sector, small = 0xFFFFFFFE, 0xFFFFFFFF, 4096, 64
    areas = {sector: (bytearray(), []), small: (bytearray(), [])}

    def store_stream(content, unit):
        data, table = areas[unit]
        first, count = len(table), -(-len(content) // unit)
        data += content.ljust(count * unit, b"\0")
        table += [*range(first + 1, first + count), end][:count]
        return first if count else end

    def pack_entry(name, kind, sibling, child, start, size):
        label = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", label, len(label), kind, 1, none, sibling, child, start, size)

    entries = [b""]

    def add_storage(storage):
        sibling = none
        for name in sorted(storage, key=lambda name: (len(name), name.upper()), reverse=True):
            content = storage[name]
            if isinstance(content, dict):
                entries.append(pack_entry(name, 1, sibling, add_storage(content), 0, 0))
            else:
                start = store_stream(content, small if len(content) < 4096 else sector)
                entries.append(pack_entry(name, 2, sibling, none, start, len(content)))
            sibling = len(entries) - 1
        return sibling

    def pack_integers(numbers, multiple):
        return struct.pack(f"<{len(numbers)}I", *numbers) + b"\xff" * (-4 * len(numbers) % multiple)

    child = add_storage(tree)
    (data, table), (small_data, small_table) = areas[sector], areas[small]
    entries[0] = pack_entry(
        "Root Entry", 5, none, child, store_stream(bytes(small_data), sector), len(small_data)
    )
    small_index = pack_integers(small_table, sector)
    small_start, directory = store_stream(small_index, sector), store_stream(b"".join(entries), sector)
    index_sectors = range(len(table), len(table) + len(table) // 1023 + 1)
    table += [0xFFFFFFFD] * len(index_sectors)
    counts = [-(-len(entries) // 32), len(index_sectors), directory, 0, 4096, small_start]
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9I", 0x3E, 4, 0xFFFE, 12, 6, *counts, len(small_index) // sector, end, 0
    )
    return (
        (header + pack_integers(index_sectors, 436)).ljust(sector, b"\0")
        + data
        + pack_integers(table, sector)
    )


def build_rtf(text="", rows=()):
    def escape_text(line):
        return "".join(c if c.isascii() and c not in "\\{}" else f"\\u{ord(c)}?" for c in str(line))

    lines = [f"\\pard {escape_text(line)}\\par" for line in text.splitlines()]
    lines += [
        "\\trowd\\intbl " + "".join(f"{escape_text(value)}\\cell " for value in row) + "\\row" for row in rows
    ]
    return "\n".join(["{\\rtf1\\ansi", *lines, "}"]).encode()


def build_pdf(*pages, comment="", fields=None, attachments=None, links=()):
    """Return a PDF with a page for each text in `pages`, where None is a scanned page.

    `comment`, the form `fields` and `links`, which are pairs of a rectangle and an action, are on page 1.
    """
    objects = [b"", b""]

    def add_object(source, stream=None):
        if stream is not None:
            compressed = zlib.compress(stream)
            head = f"<<{source}/Filter/FlateDecode/Length {len(compressed)}>>stream\n"
            objects.append(head.encode() + compressed + b"\nendstream")
        else:
            objects.append(f"<<{source}>>".encode())
        return f"{len(objects)} 0 R"

    def encode_string(text, prefix="FEFF"):
        return f"<{prefix}{text.encode('utf-16-be').hex()}>"

    # Each character's code is its Unicode value, so no font need be embedded.
    blocks = sorted({ord(c) >> 8 for page in pages for c in page or ""})
    ranges = "".join(f"1 beginbfrange <{b:02X}00> <{b:02X}FF> <{b:02X}00> endbfrange\n" for b in blocks)
    to_unicode = add_object(
        "", f"begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange\n{ranges}endcmap".encode()
    )
    glyphs = add_object(
        "/Type/Font/Subtype/CIDFontType2/BaseFont/Sample/DW 600"
        "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
    )
    font = add_object(
        "/Type/Font/Subtype/Type0/BaseFont/Sample/Encoding/Identity-H"
        f"/DescendantFonts[{glyphs}]/ToUnicode {to_unicode}"
    )
    scan = add_object("/Subtype/Image/Width 1/Height 1/ColorSpace/DeviceGray/BitsPerComponent 8", b"\x80")
    box = "/Type/Annot/Rect[9 9 99 29]"
    widgets = [
        add_object(f"{box}/Subtype/Widget/FT/Tx/T{encode_string(k)}/V{encode_string(v)}")
        for k, v in (fields or {}).items()
    ]
    notes = [add_object(f"{box}/Subtype/Text/Contents{encode_string(comment)}")] if comment else []
    notes += [add_object(f"/Type/Annot/Subtype/Link/Rect[{rect}]/A<<{action}>>") for rect, action in links]
    kids = []
    for page in pages:
        lines = "".join(
            f"{encode_string(line, '')}Tj T*\n" for line in (page or "").expandtabs(1).splitlines()
        )
        drawing = "595 0 0 842 0 0 cm /Scan Do" if page is None else f"BT /F 9 Tf 12 TL 30 810 Td\n{lines}ET"
        kids.append(
            add_object(
                f"/Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {add_object('', drawing.encode())}"
                f"/Resources<</Font<</F {font}>>/XObject<</Scan {scan}>>>>"
                f"/Annots[{'' if kids else ' '.join(widgets + notes)}]"
            )
        )
    files = "".join(
        f"{encode_string(name)}<</Type/Filespec/UF{encode_string(name)}/EF<</UF {add_object('', content)}>>>>"
        for name, content in (attachments or {}).items()
    )
    form = f"/AcroForm<</Fields[{' '.join(widgets)}]>>" if widgets else ""
    objects[0] = f"<</Type/Catalog/Pages 2 0 R{form}/Names<</EmbeddedFiles<</Names[{files}]>>>>>>".encode()
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>".encode()
    chunks = [b"%PDF-1.7\n", *(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))]
    *offsets, xref_offset = itertools.accumulate(map(len, chunks))
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    trailer = f"trailer\n<</Size {len(chunks)}/Root 1 0 R>>\nstartxref\n{xref_offset}\n%%EOF\n"
    return b"".join(chunks) + f"xref\n0 {len(chunks)}\n0000000000 65535 f \n{table}{trailer}".encode()
