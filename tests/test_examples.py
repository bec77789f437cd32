"""Each example runs as its own instructions say."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import redis

from tests.support.crawling import build_tree_page, get_stored_pages
from tests.support.servers import RedisServer
from tests.support.site import build_page

EXAMPLES = Path(__file__).parents[1] / "examples"


def install_example(workspace, name):
    shutil.copytree(EXAMPLES / name, workspace.root, dirs_exist_ok=True)
    for path in (EXAMPLES / name).glob("*.py"):
        workspace.append_lines("settings.py", *re.findall(r"in its settings.py: (.*)", path.read_text()))
    return workspace


def test_own_spider(start_site, make_workspace):
    site = start_site({"/": build_page("", "/a", "http://elsewhere.invalid/"), "/a": "<html><h1>A</h1>"})
    workspace = install_example(make_workspace(), "own_spider")
    workspace.run_crawl("-a", f"url={site.url}/", "-o", "out.jsonl", spider="headings")
    last = json.loads((workspace.root / "out.jsonl").read_text().splitlines()[-1])
    assert last == {"url": f"{site.url}/a", "linked_as": "more", "heading": "A"}
    assert site.get_min_interval(since="end") >= 1


def test_own_detector_and_pipeline(start_site, make_workspace):
    site = start_site({"/": build_page("Cards LIB-27182819 and LIB-27182810")})
    workspace = install_example(install_example(make_workspace(site.url), "own_detector"), "own_pipeline")
    workspace.run_crawl()
    assert [(finding["kind"], finding["count"]) for finding in workspace.export_records("findings")] == [
        ("library_card", 1)
    ]
    assert "27182819" not in get_stored_pages(workspace)["/"]["text"]
    assert (workspace.root / "untitled.txt").read_text() == f"{site.url}/\n"


def test_from_scrapy_redis(start_site, make_workspace):
    workspace = install_example(make_workspace(), "from_scrapy_redis")
    with RedisServer() as server, redis.Redis(port=server.port) as client:
        workspace.set_settings(
            REDIS_HOST="127.0.0.1", REDIS_PORT=server.port, DOWNLOAD_DELAY=0, MAX_IDLE_TIME_BEFORE_CLOSE=1
        )
        client.lpush("titles:start_urls", f"{start_site(partial(build_tree_page, 4)).url}/0")
        workspace.run_crawl(spider="titles")
        assert len({json.loads(item)["url"] for item in client.lrange("titles:items", 0, -1)}) == 4
