"""One crawl from end to end."""

import json
import os
import pty
import subprocess

import pytest

from tests.support.crawling import build_article, get_skip_reasons, get_stored_pages, install_fake_resolver
from tests.support.servers import find_free_port
from tests.support.site import HTML, build_page, build_redirect
from tests.support.workspace import BIN

MADE_UP_ID = "110199200003071234"


def test_small_site_is_crawled_end_to_end(start_site, make_workspace, backend_settings):
    def serve_cookie_redirect(hit):
        return (
            build_article("gate")
            if "pass=1" in hit.headers.get("Cookie", "")
            else build_redirect("/gate", Set_Cookie="pass=1")
        )

    links = [
        "/a",
        "/a#x",
        "/a?utm_source=x",
        "http://[",
        "/private/x",
        "/banned",
        "/missing",
        "/copy",
        "/out",
    ]
    more_links = [
        "/gate",
        "/order?a=1&b=2",
        "/noindex",
        "/nofollow",
        "/tagged",
        "/loop1",
        "mailto:a@example.edu",
    ]
    site = start_site(
        {
            "/robots.txt": "User-agent: *\nDisallow: /private/",
            "/": build_article("home", *links, *more_links)
            + '<a rel="nofollow" href="/ad">x</a><iframe src="/frame">',
            "/a": build_article("a", "deep", head='<base href="/folder/">'),
            "/copy": build_article("a", "deep", head='<base href="/folder/">'),
            "/folder/deep": build_article("deep"),
            "/frame": build_article("frame"),
            "/out": build_redirect("http://elsewhere.example/away"),
            "/gate": serve_cookie_redirect,
            "/order?a=1&b=2": build_redirect("/order?b=2&a=1"),
            "/order?b=2&a=1": build_article("order"),
            "/loop1": build_redirect("/loop2"),
            "/loop2": build_redirect("/loop1"),
            "/noindex": build_page(
                f"身份证号 {MADE_UP_ID}", head='<meta name="campuscrawl" content="noindex">'
            ),
            "/nofollow": build_article(
                "nofollow", "/unfollowed", head='<meta name="robots" content="nofollow">'
            ),
            "/tagged": (200, {**HTML, "X-Robots-Tag": "none"}, build_article("tagged", "/untagged")),
        }
    )
    workspace = make_workspace(site.url, CAMPUS_CONTACT="help@example.edu", **backend_settings)
    workspace.append_lines("blacklist.txt", f"{site.url}/banned", "re:(")
    output = workspace.run_crawl("-L", "DEBUG", "-O", "feed.jsonl")

    pages = get_stored_pages(workspace)
    assert {target: record["status"] for target, record in pages.items() if record["status"] != 200} == {
        "/missing": 404, "/out": 302, "/loop1": 302, "/loop2": 302,
    }  # fmt: skip
    assert {target for target, record in pages.items() if record["status"] == 200} == {
        "/", "/a", "/copy", "/folder/deep", "/frame", "/gate", "/order?b=2&a=1",
        "/noindex", "/nofollow", "/tagged",
    }  # fmt: skip
    assert get_skip_reasons(workspace) == {
        "/private/x": "robots", "/banned": "blacklisted", "/away": "out_of_scope",
        "/ad": "nofollow", "/unfollowed": "nofollow", "/untagged": "nofollow",
    }  # fmt: skip
    assert pages["/copy"]["duplicate_of"] == f"{site.url}/a"
    assert pages["/noindex"]["text"] is pages["/tagged"]["text"] is None
    assert [(f["url"], f["kind"]) for f in workspace.export_records("findings")] == [
        (f"{site.url}/noindex", "cn_id")
    ]
    assert {
        "source": f"{site.url}/",
        "target": f"{site.url}/ad",
        "text": "x",
        "nofollow": True,
    } in workspace.export_records("links")

    assert site.log[0].target == "/robots.txt"
    assert [target for _, target in site.list_repeated_requests()] == ["/gate"]
    assert site.list_targets().index("/folder/deep") > site.list_targets().index("/frame")
    deep_headers = next(hit.headers for hit in site.log if hit.target == "/folder/deep")
    assert (deep_headers["From"], deep_headers["Referer"]) == ("help@example.edu", f"{site.url}/a")
    assert deep_headers["User-Agent"].startswith("campuscrawl/")
    assert "text/html" in deep_headers["Accept"]

    assert "blacklist.txt line" in output
    feed = (workspace.root / "feed.jsonl").read_text()
    assert len(feed.splitlines()) == len(pages)
    assert MADE_UP_ID not in output + feed
    assert workspace.run_json("why", f"{site.url}/folder/deep")["path"] == [
        site.url + p for p in ("/", "/a", "/folder/deep")
    ]
    assert f"blacklisted: {site.url}/banned" in workspace.run_campus("why", f"{site.url}/banned").stdout
    stats = workspace.run_json("stats")
    assert (stats["state"], stats["pages"], stats["skipped"]["nofollow"]) == ("finished", len(pages), 3)


def test_discovered_host_with_a_local_address_is_skipped(start_site, make_workspace):
    site = start_site(lambda hit: build_article(hit.host, f"http://inner.campus.test:{site.port}/inner"))
    workspace = make_workspace(f"http://www.campus.test:{site.port}/", f"*.campus.test:{site.port}")
    install_fake_resolver(workspace, www="127.0.0.1", campus="127.0.0.1", inner="127.0.0.1")
    workspace.run_crawl()
    assert {hit.host for hit in site.log} == {"www.campus.test", "campus.test"}
    assert get_skip_reasons(workspace) == {"/inner": "local_address"}


def test_linked_subdomain_is_suggested_as_a_seed(start_site, make_workspace):
    site = start_site({"/": build_article("home", "http://lab.campus.test/", "http://other.test/")})
    workspace = make_workspace(f"http://www.campus.test:{site.port}/")
    install_fake_resolver(workspace, www="127.0.0.1")
    workspace.run_crawl()
    assert workspace.run_json("stats")["suggested_seeds"] == ["lab.campus.test"]


def test_pipeline_error_skips_only_its_page(start_site, make_workspace):
    site = start_site(
        {
            "/": build_article("home", "/bad", "/good"),
            "/bad": build_article("bad"),
            "/good": build_article("good"),
        }
    )
    workspace = make_workspace(site.url, ITEM_PIPELINES={"settings.FailingPipeline": 500}, LOG_ENABLED=False)
    workspace.append_lines(
        "settings.py",
        "class FailingPipeline:",
        "  def process_item(self, item):",
        "    assert 'bad' not in item['url']",
        "    return item",
    )
    workspace.run_crawl()
    assert (set(get_stored_pages(workspace)), get_skip_reasons(workspace)) == (
        {"/", "/good"},
        {"/bad": "error"},
    )


@pytest.mark.parametrize(
    ("seeds", "settings", "cause"),
    [
        ([], {}, "no usable seed"),
        (["http://127.0.0.1:9/"], {"DOWNLOAD_DELAY": "soon"}, "DOWNLOAD_DELAY must be a number"),
        (["http://127.0.0.1:9/"], {"CAMPUS_IP_DELY": 1}, "Did you mean CAMPUS_IP_DELAY"),
        (["http://127.0.0.1:9/"], {"CAMPUS_SITES": {"a.example": {"delay": -1}}}, "delay cannot be -1"),
        (["http://127.0.0.1:9/"], {"REDIS_URL": "redis://:hunter22@127.0.0.1:{}"}, "Redis at 127.0.0.1"),
        (["http://127.0.0.1:9/"], {"ELASTICSEARCH_URL": "http://a:hunter22@127.0.0.1:{}"}, "127.0.0.1"),
    ],
)
def test_invalid_configuration_gives_a_one_line_error(make_workspace, seeds, settings, cause):
    workspace = make_workspace(
        *seeds, **{k: v.format(find_free_port()) if k.endswith("URL") else v for k, v in settings.items()}
    )
    (line,) = workspace.run_crawl(status=1).splitlines()
    assert cause in line
    assert "hunter22" not in line
    doctor_result = subprocess.run(
        [BIN / "campus", "doctor"], cwd=workspace.root, capture_output=True, text=True
    )
    assert doctor_result.returncode
    assert cause in doctor_result.stdout + doctor_result.stderr


def test_terminal_shows_a_progress_line(start_site, make_workspace):
    site = start_site({"/": build_article("home", "/a"), "/a": build_article("a")})
    workspace = make_workspace(site.url, DOWNLOAD_DELAY=0.5)
    master_fd, slave_fd = pty.openpty()
    subprocess.run([BIN / "scrapy", "crawl", "campus"], cwd=workspace.root, stderr=slave_fd, check=True)
    os.close(slave_fd)
    with os.fdopen(master_fd, "rb", buffering=0) as terminal:
        assert (
            b" pages, " in terminal.read(65536).partition(b"Crawl 1 after")[0].rpartition(b"starts crawl")[2]
        )


def test_csv_export_has_a_bom_and_escapes_formulas(start_site, make_workspace):
    workspace = make_workspace(start_site({"/": build_page("中文", title="=1+1")}).url)
    workspace.run_crawl()
    text = workspace.run_campus("export", "pages", "--format", "csv").stdout
    assert text.startswith("\ufeffurl,status,title,text")
    assert ",200,'=1+1,中文" in text


def test_demo_runs_twice_in_one_directory(tmp_path):
    for _ in range(2):
        output = subprocess.run(
            [BIN / "campus", "demo"], cwd=tmp_path, capture_output=True, text=True, check=True
        )
    assert "calendar?month=*" in output.stdout
    findings_json = subprocess.check_output(
        [BIN / "campus", "findings", "--json"], cwd=tmp_path / "campus-demo"
    )
    assert {"cn_id", "kr_rrn", "mobile", "hidden_link"} <= {
        finding["kind"] for finding in json.loads(findings_json)
    }


def test_labelled_value_is_masked_in_urls_that_contain_it(start_site, make_workspace):
    home = build_page("护照号码 E84201957", "/visa/E84201957/", "http://elsewhere.example/E84201957")
    site = start_site(
        {"/": home, "/visa/E84201957/": build_article("visa", "/next"), "/next": build_article("next")}
    )
    workspace = make_workspace(site.url)
    for _ in range(2):
        workspace.run_crawl()
        exports = [
            workspace.export_records(record_type) for record_type in ("pages", "links", "skipped", "findings")
        ]
        assert [len(records) for records in exports] == [3, 3, 1, 1]
        assert "E84201957" not in json.dumps(exports)


def test_values_in_image_urls_link_credentials_and_headers_are_not_stored(start_site, make_workspace):
    number, password = "110105198203120029", "Tr0ub4dor3"
    body = f'<img src="/photos/{number}.jpg"><a href="http://admin:{password}@db.example/">tool</a>'
    site = start_site({"/": (200, {"Content-Type": "text/html", "ETag": f'"{number}"'}, body)})
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    assert {finding["kind"] for finding in workspace.export_records("findings")} == {"cn_id", "secret"}
    stored_bytes = b"".join(path.read_bytes() for path in workspace.root.glob("data/*.sqlite*"))
    assert b"db.example" in stored_bytes
    # The picture is fetched for OCR, and a fetched URL is kept in the unindexed `address` of its own record.
    address_field = f'"address":"{site.url}/photos/{number}.jpg"'.encode()
    assert number.encode() not in stored_bytes.replace(address_field, b"")
    assert password.encode() not in stored_bytes


def test_page_behind_a_reload_stub_or_a_redirect_cycle_is_stored(start_site, make_workspace):
    stub = (
        200,
        {"Content-Type": "text/html", "Set-Cookie": "a=b"},
        '<meta http-equiv=refresh content="0;url=/">',
    )
    site = start_site(
        {
            "/": lambda hit: build_article("home", "/p?b=1&a=2") if hit.headers["Cookie"] else stub,
            "/p?b=1&a=2": build_redirect("/q"),
            "/q": build_redirect("/p?a=2&b=1"),
            "/p?a=2&b=1": build_article("inner", "/last"),
            "/last": build_article("last"),
        }
    )
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    statuses = {target: page["status"] for target, page in get_stored_pages(workspace).items()}
    assert statuses == {"/": 200, "/p?a=2&b=1": 200, "/q": 302, "/last": 200}
