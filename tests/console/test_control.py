"""Starting, pausing and looking into a crawl from Chromium, on each back end."""

import os
import re
import signal
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.console.browser import PHONE, check_page, click_button, follow_link
from tests.console.client import ConsoleClient
from tests.support.servers import wait_until
from tests.support.site import build_page, generate_words

ROBOTS = "User-agent: *\nDisallow: /s\nDisallow: /staff/\nAllow: /staff/open\nDisallow: /*.bak$\n"


@contextmanager
def serve_console(workspace):
    """Yield a console. On exit, kill the workers that it has started, which would outlive it."""
    with ConsoleClient(workspace.root) as console:
        try:
            yield console
        finally:
            for lock in workspace.root.glob("data/workers-campus/*.lock"):
                with suppress(ProcessLookupError):
                    os.killpg(os.getpgid(int(lock.stem.split("-")[-2])), signal.SIGKILL)


def read_lookup_page(tab, console, url):
    tab.goto(f"{console.origin}/why?url={url}")
    tab.locator("#main").wait_for()
    return tab.locator("#main").inner_text()


def test_a_crawl_from_start_to_stop(tab, make_workspace, start_site, backend_settings):
    def build_response(hit):
        if hit.path == "/robots.txt":
            return ROBOTS
        links = [f"/{directory}/{n}" for directory in ("news", "old") for n in range(20)]
        return (
            build_page(generate_words(hit.path, 60), *links, "/staff/list") if "." not in hit.path else None
        )

    site = start_site(build_response)
    workspace = make_workspace(DOWNLOAD_DELAY=1, **backend_settings)
    workspace.append_lines("blacklist.txt", f"{site.url}/old/")
    with serve_console(workspace) as console:

        def get_status():
            return console.get_json("/api/status")

        def get_trace(path):
            return console.get_json("/api/why", url=site.url + path)

        tab.set_viewport_size(PHONE)
        tab.goto(console.link)
        click_button(tab, "Start a crawl", "no usable seed")
        console.post_json("/api/lists/seeds", {"add": [site.url]})
        assert get_trace("/")["outcome"] == "queued"
        assert "robots.txt has not been read" in read_lookup_page(tab, console, f"{site.url}/staff/x")
        follow_link(tab, "Overview")
        click_button(tab, "Start a crawl", "has started")
        assert "already running" in console.post_json("/api/start").json["detail"]
        expect(tab.locator(".heading .badge").first).to_have_text("running")
        wait_until(lambda: get_status()["skipped"].get("blacklisted") == 20 and get_trace("/").get("status"))
        expect(tab.locator("figcaption")).to_contain_text("peak")
        expect(pause_button := tab.get_by_role("button", name="Pause 127.0.0.1")).to_be_visible()
        assert (box := pause_button.bounding_box())["x"] + box["width"] <= PHONE["width"]
        click_button(tab, "Pause 127.0.0.1", "Paused 127.0.0.1")
        click_button(tab, "Pause the cluster", "Paused until")
        assert (get_status()["state"], get_status()["rate"]) == ("paused", 0)

        waiting_path = next(
            f"/news/{n}" for n in range(19, -1, -1) if f"/news/{n}" not in site.list_targets()
        )
        assert "It is queued" in read_lookup_page(tab, console, site.url + waiting_path)
        assert "It is unknown" in read_lookup_page(tab, console, f"{site.url}/staff/open")
        assert "Disallow: /staff/\n" in read_lookup_page(tab, console, f"{site.url}/staff/unlinked")
        assert "Disallow: /*.bak$" in workspace.run_campus("why", f"{site.url}/a.bak").stdout
        assert f"{site.url}/old/" in get_trace("/old/1")["detail"]
        console.post_json("/api/lists/blacklist", {"remove": [f"{site.url}/old/"]})
        text = read_lookup_page(tab, console, f"{site.url}/old/1")
        assert "no longer applies" in text
        assert "blacklisted" not in text
        wait_until(lambda: "blacklisted" not in get_status()["skipped"])

        console.post_json("/api/lists/blacklist", {"add": [f"{site.url}/news/", "re:/old/1"]})
        follow_link(tab, "Overview")
        click_button(tab, "Resume the cluster", "Resumed. 127.0.0.1 stays paused")
        click_button(tab, "Resume 127.0.0.1", "Resumed 127.0.0.1")
        wait_until(lambda: get_status()["skipped"].get("blacklisted", 0) > 11)
        status = get_status()
        assert max(count for _, count in status["samples"]) <= status["pages"]
        assert status["rate"] < 1.5
        click_button(tab, "Pause the cluster", "Paused until")
        assert get_trace("/old/1")["detail"] == "re:/old/1"
        click_button(tab, "Stop", "stopping")
        expect(tab.get_by_role("button", name="Continue the crawl")).to_be_visible()
        click_button(tab, "Resume the cluster", "No worker is running")
        expect(tab.get_by_role("status")).not_to_contain_text("Resumed")
        check_page(tab)


def test_a_failed_start_and_a_closed_window(tab, make_workspace, start_site):
    site, opens_at = start_site({"/": build_page("Home")}), datetime.now(UTC) + timedelta(hours=2)
    window = f"{opens_at:%H:%M}-{opens_at + timedelta(hours=1):%H:%M}"
    workspace = make_workspace(
        site.url, CAMPUS_TIME_ZONE="UTC", CAMPUS_WINDOWS=[window], CAMPUS_CA_CERTS="ca.pem"
    )
    with serve_console(workspace) as console:
        tab.goto(console.link)
        click_button(tab, "Start a crawl", "CAMPUS_CA_CERTS must be an existing file")
        workspace.set_settings(CAMPUS_CA_CERTS="")
        click_button(tab, "Start a crawl", "The crawl window is closed")
        expect(tab.locator(".heading")).to_contain_text(f"nothing is fetched until {opens_at:%Y-%m-%d %H:%M}")
        status = workspace.run_json("stats")
        assert (status["state"], status["rate"], status["seconds_left"]) == ("waiting", 0, None)
        assert 'campus_crawl_state{state="waiting"} 1' in console.get("/metrics").text
        assert not site.log


def test_the_watch_is_started_shown_and_stopped(tab, make_workspace, start_site):
    site = start_site({"/": build_page("Home", "/news"), "/news": build_page(generate_words("news", 60))})
    workspace = make_workspace(site.url, CAMPUS_WATCH_INTERVAL=2)
    with serve_console(workspace) as console:
        tab.goto(console.link)
        click_button(tab, "Start the watch", "The watch has started")
        expect(tab.locator("#watch li", has_text="Pages in the sweep").locator("b")).to_have_text("2")
        assert "campus_watch_pages 2.0" in console.get("/metrics").text
        assert re.search(r"Stalest page +\d+ s", workspace.run_campus("stats").stdout)
        click_button(tab, "Stop", "stopping")
        expect(tab.get_by_role("button", name="Start the watch")).to_be_visible()
        assert "as a source of new URLs" in read_lookup_page(tab, console, site.url)
        assert "Next check: 20" in workspace.run_campus("why", f"{site.url}/news").stdout
