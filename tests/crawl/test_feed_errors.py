from functools import partial

import pytest

from tests.support.crawling import build_tree_page


@pytest.mark.parametrize(
    ("feed", "page_count", "cause"),
    [
        ("/dev/full:jsonl", 1, "No space left on device"),
        ("/dev/full:jsonl", 60, "No space left on device"),
        ("seeds.txt/pages.jsonl", 60, "Not a directory"),
    ],
)
def test_unwritable_feed_fails_the_worker_and_the_store_loses_no_page(
    start_site, make_workspace, feed, page_count, cause
):
    campus = make_workspace(f"{start_site(partial(build_tree_page, page_count)).url}/0")
    assert cause in campus.run_crawl("-o", feed, status=1)
    campus.run_crawl("-o", "pages.jsonl")
    assert (campus.root / "pages.jsonl").read_text()
    assert len(campus.export_records("pages")) == page_count
