"""Extraction of a page's text, links and directives from a single parse."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_encoding, http_content_type_encoding, to_unicode

from campuscrawl.reading.directives import parse_refresh_target, parse_revisit_after, parse_robots_directives
from campuscrawl.reading.document import Document, Part, UnreadPart
from campuscrawl.reading.html.attachments import is_captcha_page, iter_scripted_downloads
from campuscrawl.reading.html.handlers import HANDLER_ATTRIBUTES, add_handler_links, add_menu_links
from campuscrawl.reading.html.links import LinkCollector
from campuscrawl.reading.html.nesting import limit_parse_cost
from campuscrawl.reading.html.non_rendered_text import Attributes, build_parts, iter_attributes, iter_fields
from campuscrawl.reading.html.resources import list_images, list_resources
from campuscrawl.reading.html.scripts import find_redirects
from campuscrawl.reading.html.text import ElementIndex, extract_text, index_elements, insert_markers
from campuscrawl.reading.html.visibility import VisibilityChecker
from campuscrawl.reading.misdecoding import is_misdecoded
from campuscrawl.urls import NormalizedUrl

_URL_ATTRIBUTE_BY_TAG = {"frame": "src", "iframe": "src", "embed": "src", "object": "data"}
#: The `rel` values of the `link` elements that lead to a document. The last one is WordPress's REST API.
_DOCUMENT_RELATIONS = frozenset(
    (
        "alternate",
        "next",
        "prev",
        "previous",
        "first",
        "last",
        "up",
        "index",
        "contents",
        "https://api.w.org/",
    )
)
_SCANNED_SELECTOR = ",".join(
    f"[{name}]" for name in ("title", "aria-label", "pdfsrc", "data-href", *HANDLER_ATTRIBUTES)
)
#: The content of these elements is markup that the parser does not add to the tree.
_INERT_TAGS = ("noframes", "noembed", "iframe", "template")
_NON_TEXT_TAGS = ("script", "style", "title", "textarea", *_INERT_TAGS)
_RELOAD = re.compile(rb"""http-equiv=["']?refresh|location\.reload""", re.I)
_MAX_STUB_BYTES = 1000
_NOSCRIPT_END = re.compile(rb"(?=</noscript)", re.I)


def read_html(body: bytes, url: NormalizedUrl | None, content_type: str = "", agent: str = "") -> Document:
    """Parse the HTML `body`.

    `url` is None for a local file. `agent` is the crawler's name in robots meta tags.
    """
    # Servers declare Latin-1 by default, whatever the page contains.
    header = None if http_content_type_encoding(content_type) == "cp1252" else content_type
    encoding = html_encoding(header, body, url=url.href if url else None)
    source = body if encoding == "utf-8" else to_unicode(body, encoding).encode()
    document = _parse_page(source.removeprefix(b"\xef\xbb\xbf"), url, encoding, agent)
    if is_misdecoded(document.text):
        document.unread.append(UnreadPart("corrupt", f"the text, which is not valid {encoding}"))
    # A refresh to another URL is a link, so a refresh in a page without links is a reload.
    if len(body) < _MAX_STUB_BYTES and not document.links:
        document.is_reload_stub = bool(_RELOAD.search(source))
    return document


def _build_tree(markup: bytes) -> tuple[LexborHTMLParser, ElementIndex]:
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    return tree, index_elements(tree)


def _parse_page(
    source: bytes,
    url: NormalizedUrl | None,
    encoding: str,
    agent: str,
    parent_links: LinkCollector | None = None,
) -> Document:
    document = Document("html")
    markup = limit_parse_cost(source)
    if isinstance(markup, UnreadPart):
        document.unread.append(markup)
        return document
    tree, elements = _build_tree(markup)
    # With scripts enabled, `</noscript>` ends an unclosed iframe. Lexbor parses as if they were disabled.
    if any("</noscript" in node.text(deep=False).lower() for node in elements["iframe"]):
        closed_markup = limit_parse_cost(_NOSCRIPT_END.sub(b"</iframe>", markup))
        tree, elements = (
            (tree, elements) if isinstance(closed_markup, UnreadPart) else _build_tree(closed_markup)
        )
    scanned_nodes = [(node, node.attributes) for node in tree.css(_SCANNED_SELECTOR) + elements["area"]]
    image_attributes = [node.attributes for node in elements["img"]]
    attribute_maps = [attributes for _, attributes in scanned_nodes] + image_attributes
    base = next(filter(None, (node.attributes.get("href") for node in elements["base"])), None)
    links = parent_links or LinkCollector(url, base, encoding)

    titles = [" ".join(node.text(deep=False).split()) for node in elements["title"]]
    if titles and not _is_child_of(elements["title"][0], "svg"):
        document.title = titles.pop(0)
    document.scripts = [script for node in elements["script"] if (script := node.text(deep=False))]
    document.resources = list_resources(elements, links)
    document.images = list_images(image_attributes, links)
    document.has_password_field = any(
        _get_attribute(node, "type") == "password" for node in elements["input"]
    )
    meta_values = _read_meta_tags(document, elements["meta"], links, agent)
    field_texts = list(iter_fields(elements))
    styles = [node.text(deep=False) for node in elements["style"]]
    inert_markup = "<br>".join(
        part for tag in _INERT_TAGS for node in elements[tag] for part in _get_inert_markup(node) if part
    )
    insert_markers(elements)
    for tag in _NON_TEXT_TAGS:
        for node in elements[tag]:
            for child in node.iter(include_text=True):
                child.decompose()

    code = _read_links(document, elements, attribute_maps, links)
    add_handler_links(scanned_nodes, links)
    add_menu_links(elements["select"], links)
    if links.outbound:
        visibility = VisibilityChecker(styles, document.scripts)
        hidden = {link.url.id: link for node, link in links.outbound if visibility.is_hidden(node)}
        document.hidden_links = list(hidden.values())
    document.parts += build_parts(
        meta=meta_values + titles,
        comment=(node.comment_content or "" for node in elements["-comment"]),
        field=field_texts,
        script=code,
        attribute=iter_attributes(source, attribute_maps, links.scanned_hrefs),
    )
    text = extract_text(tree, elements)
    document.parts.insert(0, Part(text))
    if inert_markup and parent_links is not None:
        document.parts += build_parts(markup=[inert_markup])
    elif inert_markup:
        links.outbound.clear()
        fragment = _parse_page(inert_markup.encode(), url, encoding, agent, links)
        document.parts += [Part(part.text, "markup", visible=False) for part in fragment.parts if part.text]
        document.unread += fragment.unread
    if is_captcha_page(document.title, text, url, has_field=bool(elements["input"])):
        document.unread.append(UnreadPart("captcha"))
    document.links = list(links.by_id.values())
    return document


def _read_meta_tags(
    document: Document, meta_nodes: list[LexborNode], links: LinkCollector, agent: str
) -> list[str]:
    """Set the fields of `document` from `meta_nodes`, and return the values that have no field."""
    other_values = []
    for node in meta_nodes:
        attributes = node.attributes
        content = attributes.get("content")
        if not content:
            continue
        name = attributes.get("name") or attributes.get("http-equiv") or attributes.get("property") or ""
        name = name.strip().lower()
        if name in ("robots", "x-robots-tag", agent.lower() or "robots"):
            document.directives |= parse_robots_directives([content], agent)
        elif name == "refresh":
            # A refresh in noscript applies only to clients without JavaScript, so it is not a redirect.
            links.add_href(
                parse_refresh_target(content), None if _is_child_of(node, "noscript") else "redirect"
            )
        elif name == "revisit-after":
            document.revisit_after = parse_revisit_after(content)
        elif name == "description" and not document.description:
            document.description = " ".join(content.split())
        elif name not in ("viewport", "content-type"):
            other_values.append(f"{name}: {content}")
    return other_values


def _read_links(
    document: Document, elements: ElementIndex, attribute_maps: list[Attributes], links: LinkCollector
) -> list[str]:
    """Add the page's links to `links`, and return its script sources, including event handlers."""
    links.add_anchors(elements["a"] + elements["area"])
    for tag, attribute in _URL_ATTRIBUTE_BY_TAG.items():
        for node in elements[tag]:
            links.add_href(node.attributes.get(attribute), element=node)
    for node in elements["param"]:
        if _get_attribute(node, "name") in ("src", "url", "filename"):
            links.add_href(node.attributes.get("value"))
    for node in elements["link"]:
        rel = _get_attribute(node, "rel")
        if rel == "canonical" and not document.canonical:
            href = node.attributes.get("href")
            document.canonical = link.url if href and (link := links.build_link(href)) else None
        elif (
            not _DOCUMENT_RELATIONS.isdisjoint(rel.split()) and "stylesheet" not in rel and "icon" not in rel
        ):
            links.add_href(node.attributes.get("href"))
    onload_handlers = [handler for node in elements["body"] if (handler := node.attributes.get("onload"))]
    code = document.scripts + onload_handlers
    for redirect in find_redirects(code):
        links.add_href(redirect.href, None if redirect.conditional else "redirect")
    for attributes in attribute_maps:
        if handler := attributes.get("onclick"):
            code.append(handler)
        if file := attributes.get("pdfsrc"):
            links.add_href(file, "attachment")
    for href in iter_scripted_downloads("\n".join(code + links.scanned_hrefs)):
        links.add_href(href, "attachment")
    return code


def _get_inert_markup(node: LexborNode) -> list[str]:
    if node.tag == "template":
        return [(node.html or "").partition(">")[2].removesuffix("</template>")]
    return [node.text(deep=False), node.attributes.get("srcdoc") or ""]


def _is_child_of(node: LexborNode, tag: str) -> bool:
    return node.parent is not None and node.parent.tag == tag


def _get_attribute(node: LexborNode, attribute: str) -> str:
    return (node.attributes.get(attribute) or "").strip().lower()
