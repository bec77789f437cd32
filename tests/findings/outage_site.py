"""A department site with one leak in each format, served on as many loopback hosts as a test has cases."""

import json
from functools import cache

from tests.support.files import build_xlsx
from tests.support.site import HTML, SiteServer, generate_words

NUMBERS = ["110105199003071239", "440304198811230054", "320102199507154425"]
NAMES = ["Mara Quill", "Tobin Ashe", "Ines Varga"]
TITLE = "Scholarship awards"
INTRODUCTION = "<p>The committee congratulates the winners.</p><p>Objections are heard until Friday.</p>"
HTML_PATH, CSV_PATH, JSON_PATH, XLSX_PATH = LEAK_PATHS = (
    "/app/notice/1", "/app/export.csv", "/app/api/roster", "/app/download?id=1",
)  # fmt: skip
ARTICLE_PATHS = ("/app/notice/2", "/app/notice/3", "/about")


def render_page(title, content, links=()):
    menu = "".join(f"<li>{name}</li>" for name in ("Admissions", "Research", "People", "Alumni", "Library"))
    anchors = "".join(f'<li><a href="{link}">{generate_words(link, 3)}</a></li>' for link in links)
    footer = "<p>Copyright Example University, all rights reserved.</p><p>College Road, Springfield</p>"
    return (
        f"<html><head><title>{title}</title></head><body><img src=/logo.png><ul>{menu}</ul>"
        f"<h1>{title}</h1>{content}<ul>{anchors}</ul>{footer}</body></html>"
    )


def get_rows(numbers=NUMBERS):
    """Return the roster; without its ID column if `numbers` is None."""
    if numbers is None:
        return [["name", "amount"], *([name, "500"] for name in NAMES)]
    return [["name", "身份证号", "amount"], *([*pair, "500"] for pair in zip(NAMES, numbers, strict=True))]


def render_table(rows):
    return f"<table>{''.join('<tr>' + ''.join(f'<td>{cell}' for cell in row) for row in rows)}</table>"


def render_leaks(numbers=NUMBERS):
    rows = get_rows(numbers)
    records = {"code": 0, "msg": "ok", "data": [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]}
    return {
        HTML_PATH: (200, HTML, render_page(TITLE, INTRODUCTION + render_table(rows))),
        CSV_PATH: (200, {"Content-Type": "text/csv"}, "".join(",".join(row) + "\n" for row in rows)),
        JSON_PATH: (200, {"Content-Type": "application/json"}, json.dumps(records, ensure_ascii=False)),
        XLSX_PATH: (200, {"Content-Type": "application/octet-stream"}, build_xlsx(rows)),
    }


def get_title(path):
    return TITLE if path == HTML_PATH else generate_words(f"title {path}", 3)


@cache
def get_healthy_pages():
    pages = {
        path: render_page(get_title(path), f"<p>{generate_words(path, 30)}</p>") for path in ARTICLE_PATHS
    }
    home = render_page(get_title("/"), f"<p>{generate_words('home')}</p>", [*LEAK_PATHS, *ARTICLE_PATHS])
    return {"/": home, **pages, **render_leaks()}


class CaseSite(SiteServer):
    """Serves each of `case_names` on its own host. `overrides` maps a name to a function of the Hit.

    The function returns a response, or None for the healthy page.
    """

    def __init__(self, case_names):
        self.hosts = {name: f"127.0.0.{number}" for number, name in enumerate(case_names, 1)}
        self.names = {host: name for name, host in self.hosts.items()}
        self.overrides = {}
        super().__init__(self._get_response, list(self.names))
        self.seeds = [self.get_host_url(host) for host in self.names]

    def get_findings(self, workspace):
        """Return the workspace's findings by case name, path and kind."""
        return {(*self._split_url(each), each["kind"]): each for each in workspace.export_records("findings")}

    def get_pages(self, workspace):
        return {self._split_url(each): each for each in workspace.export_records("pages")}

    def _split_url(self, record):
        return self.names[record["host"]], record["url"].removeprefix(self.get_host_url(record["host"]))

    def _get_response(self, hit):
        override = self.overrides.get(self.names[hit.host])
        if hit.path in ("/robots.txt", "/sitemap.xml"):
            return None
        return (override and override(hit)) or get_healthy_pages().get(hit.target)
