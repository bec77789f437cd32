"""A default crawl without extras names its gaps in the command, the summary, the console and the mail."""

from tests.console.client import ConsoleClient
from tests.ocr.pictures import draw_photograph, encode_image
from tests.support.real_sites.docsify import DocsifySite
from tests.support.real_sites.listing import ListingSite
from tests.support.servers import find_free_port, wait_until
from tests.support.site import HTML, build_page, build_redirect, generate_words
from tests.support.smtp import MailServer


def test_a_default_crawl_reports_each_gap(make_workspace, start_site):
    harmless_links = (
        "/missing",
        "/logout",
        "/lecture.mp4",
        "/excluded",
        "/lawn.png",
        "http://outside.invalid/",
    )
    clean_site = start_site(
        {
            "/": build_page(generate_words(1, 60), *harmless_links),
            "/missing": (404, HTML, build_page("Not found", "help/index.html")),
            "/lawn.png": (200, {"Content-Type": "image/png"}, encode_image(draw_photograph())),
            "/robots.txt": (200, {"Content-Type": "text/plain"}, "Sitemap: /removed-sitemap.xml"),
        }
    )
    closed_site = start_site(
        {
            "/": build_page(generate_words(2, 60), "/members") + '<a rel="nofollow" href="/old">old</a>',
            "/members": build_redirect("/login"),
            "/login": build_page(generate_words(3, 60)),
        },
        ["127.0.0.2"],
    )
    with ListingSite("127.0.0.3") as listing, DocsifySite("127.0.0.4") as docsify, MailServer() as smtp:
        seeds = (
            clean_site.url,
            closed_site.url,
            listing.url,
            docsify.url,
            f"http://127.0.0.5:{find_free_port()}",
        )
        workspace = make_workspace(
            *seeds, CAMPUS_PATIENCE=1, CAMPUS_CONTACT="it@example.edu", **smtp.settings
        )
        workspace.append_lines("blacklist.txt", f"{clean_site.url}/excluded")
        workspace.append_lines(
            "settings.py", "import sys", "sys.modules.update(rapidocr=None, playwright=None)"
        )
        assert {row["coverage"] for row in workspace.run_json("coverage")} == {"incomplete"}
        summary = workspace.run_crawl()
        assert workspace.run_json("notify") == []
    coverage = workspace.run_json("coverage")
    assert {row["host"]: {gap["reason"] for gap in row["reasons"]} for row in coverage} == {
        "127.0.0.1": set(),
        "127.0.0.2": {"login", "nofollow"},
        "127.0.0.3": {"robots", "image_only"},
        "127.0.0.4": {"needs_browser"},
        "127.0.0.5": {"host_down"},
    }
    with ConsoleClient(workspace.root) as console:
        assert console.get_json("/api/coverage") == coverage
        wait_until(lambda: "campuscrawl[browser]" in console.get("/").text)
        wait_until(lambda: "campuscrawl[browser]" in console.get("/coverage").text)
    [mail] = smtp.texts
    for text in summary, mail, workspace.run_campus("report").stdout, workspace.run_campus("coverage").stdout:
        for expected in "127.0.0.5", "campuscrawl[browser]", "campuscrawl[ocr]", "CAMPUS_SITES":
            assert expected in text
