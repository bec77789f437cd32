"""Repeat crawls of a site without validators."""

import json

from tests.support.crawling import build_article, get_target
from tests.support.site import HTML, build_page

LEAK = build_page("手机 13920481357", title="Contacts")


def test_unchanged_body_is_reused_until_its_verdict_may_differ(start_site, make_workspace):
    pages = {"/leak": LEAK, "/fixed": LEAK, "/outage": LEAK, "/tagged": build_article("tagged")}
    pages["/plain"] = build_page("A quarterly zebra report")
    pages["/"] = build_article("home", *pages)
    workspace = make_workspace(start_site(pages).url, RETRY_TIMES=0)

    def run_crawl():
        """Return the number of reused pages, and the findings by target."""
        workspace.run_crawl()
        findings = {get_target(each["url"]): each for each in workspace.export_records("findings")}
        return workspace.run_json("stats")["unchanged"], findings

    _, first = run_crawl()
    pages |= {
        "/fixed": build_page("Ask at the office.", title="Contacts"),
        "/outage": (500, HTML, ""),
        "/tagged": (200, {**HTML, "X-Robots-Tag": "noindex"}, pages["/tagged"]),
    }
    reused_count, second = run_crawl()
    assert reused_count == 3  # /, /leak and /plain
    assert second["/leak"]["last_seen"] > first["/leak"]["last_seen"]
    assert (second["/fixed"]["state"], second["/outage"]["unconfirmed"]) == ("fixed", "error")

    pages |= {"/fixed": LEAK, "/outage": LEAK}
    reused_count, third = run_crawl()
    assert reused_count == 4  # also /tagged
    assert {(each["state"], each["unconfirmed"]) for each in third.values()} == {("open", None)}

    workspace.set_settings(CAMPUS_PATTERNS={"animal": "zebra"})
    reused_count, fourth = run_crawl()
    assert (reused_count, fourth["/plain"]["kind"]) == (0, "animal")


def test_feed_of_a_repeat_crawl_has_the_text_of_unchanged_bodies(start_site, make_workspace):
    workspace = make_workspace(start_site({"/": build_page("A quarterly zebra report")}).url)
    workspace.run_crawl()
    workspace.run_crawl("-o", "pages.jsonl")
    assert "zebra" in json.loads((workspace.root / "pages.jsonl").read_text())["text"]
