"""An operator's triage in Chromium, on SQLite and on Redis with OpenSearch."""

from urllib.parse import quote

from playwright.sync_api import expect

from tests.console.browser import PHONE, check_page, click_button, follow_link
from tests.console.client import ConsoleClient
from tests.support.site import build_page, generate_words

FILE_PATH = f"/lab/{quote('获奖名单.csv')}"


def build_leak(name, *serials):
    numbers = " ".join(f"SSN: 536-71-{serial}." for serial in serials)
    return build_page(f"{generate_words(name, 40)} {numbers}", title=name)


def build_pages():
    pages = {
        "/awards": build_leak("Awards", 4830, 4831),
        "/awards?print=1": build_leak("Awards", 4830, 4831),
        "/lab/awards": build_leak("Lab awards", 4830, 4831),
        "/minutes": build_leak("Minutes", 4840),
        "/specimen": build_leak("Specimen", 4850),
        FILE_PATH: (
            200,
            {"Content-Type": "text/csv"},
            "SSN\n" + "".join(f"536-71-{4900 + n}\n" for n in range(9)),
        ),
        "/broken.pdf": (200, {"Content-Type": "application/pdf"}, b"%PDF-1.4 truncated"),
        "/about": build_page(generate_words("About", 40), title="About"),
    }
    return {"/": build_page(generate_words("Home", 40), *pages, title="Home"), **pages}


def test_triage(tab, start_site, make_workspace, backend_settings):
    site = start_site(build_pages())
    workspace = make_workspace(site.url, RETRY_TIMES=0, CAMPUS_FIX_DAYS={"high": 0}, **backend_settings)
    owners = (f"{site.url},Web,web@example.edu", f"{site.url},Press,press@example.edu")
    workspace.append_lines("sites.csv", *owners, f"{site.url}/lab/,Lab,lab@example.edu")
    workspace.run_crawl()
    rows, main = tab.locator(".incidents > li:has(input)"), tab.locator("main")

    def list_paths(state):
        findings = console.get_json("/api/findings", state=state)
        return sorted(finding["url"].removeprefix(site.url) for finding in findings)

    def select_rows(*paths):
        for path in paths:
            tab.get_by_label(f"Select {site.url}{path}", exact=True).check()

    with ConsoleClient(workspace.root) as console:
        tab.goto(console.link)
        follow_link(tab, "Findings")
        expect(rows).to_contain_text(
            ["获奖名单.csv", "the same leak at 2 URLs", "/lab/awards", "/minutes", "/specimen"]
        )
        expect(rows.first).to_contain_text("overdue since")

        # The filter, the download and Back agree with the list.
        tab.get_by_label("Owner").select_option("Press")
        follow_link(tab, "Apply", "button")
        expect(rows).to_have_count(3)
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download the report").click()
        report = download.value.path().read_text("utf-8")
        assert ("/minutes" in report, "/lab/" in report) == (True, False)
        tab.go_back()
        expect(rows).to_have_count(5)
        expect(tab.get_by_label("Owner")).to_have_value("")

        # A page that another operator's decision has outdated changes nothing.
        select_rows("/awards", "/specimen")
        specimen_id = tab.get_by_label(f"Select {site.url}/specimen").get_attribute("value")
        workspace.run_campus("findings", "accept", specimen_id, "--reason", "A specimen")
        tab.get_by_label("Reason").fill("Published with consent")
        click_button(tab, "Accept selected", "Nothing was changed")
        click_button(tab, f"Accept {site.url}/specimen", "Nothing was changed")
        assert list_paths("accepted") == ["/specimen"]
        assert console.post_json(f"/api/findings/{specimen_id}/accept").status == 409
        tab.reload()
        check_page(tab)
        select_rows("/awards")
        tab.get_by_label("Reason").fill("Published with consent")
        tab.get_by_label("Until").fill("2999-03-01")
        click_button(tab, "Accept selected", "Accepted 2 findings")
        expect(rows).to_have_count(3)
        assert list_paths("accepted") == ["/awards", "/awards?print=1", "/specimen"]

        follow_link(tab, "Accepted (2)")
        expect(rows).to_contain_text(["Accepted until 2999-03-01", "A specimen"])
        tab.get_by_label("Select all 2 that match").check()
        click_button(tab, "Reopen selected", "3 findings are open again")

        # One recheck tells a fix, a leak that remains and a failed check apart.
        site.pages["/minutes"], site.pages["/specimen"] = build_leak("Minutes"), (500, {}, "Error")
        follow_link(tab, "Open (5)")
        select_rows("/awards", "/minutes", "/specimen")
        outcome = "Could not tell whether 1 finding is fixed: the server gave an error. Still present: 2."
        click_button(tab, "Recheck selected", f"{outcome} Confirmed fixed: 1.")
        expect(rows.last).to_contain_text("No fix could be confirmed")
        assert list_paths("fixed") == ["/minutes"]
        site.pages["/minutes"] = (500, {}, "Error")
        [fixed] = console.get_json("/api/findings", state="fixed")
        outcome = console.post_json(f"/api/pages/{fixed['page']}/recheck").headers["X-Outcome"]
        assert outcome.startswith(quote("Could not tell"))

        tab.set_viewport_size(PHONE)
        follow_link(tab, rows.nth(1).get_by_role("link", name="US Social Security number"))
        expect(tab.locator(".history li")).to_contain_text(["Opened", "Published with consent", "Reopened"])
        expect(main).to_contain_text("ask search engines to drop")
        click_button(tab, "Accept", "Accepted 2 findings")
        follow_link(tab, "Findings")
        tab.get_by_text("Summary report").click()
        with tab.expect_download() as download:
            tab.get_by_role("button", name="Download the summary").click()
        assert "<polyline" in download.value.path().read_text("utf-8")

        follow_link(tab, "Unread (1)")
        for reason, text in ("corrupt", "/broken.pdf"), ("encrypted", "No unread files match"):
            tab.get_by_label("Reason").select_option(reason)
            follow_link(tab, "Apply", "button")
            expect(main).to_contain_text(text)
        for body in {}, {"ids": []}, {"filter": {"ownr": "Lab"}}, {"filter": {}, "until": "soon"}:
            assert console.post_json("/api/findings/accept", body).status == 400
