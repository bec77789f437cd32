"""The demo's campus and logs, with one more site whose every text is hostile."""

import contextlib
from html import escape
from types import SimpleNamespace
from urllib.parse import quote

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.demo import SETTINGS
from campuscrawl.demo.campus import SITE_OWNERS
from campuscrawl.demo.server import serve_campus
from campuscrawl.demo.traffic import generate_access_log, generate_search_log
from campuscrawl.logs import update_exposures
from campuscrawl.logs.importing.importer import import_logs
from campuscrawl.search.log_import import SearchLogImporter
from tests.support.site import SiteServer, build_page, build_redirect
from tests.support.workspace import NO_DELAYS, WorkspaceDriver

HOSTILE = "</title></script>'\"><img src=x onerror=window.hacked=1><script>window.hacked=1</script>{{7*7}}"
HOSTILE_PATH = "/x'onfocus='window.hacked=1?" + quote(HOSTILE)
#: Made up. They are masked alike, so that the two pages named after them share one masked URL.
IDS = ("110199199001010010", "110199199002080010")


def build_hostile_pages():
    title = escape(HOSTILE)
    links = [escape(HOSTILE_PATH), "/moved", "/gone", "/long", "/fixable", *(f"/card?id={id}" for id in IDS)]
    links += ["/first", "/second"]
    return {
        "/": build_page(f'quokka {title} <a href="/long">{title}</a>', *links, title=title),
        HOSTILE_PATH.partition("?")[0]: build_page(f"quokka {title} 身份证号 {IDS[0]}", "/gone", title=title),
        # The two pages above have high-severity findings, so they store no text to search.
        "/first": build_page(f"quokka {title} opening hours", title=title),
        "/second": build_page(f"quokka {title} term dates", title=title),
        "/moved": build_redirect("/long"),
        "/long": build_page("quokka " + "W" * 3000, title="\u202e" + "W" * 900),
        "/fixable": build_page(f"A notice about the awards of this year. 身份证号 {IDS[1]}", title="Fixable"),
        "/card": lambda hit: build_page("wombat", title=f"Card {IDS.index(hit.get_parameter('id'))}"),
    }


@contextlib.contextmanager
def crawl_campus(root):
    with serve_campus() as origins, SiteServer(build_hostile_pages(), ["127.0.0.4"]) as hostile:
        seeds = [f"{origin}/" for origin in (*origins.values(), hostile.url)]
        workspace = WorkspaceDriver(
            root, seeds, {**SETTINGS, **NO_DELAYS, "CAMPUS_POPULAR_EXCLUDED": ["bus"]}
        )
        workspace.append_lines(
            "sites.csv", *(f"{origins[n]},{who},{n}@example.edu" for n, who in SITE_OWNERS.items())
        )
        workspace.append_lines(
            "sites.csv", f"{hostile.url},<img src=x onerror=window.hacked=1>,x@example.edu"
        )
        workspace.run_crawl()
        logs = {origin: generate_access_log(name, origins) for name, origin in origins.items()}
        logs[hostile.url] = "".join(
            f'203.0.113.9 - - [02/Mar/2026:09:00:00 +0000] "GET {path} HTTP/1.1" 200 9 "{referer}" "-"\n'
            for path, referer in [
                (HOSTILE_PATH, f"{hostile.url}/"),
                ("/", f"https://www.baidu.com/s?wd={quote(HOSTILE)}"),
                ("/backup/<script>window.hacked=1</script>", "-"),
            ]
        )
        hostile_search = "2026-03-02 09:15:01,120 [INFO] - {word: <img src=x>, total: 0, category: all}\n"
        with WorkspaceContext(workspace.config) as project:
            for origin, lines in logs.items():
                (root / "access.log").write_text(lines, "utf-8")
                import_logs(project.config, [str(root / "access.log")], origin)
            update_exposures(project.config, project.store)
            (root / "search.log").write_text(generate_search_log() + hostile_search, "utf-8")
            SearchLogImporter(project.store, project.config).import_file(root / "search.log")
        yield SimpleNamespace(workspace=workspace, hostile=hostile, **origins)
