"""Page records as a crawl writes them."""

from campuscrawl.store import WriteOperation
from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.urls import parse_url, resolve_url

SITE = "http://www.example.edu/"
TIME = "2026-03-02T09:00:00.000Z"


def build_url(path):
    return resolve_url(SITE, path).href


def make_page(path, text="", links=(), **fields):
    url = parse_url(build_url(path))
    return {
        "id": url.id, "url": url.href, "host": url.host, "status": 200, "format": "html", "title": "",
        "text": text, "links": [(build_url(link), "", False) for link in links], "depth": 1, "crawl": 1,
        "first_seen": TIME, "fetched_at": TIME, "changed_at": TIME, "source": "link", **fields,
    }  # fmt: skip


def make_finding(page, **fields):
    return {
        "id": f"f{page['id']}", "page": page["id"], "url": page["url"], "host": page["host"], "kind": "cn_id",
        "severity": "high", "state": "open", "group": "group", "views": {}, "count": 1, "first_seen": TIME,
        "checked_at": TIME, **fields,
    }  # fmt: skip


def put_pages(store, *pages):
    put_records(store, PAGES, *pages)


def put_findings(store, *findings):
    put_records(store, FINDINGS, *findings)


def put_records(store, table, *docs):
    assert store.write([WriteOperation("put", table, doc) for doc in docs]) == []
