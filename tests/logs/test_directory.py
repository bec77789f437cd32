"""The log directory and its catalog: location, migration, cleanup and refusals."""

import sqlite3
import subprocess
import sys
from contextlib import closing, nullcontext
from unittest import mock

import pytest
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from campuscrawl.errors import CampusError
from campuscrawl.logs import has_logs, list_sites
from campuscrawl.logs.backends import directory
from campuscrawl.logs.importing.removal import remove_logs
from campuscrawl.logs.reports import downloads
from campuscrawl.logs.reports.download_cache import get_download_counts
from campuscrawl.logs.reports.rejections import list_rejected
from tests.logs.samples import SITE, LogWorkspace, make_line, make_lines
from tests.support.released_workspace import ReleasedWorkspace


def test_released_logs_are_migrated_with_their_checksums_and_rejected_lines(tmp_path):
    logs = LogWorkspace(ReleasedWorkspace(tmp_path).root)
    [site], original = list_sites(logs.config), logs.file.read_text()
    assert [row["line"] for row in list_rejected(logs.config)] == [7]
    result = logs.import_log(original, make_line(day=7), site=site)
    assert (result.known, result.requests) == (7, 1)
    assert logs.build_report()["lines"] == 8


def test_catalog_does_not_grow_with_lines(tmp_path):
    logs = LogWorkspace(tmp_path)
    logs.import_log((make_line() + "junk\n\n") * 10_000)
    assert (tmp_path / "data/logs/catalog.sqlite").stat().st_size < 100_000


def test_workspaces_share_a_directory_and_leave_other_files(tmp_path):
    shared_directory = tmp_path / "shared"
    other_file = shared_directory / "site=a/day=2026-03-03/export.parquet"
    other_file.parent.mkdir(parents=True)
    other_file.touch()
    for name, location, expected in ("a", "../shared", 3), ("b", shared_directory.as_uri(), 0):
        (tmp_path / name).mkdir()
        logs = LogWorkspace(tmp_path / name, CAMPUS_LOG_DIRECTORY=location)
        assert logs.import_log(make_lines(0, 3)).requests == expected
        assert logs.build_report()["requests"] == 3
    assert other_file.exists()


def test_parquet_files_without_a_catalog_are_not_deleted(tmp_path):
    logs = LogWorkspace(tmp_path)
    logs.import_log(make_line())
    (tmp_path / "data/logs/catalog.sqlite").unlink()
    with pytest.raises(CampusError, match=r"no catalog\.sqlite"):
        logs.import_log(make_line())
    assert len(list(tmp_path.rglob("*.parquet"))) == 1


def test_directory_on_an_arrow_file_system(tmp_path, monkeypatch):
    filesystem = SubTreeFileSystem(str(tmp_path), LocalFileSystem())
    monkeypatch.setattr(directory, "_open_filesystem", lambda url: (filesystem, "bucket/logs"))
    logs = LogWorkspace(tmp_path, CAMPUS_LOG_DIRECTORY="s3a://key:secret@bucket/logs?region=x")
    assert directory.get_log_directory(logs.config).location == "s3a://bucket/logs"
    assert not has_logs(logs.config)
    assert [logs.import_log(make_lines(0, stop), "junk\n").requests for stop in (9, 12)] == [9, 3]
    assert logs.build_report(SITE)["requests"] == 12

    def commit_elsewhere(done, total):
        with closing(sqlite3.connect(tmp_path / "bucket/logs/catalog.sqlite")) as catalog, catalog:
            catalog.execute("UPDATE sources SET file = 'other'")

    with pytest.raises(CampusError, match="another machine changed"):
        logs.import_log(make_lines(0, 20), progress=commit_elsewhere)
    assert remove_logs(logs.config, SITE) == 2
    assert [path.name for path in (tmp_path / "bucket").rglob("*") if path.is_file()] == ["catalog.sqlite"]


@pytest.mark.parametrize("location", ["", "unknown://user:secret@host/logs"])
def test_invalid_directory_is_refused(tmp_path, location):
    with pytest.raises(CampusError, match="CAMPUS_LOG_DIRECTORY must be") as error:
        has_logs(LogWorkspace(tmp_path, CAMPUS_LOG_DIRECTORY=location).config)
    assert "secret" not in str(error.value)


@pytest.mark.usefixtures("distributed_stages")
@pytest.mark.parametrize(
    ("content", "is_imported"),
    [(make_lines(0, 9), True), (make_lines(9, 14), False)],
    ids=["grown", "rotated"],
)
def test_file_may_grow_but_not_change_between_stages(tmp_path, content, is_imported):
    logs = LogWorkspace(tmp_path)

    def rewrite_file(done, total):
        if done == total - 1:
            logs.file.write_text(content)

    with nullcontext() if is_imported else pytest.raises(CampusError, match="rotated or rewritten"):
        logs.import_log(make_lines(0, 5), progress=rewrite_file)
    assert len(logs.fetch_rows()) == 5 * is_imported


def test_downloads_are_queried_only_after_a_change(tmp_path):
    logs, first, second = LogWorkspace(tmp_path), f"http://{SITE}/a", f"http://{SITE}/b"
    logs.import_log(make_line("/a"))
    with mock.patch.object(downloads, "count_downloads", wraps=downloads.count_downloads) as count_downloads:
        for urls in [first], [first], [first, second], [second]:
            get_download_counts(logs.config, urls)
            logs.import_log(make_line("/a"))
        assert [call.args[1] for call in count_downloads.call_args_list] == [{first}, {second}]
    logs.import_log(make_line("/a", day=4))
    assert get_download_counts(logs.config, [first])[first]["outside_downloads"] == 2
    config = logs.config.with_values({"CAMPUS_NETWORKS": {"on campus": ["192.0.2.0/24"]}})
    assert get_download_counts(config, [first])[first]["outside_downloads"] == 0


def test_spark_is_refused_without_java(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(CampusError, match="needs Java 17"):
        LogWorkspace(tmp_path, CAMPUS_SPARK_URL="local[1]").import_log(make_line())


def test_without_the_extra_spark_is_refused_and_duckdb_works(make_workspace):
    workspace = make_workspace()
    workspace.append_lines("access.log", make_line())
    program = """
import sys
sys.modules.update(pyspark=None, sqlglot=None)
from campuscrawl.cli.main import main
main()"""

    def run_campus(*arguments):
        command = [sys.executable, "-c", program, "logs", *arguments]
        return subprocess.run(command, cwd=workspace.root, capture_output=True, text=True)

    assert run_campus("import", "access.log", "--site", SITE).returncode == 0
    assert "Firefox" in run_campus("report").stdout
    workspace.set_settings(CAMPUS_SPARK_URL="local[1]")
    refused = run_campus("report")
    assert (refused.returncode, "pip install 'campuscrawl[spark]'" in refused.stderr) == (2, True)
