"""`campus scan --url-prefix`, and how later scans and crawls check its findings."""

import os
import shutil

import pytest

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.errors import CampusError
from campuscrawl.findings import list_findings, list_unread
from campuscrawl.tasks.web_root import WebRootScanner
from campuscrawl.tasks.web_root_files import WebRoot
from tests.support.crawling import build_article, get_stored_pages, get_target
from tests.support.nginx import NginxServer

ID = "110101199003071233"
LEAK = f"姓名,身份证号\n张三,{ID}\n"
PREFIX = "http://127.0.0.1/site"
CLEAN_FILES = {"index.html": build_article("home"), "about.html": build_article("about"), "a.txt": "Hours"}


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    return directory


@pytest.fixture
def context(make_workspace, store_settings):
    with WorkspaceContext(make_workspace(PREFIX, **store_settings).config) as context:
        context.sync_workspace()
        yield context


def scan_root(context, directory):
    """Return the state of each finding, or the reason that it is unconfirmed, by its target."""
    WebRootScanner(context, WebRoot(directory, PREFIX)).scan_files()
    findings = list_findings(context.store)
    return {f["url"].removeprefix(PREFIX): f["unconfirmed"] or f["state"] for f in findings}


def test_files_are_recorded_under_their_urls(context, tmp_path):
    page = build_article("staff").replace("</p>", f"</p><p>身份证号: {ID}</p>")
    names = ["名单 #1?(%).csv", os.fsdecode(b"\xc3\xfb.csv"), "list.php", "list.php.bak", "real/a.csv"]
    files = {"staff/index.html": page, "app/index.html": page, "app/index.php": "", f"{ID}.txt": "Hours"}
    root = write_files(tmp_path / "www", dict.fromkeys(names, LEAK) | files | {"cut.pdf": "%PDF-1.7\n"})
    (root / "outside").symlink_to(write_files(tmp_path / "private", {"a.csv": LEAK}))
    (root / "alias").symlink_to("real")
    (root / "real/loop").symlink_to(root)
    assert scan_root(context, root).keys() == {
        "/%E5%90%8D%E5%8D%95%20%231%3F(%25).csv",
        "/%C3%FB.csv",
        "/list.php.bak",
        "/real/a.csv",
        "/alias/a.csv",
        "/staff/",
        "/app/index.html",
        "/11**************33.txt",
    }
    unread = {get_target(row["url"]): row["reason"] for row in list_unread(context.store)}
    assert unread == {"/site/cut.pdf": "corrupt", "/site/outside": "unsupported"}
    for name in ("cut.pdf", "outside"):
        (root / name).unlink()
    scan_root(context, root)
    assert not list(list_unread(context.store))


def test_only_the_same_mounted_directory_closes_findings(context, tmp_path):
    names = ["deleted.csv", "edited.csv", "corrupt.csv", "mount/a.csv", "old/a.csv"]
    root = write_files(tmp_path / "www", CLEAN_FILES | dict.fromkeys(names, LEAK) | {"mount/b.txt": "Hours"})
    opened = scan_root(context, root)
    assert opened == {f"/{name}": "open" for name in names}
    edited = {"edited.csv": "姓名,院系\n张三,物理\n李四,化学\n"}
    assert scan_root(context, write_files(tmp_path / "other", CLEAN_FILES | edited)) == opened

    root.rename(tmp_path / "unmounted")
    root.mkdir()
    for files in ({}, {"index.html": "It works"} | edited, {}):
        assert scan_root(context, write_files(root, files)) == dict.fromkeys(opened, "outage")
    shutil.rmtree(root)
    (tmp_path / "unmounted").rename(root)

    write_files(root, edited | {"corrupt.csv": "%PDF-1.7\n"})
    shutil.rmtree(root / "old")
    for name in ("deleted.csv", "mount/a.csv", "mount/b.txt"):
        (root / name).unlink()
    expected = dict.fromkeys(opened, "fixed") | {"/corrupt.csv": "unread", "/mount/a.csv": "outage"}
    assert scan_root(context, root) == expected
    write_files(root, {"deleted.csv": LEAK})
    assert scan_root(context, root) == expected | {"/deleted.csv": "open"}


@pytest.mark.parametrize(
    ("name", "prefix"), [("", "example.edu"), ("", "http://example.edu/?a"), ("missing", PREFIX)]
)
def test_invalid_arguments_are_rejected(tmp_path, name, prefix):
    with pytest.raises(CampusError, match="--url-prefix"):
        WebRoot(tmp_path / name, prefix)


def test_owners_are_notified_and_a_crawl_checks_the_findings(make_workspace, tmp_path):
    def get_states():
        return {get_target(f["url"]): f["unconfirmed"] or f["state"] for f in workspace.run_json("findings")}

    names = ["kept 1.csv", "deleted.csv", "denied.csv"]
    root = write_files(tmp_path / "www", CLEAN_FILES | dict.fromkeys(names, LEAK))
    with NginxServer(root, directives="location = /denied.csv { return 403; }") as server:
        url = server.urls[0]
        workspace = make_workspace(url, MAIL_HOST="127.0.0.1", CAMPUS_FALLBACK_EMAIL="office@example.edu")
        findings = workspace.run_json("scan", root, "--url-prefix", url, status=1)
        assert len(findings) == 3
        (digest,) = workspace.run_json("notify", "--dry-run")
        assert f"{url}/kept%201.csv" in digest["text"]
        assert ID not in digest["text"] + str(findings) + str(get_stored_pages(workspace))
        assert server.drain_log() == []
        workspace.set_settings(MAIL_HOST="")
        (root / "deleted.csv").unlink()
        workspace.run_crawl()
    expected = {"/kept%201.csv": "open", "/deleted.csv": "fixed", "/denied.csv": "restricted"}
    assert get_states() == expected
    workspace.run_campus("scan", root, "--url-prefix", url, status=1)
    assert get_states() == expected
