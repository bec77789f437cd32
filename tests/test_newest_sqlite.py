"""Newer Pythons bring a newer SQLite, whose JSON functions differ in small ways."""

import sqlite3
import subprocess
import sys

from tests.support.crawling import build_article
from tests.support.servers import TOOLS, skip_missing


def test_crawl_and_search_work_with_the_newest_sqlite(start_site, make_workspace, monkeypatch):
    library = TOOLS / "campuscrawl-sqlite/lib/libsqlite3.so.0"
    if not library.exists():
        skip_missing("conda-forge's SQLite")
    monkeypatch.setenv("LD_PRELOAD", str(library))
    version_command = [sys.executable, "-c", "import sqlite3; print(*sqlite3.sqlite_version_info)"]
    assert tuple(map(int, subprocess.check_output(version_command).split())) >= max(
        (3, 50), sqlite3.sqlite_version_info
    )
    site = start_site({"/": build_article("home", "/notice"), "/notice": "<title>Notice</title>奖学金名单"})
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    assert [hit["title"] for hit in workspace.run_json("search", "学金")] == ["Notice"]
