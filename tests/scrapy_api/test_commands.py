"""`scrapy shell`, `fetch` and `parse` fetch what was asked, politely, and change no queue, store or mail."""

from functools import partial

import pytest

from tests.scrapy_api.project import BlockedResponse, run_scrapy
from tests.support.crawling import build_article, build_tree_page
from tests.support.servers import wait_until
from tests.support.site import build_page, build_redirect
from tests.support.smtp import MailServer

TITLE = "Requested title"
PAGES = {
    "/robots.txt": "User-agent: *\nDisallow: /private",
    "/moved": build_redirect("/target"),
    "/target": build_page("Reference CASE-123456", "/child", "/private", title=TITLE),
    "/child": build_article("child", "/grandchild"),
    "/private": build_page(title=TITLE),
}
COMMANDS = {
    "shell": ["shell", "-c", "response and response.css('title::text').get()"],
    "fetch": ["fetch"],
    "fetch-campus": ["fetch", "--spider", "campus"],
    "parse-campus": ["parse", "--spider", "campus"],
    "parse-campus-pipelines": ["parse", "--spider", "campus", "--pipelines"],
    "parse-campus-depth": ["parse", "--spider", "campus", "-d", "2"],
    "parse-ordinary": ["parse", "--spider", "ordinary"],
    "parse-ordinary-depth": ["parse", "--spider", "ordinary", "-d", "2"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_command_fetches_only_the_requested_url(start_site, create_project, command):
    site = start_site(PAGES)
    project = create_project(f"{site.url}/seed", DOWNLOAD_DELAY=0.3)
    output = run_scrapy(project, *COMMANDS[command], f"{site.url}/moved").stdout
    expected = ["/robots.txt", "/moved", "/target", *(["/child"] if command.endswith("depth") else [])]
    assert [hit.target for hit in site.log] == expected
    assert site.get_min_interval() >= 0.28
    # `parse` prints the items of the last depth only; the campus spider's title comes from its pipelines.
    if not command.startswith("parse-campus") and not command.endswith("depth"):
        assert TITLE in output
    if command.startswith("parse"):
        assert f"{site.url}/{'grandchild' if command.endswith('depth') else 'child'}" in output


@pytest.mark.parametrize("command", ["shell", "fetch", "parse-campus"])
def test_command_obeys_robots_txt(start_site, create_project, command):
    site = start_site(PAGES)
    project = create_project(f"{site.url}/seed")
    result = run_scrapy(project, *COMMANDS[command], f"{site.url}/private")
    assert [hit.target for hit in site.log] == ["/robots.txt"]
    assert "robots" in result.stderr


def test_commands_leave_an_unfinished_crawl_unchanged(start_site, create_project, spider_name):
    blocked = BlockedResponse(build_article("blocked", "/last"))
    site = start_site(
        {**PAGES, "/": build_article("home", "/blocked"), "/blocked": blocked, "/last": build_article("last")}
    )
    with MailServer() as mail:
        project = create_project(
            f"{site.url}/",
            DOWNLOAD_DELAY=0.2,
            CAMPUS_PATTERNS={"case_number": r"CASE-\d{6}"},
            CAMPUS_FALLBACK_EMAIL="owner@example.edu",
            **mail.settings,
        )
        blocked.kill_worker(project.start_worker(spider=spider_name))
        stored_pages = project.export_records("pages")
        for command in (["shell", "-c", "1"], ["fetch"], ["parse", "--pipelines", "-d", "2"]):
            site.log.clear()
            run_scrapy(project, *command, "--spider", spider_name, f"{site.url}/target")
            assert site.list_targets() == (["/target", "/child"] if "parse" in command else ["/target"])
        assert project.export_records("pages") == stored_pages
        assert project.export_records("findings") == []
        assert mail.envelopes == []

        # The queue has gained nothing, and the seen-set does not hold the URL that the commands fetched.
        site.log.clear()
        site.pages |= {"/last": build_article("last", "/target"), "/child": build_article("child")}
        project.run_crawl(spider=spider_name)
        assert [path for path in site.list_targets() if path != "/"] == [
            "/blocked",
            "/last",
            "/target",
            "/child",
        ]
        assert bool(mail.envelopes) == (spider_name == "campus")


def test_commands_share_the_delay_with_a_running_crawl(start_site, create_project, frontier_settings):
    site = start_site(lambda hit: PAGES.get(hit.path) or partial(build_tree_page, 5000))
    project = create_project(f"{site.url}/0", DOWNLOAD_DELAY=0.4, **frontier_settings)
    worker = project.start_worker()
    wait_until(lambda: len(site.list_targets()) > 1)
    # Limits are kept for each spider, so an ordinary spider does not share the campus crawl's.
    for command in ("shell", "fetch", "parse-campus"):
        run_scrapy(project, *COMMANDS[command], f"{site.url}/moved")
    assert worker.poll() is None
    assert [path for path in site.list_targets() if not path[1:].isdigit()] == ["/moved", "/target"] * 3
    assert site.get_min_interval() >= 0.38
