"""No page stays missing after the store was restored or deleted."""

import sqlite3
import urllib.request
from contextlib import closing

import pytest

from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.tables import PAGES
from campuscrawl.urls import parse_url
from tests.crawl.test_next_crawl import drain_statuses, serve_with_etags
from tests.support.crawling import build_article, get_stored_pages
from tests.support.servers import wait_until

PAGE_COUNT = 40


def make_tree():
    return {
        f"/{index}": build_article(
            index, *(f"/{c}" for c in (2 * index + 1, 2 * index + 2) if c < PAGE_COUNT)
        )
        for index in range(PAGE_COUNT)
    }


def copy_database(source, destination):
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(destination)) as writer:
        reader.backup(writer)


def delete_store(workspace):
    if url := workspace.settings.get("ELASTICSEARCH_URL"):
        indices = f"{url}/{workspace.settings['CAMPUS_PREFIX']}.*"
        urllib.request.urlopen(urllib.request.Request(indices, method="DELETE")).close()
    for path in workspace.root.glob("data/store.sqlite*"):
        path.unlink()


def fetch_pages_and_pause(workspace, count):
    """Let the running crawl acknowledge `count` more pages."""
    page_count = workspace.run_json("stats")["pages"]
    workspace.run_campus("resume")
    wait_until(lambda: workspace.run_json("stats")["pages"] >= page_count + count)
    workspace.run_campus("pause")
    wait_until(lambda: not workspace.run_json("stats")["in_progress"])


@pytest.mark.parametrize("worker_state", ["running", "stopped"])
@pytest.mark.parametrize("loss", ["restored", "deleted", "deleted on servers"])
def test_store_data_loss_during_a_crawl_is_detected(request, start_site, make_workspace, loss, worker_state):
    site = start_site(serve_with_etags(make_tree()))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.5)
    if "servers" in loss:
        urls = {name: request.getfixturevalue(name.lower()) for name in ("REDIS_URL", "ELASTICSEARCH_URL")}
        workspace.set_settings(CAMPUS_PREFIX=f"loss-{worker_state}", **urls)
    store_path, backup_path = workspace.root / "data/store.sqlite", workspace.root / "backup.sqlite"
    worker = workspace.start_worker()
    fetch_pages_and_pause(workspace, 1)
    if loss == "restored":
        copy_database(store_path, backup_path)
        fetch_pages_and_pause(workspace, 1)
    if worker_state == "stopped":
        workspace.run_campus("stop")
        workspace.wait_for_worker(worker)
    if loss == "restored":
        copy_database(backup_path, store_path)
        assert "lost pages" in workspace.run_campus("doctor", status=1).stdout
    else:
        delete_store(workspace)
    workspace.run_campus("resume")
    if worker_state == "running":
        workspace.wait_for_worker(worker, status=1)
        assert workspace.run_json("stats")["state"] != "finished"
    workspace.set_settings(DOWNLOAD_DELAY=0)
    assert "lost pages of crawl 1" in workspace.run_crawl()
    assert len(get_stored_pages(workspace)) == PAGE_COUNT


def test_missing_and_retired_links_of_an_unchanged_page_are_fetched(
    start_site, make_workspace, store_settings
):
    pages = make_tree()
    pages["/0"] = build_article(
        0, "/1", "/2", "/returning", "/feed", "http://elsewhere.example/", "/robots.txt"
    )
    pages["/entry"] = build_article("entry")
    site = start_site(serve_with_etags(pages))
    feed_item = f"<item><link>{site.url}/entry</link></item>"
    pages["/feed"] = f'<?xml version="1.0"?><rss><channel>{feed_item}</channel></rss>'
    workspace = make_workspace(f"{site.url}/0", CAMPUS_RETIRE_DAYS=0, **store_settings)
    workspace.run_crawl()
    missing_targets = ["/entry", *(f"/{index}" for index in range(19, PAGE_COUNT))]
    with closing(open_store(workspace.config)) as store:
        store.write(
            [
                WriteOperation("delete", PAGES, {"id": parse_url(site.url + path).id})
                for path in missing_targets
            ]
        )
    pages["/returning"] = build_article("returning")
    workspace.run_crawl()
    assert get_stored_pages(workspace).keys() == pages.keys()
    assert get_stored_pages(workspace)["/returning"]["status"] == 200

    site.log.clear()
    workspace.run_crawl()
    status_by_target = drain_statuses(site)
    assert {status_by_target[f"/{index}"] for index in range(PAGE_COUNT // 2)} == {304}
