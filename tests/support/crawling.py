"""Helpers for the tests that run real crawls."""

from urllib.parse import urlsplit

from tests.support.site import build_page, generate_words


def get_target(url):
    parts = urlsplit(url)
    return parts.path + "?" * bool(parts.query) + parts.query


def get_stored_pages(workspace):
    return {get_target(record["url"]): record for record in workspace.export_records("pages")}


def get_skip_reasons(workspace):
    return {get_target(record["url"]): record["reason"] for record in workspace.export_records("skipped")}


def build_article(name, *links, **options):
    return build_page(generate_words(name), *links, title=generate_words(f"title {name}", 3), **options)


def build_tree_page(size, hit):
    """Return a page of the tree /0 to /`size`-1, in which each page links to five children and to /0."""
    if not hit.path[1:].isdigit():
        return None
    number = int(hit.path[1:])
    children = [f"/{child}" for child in range(5 * number + 1, min(5 * number + 6, size))]
    return build_article(f"{hit.host} {number}", *children, "/0")


def install_fake_resolver(workspace, **addresses):
    """Resolve a name by its first label in `addresses`. Any other name fails without a DNS query."""
    workspace.append_lines(
        "settings.py",
        "import socket",
        "def _resolve(host, port, family=0, type=0, proto=0, flags=0, real=socket.getaddrinfo):",
        f"    host = {addresses!r}.get(host.partition('.')[0], host)",
        "    return real(host, port, family, type, proto, socket.AI_NUMERICHOST)",
        "socket.getaddrinfo = _resolve",
    )
