from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from campuscrawl.lists.owners import OwnerRegistry, SiteOwner, parse_addresses, parse_owners

CLEAN = (
    "site,owner,email\nwww.example.edu,Web team,web@example.edu\n*.cs.example.edu,计算机学院,cs@example.edu\n"
)
ROWS = [
    SiteOwner("www.example.edu", "Web team", "web@example.edu"),
    SiteOwner("*.cs.example.edu", "计算机学院", "cs@example.edu"),
]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        *(CLEAN.replace(",", separator) for separator in [";", "\t", "，", " , "]),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Site owners, by e-mail,\nAs of 2026.10.01,,\n,,\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("site,owner,email", "SITE,Site Owner,Owner's E-mail"),
        CLEAN.replace("site,owner,email", "网站,负责人,邮箱"),
        CLEAN.replace("site,owner,email", "사이트,담당자,이메일"),
        CLEAN.replace("site,owner,email\n", ""),
        CLEAN.replace("web@example.edu", "Web Team <WEB@Example.edu>"),
        CLEAN + '# An "odd comment\n"# as Excel saves it, quoted",,\n',
        CLEAN + "site,owner,email\n",
        "No,Email,Site name,Site,Owner\n1,web@example.edu,Main,www.example.edu,Web team\n"
        "2,cs@example.edu,CS,*.cs.example.edu,计算机学院",
    ],
)
def test_owner_file_formats_and_encodings(text):
    assert parse_owners(text) == (ROWS, [])


def test_the_template_is_valid_and_empty():
    assert parse_owners(files("campuscrawl").joinpath("templates/sites.csv").read_text()) == ([], [])


@pytest.mark.parametrize(
    "cell", ["a@x.edu; b@x.edu", '"a@x.edu,\nb@x.edu"', "a@x.edu,b@x.edu", "a@x.edu b@x.edu"]
)
def test_several_addresses(cell):
    assert parse_owners(f"site,owner,email\nx.edu,X,{cell}") == (
        [SiteOwner("x.edu", "X", "a@x.edu, b@x.edu")],
        [],
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("x.edu,X,nobody", "'nobody' is not a mail address"),
        ("x.edu,Smith, J,j@x.edu", "is not a mail address"),
        ('x.edu,X,"a@x.edu\nBcc: b@x.edu"', "'bcc:' is not a mail address"),
        ("not a site,X,a@x.edu", "not a host"),
        (",X,a@x.edu", "not a host"),
        ("x.edu", "needs a site, an owner and a mail address"),
        ('x.edu,"X,a@x.edu', "needs a site, an owner and a mail address"),
    ],
)
def test_invalid_line_is_reported_and_skipped(line, cause):
    rows, [problem] = parse_owners(CLEAN + line)
    assert rows == ROWS
    assert problem.startswith("sites.csv, line 4: ")
    assert cause in problem


def test_the_most_specific_row_wins():
    rows, _ = parse_owners(
        "*,Anyone,all@x.edu\n*.x.edu,IT,it@x.edu\ncs.x.edu,CS,cs@x.edu\nhttps://cs.x.edu/lab/,Lab,lab@x.edu\n"
        "CS.X.EDU,Dean,dean@x.edu"
    )
    owners = OwnerRegistry(rows)
    assert owners.find_owner("http://cs.x.edu:8080/lab/a").owner == "Lab"
    assert owners.find_owner("http://cs.x.edu/")[1:] == ("CS, Dean", "cs@x.edu, dean@x.edu")
    assert owners.find_owner("http://a.cs.x.edu/").owner == "IT"
    assert owners.find_owner("http://y.edu/").owner == "Anyone"
    assert OwnerRegistry(ROWS).find_owner("http://y.edu/") is None


PIECES = [*',;\t"\n\r #@*./:<>[(\0，', "site", "email", "x.edu", "a@x.edu", "re:", "http://", "学院", "99999"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_arbitrary_input_yields_usable_rows(text):
    rows, problems = parse_owners(text)
    OwnerRegistry(rows).find_owner("http://x.edu/")
    assert all(", ".join(parse_addresses(row.email)) == row.email for row in rows)
    assert all(problem.startswith("sites.csv") for problem in problems)
