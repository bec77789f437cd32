"""The short form of the contract between DuckDB and Spark. `pytest tests/logs --spark` runs the whole.

Without that option one test runs, so that a parallel run starts one Spark application.
"""

import gzip
import json
import os
import subprocess
from contextlib import closing
from dataclasses import asdict

import pyarrow.dataset
import pytest

from campuscrawl.logs import list_exposures, update_exposures
from campuscrawl.logs.importing.importer import import_logs
from campuscrawl.logs.reports.orphans import find_orphans
from campuscrawl.logs.reports.referer_graph import build_referer_graph
from campuscrawl.logs.reports.rejections import list_rejected
from campuscrawl.store import open_store
from tests.logs.samples import FIREFOX, GOOGLEBOT, SITE, LogWorkspace, get_counts, make_checks, make_line
from tests.logs.test_formats import SAMPLES
from tests.logs.test_joins import HOME, ORIGIN, store_page
from tests.support.servers import wait_until
from tests.support.spark import LOCAL_CLUSTER, build_spark_environment, list_executor_pids
from tests.support.workspace import BIN


def write_logs(directory, trigger_file):
    """Write one file of several splits, a compressed one, and one that is not a log."""
    directory.mkdir()
    # The padding makes the file longer than one block.
    options = {"referer": HOME, "agent": FIREFOX + " " * 200}
    visits = "".join(
        make_line(f"/{n % 7}.pdf", ip=f"203.0.{n % 3}.{n % 250}", seconds=n // 4, day=3 + n % 2, **options)
        for n in range(15_000)
    )
    unusual_lines = [
        make_line(r"/a?x=\" 200", status=404),
        make_line("/get?id=440106199503124176&b=badge-alpha", referer="https://www.baidu.com/s?wd=%E6%8B%9B"),
        make_line("/1.pdf?from=chat", agent=GOOGLEBOT, status=206),
        make_line("/robots.txt", ip="2001:db8::1"),
        make_line("/old/", ip="2001:db8::1"),
        make_line(f"/kill/{os.getpid()}{trigger_file}"),
        *(SAMPLES[name] + "\n" for name in ("user with spaces", "traefik", "w3c tabs")),
        "junk\n\n",
    ]
    (directory / "1.log").write_text("\0" * 300_000 + make_checks(0, 20) + visits + "".join(unusual_lines))
    (directory / "2.log.gz").write_bytes(gzip.compress((make_checks(0, 20) + make_line("/2")).encode()))
    (directory / "3.log").write_text("not a log\n")


def collect_results(root, input_directory, **settings):
    """Import `input_directory` twice into a workspace in `root`, and return the result of every command."""
    root.mkdir()
    logs = LogWorkspace(
        root,
        CAMPUS_LOG_DIRECTORY=(root / "shared [a] {b}*").as_uri(),
        CAMPUS_NETWORKS={"on campus": ["203.0.1.0/24"]},
        CAMPUS_DETECTORS=["tests.logs.executor_probe.ProbeDetector"],
        **settings,
    )
    config = logs.config
    imports = [list(map(asdict, import_logs(config, [input_directory], SITE))) for _ in range(2)]
    with closing(open_store(config)) as store:
        store_page(store, ORIGIN + "/1.pdf", "/2.pdf", leak=True)
        update_exposures(config, store)
        graph = build_referer_graph(config, store)
        return {
            "imports": imports,
            "report": logs.build_report(SITE),
            "rejected": list(list_rejected(config)),
            "graph": [graph.nodes, [edge for batch in graph.iter_edge_batches() for edge in batch]],
            "orphans": find_orphans(config, store),
            "exposure": list_exposures(store),
        }


@pytest.mark.timeout(900)
def test_spark_equals_duckdb_although_an_executor_is_killed(tmp_path, spark_url, monkeypatch):
    monkeypatch.setattr("campuscrawl.logs.importing.splits.SPLIT_BYTES", 1_000_000)
    input_directory, trigger_file = tmp_path / "input", tmp_path / "trigger"
    write_logs(input_directory, trigger_file)
    expected = collect_results(tmp_path / "duckdb", input_directory)
    trigger_file.touch()
    # Every command must use the application that the fixture started.
    monkeypatch.delattr("campuscrawl.logs.backends.spark_session.SharedApplication._start_application")
    actual = collect_results(tmp_path / "spark", input_directory, CAMPUS_SPARK_URL=spark_url)
    assert not trigger_file.exists()
    assert len(list_executor_pids(os.getpid())) == 2
    assert actual == expected

    assert [[row["requests"] for row in rows] for rows in actual["imports"]] == [[15_029, 21, 0], [0, 0, 0]]
    assert get_counts(actual["report"]["statuses"]) == {"200": 15_048, "206": 1, "404": 1}
    assert [row["line"] for row in actual["rejected"]] == [15_031]
    assert [row["downloads"] for row in actual["exposure"]] == [2144]
    assert len(actual["graph"][0]) == 8
    assert not [value for value in ("440106199503124176", "badge-alpha") if value in json.dumps(actual)]
    # The killed task left no file, and DuckDB reads what Spark wrote.
    shared_directory = next((tmp_path / "spark").glob("shared*"))
    assert not list(shared_directory.glob("staging/*"))
    assert pyarrow.dataset.dataset(list(shared_directory.rglob("*.parquet"))).count_rows() == 15_050
    assert LogWorkspace(tmp_path, CAMPUS_LOG_DIRECTORY=shared_directory).build_report()["requests"] == 15_050


@pytest.mark.skipif("not config.getoption('spark')", reason="It starts two Spark applications: pass --spark")
@pytest.mark.timeout(900)
def test_killed_driver_commits_nothing(tmp_path, make_workspace, monkeypatch):
    for name, value in build_spark_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    workspace = make_workspace(CAMPUS_SPARK_URL=LOCAL_CLUSTER)
    (workspace.root / "access.log").write_text(make_checks(0, 1000) * 1000)
    command = [BIN / "campus", "logs", "import", "access.log", "--site", SITE]
    with subprocess.Popen(command, cwd=workspace.root) as driver:
        try:
            wait_until(lambda: any(workspace.root.rglob("*.parquet")), timeout=300)
            executor_pids = list_executor_pids(driver.pid)
        finally:
            driver.kill()
    assert len(executor_pids) == 2
    wait_until(lambda: not any(map(list_executor_pids, executor_pids)))
    logs = LogWorkspace(workspace.root)
    assert logs.build_report()["lines"] == 0
    subprocess.run(command, cwd=workspace.root, check=True)
    assert logs.build_report()["lines"] == 1_000_000
    assert pyarrow.dataset.dataset(list(workspace.root.rglob("*.parquet"))).count_rows() == 1_000_000
