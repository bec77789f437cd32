"""The layout role of each element in the office XML dialects, keyed by local name."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from campuscrawl.reading.documents.events import Hyperlink
from campuscrawl.reading.documents.links import parse_field_links, parse_hwp_link
from campuscrawl.reading.documents.text_layout import TextLayout

Attributes = dict[str, str]


class ElementRole(NamedTuple):
    """The handlers that an element's start and end tags call on the layout."""

    start: Callable[[TextLayout, Attributes], None] | None = None
    end: Callable[[TextLayout], None] | None = None
    #: Whether its character data is text. None inherits the parent's value.
    has_text: bool | None = None


RoleMap = Mapping[str, ElementRole]


def get_attribute(attributes: Attributes, name: str) -> str:
    """Return the value of the attribute with the local name `name`, or an empty string."""
    return next((value for key, value in attributes.items() if key.rpartition(":")[2] == name), "")


def _make_text(text: str) -> ElementRole:
    return ElementRole(lambda layout, _: layout.write(text))


def _make_line(key: str) -> ElementRole:
    return ElementRole(lambda layout, attributes: layout.write(attributes.get(key, "") + "\n"))


def _make_side_text(name: str, has_text: bool | None = None) -> ElementRole:
    """Return a role that stores an element's text under the location `name`, or drops it if empty."""
    return ElementRole(
        lambda layout, _: layout.push_frame(), lambda layout: layout.close_side_text(name), has_text
    )


def _make_attribute_role(name: str, *keys: str) -> ElementRole:
    def start_element(layout: TextLayout, attributes: Attributes) -> None:
        layout.push_frame()
        layout.write(" ".join(get_attribute(attributes, key) for key in keys))
        layout.close_side_text(name)

    return ElementRole(start_element)


def _set_cell_property(layout: TextLayout, number: str, property_name: str) -> None:
    if number.isdecimal():
        setattr(layout.frame, property_name, int(number))


def _start_odf_cell(layout: TextLayout, attributes: Attributes) -> None:
    layout.push_frame()
    _set_cell_property(layout, attributes.get("table:number-columns-repeated", ""), "span")


def _write_external_target(layout: TextLayout, attributes: Attributes) -> None:
    if attributes.get("TargetMode") == "External":
        layout.write(attributes.get("Target", "") + "\n")
        if attributes.get("Type", "").endswith("/hyperlink"):
            layout.links.append(Hyperlink(attributes.get("Target", "")))


def _make_link(key: str, prefix: str = "") -> ElementRole:
    """Return the role of a link whose target is `prefix` and the attribute `key`."""
    return ElementRole(
        lambda layout, attributes: layout.open_link(prefix + get_attribute(attributes, key)),
        TextLayout.close_link,
    )


def _start_odf_link(layout: TextLayout, attributes: Attributes) -> None:
    href = get_attribute(attributes, "href")
    layout.add_side_text("field code", href)
    layout.open_link(href)


def _close_field_code(layout: TextLayout) -> None:
    layout.field_code += layout.frame.fragments
    layout.close_side_text("field code")


def _start_field_section(layout: TextLayout, attributes: Attributes) -> None:
    """Handle a simple field, or a mark before a complex field's code, before its result or at its end."""
    code = get_attribute(attributes, "instr") or "".join(layout.field_code)
    layout.field_code.clear()
    for link in parse_field_links(code):
        layout.open_link(link.href)
    if get_attribute(attributes, "fldCharType") == "end":
        layout.close_link()


def _close_hwpx_parameter(layout: TextLayout) -> None:
    if layout.frame.name == "Command" and "HYPERLINK" in layout.field_code:
        layout.links.append(Hyperlink(parse_hwp_link("".join(layout.frame.fragments))))
    layout.close_side_text("field code")


def _start_hwpx_field(layout: TextLayout, attributes: Attributes) -> None:
    layout.field_code = [attributes.get("type", "")]
    layout.push_frame()


def _make_suppression_role(is_suppressed: bool) -> ElementRole:
    return ElementRole(lambda layout, _: setattr(layout, "is_suppressed", is_suppressed))


def _make_named_frame_handler(key: str) -> Callable[[TextLayout, Attributes], None]:
    def start_element(layout: TextLayout, attributes: Attributes) -> None:
        layout.push_frame()
        layout.frame.name = get_attribute(attributes, key)

    return start_element


def _close_word_annotation(layout: TextLayout) -> None:
    if name := {"Word.Comment": "comment", "Word.Deletion": "tracked changes"}.get(layout.frame.name):
        layout.close_side_text(name)
    else:
        layout.write(layout.pop_text())


def _store_change(layout: TextLayout) -> None:
    name = layout.frame.name
    layout.changes_by_id[name] = layout.pop_text().removesuffix("\n")


def _restore_odf_change(layout: TextLayout, attributes: Attributes) -> None:
    """Restore deleted text, or start suppressing inserted text."""
    change = layout.changes_by_id.get(get_attribute(attributes, "change-id"), "")
    layout.is_suppressed = change == _INSERTION
    layout.write(change)


_INSERTION = "\0"
_TEXT = ElementRole(has_text=True)
_PARAGRAPH = ElementRole(end=lambda layout: layout.write("\n"))
_TEXT_PARAGRAPH = _PARAGRAPH._replace(has_text=True)
_CELL = ElementRole(lambda layout, _: layout.push_frame(), TextLayout.close_cell)
_ROW = ElementRole(end=TextLayout.end_row)
_TABLE = {"p": _PARAGRAPH, "t": _TEXT, "tc": _CELL, "tr": _ROW, "tab": _make_text("\t")}

#: Word, and the drawings, slides and comments of all Office formats.
OFFICE: RoleMap = {
    **_TABLE,
    **dict.fromkeys(["br", "cr"], _make_text("\n")),
    **dict.fromkeys(["del", "moveFrom"], _make_side_text("tracked changes")),
    "instrText": _make_side_text("field code", has_text=True)._replace(end=_close_field_code),
    "delInstrText": _make_side_text("field code", has_text=True),
    "fldChar": ElementRole(_start_field_section),
    "fldSimple": ElementRole(_start_field_section, TextLayout.close_link),
    "hyperlink": _make_link("id", "#"),  # The id of a relationship, which the package's reader resolves.
    "hlink": _make_link("dest"),
    **dict.fromkeys(["docPr", "cNvPr"], _make_attribute_role("description", "title", "descr")),
    "delText": _TEXT,
    "noBreakHyphen": _make_text("-"),
    "gridSpan": ElementRole(
        lambda layout, attributes: _set_cell_property(layout, get_attribute(attributes, "val"), "span")
    ),
    "txbxContent": _make_side_text("text box"),
    "tabs": _make_side_text(""),  # Tab stop definitions, not tab characters.
    "tabLst": _make_side_text(""),
    "rt": _make_side_text("ruby text"),
    "Fallback": _make_side_text(""),  # Duplicate content for older applications.
}
#: A Word document as it was before its tracked changes.
OFFICE_BEFORE: RoleMap = {
    **{name: role for name, role in OFFICE.items() if name not in ("del", "moveFrom")},
    **dict.fromkeys(["ins", "moveTo"], _make_side_text("")),
}
#: Word 2003's single-file XML, which stores notes inline.
WORDML: RoleMap = {
    **OFFICE,
    **dict.fromkeys(["footnote", "endnote"], _make_side_text("footnote")),
    "annotation": ElementRole(_make_named_frame_handler("type"), _close_word_annotation),
}
#: Comments, chart data and properties, with one value per line.
VALUES: RoleMap = {
    "t": _TEXT,
    **dict.fromkeys(["p", "si", "is"], _PARAGRAPH),
    **dict.fromkeys(["text", "v", "lpwstr"], _TEXT_PARAGRAPH),
    **dict.fromkeys(["subject", "description", "keywords", "keyword", "creator"], _TEXT_PARAGRAPH),
    "user-defined": _TEXT_PARAGRAPH,
    "title": _make_side_text("title", has_text=True),
}
#: A pivot table's cached copy of its source data.
PIVOT_CACHE: RoleMap = {**dict.fromkeys(["s", "n"], _make_line("v")), "cacheField": _make_line("name")}
#: Hyperlink targets.
LINKS: RoleMap = {"Relationship": ElementRole(_write_external_target)}
ODF: RoleMap = {
    **dict.fromkeys(["p", "h"], _TEXT_PARAGRAPH),
    **dict.fromkeys(
        ["table-cell", "covered-table-cell"], ElementRole(_start_odf_cell, TextLayout.close_cell)
    ),
    **dict.fromkeys(["header", "header-left", "header-first"], _make_side_text("header")),
    **dict.fromkeys(["footer", "footer-left", "footer-first"], _make_side_text("footer")),
    **dict.fromkeys(["binary-data", "note-citation", "change-info"], _make_side_text("")),
    **dict.fromkeys(["title", "desc"], _make_side_text("description", has_text=True)),
    "table-row": _ROW,
    "s": _make_text(" "),
    "tab": _make_text("\t"),
    "line-break": _make_text("\n"),
    "annotation": _make_side_text("comment", has_text=False),
    "deletion": _make_side_text("tracked changes"),
    "note": _make_side_text("footnote", has_text=False),
    "notes": _make_side_text("speaker notes"),
    "text-box": ElementRole(lambda layout, _: layout.write("\n"), has_text=False),
    "a": ElementRole(_start_odf_link, TextLayout.close_link),
    "ruby-text": _make_side_text("ruby text"),
    **dict.fromkeys(["text", "textarea"], _make_attribute_role("form field", "name", "current-value")),
}
ODF_BEFORE: RoleMap = {
    **ODF,
    **dict.fromkeys(["change", "change-start"], ElementRole(_restore_odf_change)),
    "changed-region": ElementRole(_make_named_frame_handler("id"), _store_change),
    "deletion": ElementRole(),
    "insertion": _make_text(_INSERTION),
    "change-end": _make_suppression_role(False),
}
#: A spreadsheet's text outside its cells.
ODS_EXTRAS: RoleMap = {
    **ODF,
    **dict.fromkeys(["frame", "custom-shape", "rect"], _make_side_text("text box")),
    "tracked-changes": _make_side_text("tracked changes"),
}
HWPX: RoleMap = {
    **_TABLE,
    **dict.fromkeys(["nbSpace", "fwSpace"], _make_text(" ")),
    **dict.fromkeys(["footNote", "endNote"], _make_side_text("footnote")),
    **dict.fromkeys(["memo", "hiddenComment"], _make_side_text("comment")),
    "deleteBegin": _make_suppression_role(True),
    "deleteEnd": _make_suppression_role(False),
    "lineBreak": _make_text("\n"),
    "hyphen": _make_text("-"),
    "cellAddr": ElementRole(
        lambda layout, attributes: _set_cell_property(layout, attributes.get("colAddr", ""), "column")
    ),
    "header": _make_side_text("header"),
    "footer": _make_side_text("footer"),
    "drawText": _make_side_text("text box"),
    "fieldBegin": _make_side_text("comment")._replace(start=_start_hwpx_field),
    "stringParam": ElementRole(_make_named_frame_handler("name"), _close_hwpx_parameter, has_text=True),
    "mainText": _TEXT,
    "subText": _make_side_text("ruby text", has_text=True),
}
HWPX_BEFORE: RoleMap = {
    **HWPX,
    # Inserted text is suppressed, unless it was later deleted.
    **dict.fromkeys(["deleteBegin", "insertEnd"], _make_suppression_role(False)),
    "insertBegin": _make_suppression_role(True),
}
HWPML: RoleMap = {
    "P": _PARAGRAPH,
    "CHAR": _TEXT,
    "CELL": _CELL,
    "ROW": _ROW,
    "LINEBREAK": _make_text("\n"),
    "MAINTEXT": _TEXT,
    "SUBTEXT": _make_side_text("ruby text", has_text=True),
}
