import random
import re
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.graph import update_ranks
from campuscrawl.search import search
from campuscrawl.store import WriteOperation, open_store
from campuscrawl.store.filters import parse_time_range
from campuscrawl.store.sqlite import text_index
from campuscrawl.store.tables import DECISIONS, PAGES
from tests.store.pages import SITE, build_url, make_finding, make_page, put_findings, put_pages, put_records


def search_ranked(store, query, **options):
    hits = search(store, query, **{"limit": 200, **options}).hits
    return [hit["url"].removeprefix(SITE) for hit in hits]


def search_sorted(store, query, **options):
    return "".join(sorted(search_ranked(store, query, **options)))


def test_cjk_agrees_with_a_substring_oracle(store):
    chance = random.Random(6)
    letters = "北京大学々𠮷장학금대がカー"
    alphabet = [*letters * 2, *"，。 ・\n1a"]
    texts = {str(n): "".join(chance.choices(alphabet, k=60)) for n in range(80)}
    put_pages(store, *(make_page(name, text) for name, text in texts.items()))
    queries = {"".join(chance.choices(letters, k=length)) for length in (1, 2, 3, 4) for _ in range(15)}
    for query in sorted(queries):
        hits = search(store, query, limit=80).hits
        is_strict = re.fullmatch("[가-힣]{2,3}", query)
        expected = {
            build_url(name)
            for name, text in texts.items()
            if query in (text if is_strict else re.sub(r"(?<=[가-힣])\s+(?=[가-힣])", "", text))
        }
        assert {hit["url"] for hit in hits} == expected, query
        assert all(
            {hit["snippet"][a:b].replace(" ", "") for a, b in hit["highlights"]} == {query} for hit in hits
        )


def test_spacing_han_variants_and_numbers_in_cjk_text(store):
    put_pages(
        store,
        make_page("a", "수강 신청 안내. 国家奖学金 spring 2024年新闻"),
        make_page("b", "재수강신청을 대학 교수. 獎學金名單 第12期 CS101课程"),
        make_page("c", "수강, 신청. 대학교. 2024 年 3 月 room 4"),
    )
    for query, expected in {
        "수강신청": "ab", '"수강 신청"': "ab", "수강 신청": "abc", "학교": "c", "대학교": "c",
        "대학교수": "b", "奖学金": "ab", "獎學金": "ab", "奬学金名单": "b", "國家": "a",
        "4年新": "a", "024年": "ac", "2024年3月": "c", "24年3": "c", "5年新": "", "第1": "b", "第2": "",
        "第12期": "b", "2期": "b", "2024": "ac", "024": "", "4": "c", "12": "b", "1": "",
        '"spring 2024"': "a", '"spring 2024年"': "a", "cs101": "b", "101课程": "b", "CS101课": "b",
    }.items():  # fmt: skip
        assert search_sorted(store, query) == expected, query
        assert all(hit["highlights"] for hit in search(store, query).hits), query
    marked = [
        hit["snippet_html"] for query in ("4年新", "國家 수강신청") for hit in search(store, query).hits
    ]
    assert marked == [
        "수강 신청 안내. 国家奖学金 spring 202<mark>4年新</mark>闻",
        "<mark>수강 신청</mark> 안내. <mark>国家</mark>奖学金 spring 2024年新闻",
    ]


def test_attachment_is_titled_by_its_link_and_file_name(store):
    names = {"名单.xlsx": "名单", "a/plan.pdf": "Exam plan", "get.jsp?id=1": "Fees", "own.pdf": "Other"}
    links = [(build_url(path), text, False) for path, text in names.items()]
    article = make_page("article", "Notice") | {"links": links}
    files = [make_page(path, "attached", format="pdf", referrer=article["url"]) for path in names]
    files[-1]["title"] = "Own title"
    put_pages(store, article, *files)

    def list_titles(query, **options):
        return sorted(hit["title"] for hit in search(store, query, **options).hits)

    assert list_titles("attached") == ["Exam plan (plan.pdf)", "Fees", "Own title", "名单.xlsx"]
    assert (list_titles("名单"), list_titles("pdf"), list_titles("get")) == (["名单.xlsx"], [], [])
    put_findings(store, make_finding(article))
    assert list_titles("attached", public=True) == ["", "Own title", "plan.pdf", "名单.xlsx"]
    store.write([WriteOperation("patch", PAGES, {"id": files[1]["id"], "url": build_url("a/p**n.pdf")})])
    assert list_titles("plan") == []


def test_words_phrases_and_spellings(store):
    put_pages(
        store,
        make_page("a", "The Library opens late. 2024年新闻 Café ＧＰＡ"),
        make_page("b", "Late fees: the libraries' opens list🥳 snake_case ﬁnal\xa0exam"),
        make_page("c", "국가장학금을 신청 ｶﾞｲﾄﾞ ⼤学 CS101 co\xadoperate\0nul ©mark"),
    )
    for query, expected in {
        "library": "a", "librar": "", "LATE opens": "ab", '"opens late"': "a", "“late opens”": "",
        "2024年": "a",
        "2024": "a", "年新": "a", "cafe": "a", "gpa": "a", "list": "b", "snake_case": "b", "case": "b",
        '"final exam"': "b", "장학 신청": "c", '"장학금을 신청"': "c", "을신": "", "ガイド": "c", "大学": "c",
        "cs101": "c", "cooperate": "c", "nul": "c", "mark": "c", "\u110c\u1161\u11bc학": "c",
    }.items():  # fmt: skip
        assert search_sorted(store, query) == expected, query
        assert all(hit["highlights"] for hit in search(store, query).hits), query


def test_no_query_is_syntax_or_an_error(store):
    put_pages(
        store, make_page("a", "cats and dogs"), make_page("b", "cats or title near"), make_page("c", "birds")
    )
    for query, expected in {
        "cats OR birds": "", "cats AND": "a", "cats NOT dogs": "", "cat*": "", "title:cats": "", "-dogs": "a",
        '"dogs': "a", "dogs^2": "", "(dogs)": "a", "*": "", "": "", '""': "", "dogs \ud800 \0": "a", "\\": "",
    }.items():  # fmt: skip
        assert search_sorted(store, query) == expected, query
    chance = random.Random(1)
    for query in ["中" * 5000, "x" * 5000, " ".join(map(str, range(3000)))]:
        assert search_sorted(store, query) == ""
    for _ in range(40):
        query = "".join(chance.choices("\"'*:^(){}[]\\/+-~ \0\u01c2\u0301\u3164²中🥳\udc80", k=6))
        assert search_sorted(store, f"birds {query}") in ("c", "")


def test_title_description_and_pagerank_boost_a_page(store):
    filler = [
        make_page(f"filler{n}", "other", ["linked"], title="other", description="other") for n in range(20)
    ]
    plain = {"title": "other", "description": "other"}
    put_pages(
        store,
        make_page("text", "tuition other", **plain),
        make_page("title", "tuition other", **{**plain, "title": "tuition"}),
        make_page("description", "tuition other", **{**plain, "description": "tuition"}),
        *(make_page(name, "housing", **plain) for name in ("first", "linked", "last")),
        *filler,
    )
    assert search_ranked(store, "tuition") == ["title", "description", "text"]
    assert len({hit["score"] for hit in search(store, "housing").hits}) == 1
    update_ranks(store)
    best, second, _ = search(store, "housing").hits
    assert best["url"] == build_url("linked")
    assert best["score"] == pytest.approx(2 * second["score"])


def test_duplicates_collapse_and_pagination_is_complete(store):
    copies = [
        make_page(f"copy{n}", "dorm dorm", fingerprint="f", duplicate_of=build_url("original"))
        for n in range(70)
    ]
    others = [make_page(f"p{n}", "dorm" + " word" * n, fingerprint=f"f{n}") for n in range(1, 30)]
    put_pages(store, *copies, make_page("original", "dorm dorm", fingerprint="f"), *others)
    total, hits = search(store, "dorm", limit=100)
    assert (total, hits[0]["url"], hits[0]["copies"]) == (30, build_url("original"), 70)
    paged = [
        name for offset in range(0, 35, 7) for name in search_ranked(store, "dorm", offset=offset, limit=7)
    ]
    assert {search(store, "dorm", offset=offset, limit=1).total for offset in (0, 10, 29, 50)} == {30}
    assert search(store, "dorm", limit=1).hits[0]["copies"] == 70
    assert paged == ["original", *(f"p{n}" for n in range(1, 30))]
    store.write([WriteOperation("patch", PAGES, {"id": others[-1]["id"], "fingerprint": "f"})])
    assert search(store, "dorm", limit=1).total == 29
    with pytest.raises(CampusError, match="limit"):
        search(store, "dorm", limit=0)


def test_common_words_are_ranked_in_tiers(tmp_path, monkeypatch):
    monkeypatch.setattr(text_index, "MIN_TIERED_MATCHES", 50)
    monkeypatch.setattr(text_index, "MIN_HEADING_MATCHES", 5)
    pages = [make_page(f"title{n}", "word " * 500, title="学生 exam") for n in range(25)]
    pages += [make_page(f"description{n}", "word " * 99, title="exam", description="学生") for n in range(25)]
    pages += [make_page(f"text{n}", "学生 exam " * 50, format="pdf") for n in range(25)]
    with closing(open_store(Config(tmp_path))) as store:
        put_pages(store, *pages, *(make_page(f"other{n}", "word") for n in range(99)))
        results = [search(store, "学生 exam", offset=offset, limit=5) for offset in range(0, 80, 5)]
        assert search(store, "学生 exam", format="pdf").total == 25
    hits = [hit for result in results for hit in result.hits]
    assert {result.total for result in results} == {75}
    assert [hit["url"] for hit in hits] == [page["url"] for page in pages]
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)


def test_total_counts_distinct_fingerprints_after_any_writes(tmp_path):
    chance, fingerprints = random.Random(3), {}
    with closing(open_store(Config(tmp_path))) as store:
        for _ in range(40):
            batch = {
                str(chance.randrange(20)): chance.choice("abcdefghijkl") for _ in range(chance.randint(1, 5))
            }
            put_pages(store, *(make_page(name, "exam", fingerprint=value) for name, value in batch.items()))
            fingerprints |= batch
            fingerprints.pop(deleted := str(chance.randrange(20)), None)
            store.write([WriteOperation("delete", PAGES, make_page(deleted))])
            assert search(store, "exam", limit=1).total == len(set(fingerprints.values()))


def test_only_what_may_be_indexed_is_found_as_it_is_now(store):
    a, b, c, d = (make_page(name, "old 旧闻") for name in "abcd")
    hidden = [make_page("x", "old", status=404), make_page("y", None, title="old", noindex=True)]
    put_pages(store, a, b, c, d, *hidden, make_page("z", None, title="old", description="quoted"))
    assert search_sorted(store, "old") == "abcdz"
    assert [hit["snippet"] for hit in search(store, "old").hits if hit["url"] == build_url("z")] == [""]
    store.write(
        [
            WriteOperation("put", PAGES, {**a, "text": "new"}),
            WriteOperation("patch", PAGES, {"id": b["id"], "status": 410}),
            WriteOperation("patch", PAGES, {"id": c["id"], "title": "new", "crawl": 2}),
            WriteOperation("delete", PAGES, d),
        ]
    )
    put_pages(store, make_page("e", "new"))
    store.reclaim_space()
    assert (search_sorted(store, "旧"), search_sorted(store, "new")) == ("c", "ace")


def test_filters(store):
    put_pages(
        store,
        make_page("a", "exam", format="pdf", changed_at="2026-03-01T16:00:00.000Z"),
        make_page("dir/b", "exam", format="xlsx"),
        make_page("http://lib.example.edu:81/", "exam", changed_at="2026-03-05T00:00:00.000Z"),
        make_page("http://notexample.edu/", "exam", changed_at="2026-03-05T00:00:00.000Z"),
    )
    assert search_sorted(store, "exam", site="WWW.example.edu") == "adir/b"
    assert search_sorted(store, "exam", site="*.example.edu") == "adir/bhttp://lib.example.edu:81/"
    assert search_sorted(store, "exam", site=f"{SITE}dir/") == "dir/b"
    assert search_sorted(store, "exam", site="lib.example.edu:82") == ""
    assert search_sorted(store, "exam", format="PDF, .xlsx") == "adir/b"
    assert search_sorted(store, "exam", period=parse_time_range("2026-03-02", "2026-03-02", "UTC")) == "dir/b"
    assert (
        search_sorted(store, "exam", period=parse_time_range("2026-03-02", "2026-03-02", "Asia/Seoul"))
        == "adir/b"
    )


def test_the_public_sees_no_page_with_a_finding(store):
    a, b, c, d = (make_page(name, "roster") for name in "abcd")
    put_pages(store, a, b, c, d)
    put_findings(store, make_finding(a), make_finding(b, group="accepted"), make_finding(c, state="fixed"))
    put_records(store, DECISIONS, {"id": "accepted", "reason": "", "accepted_at": ""})
    assert search(store, "roster", public=True).total == 2
    assert search_sorted(store, "roster", public=True) == "cd"
    assert [search_sorted(store, "roster", finding=kind) for kind in ("any", "cn_id", "card")] == [
        "a",
        "a",
        "",
    ]
    with pytest.raises(CampusError, match="finding"):
        search(store, "roster", public=True, finding="any")


def test_a_snippet_shows_the_most_phrases_and_is_escaped(store):
    text = "alpha " + "alphabet " * 60 + "<b>alpha</b> & beta " + "tail " * 60
    put_pages(store, make_page("a", text))
    [hit] = search(store, "alpha beta").hits
    assert "&lt;b&gt;<mark>alpha</mark>&lt;/b&gt; &amp; <mark>beta</mark> tail" in hit["snippet_html"]
    assert hit["snippet"].startswith(("…alphabet ", "… alphabet "))
    assert len(hit["highlights"]) == 2
    assert len(hit["snippet"]) <= 202


def test_the_command(make_workspace):
    space = make_workspace()
    with closing(open_store(space.config)) as store:
        put_pages(store, make_page("a", "国家奖学金 [red]名单", title="\x1b[2J通知"))
    [hit] = space.run_json("search", "奖学金", "-名单", "--limit", 1)
    assert (hit["url"], hit["snippet"]) == (build_url("a"), "国家奖学金 [red]名单")
    output = space.run_campus("search", "奖").stdout
    assert "[red]名单" in output
    assert "\x1b" not in output
    assert "YYYY-MM-DD" in space.run_campus("search", "a", "--from", "2026-02-30", status=2).stderr
    assert "--limt" in space.run_campus("search", "a", "--limt", "3", status=2).stderr
