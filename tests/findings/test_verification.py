"""Control requests, persistence, stored text and pipelines, through the installed commands."""

import asyncio
import contextlib
import itertools
import signal
from zlib import crc32

from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.timestamps import format_timestamp, parse_timestamp
from tests.findings.outage_site import (
    CSV_PATH,
    HTML_PATH,
    JSON_PATH,
    LEAK_PATHS,
    NUMBERS,
    TITLE,
    CaseSite,
    render_leaks,
    render_page,
)
from tests.support.crawling import build_article, get_skip_reasons, get_stored_pages, get_target
from tests.support.servers import wait_until
from tests.support.site import HTML, build_page

LEAK = build_page(f"Mara Quill 身份证号 {NUMBERS[0]} hepatitis", title="Awards")
CSV = {"Content-Type": "text/csv"}


def get_states(space):
    return {get_target(f["url"]): (f["state"], f["unconfirmed"]) for f in space.export_records("findings")}


def edit_records(space, table, edit):
    with contextlib.closing(open_store(space.config)) as store:
        records = list(store.scan_records(table))
        large_fields = store.get(table, [record["id"] for record in records], table.large_fields)
        assert (
            store.write([WriteOperation("put", table, edit(r | large_fields[r["id"]])) for r in records])
            == []
        )


def test_an_unrecognised_page_closes_after_three_days(start_site, make_workspace):
    def move_pending_time(days):
        def edit_finding(finding):
            key, since = finding["pending"]
            return finding | {"pending": [key, format_timestamp(parse_timestamp(since) - days * 86400)]}

        edit_records(space, FINDINGS, edit_finding)

    pages = {"/": build_article("home", "/same", "/varying"), "/same": LEAK, "/varying": LEAK}
    space = make_workspace(start_site(pages).url)
    space.run_crawl()
    pages |= {"/same": build_article("unrelated"), "/varying": build_article("unrelated")}
    space.run_crawl()
    move_pending_time(2.9)
    space.run_crawl()
    assert get_states(space) == dict.fromkeys(["/same", "/varying"], ("open", "replaced"))
    move_pending_time(0.2)
    pages["/varying"] = build_article("another outage")
    space.run_crawl()
    assert get_states(space) == {"/same": ("fixed", None), "/varying": ("open", "replaced")}


def test_restored_leak_is_detected_and_failed_checks_record_a_reason(start_site, make_workspace):
    bodies = [LEAK]

    def serve_static_file(hit):
        headers = {**HTML, "Last-Modified": "Mon, 05 Jan 2026 10:00:00 GMT"}
        return (304, {}, "") if hit.headers["If-Modified-Since"] else (200, headers, bodies[-1])

    pages = {"/": build_article("home", "/leak"), "/leak": serve_static_file}
    site = start_site(pages)
    space = make_workspace(site.url, CAMPUS_PATIENCE=0)
    for body, state in (LEAK, "open"), (build_page("Mara Quill", title="Awards"), "fixed"), (LEAK, "open"):
        bodies.append(body)
        space.run_crawl()
        assert get_states(space) == {"/leak": (state, None)}
    pages["/robots.txt"] = "User-agent: *\nDisallow: /leak"
    space.run_crawl()
    assert get_states(space) == {"/leak": ("open", "robots")}
    site.stop_listening()
    space.run_crawl()
    assert get_states(space) == {"/leak": ("open", "unreachable")}


def test_a_control_request_is_polite_unconditional_and_survives_a_kill(
    start_site, make_workspace, backend_settings
):
    is_stalled = []

    async def serve_sibling(hit):
        if is_stalled and "/n/1" in site.list_targets() and not hit.headers["If-None-Match"]:
            is_stalled.clear()
            await asyncio.sleep(60)
        return (
            (304, {}, "")
            if hit.headers["If-None-Match"]
            else (200, {**HTML, "ETag": '"1"'}, build_article(2))
        )

    pages = {
        "/": build_article("home", "/n/1", "/n/2", "/n/3"),
        "/n/1": LEAK,
        "/n/2": serve_sibling,
        "/n/3": build_article(3),
    }
    site = start_site(pages)
    space = make_workspace(site.url, DOWNLOAD_DELAY=0.2, CAMPUS_LEASE_SECONDS=2, **backend_settings)
    space.run_crawl()
    pages |= {"/n/1": None, "/robots.txt": "User-agent: *\nDisallow: /n/3"}
    site.log.clear()
    for signal_number in signal.SIGINT, signal.SIGKILL:
        is_stalled.append(True)
        worker = space.start_worker()
        wait_until(lambda: not is_stalled)
        worker.send_signal(signal_number)
        worker.wait(50)
        assert "Traceback" not in worker.log.read_text()
        assert get_states(space) == {"/n/1": ("open", None)}
    space.run_crawl(workers=2)
    assert get_states(space) == {"/n/1": ("fixed", None)}
    last_leak_request = max(index for index, hit in enumerate(site.log) if hit.target == "/n/1")
    assert ("/n/2", 200) in [(hit.target, hit.status) for hit in site.log[last_leak_request:]]
    assert "/n/3" not in site.list_targets()
    assert site.get_min_interval() >= 0.18


def test_findings_of_format_version_1_are_verified(make_workspace):
    prose = {
        HTML_PATH: "admissions research people alumni library scholarship awards committee congratulates "
        "winners objections heard until friday copyright example university rights reserved college road",
    }
    formats = {HTML_PATH: "html", CSV_PATH: "csv", JSON_PATH: "json"}

    def convert_to_version_1(finding):
        path = get_target(finding["url"])
        terms = [crc32(term.encode()) for term in prose.get(path, "").split()]
        look = {"title": TITLE * (path == HTML_PATH), "format": formats.get(path, "xlsx"), "length": 300,
                "asks_password": False, "signs": [], "terms": terms, "planted": False}  # fmt: skip
        return {name: value for name, value in finding.items() if name != "signature"} | {"look": look}

    with CaseSite(["cleaned", "deleted", "outage"]) as site:
        space = make_workspace(*site.seeds)
        space.run_crawl()
        edit_records(space, FINDINGS, convert_to_version_1)
        edit_records(space, PAGES, lambda record: record | {"signature": None})
        outage = render_page(TITLE, "<p>Wartungsarbeiten bis sechs Uhr</p>")
        site.overrides = {
            "cleaned": lambda hit: render_leaks(None).get(hit.target),
            "deleted": lambda hit: hit.target in LEAK_PATHS and (404, HTML, ""),
            "outage": lambda hit: hit.target in LEAK_PATHS and outage,
        }
        space.run_crawl()
        assert {key[:2]: finding["state"] for key, finding in site.get_findings(space).items()} == {
            (name, path): "open" if name == "outage" else "fixed"
            for name in site.hosts
            for path in LEAK_PATHS
        }


def test_a_confidential_page_stores_no_text_and_keeps_its_word_finding(start_site, make_workspace):
    head = '<meta name="description" content="hepatitis patients">'
    content = f"<a href='/'>hepatitis</a> 身份证号 {NUMBERS[0]}</p><p>quibble</p><p>zorblax"
    pages = {"/": build_article("home", "/leak"), "/leak": build_page(content, title="Laureates", head=head)}
    space = make_workspace(start_site(pages).url)
    space.append_lines("words.txt", "quibble")
    space.run_crawl("-o", "feed.jsonl")
    assert get_stored_pages(space)["/leak"]["text"] is None
    assert "/leak" in space.run_campus("search", "Laureates", "--json").stdout
    exports = [space.run_campus("export", name).stdout for name in ("pages", "links", "findings")]
    assert "hepatitis" not in "".join([*exports, (space.root / "feed.jsonl").read_text()])

    def get_word_findings():
        return [(f["state"], f["count"]) for f in space.run_json("findings") if f["kind"] == "word"]

    space.append_lines("words.txt", "zorblax")
    assert get_word_findings() == [("open", 1)]
    space.run_crawl()
    assert get_word_findings() == [("open", 2)]
    pages["/leak"] = build_page("<a href='/'>hepatitis</a>", title="Laureates")
    space.run_crawl()
    assert {finding["state"] for finding in space.run_json("findings")} == {"fixed"}
    assert "hepatitis" in get_stored_pages(space)["/leak"]["text"]


def test_referer_carries_only_the_origin_to_another_origin(start_site, make_workspace):
    other = start_site({"/": build_article("other"), "/x": build_article("x"), "/y": build_article("y")})
    path = f"/view?id={NUMBERS[0]}"
    site = start_site(
        {
            "/": build_article("home", path),
            path: build_article("view", f"{other.url}/x", "/own"),
            "/own": "ok",
        }
    )
    space = make_workspace(site.url, other.url)
    space.run_crawl()
    (space.root / "plain.py").write_text(
        "import scrapy\n"
        "class Plain(scrapy.Spider):\n"
        f"    name, start_urls = 'plain', ['{site.url}{path}']\n"
        "    def parse(self, response):\n"
        f"        yield response.follow('{other.url}/y')\n"
    )
    space.set_settings(SPIDER_MODULES=["plain"])
    space.run_crawl(spider="plain")
    referers = {hit.target: hit.headers["Referer"] for hit in site.log + other.log}
    assert [referers[target] for target in ("/x", "/y", "/own")] == [f"{site.url}/"] * 2 + [site.url + path]


PIPELINES = """
from copy import deepcopy
from scrapy.exceptions import DropItem

class Copying:
    def process_item(self, item):
        return {**deepcopy(item), "team": "x"}

class Dropping:
    def process_item(self, item):
        if item["url"].endswith("/dropped"):
            raise DropItem("unwanted")
        return {**item}
"""


def test_pipelines_that_copy_or_drop_items_lose_no_finding(start_site, make_workspace):
    pages = {"/": build_article("home", "/kept", "/dropped"), "/kept": LEAK, "/dropped": LEAK}
    space = make_workspace(start_site(pages).url, ITEM_PIPELINES={"own.Copying": 25, "own.Dropping": 500})
    (space.root / "own.py").write_text(PIPELINES)
    space.run_crawl()
    with contextlib.closing(open_store(space.config)) as store:
        assert {get_target(p["url"]): p["team"] for p in store.scan_records(PAGES)} == {
            "/": "x",
            "/kept": "x",
        }
    assert get_skip_reasons(space) == {"/dropped": "dropped_by_pipeline"}
    assert get_states(space) == dict.fromkeys(["/kept", "/dropped"], ("open", None))
    del pages["/dropped"]
    space.run_crawl()
    assert get_states(space) == {"/kept": ("open", None), "/dropped": ("fixed", None)}


def test_a_seed_feed_and_a_body_under_status_500_are_scanned(start_site, make_workspace):
    item = f"<item><title>Awards</title><description>身份证号 {NUMBERS[0]}</description></item>"
    feed = 200, {"Content-Type": "application/rss+xml"}, f"<rss version='2.0'><channel>{item}</channel></rss>"
    pages = {
        "/": build_article("home", "/a", "/b"),
        "/a": (500, HTML, LEAK),
        "/b": build_article("b"),
        "/feed": feed,
    }
    site = start_site(pages)
    space = make_workspace(site.url, f"{site.url}/feed", RETRY_TIMES=0)
    space.run_crawl()
    assert get_states(space).keys() == {"/feed", "/a"}
    pages["/b"] = (500, HTML, LEAK)
    space.run_crawl()
    assert get_states(space) == dict.fromkeys(["/feed", "/a", "/b"], ("open", None))
    assert get_stored_pages(space)["/b"]["status"] == 200


def test_a_file_behind_an_expiring_token_is_one_finding(start_site, make_workspace):
    tokens, current = itertools.count(), {"number": NUMBERS[0]}

    def serve_file(hit):
        is_valid = hit.get_parameter("token") == current["token"]
        number = current["number"] if hit.get_parameter("id") == "7" else NUMBERS[1]
        return (200, CSV, f"name,身份证号\nMara Quill,{number}\n") if is_valid else (403, HTML, "")

    def serve_home(hit):
        return build_article("home", *(f"/download?id={n}&token={current['token']}" for n in (7, 8)))

    space = make_workspace(start_site({"/": serve_home, "/download": serve_file}).url)

    def crawl_with_new_token():
        current["token"] = f"t{next(tokens)}"
        space.run_crawl()
        return sorted(
            (f["url"].split("&")[0], f["state"], f["id"], f["news_at"])
            for f in space.export_records("findings")
        )

    first = crawl_with_new_token()
    assert [finding[1] for finding in first] == ["open", "open"]
    assert crawl_with_new_token() == first
    assert crawl_with_new_token() == first
    current["number"] = ""
    assert [finding[1] for finding in crawl_with_new_token()] == ["fixed", "open"]


def test_a_replaced_home_page_on_a_healthy_site_is_a_defacement(make_workspace):
    with CaseSite(["defaced"]) as site:
        space = make_workspace(*site.seeds)
        space.run_crawl()
        site.overrides = {
            "defaced": lambda hit: hit.path == "/" and build_page("Your security is a joke", title="Hi")
        }
        for state in "open", "fixed":
            space.run_crawl()
            assert site.get_findings(space)["defaced", "/", "defacement"]["state"] == state
            site.overrides = {}
