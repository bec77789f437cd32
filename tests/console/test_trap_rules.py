"""The blacklist line suggested for a trap is narrow, and comes with what it would cover."""

import re

from tests.console.client import ConsoleClient
from tests.support.crawling import build_article, get_skip_reasons
from tests.support.servers import wait_until
from tests.support.site import build_page


def serve_department(hit):
    if hit.path == "/":
        return build_article("home", "/dept/staff", "/dept/help/faq/", "/dept/files/mirror/")
    if hit.path == "/dept/staff":
        return build_page("Jo Vance SSN 536-71-4830")
    if hit.path == "/dept/help/faq/faq/":
        return build_page("Al Reyes SSN 412-55-9071", "faq/")
    if hit.path.startswith("/dept/help/faq/"):
        return build_article("faq", "faq/")
    return build_page("Index", "a/", "b/", "c/", "d/") if hit.path.startswith("/dept/files/mirror/") else None


def test_a_loops_rule_spares_the_rest_of_its_department(start_site, make_workspace):
    site = start_site(serve_department)
    space = make_workspace(site.url)
    space.run_crawl()
    traps = space.run_json("stats")["traps"]
    assert len(traps) == 5
    for target in ("/dept/staff", "/dept/help/faq/", "/dept/help/other", "/dept/files/report.pdf"):
        assert [
            trap["pattern"] for trap in traps if re.search(trap["blacklist"][3:], site.url + target)
        ] == []
    for target in get_skip_reasons(space):
        assert any(re.search(trap["blacklist"][3:], site.url + target) for trap in traps), target

    loop_url, covered_url = f"{site.url}/dept/help/faq/faq/faq/", f"{site.url}/dept/help/faq/faq/"
    trap = space.run_json("why", loop_url)["trap"]
    assert trap["pattern"].endswith("/dept/help/faq/faq/**")
    assert trap["blacklist"] in [each["blacklist"] for each in traps]
    assert (trap["covers"]["page_count"], trap["covers"]["finding_count"]) == (1, 1)
    assert [finding["url"] for finding in trap["covers"]["findings"]] == [covered_url]

    for output in (space.run_campus("stats").stdout, space.run_campus("why", loop_url).stdout):
        assert "stored pages: 1; findings: 1" in output
        assert f"us_ssn at {covered_url}" in output

    with ConsoleClient(space.root) as console:
        expected = "covers 1 stored page and 1 finding,"
        assert expected in console.get(f"/pages/{space.run_json('why', loop_url)['id']}").text
        wait_until(lambda: expected in console.get("/").text)
