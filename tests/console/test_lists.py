"""The Lists pages, signing in and the language switch, in Chromium."""

from playwright.sync_api import expect

from tests.console.browser import check_page, click_button, follow_link
from tests.console.client import ConsoleClient


def test_lists_in_one_session(tab, make_workspace):
    workspace = make_workspace("https://www.example.edu/", CAMPUS_LANGUAGE="zh")
    (workspace.root / "blacklist.txt").write_text("staff area\nmail.example.edu\n")
    (workspace.root / "words.txt").write_bytes(b"casino\n" + "在线赌场\n".encode("gbk"))
    (workspace.root / "sites.csv").write_text("site,room,owner,email\na.example.edu,101,A,a@example.edu\n")
    with ConsoleClient(workspace.root) as console:
        tab.goto(f"{console.origin}/~{'0' * 16}/lists/seeds?match=a%26b")
        tab.get_by_label("令牌").fill(console.token)
        follow_link(tab, "进入控制台", "button")
        assert tab.url.endswith("/lists/seeds?match=a%26b")
        tab.get_by_label("条目").fill("http//127.0.0.1/")
        click_button(tab, "添加", "URL 应以 http://")
        tab.get_by_label("语言").select_option("ko")
        expect(tab.locator("h1")).to_have_text("목록")
        tab.get_by_label("언어").select_option("en")
        expect(tab.locator("html")).to_have_attribute("lang", "en")

        outcomes = {
            "HTTPS://www.example.edu": "https://www.example.edu/ is already in the list.",
            " \n ": "No entry was given",
            "b.example.edu\nB.example.edu": "Added b.example.edu. b.example.edu is already in the list.",
        }
        for text, outcome in outcomes.items():
            tab.get_by_label("Entries").fill(text)
            click_button(tab, "Add", outcome)
        assert workspace.run_json("seeds", "list") == ["https://www.example.edu/", "b.example.edu"]
        assert "already" in workspace.run_campus("seeds", "add", "b.example.edu").stderr
        expect(tab.locator(".problem")).to_have_count(0)
        follow_link(tab, "Blacklist")
        expect(tab.locator(".problem")).to_contain_text("line 1 (staff area) is left out")
        follow_link(tab, "Words")
        expect(tab.locator(".problem")).to_contain_text("words.txt is not Unicode")
        for path in "/", "/findings", "/why?url=a.example", "/find?q=a", "/api/findings", "/api/report":
            assert console.get(path).status == 200, path
        assert "words.txt is not Unicode" in workspace.run_crawl(status=1)

        follow_link(tab, "Owners")
        tab.get_by_text("Edit", exact=True).click()
        tab.locator("details").get_by_label("Owner").fill("<img src=x>, B")
        click_button(tab, "Save", "Saved")
        tab.locator("form.card").get_by_label("Site").fill("*")
        tab.locator("form.card").get_by_label("Mail addresses").fill("all@example.edu")
        click_button(tab, "Add", "Saved")
        expect(tab.locator("summary")).to_have_count(2)
        check_page(tab)
        rows = ["site,room,owner,email", 'a.example.edu,101,"<img src=x>, B",a@example.edu']
        assert (workspace.root / "sites.csv").read_text().splitlines() == [*rows, "*,,,all@example.edu"]
        tab.get_by_text("Edit", exact=True).first.click()
        click_button(tab, "Remove *", "Removed *")
        assert (workspace.root / "sites.csv").read_text().splitlines() == rows

        for path in "//127.0.0.2/", "/%5C127.0.0.2/":
            reply = console.send_anonymous(path, {"Accept": "text/html"}, token=console.token)
            assert reply.headers["Location"].startswith("/~")
            assert "action=" not in console.send_anonymous(path).text
