"""The command, the API and the findings page select the same records."""

import re

import pytest


@pytest.mark.parametrize(
    "filters",
    [
        {"site": "{graduate}/files/", "state": "ALL"},
        {"owner": "LIBRARY@example.edu", "severity": "High", "state": " Open"},
        {"owner": "graduate school", "kind": "cn_id"},
    ],
)
def test_command_api_and_page_select_the_same_findings(console, campus, filters):
    query = {name: value.format(graduate=campus.graduate) for name, value in filters.items()}
    findings = console.get_json("/api/findings", **query)
    assert 0 < len(findings) < len(console.get_json("/api/findings"))
    options = [f"--{name}={value}" for name, value in query.items()]
    assert campus.workspace.run_json("findings", *options) == findings
    lines = console.get_json("/api/incidents", **query)
    assert {each["id"] for line in lines for each in line["urls"]} == {finding["id"] for finding in findings}
    while " data-pending" in (page := console.get("/findings", **query).text):
        pass
    assert set(re.findall(r"/api/findings/(\w+)/accept", page)) == {line["id"] for line in lines}
    table = campus.workspace.run_campus("findings", *options).stdout
    assert ("Unread:" in table) == ("Not checked in full" in page) == ("site" in query)


def test_command_and_api_select_the_same_unread_files(console, campus):
    [file] = console.get_json("/api/unread", owner="Graduate School")
    assert campus.workspace.run_json("findings", "--unread", "--owner", "Graduate School") == [file]
    assert campus.workspace.run_json("findings", "--unread", "--owner", "Library") == []


@pytest.mark.parametrize(("name", "value"), [("state", "shut"), ("severity", "dire"), ("site", "re:a")])
def test_command_api_and_page_reject_the_same_values(console, campus, name, value):
    response = console.get("/api/findings", **{name: value})
    assert response.status == console.get("/findings", **{name: value}).status == 400
    assert name in response.json["detail"]
    result = campus.workspace.run_campus("findings", f"--{name}", value, status=2)
    assert result.stderr.strip() == response.json["detail"]
