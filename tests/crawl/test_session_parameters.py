"""`sid=` is a session id only where the content says so, and a page keeps its record either way."""

import random
from hashlib import md5

from campuscrawl.urls.normalize import compute_digest
from tests.support.crawling import build_article
from tests.support.site import build_page, build_redirect, generate_words

LEAK = "Jo Vance SSN 536-71-4830"
PAGE_SIDS = [md5(bytes([index])).hexdigest() for index in range(30)]


def generate_sid():
    """Return 32 hex digits without a run of decimal digits, which a detector might match."""
    return "".join(random.choice("abcdef") + random.choice("0123456789") for _ in range(16))


def serve_listed_pages(hit):
    if sid := hit.get_parameter("sid"):
        return build_page(generate_words(sid), title="Notice")
    return build_article(hit.path, "/view", *(f"/view?sid={sid}" for sid in PAGE_SIDS))


def serve_chained_pages(hit):
    index = PAGE_SIDS.index(hit.get_parameter("sid")) + 1 if hit.get_parameter("sid") else 0
    return build_page(
        generate_words(index), *(f"/view?sid={sid}" for sid in PAGE_SIDS[index : index + 1]), title="Notice"
    )


def serve_forum(hit):
    """Every response starts a new session."""
    sid, topic = generate_sid(), hit.get_parameter("t")
    links = [f"/?sid={sid}", *(f"/topic?t={n}&sid={sid}" for n in range(20))]
    return build_page(generate_words(topic) + f"<p>{LEAK}" * (topic == "7"), *links, title=f"Topic {topic}")


def serve_redirecting_portal(hit):
    """The session starts with a redirect, and the links carry it."""
    if not (sid := hit.get_parameter("sid")):
        return build_redirect(f"{hit.path}?sid={generate_sid()}")
    links = (f"/{name}?sid={sid}" for name in ("", "a", "b", "c", "d"))
    return build_page(generate_words(hit.path) + f"<p>{LEAK}" * (hit.path == "/"), *links, title=hit.path)


def test_pages_keep_their_records_whether_or_not_sid_is_a_session(start_site, make_workspace):
    sites = [serve_listed_pages, serve_chained_pages, serve_forum, serve_redirecting_portal]
    handlers = {f"127.0.0.{index}": handler for index, handler in enumerate(sites, 1)}
    site = start_site(lambda hit: None if "." in hit.path else handlers[hit.host](hit), handlers)
    listed, chained, forum, portal = map(site.get_host_url, handlers)
    workspace = make_workspace(listed, chained, forum, portal)
    # These are also the ids in existing stores, where `sid=` never counted.
    forum_ids = {compute_digest(f"{forum}/"), *(compute_digest(f"{forum}/topic?t={n}") for n in range(20))}
    portal_ids = {compute_digest(f"{portal}/{name}") for name in ("", "a", "b", "c", "d")}
    snapshots = []
    for _ in range(3):
        site.log.clear()
        workspace.run_crawl()
        pages = workspace.export_records("pages")
        expected_urls = [f"{origin}/view?sid={sid}" for origin in (listed, chained) for sid in PAGE_SIDS]
        expected_urls += [f"{listed}/", f"{listed}/view", f"{chained}/"]
        assert sorted(p["url"] for p in pages if p["url"].startswith((listed, chained))) == sorted(
            expected_urls
        )
        assert {p["id"] for p in pages if p["url"].startswith((forum, portal))} == forum_ids | portal_ids
        assert len(site.log) < 200
        findings = workspace.export_records("findings")
        assert [finding["state"] for finding in findings] == ["open", "open"]
        snapshots.append(({p["id"] for p in pages}, {finding["id"] for finding in findings}))
    assert snapshots[0] == snapshots[1] == snapshots[2]

    for finding in findings:
        assert workspace.run_json("why", finding["url"])["outcome"] == "stored"
        assert [each["id"] for each in workspace.run_json("recheck", finding["url"])["findings"]] == [
            finding["id"]
        ]
    assert {p["id"] for p in workspace.export_records("pages")} == snapshots[0][0]
