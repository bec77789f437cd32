"""A text index of an earlier format is rebuilt when the store opens."""

import sqlite3
from contextlib import closing

from campuscrawl.search import search
from campuscrawl.store import WriteOperation, open_store, tokenization, upgrade
from campuscrawl.store.elasticsearch import indices
from campuscrawl.store.sqlite import database, text_index
from campuscrawl.store.tables import PAGES
from tests.store.pages import make_page, put_pages
from tests.support.released_site import MAIN
from tests.support.released_workspace import ReleasedWorkspace

TEXT = "수강 신청 奖学金 2024年新闻"
FORMAT_2_TOKENS = " 수 강 ǂ 신 청 ǂ 奖 学 金 ǂ 2024 年 新 闻 ǂ "


def test_format_2_index_is_rebuilt_and_records_are_unchanged(config, monkeypatch):
    pages = [make_page(name, TEXT, ["a"], fingerprint="f") for name in "ab"]
    pages += [
        make_page("c", None, title=TEXT),
        make_page("d", TEXT, noindex=True),
        make_page("e", status=404),
    ]
    ids, fields = [page["id"] for page in pages], [*pages[0]]
    with monkeypatch.context() as patch:
        for module in indices, database:
            patch.setattr(module, "FORMAT_VERSION", 2)
        for module in tokenization, text_index:
            patch.setattr(module, "tokenize_text", lambda text: text and FORMAT_2_TOKENS)
        patch.setattr(tokenization, "FILTERS", ("host", "format", "changed_at"))
        with closing(open_store(config)) as store:
            put_pages(store, *pages)
            before = store.get(PAGES, ids, fields)
            assert search(store, "수강신청").total == 0
    if not config["ELASTICSEARCH_URL"]:
        with closing(sqlite3.connect(config.get_data_path("store.sqlite"))) as db:
            db.executescript("DROP TABLE content_keys; DROP TABLE shared_keys")
    monkeypatch.delattr(upgrade, "upgrade_records")

    with closing(open_store(config)) as store:
        assert store.get(PAGES, ids, fields) == before
        assert [search(store, query).total for query in ("수강신청", "신청", "獎學金", "4年新")] == [2] * 4
        store.write([WriteOperation("delete", PAGES, page) for page in pages])
        put_pages(store, make_page("new", "other"))
        assert [search(store, query).total for query in ("수", "2024", "other")] == [0, 0, 1]


def test_released_index_is_searchable(tmp_path, backend_settings):
    with (
        ReleasedWorkspace(tmp_path, backend_settings) as workspace,
        closing(open_store(workspace.config)) as store,
    ):
        for query in "장학금", "장학", "장":
            assert f"{MAIN}/scholarship" in [hit["url"] for hit in search(store, query).hits], query
