"""The link reports and the traffic pages in Chromium, after two crawls of a site that decays."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from campuscrawl.urls import parse_url
from tests.console.browser import click_button, follow_link
from tests.console.campus import IDS
from tests.console.client import ConsoleClient
from tests.logs.samples import make_line
from tests.support.site import RawResponse, SiteServer, build_page, build_redirect, generate_words
from tests.support.workspace import WorkspaceDriver

SOURCE_COUNT = 103


def build_pages():
    pages = {
        f"/p{n}": build_page(generate_words(n, 40), "/hub", "/gone", f"http://outside.example/{n}")
        for n in range(SOURCE_COUNT)
    }
    pages |= {path: build_page(generate_words(path, 40)) for path in ("/hub", "/dies", "/fails", "/notice")}
    pages |= {
        "/away": build_redirect("http://elsewhere.example/"),
        "/login": build_redirect("/private/"),
        "/moved": build_redirect("/dies"),
    }
    return pages | {
        "/": build_page("Home", *pages),
        "/robots.txt": (200, {"Content-Type": "text/plain"}, "User-agent: *\nDisallow: /private/\n"),
        "/old/roster": build_page(f"身份证号 {IDS[0]}"),
        "/old/plan": build_page(generate_words("plan", 40)),
    }


@pytest.fixture(scope="module")
def decayed(tmp_path_factory):
    with SiteServer(build_pages()) as site:
        workspace = WorkspaceDriver(tmp_path_factory.mktemp("decayed"), [site.url], {"RETRY_TIMES": 0})
        workspace.run_crawl()
        site.pages |= {"/dies": RawResponse(b""), "/fails": (500, {}, "Error")}
        workspace.run_crawl()
        lines = [make_line(path) for path in ("/old/roster", "/old/plan", "/private/x")]
        lines.append(make_line("/notice", day=7, referer=f"{site.url}/"))
        (workspace.root / "access.log").write_text("".join(lines))
        workspace.run_campus("logs", "import", "access.log", "--site", site.url)
        with ConsoleClient(workspace.root) as console:
            yield SimpleNamespace(site=site, workspace=workspace, console=console)


def open_page(tab, console, path):
    tab.goto(console.link.replace("/?", f"{path}?"))
    tab.locator("main:not([data-pending])").wait_for()


def find_row(tab, url):
    return tab.locator("tbody tr").filter(has=tab.locator("td:first-child a:first-child", has_text=url))


def collect_two_pages(tab, links):
    """Return the texts of `links` on this page and the next, which is the last."""
    texts = links.all_inner_texts()
    follow_link(tab, "Next")
    expect(tab.get_by_role("link", name="Next")).to_have_count(0)
    return sorted(texts + links.all_inner_texts())


def test_reports_follow_the_latest_fetch(tab, decayed):
    url = decayed.site.url
    open_page(tab, decayed.console, "/graph/broken")
    expect(tab.locator("tbody tr")).to_have_count(4)
    expect(find_row(tab, f"{url}/fails")).to_contain_text("500")
    broken = decayed.workspace.run_json("graph", "broken")
    assert broken == decayed.console.get_json("/api/graph/broken")
    assert {row["url"].removeprefix(url): (row["status"], row["reason"]) for row in broken} == {
        "/gone": (404, None),
        "/dies": (None, "dropped"),
        "/moved": (None, "dropped"),
        "/fails": (500, "server_error"),
    }
    follow_link(tab, "Redirects")
    expect(find_row(tab, f"{url}/away")).to_contain_text("out of scope")
    expect(find_row(tab, f"{url}/login")).to_contain_text("robots")
    expect(tab.locator("main")).not_to_contain_text(re.compile("no (answer|response)"))


def test_linking_pages_and_skipped_urls_have_pagers(tab, decayed):
    url = decayed.site.url
    sources = sorted(f"{url}/p{n}" for n in range(SOURCE_COUNT))
    open_page(tab, decayed.console, "/graph/broken")
    follow_link(tab, "and 100 more")
    assert collect_two_pages(tab, tab.locator(".rows a")) == sources
    follow_link(tab, f"{url}/p99")
    follow_link(tab, f"{url}/hub")
    card = tab.locator(".card", has_text="Linked from")
    assert collect_two_pages(tab, card.locator(".rows a")) == [f"{url}/", *sources]
    hub = decayed.console.get_json(f"/api/pages/{parse_url(f'{url}/hub').id}", all_sources=True)
    assert len(hub["linked_from"]) == SOURCE_COUNT + 1
    open_page(tab, decayed.console, "/skipped")
    skipped = sorted(skip["url"] for skip in decayed.workspace.export_records("skipped"))
    assert collect_two_pages(tab, tab.locator("td:first-child a")) == skipped
    assert len(decayed.console.get_json("/api/skipped", offset=100)) == len(skipped) - 100


def test_chart_has_a_bar_for_each_day(tab, decayed):
    open_page(tab, decayed.console, "/traffic")
    bars = tab.locator(".chart").first.locator("g title").all_text_contents()
    assert [int(bar.split()[1]) for bar in bars] == [3, 0, 0, 0, 1]
    assert ": 0 requests" in decayed.console.get("/api/traffic", format="html").text.partition("Hours")[0]


def test_finding_from_a_recheck_has_exposure(tab, decayed):
    decayed.site.pages["/notice"] = build_page(f"身份证号 {IDS[1]}")
    open_page(tab, decayed.console, "/traffic")
    follow_link(tab, "Referer graph")
    tab.get_by_label("Find", exact=True).fill("notice")
    tab.keyboard.press("Enter")
    follow_link(tab, "More about this page")
    tab.get_by_role("button", name="Recheck").click()
    follow_link(tab, "Chinese resident ID number")
    expect(tab.locator("main")).to_contain_text(re.compile(r"Downloads\s*1\s*Addresses\s*1"))
    open_page(tab, decayed.console, "/traffic/exposure")
    expect(tab.locator("tr", has_text="/notice")).to_contain_text(re.compile(r"2026-03-0\d~ 2026-03-0\d"))


def test_orphans_show_their_scan(tab, decayed):
    open_page(tab, decayed.console, "/traffic/orphans")
    outcomes = tab.locator("td:nth-child(3) .badge")
    expect(outcomes).to_have_text(["not scanned"] * 3)
    click_button(tab, "Queue all 3", "Queued 3")
    expect(outcomes).to_have_text(["queued"] * 3)
    decayed.workspace.run_crawl()
    tab.reload()
    expect(outcomes).to_have_text(["clean", "findings", "skipped"])
    expect(find_row(tab, "/old/roster")).to_contain_text("Chinese resident ID number")
    orphans = decayed.workspace.run_json("logs", "orphans")
    assert orphans == decayed.console.get_json("/api/traffic/orphans")
    assert [orphan["scan_detail"] for orphan in orphans] == [[], ["cn_id"], ["robots"]]
