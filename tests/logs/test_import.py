import bz2
import gzip
import lzma
import random
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import date

import pytest

from campuscrawl.errors import CampusError
from campuscrawl.logs import list_sites
from campuscrawl.logs.importing.importer import import_logs
from campuscrawl.logs.importing.removal import remove_logs
from campuscrawl.logs.reports.rejections import list_rejected
from tests.logs.samples import SITE, get_counts, make_checks, make_line, make_lines
from tests.support.workspace import BIN

#: Makes the `engine` fixture also run the stages of a distributed import in this process.
EXTRA_ENGINES = ["stages"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("campuscrawl.logs.importing.splits.SPLIT_BYTES", 5000)
    monkeypatch.setattr("campuscrawl.logs.backends.other_lines.MAX_FILE_LINES", 7)
    monkeypatch.setattr("campuscrawl.logs.backends.line_keys.MAX_FILE_BYTES", 500)
    monkeypatch.setattr("campuscrawl.logs.parsing.blocks.BLOCK_BYTES", 3000)
    monkeypatch.setattr("campuscrawl.logs.importing.batch.MAX_ROWS", 50)
    monkeypatch.setattr("campuscrawl.logs.importing.batch.MAX_VALUE_BYTES", 60_000)


@pytest.mark.parametrize(
    "encode", [gzip.compress, bz2.compress, lzma.compress, lambda text: text.decode().encode("utf-16")]
)
def test_rotated_log_adds_only_new_lines(logs, encode):
    logs.import_log(make_lines(0, 3))
    result = logs.import_log(encode(make_lines(0, 5).encode()))
    assert (result.requests, result.known) == (2, 3)


A, B, C, D = (make_line(f"/{name}") for name in "abcd")


@pytest.mark.parametrize(
    ("files", "total"),
    [
        pytest.param([A + A, A + A, A + A + A, A + A + A], 3, id="equal lines"),
        pytest.param([A + B + C, A + B, A], 3, id="older copies"),
        pytest.param([A + B, B + C, B + C], 4, id="an equal line each side of a rotation"),
        pytest.param([A + B, A + C, A + C + D], 5, id="two servers that start alike"),
        pytest.param([A + B, C + D, C + D + A + B], 4, id="concatenated"),
        pytest.param([A + B + C, B + C + D], 4, id="tail"),
        pytest.param([A + B[:-1], A + B + C, A + B[:-1]], 3, id="no line end"),
        pytest.param([A + B[:30], A + B[:-9], A + B + C, A + B[:50]], 3, id="still being written"),
        pytest.param([A + "junk\n", A + "junk\n", A + "junk\njunk\n"], 3, id="rejected lines"),
        pytest.param([A + B + C, A + B + D[:-1]], 4, id="another last line"),
    ],
)
def test_overlapping_files_are_deduplicated(logs, files, total):
    results = [logs.import_log(text) for text in files]
    assert not any(result.error for result in results)
    report = logs.build_report()
    assert (report["requests"] + report["rejected"], report["rejected"]) == (total, files[-1].count("junk"))


def make_visit(server, seconds):
    return make_line(f"/{server}", seconds=seconds)


#: Each returns the successive contents of a server's log.
SERVER_LOGS = {
    "checks first": lambda name: [make_checks(0, 90) + make_visit(name, 90)],
    "checks last": lambda name: [make_visit(name, 0) + make_checks(0, 90)],
    "checks between": lambda name: [make_visit(name, 0) + make_checks(0, 90) + make_visit(name, 90)],
    "checks around": lambda name: [make_checks(0, 40) + make_visit(name, 40) + make_checks(40, 90)],
    "visits at different times": lambda name: [
        make_checks(0, 20 * name + 1) + make_visit(name, 20 * name) + make_checks(20 * name + 1, 90)
    ],
    "repeated visits": lambda name: [make_checks(0, 30) + make_visit(name, 30) * 3 + make_checks(30, 60)],
    "imported through the night": lambda name: [
        make_visit(name, 0) + make_checks(0, stop) for stop in (10, 13, 14, 60)
    ],
    "equal until the morning": lambda name: [
        make_checks(0, 10),
        make_checks(0, 60),
        make_checks(0, 60) + make_visit(name, 60),
        make_checks(0, 60) + make_visit(name, 60) + make_checks(60, 70),
    ],
}


@pytest.mark.parametrize("block_bytes", [970, 1_000_000])
@pytest.mark.parametrize("case", SERVER_LOGS)
def test_identical_health_checks_of_servers_are_all_counted(logs, monkeypatch, case, block_bytes):
    monkeypatch.setattr("campuscrawl.logs.parsing.blocks.BLOCK_BYTES", block_bytes)
    rounds = list(zip(*map(SERVER_LOGS[case], range(3)), strict=True))
    request_count = sum(logs.import_log(text).requests for texts in rounds for text in texts)
    assert request_count == len(logs.fetch_rows()) == sum(text.count("\n") for text in rounds[-1])
    assert [logs.import_log(text).requests for text in rounds[-1][::-1]] == [0, 0, 0]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("files", "total"),
    [
        pytest.param([make_checks(0, 50), make_checks(0, 90), make_checks(0, 70)], 90, id="grown checks"),
        pytest.param([make_checks(0, 50), make_checks(30, 90)], 90, id="tail of checks"),
        pytest.param([make_checks(20, 90), make_checks(0, 50)], 90, id="head of checks"),
        pytest.param([make_lines(0, 90), make_lines(0, 90).replace("/44 ", "/x ")], 91, id="edited line"),
    ],
)
def test_copies_are_not_taken_for_another_server(logs, files, total):
    assert sum(logs.import_log(text).requests for text in files * 2) == total


def test_files_of_one_import_are_deduplicated_in_order(logs, tmp_path):
    for index, text in enumerate([A + B[:-9], A + B + C, A + B + C + D]):
        (tmp_path / f"{index}.log").write_text(text)
    import_logs(logs.config, [f"{tmp_path}/*.log"], SITE)
    assert sorted(logs.fetch_rows()) == [("/a",), ("/b",), ("/c",), ("/d",)]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("seed", [1, 2])
def test_incremental_import_at_any_offset_matches_full_import(logs, seed):
    rng = random.Random(seed)
    log_lines = [make_line(f"/{rng.randrange(n // 9 + 1)}", seconds=n // 5) for n in range(300)]
    text = log_lines[0] + "".join(item + rng.choice(["junk\n", "\n", *[""] * 8]) for item in log_lines[1:])
    for size in [*sorted(rng.sample(range(200, len(text)), 5)), len(text), len(text)]:
        logs.import_log(text[:size])
    assert sorted(path for (path,) in logs.fetch_rows()) == sorted(item.split()[6] for item in log_lines)
    report = logs.build_report()
    assert (report["rejected"], report["lines"]) == (text.count("junk"), text.count("\n"))


HEADER = "#Software: IIS\n#Fields: date time cs-uri-stem sc-status\n"
W, X, Y, Z = (f"2026-03-03 00:00:0{n} /{n} 200\n" for n in range(4))


@pytest.mark.parametrize(
    "files",
    [
        pytest.param([HEADER + W + "\n#Note\n" + HEADER + X + "junk\n \n"], id="once"),
        pytest.param(
            [HEADER, HEADER, HEADER + W, HEADER + W + HEADER, HEADER + W + HEADER + X], id="restart"
        ),
        pytest.param([A + B, A + B + "\n", A + B + "\n", A + B + "\n\n" + C], id="grown by an empty line"),
        pytest.param([HEADER + W + X, HEADER + Y + Z, HEADER + W + X + HEADER + Y + Z], id="concatenated"),
        pytest.param([HEADER + W[:-1], HEADER + W + "#Soft", HEADER + W + HEADER + X], id="half-written"),
    ],
)
def test_the_report_accounts_for_every_line(logs, files):
    for text in [*files, files[-1]]:
        last_result = logs.import_log(text)
    log_lines, report = files[-1].splitlines(), logs.build_report()
    assert report["lines"] == last_result.known == len(log_lines)
    assert report["directives"] == sum(item.startswith("#") for item in log_lines)
    assert report["empty_lines"] == sum(not item.strip() for item in log_lines)
    assert report["rejected"] == len(list(list_rejected(logs.config))) == log_lines.count("junk")


@pytest.mark.usefixtures("small_blocks")
def test_w3c_directives_and_line_numbers_apply_across_splits(logs):
    first, second = (
        "".join(row.format(n) for n in range(600)) for row in ("00:00:01 /{} 200\n", "404 00:00:02 /{}\n")
    )
    logs.import_log(
        "#Date: 2026-03-03 00:00:00\n#Fields: time cs-uri-stem sc-status\n", first, bytes(20_000),
        "#Fields: sc-status time cs-uri-stem\n", second, "junk\n",
    )  # fmt: skip
    assert get_counts(logs.build_report(None, "2026-03-03", "2026-03-03")["statuses"]) == {
        "200": 600,
        "404": 600,
    }
    assert [row["line"] for row in list_rejected(logs.config)] == [1204]


def test_only_a_w3c_log_has_directives(logs):
    result = logs.import_log(A, "# junk\n")
    assert (result.rejected, result.directives) == (1, 0)


def test_sites_are_counted_separately(logs):
    shared = "".join(
        f"{host}:80 {make_line()}" for host in ("example.edu", "cs.example.edu", "cs.example.edu")
    )
    assert logs.import_log(shared).requests == 3
    assert logs.import_log(shared, site="cs.example.edu").known == 3
    assert [logs.import_log(A, site=site).requests for site in ("https://A.example:8443/", "b.example")] == [
        1,
        1,
    ]
    assert get_counts(logs.build_report()["sites"]) == {
        SITE: 1,
        "cs.example.edu": 2,
        "a.example": 1,
        "b.example": 1,
    }
    assert logs.build_report("cs.example.edu")["requests"] == 2
    with pytest.raises(CampusError, match=r"Sites with logs: a\.example"):
        logs.build_report("other.example")
    with pytest.raises(CampusError, match="not a host name"):
        logs.import_log(A, site="../..")


@pytest.mark.usefixtures("small_blocks")
def test_invalid_file_does_not_affect_other_files(logs, tmp_path):
    directory = tmp_path / "in"
    directory.mkdir()
    (directory / "1.gz").write_bytes(gzip.compress(make_lines(0, 200).encode())[:-20])
    (directory / "2.log").write_text("[error] not an access log\n")
    (directory / "3.log").write_text(make_lines(0, 3))
    (directory / "4.log").touch()
    truncated, other, valid, empty = import_logs(logs.config, [f"{directory}/*"], SITE)
    assert "cut short" in truncated.error
    assert "no line is a request (line 1" in other.error
    assert (valid.requests, empty.error) == (3, None)
    assert len(logs.fetch_rows()) == 3
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


@pytest.mark.usefixtures("small_blocks")
def test_interrupted_import_is_rolled_back(logs, tmp_path):
    def raise_interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        logs.import_log(make_lines(0, 200), progress=raise_interrupt)
    assert not list(tmp_path.rglob("*.parquet"))
    assert logs.import_log(make_lines(0, 200)).requests == 200


def test_killed_import_adds_no_requests(make_workspace):
    campus_workspace = make_workspace()
    command = [BIN / "campus", "logs", "import", "-", "--site", SITE]
    with subprocess.Popen(command, cwd=campus_workspace.root, stdin=subprocess.PIPE) as importer:
        while not list(campus_workspace.root.rglob("*.parquet")):
            importer.stdin.write(A.encode() * 30_000)
            time.sleep(0.05)
        importer.send_signal(signal.SIGKILL)
    assert campus_workspace.run_json("logs", "report")["requests"] == 0
    campus_workspace.run_campus("logs", "import", "-", "--site", SITE, input=A + A)
    assert campus_workspace.run_json("logs", "report")["requests"] == 2
    assert len(list(campus_workspace.root.rglob("*.parquet"))) == 1


def test_personal_data_is_masked(logs, tmp_path):
    values = ["440106199503124176", "13812345678", "hunter2secret"]
    card, mobile, password = values
    logs.import_log(
        make_line(f"/query?idcard={card}&password={password}", referer=f"http://{SITE}/{card}.pdf"),
        make_line(f"/files/{card}.pdf", referer=f"https://www.baidu.com/s?ie=gbk&wd=%CA%D6%BB%FA+{mobile}"),
        make_line(f"/plain?tel=%31{mobile[1:]}").replace(" - - ", f" - {card} "),
        f"junk {card}\n",
    )
    stored_bytes = repr(logs.fetch_rows("*")).encode() + (tmp_path / "data/logs/catalog.sqlite").read_bytes()
    assert not [value for value in values if value.encode() in stored_bytes]
    assert get_counts(logs.build_report()["keywords"]) == {"手机 13*******78": 1}


def test_newer_format_version_is_rejected_and_unmodified(logs, tmp_path):
    logs.import_log(A)
    with closing(sqlite3.connect(tmp_path / "data/logs/catalog.sqlite")) as catalog:
        catalog.execute("PRAGMA user_version = 99")

    def read_data_files():
        return {path: path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()}

    before = read_data_files()
    for action in logs.build_report, lambda: logs.import_log(B), lambda: remove_logs(logs.config, SITE):
        with pytest.raises(CampusError, match="newer campuscrawl"):
            action()
    assert read_data_files() == before


def test_removed_logs_can_be_imported_again(logs):
    logs.import_log(make_line("/old", day=1), "junk\n", make_line("/new", day=5), "junk\n")
    logs.import_log(B, site="wrong.example")
    remove_logs(logs.config, "wrong.example")
    assert list_sites(logs.config) == [SITE]
    remove_logs(logs.config, before=date(2026, 3, 2))
    assert logs.fetch_rows() == [("/new",)]
    assert [row["line"] for row in list_rejected(logs.config)] == [4]
    assert logs.import_log(B, site="wrong.example").requests == 1
