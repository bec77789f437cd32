"""Crawls of Debian's manuals, compared with wget's."""

import subprocess
from collections import Counter

import pytest

from tests.support.crawling import get_stored_pages
from tests.support.nginx import NginxServer, get_manual_directory
from tests.support.servers import find_program


def list_html_pages(log):
    return {
        request.target for request in log if request.status == 200 and request.content_type == "text/html"
    }


@pytest.mark.parametrize("name", ["postgresql", "python"])
def test_every_page_is_stored_and_none_is_fetched_twice(make_workspace, backend_settings, tmp_path, name):
    workers = 3 if backend_settings else 1
    with NginxServer(get_manual_directory(name)) as server:
        start_url = f"{server.urls[0]}/index.html"
        subprocess.run(
            [find_program("wget"), "-q", "-r", "-l", "inf", "--no-proxy", "-P", tmp_path / "wget", start_url]
        )
        expected = list_html_pages(server.drain_log())
        workspace = make_workspace(start_url, CONCURRENT_REQUESTS_PER_DOMAIN=8, **backend_settings)
        workspace.run_crawl(workers=workers)
        log = server.drain_log()
        assert len(expected) > 500
        assert expected <= get_stored_pages(workspace).keys()
        assert max(Counter(request.target for request in log).values()) == 1
        assert [f for f in workspace.export_records("findings") if f["severity"] == "high"] == []
        if name != "python":
            return

        link_count = len(workspace.export_records("links"))
        workspace.run_crawl(workers=workers)
        second_statuses = {request.target: request.status for request in server.drain_log()}
        assert {second_statuses[target] for target in expected} == {304}
        assert len(workspace.export_records("links")) == link_count
        assert workspace.run_json("changes") == []
