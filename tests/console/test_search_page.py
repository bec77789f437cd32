"""The search page in Chromium, over a real crawl, on SQLite and on Redis with OpenSearch."""

from playwright.sync_api import expect

from tests.console.browser import follow_link
from tests.console.campus import IDS
from tests.console.client import ConsoleClient
from tests.support.site import build_page, generate_words

#: A query that is masked as a phone number, although the pages that it matches contain none.
MASKED_QUERY = "138 0013 8256"


def build_pages():
    pages = {f"/p{n}": build_page(f"dorm 8256 of 0013 in 138 {generate_words(n, 40)}") for n in range(12)}
    pages |= {f"/copy{n}": build_page(f"dorm {generate_words('copy', 400)}") for n in range(45)}
    pages |= {
        "/ko": build_page("2학기 수강 신청 안내", title="Korean"),
        "/zh": build_page("国家奖学金 2024年新闻", title="Chinese"),
        "/fees.csv": (200, {"Content-Type": "text/csv"}, "item,price\nlocker,10\nlaundry,2\n"),
    }
    links = [path for path in pages if path != "/fees.csv"]
    return pages | {"/": build_page('<a href="/fees.csv">Price list</a>', *links)}


def submit_query(tab, query):
    tab.get_by_label("Words to find").fill(query)
    follow_link(tab, "Search", "button")


def test_results_paging_and_logging(tab, make_workspace, start_site, backend_settings):
    workspace = make_workspace(start_site(build_pages()).url, **backend_settings)
    workspace.run_crawl()
    with ConsoleClient(workspace.root) as console:

        def count_searches(**options):
            return {term["keyword"]: term["count"] for term in console.get_json("/popular", **options)}

        tab.goto(console.link.replace("/?", "/find?"))
        submit_query(tab, "dorm")
        expect(tab.locator(".card h2")).to_have_text("13 results")
        follow_link(tab, "Next")
        expect(tab.locator(".card h2")).to_have_text("13 results")
        expect(tab.locator(".rows")).to_contain_text("and 44 more like it")
        follow_link(tab, "Previous")
        for navigate in tab.reload, tab.go_back, tab.go_back, tab.reload:
            navigate()
        follow_link(tab, tab.locator(".hit"))
        tab.go_back()
        tab.get_by_label("Type").select_option("csv")
        follow_link(tab, "Search", "button")
        expect(tab.locator("main")).to_contain_text("Nothing was found")
        assert count_searches() == {"dorm": 1}

        submit_query(tab, "laundry")
        expect(tab.locator(".hit")).to_have_text("Price list (fees.csv)")
        submit_query(tab, "dorm")
        assert console.get_json("/search", q="laundry", type="html") == []
        tab.get_by_label("Type").select_option("")
        submit_query(tab, "absent")
        assert count_searches() == {"dorm": 2, "laundry": 2, "absent": 1}
        assert count_searches(unanswered=True) == {"absent": 1}

        for query, marked in ("수강신청", "수강 신청"), ("獎學金", "奖学金"), ("4年新", "4年新"):
            submit_query(tab, query)
            expect(tab.locator("mark")).to_have_text(marked)

        submit_query(tab, MASKED_QUERY)
        follow_link(tab, "Next")
        expect(tab.locator(".pager")).to_contain_text("11 to 12 of 12")
        assert "**" in tab.get_by_label("Words to find").input_value()
        assert "8256" not in tab.url
        submit_query(tab, IDS[0])
        assert IDS[0] not in tab.url
        assert console.get("/find", q="absent", search="%invalid é").status == 200
        terms = " ".join(count_searches(size=100))
    assert "11**************10" in terms
    for value in IDS[0], MASKED_QUERY:
        assert value not in terms + console.output
        assert not any(
            value.encode() in file.read_bytes() for file in workspace.root.rglob("*") if file.is_file()
        )
