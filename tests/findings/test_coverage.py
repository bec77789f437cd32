"""Coverage: the verdict for each kind of stored record, and every place that shows it."""

from selectolax.lexbor import LexborHTMLParser

from campuscrawl.findings import compute_coverage, list_unread
from campuscrawl.findings.localization import MessageCatalog
from campuscrawl.findings.report import build_report, render_report
from campuscrawl.findings.unread import collapse_pictures
from campuscrawl.lists.owners import OwnerRegistry
from campuscrawl.store.protocol import WriteOperation
from campuscrawl.store.tables import PAGES, SKIPPED


def build_page(host, path="/", **fields):
    url = f"http://{host}{path}"
    page = {"id": url, "url": url, "host": host, "status": 200, "format": "html", "unread": None, "crawl": 2}
    return WriteOperation("put", PAGES, page | {"fetched_at": "2026-03-02T00:00:00Z"} | fields)


def build_skip(host, path, reason, **fields):
    url = f"http://{host}{path}"
    skip = {"id": url, "url": url, "host": host, "reason": reason, "crawl": 2, "at": "2026-03-03T00:00:00Z"}
    return WriteOperation("put", SKIPPED, skip | fields)


def get_gaps(coverage):
    assert all((row["coverage"] == "incomplete") == bool(row["reasons"]) for row in coverage)
    return {row["host"]: {gap["reason"]: gap["count"] for gap in row["reasons"]} for row in coverage}


def test_only_hidden_content_is_a_gap(store):
    writes = [
        build_page("clean"),
        build_page("clean", "/missing", status=404, unread="image_only"),
        build_page("clean", "/old", status=301, redirect="http://elsewhere/"),
        build_page("clean", "/linked-twice"),
        build_skip("clean", "/linked-twice", "nofollow"),
        build_skip("clean", "/logout", "action"),
        build_skip("clean", "/edit", "interface"),
        build_skip("clean", "/private", "blacklisted"),
        build_skip("clean", "/lecture.mp4", "media"),
        build_skip("clean", "/sitemap.xml", "bad_sitemap", detail="it has status 404"),
        build_skip("elsewhere", "/", "out_of_scope"),
        build_skip("excluded", "/", "blacklisted"),
        build_page("alias", status=301, redirect="http://clean/"),
        build_page("moved", status=301, redirect="http://elsewhere/"),
        build_page("empty", status=404),
        build_skip("down", "/", "host_down"),
        build_page("queued"),
        build_page("scanned", crawl=0),
        build_page("gaps"),
        build_skip("gaps", "/", "outage"),
        build_page("gaps", "/members", status=302, redirect="http://sso/login?next=members"),
        build_page("gaps", "/staff", status=401),
        build_page("gaps", "/file", status=403, unread="login"),
        build_page("gaps", "/denied", status=403),
        build_page("gaps", "/broken", status=500),
        build_page("gaps", "/big", unread="too_large"),
        build_skip("gaps", "/big", "too_large"),
        build_page("gaps", "/custom", unread="new_unread_reason"),
        build_skip("gaps", "/other", "new_skip_reason"),
        build_skip("gaps", "/scan.PNG", "media"),
    ]
    assert store.write(writes) == []
    coverage = compute_coverage(store, ["clean", "unvisited"], {"queued": 7, "clean": 0})
    assert get_gaps(coverage) == {
        "alias": {},
        "clean": {},
        "down": {"host_down": 1},
        "empty": {"no_pages": 1},
        "gaps": {"login": 3, "forbidden": 1, "server_error": 1, "outage": 1, "too_large": 1, "image_only": 1,
                 "new_unread_reason": 1, "new_skip_reason": 1},
        "moved": {"no_pages": 1},
        "queued": {"unfinished": 7},
        "scanned": {"no_pages": 1},
        "unvisited": {"no_pages": 1},
    }  # fmt: skip
    assert all(gap["remedy"].endswith(".") for row in coverage for gap in row["reasons"])
    assert get_gaps(compute_coverage(store, [], {}, is_damaged=True))["clean"] == {"damaged": 4}


def test_a_gallery_is_one_line_and_a_scanned_document_has_its_own(store):
    store.write([build_page("gallery", f"/{index}", unread="image_only") for index in range(40)])
    store.write(
        [build_page("gallery", f"/{index}.pdf", unread="image_only", format="pdf") for index in range(3)]
    )
    assert [line["pages"] for line in collapse_pictures(list_unread(store))] == [1, 1, 1, 40]
    report = build_report(store, OwnerRegistry([]), compute_coverage(store, [], {}))
    page = LexborHTMLParser("".join(render_report(report)))
    assert len(page.css("a")) == 4
    assert "one of 40 URLs" in page.body.text()
    assert "campuscrawl[ocr]" in page.body.text()


def test_a_roster_is_named_with_its_categories():
    line = {"kind": "roster", "categories": ["grades", "health"]}
    assert MessageCatalog("ko").format_kind(line) == "개인정보가 포함된 명단 (성적, 건강)"
