import gzip
import json
import random
import signal
import subprocess
from contextlib import closing

import pytest

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.search import log_search, popular_terms
from campuscrawl.search.log_import import ImportCounts, SearchLogImporter
from campuscrawl.search.log_tail import LogFollower
from campuscrawl.store import open_store
from campuscrawl.store.tables import QUERIES
from tests.support.servers import wait_until
from tests.support.workspace import BIN

MADE_UP_ID = "110105198807120011"


def build_log_line(word, day=2, total=12, second=1):
    time = f"2026-03-{day:02} 09:15:{second:02},120"
    return f"{time} [INFO] - {{word: {word}, total: {total}, category: notice}}\n"


def get_counts(store, config, **options):
    return [(term["keyword"], term["count"]) for term in popular_terms(store, config, **options)]


def import_content(store, config, content):
    path = config.root / "search.log"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    importer = SearchLogImporter(store, config)
    importer.import_file(path)
    return importer.counts


@pytest.fixture
def embedded(tmp_path):
    config = Config(tmp_path)
    with closing(open_store(config)) as store:
        yield store, config


def test_terms_by_date_curation_and_result(store, config):
    log = (
        build_log_line("장학금") * 3
        + build_log_line("Dorm", 3) * 2
        + build_log_line("dorm", 3)
        + build_log_line("casino", 3, total=0) * 4
        + build_log_line("a, b}")
    )
    assert import_content(store, config, log + "started\n\n" + build_log_line("x", 32)) == ImportCounts(
        11, 0, 2
    )
    assert popular_terms(store, config, size=1) == [{"keyword": "casino", "priority": 0, "count": 4}]
    assert get_counts(store, config, to_date="2026-03-02") == [("장학금", 3), ("a, b}", 1)]
    assert get_counts(store, config, from_date="2026-03-03", to_date="9999-12-31") == [
        ("casino", 4),
        ("Dorm", 3),
    ]
    assert get_counts(store, config, unanswered=True) == [("casino", 4)]
    assert get_counts(store, config, category="other") == []
    curated = config.with_values(
        {"CAMPUS_POPULAR_EXCLUDED": ["CASINO "], "CAMPUS_POPULAR_PINNED": ["exam", "장학금"]}
    )
    assert get_counts(store, curated, size=3) == [("exam", 0), ("장학금", 3), ("Dorm", 3)]
    assert get_counts(store, curated, size=1, curated=False) == [("casino", 4)]
    assert import_content(
        store, config, log + build_log_line("a, b}") + build_log_line("cut")[:-9]
    ) == ImportCounts(1, 11, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 0}, "size"),
        ({"size": 1001}, "size"),
        ({"from_date": "20260302"}, "from_date"),
        ({"to_date": "2026-02-30"}, "to_date"),
        ({"from_date": "2026-03-03", "to_date": "2026-03-02"}, "after"),
    ],
)
def test_error_names_an_invalid_date_or_size(embedded, options, cause):
    with pytest.raises(CampusError, match=cause):
        popular_terms(*embedded, **options)


def test_personal_data_is_masked_before_it_is_logged(embedded):
    store, config = embedded
    log_search(store, config, f"张三  {MADE_UP_ID}", 0, MADE_UP_ID)
    log_search(store, config, "x " * 243 + MADE_UP_ID, 0)
    log_search(store, config, " ", 0)
    import_content(store, config, build_log_line(MADE_UP_ID))
    logged = list(store.scan_records(QUERIES))
    assert len(logged) == 3
    assert "19880712" not in json.dumps(logged)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp949", "gzip"])
def test_logs_as_they_are_saved(embedded, encoding):
    store, config = embedded
    text = (build_log_line("장학금") + build_log_line("책")).replace("\n", "\r\n")
    content = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    assert import_content(
        store, config.with_values({"CAMPUS_LEGACY_ENCODING": "cp949"}), content
    ) == ImportCounts(2)
    assert get_counts(store, config) == [("장학금", 1), ("책", 1)]
    assert import_content(store, config, text) == ImportCounts(known=2)


def test_every_line_of_a_damaged_log_is_accounted_for(embedded):
    rng, lines = random.Random(2), []
    for _ in range(1500):
        content = bytearray(build_log_line("장학금 dorm").strip().encode())
        for _ in range(rng.randrange(4)):
            index = rng.randrange(len(content))
            content[index : index + rng.randrange(3)] = rng.choice(
                [b"", b"9" * 30, b"\0", b"\xff", b"{", b","]
            )
        lines.append(bytes(content))
    counts = import_content(*embedded, b"\n".join(lines))
    assert sum(vars(counts).values()) == len(lines)
    assert counts.imported == sum(embedded[0].count_records(QUERIES, "word").values())


def test_following_through_growth_and_both_kinds_of_rotation(embedded, tmp_path):
    store, config = embedded
    path, importer = tmp_path / "search.log", SearchLogImporter(store, config)

    def append_and_poll(file, text, mode="ab"):
        with file.open(mode) as opened:
            opened.write(text.encode() if isinstance(text, str) else text)
        follower.poll_files()
        return dict(get_counts(store, config))

    with closing(LogFollower(importer, [str(path)])) as follower:
        cut = build_log_line("장학금").encode()
        assert append_and_poll(path, build_log_line("a").encode() + cut[:41]) == {"a": 1}
        assert append_and_poll(path, cut[41:] + build_log_line("a").encode()) == {"a": 2, "장학금": 1}
        assert importer.counts == ImportCounts(3)
        rotated = path.rename(tmp_path / "search.log.1")
        assert append_and_poll(rotated, build_log_line("b"))["b"] == 1
        assert append_and_poll(path, build_log_line("c"))["c"] == 1
        assert append_and_poll(path, build_log_line("d") * 3, "wb") == {
            "a": 2,
            "장학금": 1,
            "b": 1,
            "c": 1,
            "d": 3,
        }


def test_the_commands(make_workspace):
    space = make_workspace()
    space.append_lines("search.log", build_log_line("장학금"), "other")
    (space.root / "old.log").write_bytes(build_log_line("기숙사").encode("cp949"))
    assert "CAMPUS_LEGACY_ENCODING" in space.run_campus("popular", "import", "old.log", status=2).stderr
    command = [BIN / "campus", "popular", "import", "--follow", "--json", "search.*"]
    # A test run in the background of a shell inherits an ignored SIGINT.
    command = ["env", "--default-signal=INT", *command]
    with subprocess.Popen(command, cwd=space.root, stdout=subprocess.PIPE) as process:
        try:
            with closing(open_store(space.config)) as store:
                wait_until(lambda: store.count_records(QUERIES, "word"))
                space.append_lines("search.log", build_log_line("장학금", second=2))
                wait_until(lambda: store.count_records(QUERIES, "word") == {"장학금": 2})
            process.send_signal(signal.SIGINT)
            assert json.loads(process.communicate(timeout=60)[0])["passed_over"] == 1
        finally:
            process.kill()
    assert space.run_json("popular", "--from", "2026-03-02") == [
        {"keyword": "장학금", "priority": 0, "count": 2}
    ]
