"""Clicking through the console in headless Chromium."""

import re

from playwright.sync_api import expect

from tests.console.browser import PHONE, check_page, click_button, follow_link
from tests.console.campus import HOSTILE
from tests.console.client import ConsoleClient
from tests.support.site import build_page

MENU = (
    "Findings",
    "Lists",
    "Search",
    "Link graph",
    "Look up a URL",
    "Traffic",
    "Popular terms",
    "API",
    "Overview",
)


def walk_menu(tab):
    """Every page of the menu with its tabs and filters. Returns their text."""
    texts = []
    for name in MENU:
        follow_link(tab, tab.get_by_label("Main").get_by_role("link", name=name))
        for number in range(tab.locator(".tabs a").count() or 1):
            if number:
                follow_link(tab, tab.locator(".tabs a").nth(number))
            if tab.get_by_role("button", name="Apply").count() and not number:
                follow_link(tab, "Apply", "button")
            texts.append(tab.locator("main").inner_text())
    return "\n".join(texts)


def test_every_page_on_a_phone(tab, console, campus):
    tab.set_viewport_size(PHONE)
    tab.goto(console.link)
    assert "token" not in tab.url
    text = walk_menu(tab)
    for expected in (
        "/map.html",
        "/old-news",
        "example.org",
        "/backup/site.zip",
        "Googlebot",
        "swimming pool",
        "corrupt",
    ):
        assert expected in text
    assert HOSTILE in text
    follow_link(tab, "robots")
    follow_link(tab, f"{campus.www}/intranet/")
    expect(tab.locator("main")).to_contain_text("robots.txt disallows it")
    tab.goto(f"{console.origin}/hosts")
    expect(tab.get_by_role("row")).to_have_count(5)


def test_hostile_text_stays_text(tab, console):
    tab.set_viewport_size(PHONE)
    tab.goto(console.link)
    follow_link(tab, "Search")
    tab.get_by_label("Words to find").fill("quokka")
    follow_link(tab, "Search", "button")
    expect(tab.locator("mark")).to_have_text(["quokka"] * 3)
    for number in range(3):
        follow_link(tab, tab.locator(".hit").nth(number))
        assert tab.locator("h1").inner_text() == HOSTILE or "WWW" in tab.title()
        tab.go_back()
    follow_link(tab, "Link graph")
    tab.get_by_label("Find", exact=True).fill("onfocus")
    tab.keyboard.press("Enter")
    expect(tab.locator(".graph-details h2")).to_have_text(HOSTILE)
    follow_link(tab, "More about this page")
    follow_link(tab, "Chinese resident ID number")
    expect(tab.locator("main")).to_contain_text(
        re.compile(r"Downloads\s*1\s*Addresses\s*1\s*From outside\s*1")
    )


def test_triage(tab, console, campus):
    tab.goto(console.link)
    follow_link(tab, "Findings")
    tab.get_by_label("Owner").select_option("Library")
    follow_link(tab, "Apply", "button")
    click_button(tab, "Accept", "Accepted")
    expect(tab.locator("main")).to_contain_text("No findings match")
    follow_link(tab, "Accepted (1)")
    follow_link(tab, "Korean resident registration number")
    click_button(tab, "Reopen", "open again")
    tab.get_by_label("Reason").fill(HOSTILE)
    click_button(tab, "Accept", "Accepted")
    expect(tab.locator("main")).to_contain_text(HOSTILE)
    check_page(tab)
    click_button(tab, "Reopen", "open again")

    campus.hostile.pages["/fixable"] = build_page("A notice about the awards of this year.", title="Fixable")
    follow_link(tab, "Findings")
    follow_link(tab, f"{campus.hostile.url}/fixable")
    follow_link(tab, "Chinese resident ID number")
    click_button(tab, "Recheck", "Confirmed fixed: 1")
    follow_link(tab, f"{campus.hostile.url}/fixable")
    expect(tab.locator("main")).to_contain_text(re.compile(r"changed\s+200"))


def test_traps_lists_and_orphans(tab, console):
    tab.goto(console.link)
    click_button(tab, "Blacklist", "Added")
    expect(tab.locator("main")).to_contain_text("blacklisted")
    assert (
        console.get_json("/api/status")["traps"][0]["blacklist"]
        in (console.root / "blacklist.txt").read_text()
    )
    follow_link(tab, "Lists")
    follow_link(tab, "Blacklist")
    click_button(tab, "Remove", "Removed")
    assert console.get_json("/api/lists/blacklist") == []
    tab.get_by_label("Entries").fill("a.example\nre:(")
    click_button(tab, "Add", "cannot go in blacklist.txt")
    expect(tab.get_by_label("Entries")).to_have_value("a.example\nre:(")
    follow_link(tab, "Words")
    tab.get_by_label("Entries").fill(f"observatory reopens\n\n{HOSTILE}\n")
    click_button(tab, "Add", "Added")
    check_page(tab)
    assert any("/news/1.html" in each["url"] for each in console.get_json("/api/findings", kind="word"))
    assert console.post_json("/api/lists/words", {"remove": ["observatory reopens", HOSTILE]}).status == 200
    follow_link(tab, "Traffic")
    follow_link(tab, "Orphans")
    tab.get_by_label("Site").first.select_option("127.0.0.3")
    follow_link(tab, "Apply", "button")
    click_button(tab, "Queue all 1", "Queued 1.")


def test_signing_in_by_keyboard_leaves_no_cookie_for_other_ports(tab, console, start_site):
    tab.goto(f"{console.origin}/?token=old")
    expect(tab.get_by_role("alert")).to_contain_text("not this console's token")
    tab.get_by_label("Token").press_sequentially(console.token)
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    for key in "Tab", "Enter", "Tab":
        tab.keyboard.press(key)
    expect(tab.locator(":focus")).to_have_text("Start a crawl")
    tab.get_by_role("link", name="Open incidents").focus()
    with tab.expect_navigation():
        tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("Findings")
    neighbour = start_site({"/": build_page("Another program on this machine")})
    tab.goto(neighbour.url)
    assert neighbour.log[0].headers["Cookie"] is None


def test_a_long_list_and_an_invalid_line(tab, make_workspace):
    made = make_workspace()
    made.append_lines("blacklist.txt", *(f"host{n}.example" for n in range(201)), "re:(")
    with ConsoleClient(made.root) as console:
        tab.goto(console.link.replace("/?", "/lists/blacklist?"))
        for _ in range(2):
            follow_link(tab, "Next")
            expect(tab.locator(".problem")).to_contain_text("re:(")
        expect(tab.locator(".pager")).to_contain_text("201 to 201 of 201")
        click_button(tab, "Remove host0.example", "Removed")
        expect(tab.locator(".pager")).to_contain_text("101 to 200 of 200")
        tab.get_by_label("Text to look for").fill("HOST20")
        follow_link(tab, "Filter", "button")
        expect(tab.locator(".rows .url")).to_have_text(["host200.example", "host20.example"])


def test_an_empty_workspace_and_a_console_that_exits(tab, make_workspace):
    with ConsoleClient(make_workspace().root) as console:
        tab.goto(console.link)
        text = walk_menu(tab)
        for hint in (
            "No crawl has run",
            "Nothing has been checked",
            "Nothing is indexed",
            "No page is",
            "No access log",
        ):
            assert hint in text
    expect(tab.get_by_role("status")).to_contain_text("does not answer")
