"""Synchronization of lists and settings between the workspaces of one cluster."""

import os
import time
from contextlib import closing

import pytest

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.list_editing import edit_list
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier import open_frontier
from campuscrawl.localization import ENGLISH


class ClusterNode:
    def __init__(self, frontier, root, settings):
        root.mkdir(exist_ok=True)
        self.root, self.saves = root, 0
        self.workspace = WorkspaceContext(Config(root, settings))
        self.workspace.frontier = frontier
        self.shared_config = self.workspace.shared_config

    def edit_blacklist(self, add=(), remove=()):
        return edit_list(self.workspace, "blacklist", add, remove, ENGLISH)

    def save_list(self, content, name="blacklist.txt", age=None):
        """Write `content` with a past modification time, so that the debounce does not apply."""
        self.saves += 1
        path = self.root / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        os.utime(path, (0, time.time() - (age or 100 - self.saves)))
        return self.shared_config.sync_files()

    @property
    def blacklist(self):
        return set(self.shared_config.get_entries("blacklist"))


@pytest.fixture
def make_node(tmp_path, frontier_settings):
    with closing(open_frontier(Config(tmp_path, frontier_settings))) as frontier:
        yield lambda name, **settings: ClusterNode(frontier, tmp_path / name, settings)


def test_edits_on_two_machines_are_merged(make_node):
    one, two = make_node("one"), make_node("two")
    one.save_list("a.example\nb.example\n")
    two.save_list("a.example\nb.example\n")
    one.save_list("b.example\nc.example\n")
    two.save_list("a.example\nb.example\nd.example\n")
    assert one.blacklist == {"b.example", "c.example", "d.example"}


def test_outdated_file_reverts_no_edit(make_node):
    one = make_node("one")
    one.save_list("a.example\n")
    one.edit_blacklist(add=["b.example"], remove=["A.example"])
    make_node("newcomer").save_list("a.example\n")
    one.save_list("a.example\n", age=5000)
    assert one.blacklist == {"b.example"}


def test_partly_written_file_reverts_no_edit(make_node):
    one = make_node("one")
    one.save_list("a.example\nb.example\nc.example\n")
    assert "half saved" in one.save_list("a.example\nb.exa")[0]
    (one.root / "blacklist.txt").write_text("")
    one.shared_config.sync_files(wait=False)
    assert one.blacklist == {"a.example", "b.example", "c.example"}


def test_a_file_restored_after_a_blank_one_is_in_force_again(make_node):
    one = make_node("one")
    one.save_list("a.example\n")
    one.edit_blacklist(remove=["a.example"])
    assert (one.root / "blacklist.txt").read_text() == ""
    one.save_list("a.example\n", age=5000)
    assert one.blacklist == {"a.example"}


def test_invalid_line_does_not_affect_other_lines(make_node):
    one = make_node("one")
    (problem,) = one.save_list("a.example\n\nre:(\nb.example\n")
    assert "blacklist.txt line 3" in problem
    assert one.blacklist == {"a.example", "b.example"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("form", ["{}\n{}\n", "{}\r\n\r\n {} \r\n", '"{}";;\r\n;;\r\n{};;', "{} # 注\r{},,"])
def test_list_encodings_and_formats(make_node, encoding, form):
    one = make_node("one", CAMPUS_LEGACY_ENCODING="gb18030")
    assert not one.save_list(form.format("http://a.example/内部/", "b.example").encode(encoding))
    assert one.blacklist == {"http://a.example/内部/", "b.example"}


def test_an_unknown_encoding_is_refused_by_name(make_node):
    with pytest.raises(CampusError, match="CAMPUS_LEGACY_ENCODING"):
        make_node("one").save_list("http://a.example/내부/\n".encode("cp949"))


def test_a_command_keeps_the_files_comments(make_node):
    one = make_node("one")
    one.save_list("# ours\na.example # old\n")
    one.edit_blacklist(add=["b.example"], remove=["a.example"])
    assert (one.root / "blacklist.txt").read_text() == "# ours\nb.example\n"
    with pytest.raises(CampusError, match="one line"):
        one.edit_blacklist(add=["c.example\nre:."])


def test_new_workspace_uses_shared_settings_until_it_edits_one(make_node):
    make_node("one", DOWNLOAD_DELAY=5, CAMPUS_PATTERNS={"staff": "S\\d+"}).shared_config.sync_settings(
        alone=True
    )
    make_node("two", DOWNLOAD_DELAY=0).shared_config.sync_settings(alone=False)
    assert make_node("two").shared_config.get_settings()["DOWNLOAD_DELAY"] == 5
    make_node("two", DOWNLOAD_DELAY=7).shared_config.sync_settings(alone=False)
    assert make_node("one").shared_config.get_settings()["DOWNLOAD_DELAY"] == 7
    make_node("three").shared_config.sync_settings(alone=True)
    assert make_node("three").shared_config.get_settings()["CAMPUS_PATTERNS"] == {"staff": "S\\d+"}
