"""An edit of sites.csv changes one row, and nothing else of the operator's file."""

import pytest

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.list_editing import edit_owner
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.owner_editing import replace_owner
from campuscrawl.lists.owners import SiteOwner

OLD, NEW = SiteOwner("a.edu", "王", "a@a.edu"), SiteOwner("a.edu", "李; 張", "b@a.edu, c@a.edu")
SPREADSHEET = (
    "Sites of 2026;;;;\r\nno;email;site;owner;note\r\n# comment\r\n"
    '007;A@a.edu;a.edu;王;"two\r\nlines"\r\n;;;;\r\n8;nobody;b.edu;B;invalid\r\n9; "d@a.edu";d.edu;D;'
)


@pytest.mark.parametrize(
    ("encoding", "bom"),
    [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"),
     ("gbk", ""), ("cp949", "")],
)  # fmt: skip
def test_edits_keep_every_other_byte(tmp_path, encoding, bom):
    path, added = tmp_path / "sites.csv", SiteOwner("e.edu", "E", "e@a.edu")
    path.write_bytes((bom + SPREADSHEET).encode(encoding))
    settings = {} if encoding.startswith("utf") else {"CAMPUS_LEGACY_ENCODING": encoding}
    with WorkspaceContext(Config(tmp_path, settings)) as workspace:
        edit_owner(workspace, OLD, NEW)
        edit_owner(workspace, None, SiteOwner(" e.edu", "E\n", "E <e@a.edu>"))
        expected = SPREADSHEET.replace("A@a.edu;a.edu;王", 'b@a.edu, c@a.edu;a.edu;"李; 張"') + "\r\n"
        assert path.read_bytes() == f"{bom}{expected};e@a.edu;e.edu;E;\r\n".encode(encoding)
        assert workspace.owners.rows[1:] == [NEW, added]
        edit_owner(workspace, added, None)
        rejected_edits = [
            (OLD, added, "changed or removed"),
            (None, NEW, "already has"),
            (None, added._replace(email="nobody"), "not a mail address"),
            (None, added._replace(site="a b"), "not a host"),
            (None, added._replace(owner="=1+1"), "formula"),
            *([(None, added._replace(owner="😀"), "cannot encode")] if settings else []),
        ]
        for old, new, cause in rejected_edits:
            with pytest.raises(CampusError, match=cause):
                edit_owner(workspace, old, new)
        assert path.read_bytes() == (bom + expected).encode(encoding)
        assert workspace.owners.rows[1:] == [NEW]


@pytest.mark.parametrize(
    ("text", "old", "expected"),
    [
        ("", None, 'a.edu,李; 張,"b@a.edu, c@a.edu"\n'),
        ("email\tsite\towner\n", None, "email\tsite\towner\nb@a.edu, c@a.edu\ta.edu\t李; 張\n"),
        ("a.edu,a@a.edu\n", OLD._replace(owner=""), 'a.edu,李; 張,"b@a.edu, c@a.edu"\n'),
        (
            "a.edu,王,a@a.edu,c@a.edu,x@a.edu,note\n",
            OLD._replace(email="a@a.edu, c@a.edu, x@a.edu"),
            "a.edu,李; 張,b@a.edu,c@a.edu,,note\n",
        ),
    ],
)
def test_a_row_takes_the_layout_of_its_file(text, old, expected):
    assert replace_owner(text, old, NEW) == expected


@pytest.mark.parametrize("text", ["site,email\nb.edu,b@a.edu\n", 'b.edu,B,b@a.edu,"unclosed\n'])
def test_a_row_that_would_not_read_back_is_rejected(text):
    with pytest.raises(CampusError, match="would not read back"):
        replace_owner(text, None, NEW)
