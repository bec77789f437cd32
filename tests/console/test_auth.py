"""Authentication and authorization."""

import re

import pytest

from tests.console.campus import IDS
from tests.console.client import ConsoleClient
from tests.support.servers import is_listening
from tests.support.site import build_page

BROWSER = {"Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document", "Accept": "text/html"}


def test_only_the_curated_terms_are_open(console):
    for path, methods in console.get_json("/openapi.json")["paths"].items():
        for method in methods:
            reply = console.send_anonymous(re.sub(r"{\w+}", "seeds", path), method=method.upper())
            assert reply.status == (200 if path == "/popular" else 401), path
    for path in "/", "/findings", "/openapi.json", "/popular?raw=1", "/popular?unanswered=1", "/nowhere":
        assert console.send_anonymous(path).status == 401
    assert console.send_anonymous("/popular", {"X-Forwarded-For": "203.0.113.5"}).status == 401
    assert not is_listening(console.port, "127.0.0.2")


@pytest.mark.parametrize("token", ["", "wrong", "é" * 40])
def test_invalid_token_is_rejected(console, token):
    assert console.send_anonymous("/api/status", token=token).status == 401
    assert console.send_anonymous("/popular", {"Authorization": f"Bearer {token}"}).status == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Host": "["},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_other_hosts_and_origins_get_nothing(console, headers):
    for reply in (
        console.send_anonymous("/popular", headers),
        console.get("/", headers),
        console.post_json("/api/stop", headers=headers),
    ):
        assert reply.status == 403
        assert "Access-Control-Allow-Origin" not in reply.headers


def test_the_link_gives_a_cookie_that_cannot_change_anything_alone(console):
    reply = console.send_anonymous("/findings", BROWSER, token=console.token, state="all")
    directory = re.fullmatch(r"(/~\w+)/findings\?state=all", reply.headers["Location"])[1]
    cookie, *attributes = reply.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", f"Path={directory}/"} <= set(attributes)
    assert console.token not in cookie
    assert directory not in console.send_anonymous("/").text
    assert console.send_anonymous(f"{directory}/findings").status == 401
    output = console.send_anonymous(f"{directory}/findings", {"Cookie": cookie})
    assert "Graduate School" in output.text
    assert "unsafe" not in output.headers["Content-Security-Policy"]
    assert output.headers["Cache-Control"] == "no-store"
    for origin, status in (
        ({}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": console.origin}, 200),
    ):
        assert (
            console.send_anonymous(f"{directory}/api/stop", {"Cookie": cookie, **origin}, "POST").status
            == status
        )


def test_a_script_may_use_the_link_as_it_is(console):
    reply = console.send_anonymous("/", token=console.token)
    assert "Overview" in reply.text
    assert console.token not in reply.text
    assert (
        console.send_anonymous("/findings", {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}).status
        == 200
    )


def test_an_oversize_body_is_refused_unread(console):
    assert console.post_json("/api/queue", headers={"Content-Length": str(2**30)}).status == 413


def test_the_public_api(make_workspace, start_site, backend_settings):
    site = start_site(
        {"/": build_page("quokka news", "/leak"), "/leak": build_page(f"身份证号 {IDS[0]}", title="quokka")}
    )
    token, origin = "a-token-that-is-long-enough", "https://www.example.edu"
    made = make_workspace(
        site.url, CAMPUS_PUBLIC_API=True, CAMPUS_PUBLIC_ORIGINS=[origin], CAMPUS_CONSOLE_TOKEN=token,
        CAMPUS_CONSOLE_HOSTS=["Search.example.edu"], **backend_settings,
    )  # fmt: skip
    made.run_crawl()
    with ConsoleClient(made.root) as console:
        assert token not in console.link
        console.token = token
        assert len(console.get_json("/search", q="quokka")) == 2
        visitor = {"Host": "search.example.edu", "Origin": origin, "X-Forwarded-For": "203.0.113.5"}
        for reply in (
            console.send_anonymous("/search", visitor, q="quokka"),
            console.get("/search", visitor, q="quokka"),
        ):
            assert [hit["url"] for hit in reply.json] == [f"{site.url}/"]
            assert reply.headers["X-Total-Count"] == "1"
            assert reply.headers["Access-Control-Allow-Origin"] == origin
        assert console.send_anonymous("/search", q="quokka", finding="any").status == 400
        assert (
            console.send_anonymous("/search", {"Origin": "https://other.example"}, q="quokka").status == 403
        )
        assert console.get("/api/findings", visitor).status == 403
        assert console.send_anonymous("/find", q="quokka").status == 401
        assert console.send_anonymous("/search", q=IDS[1]).json == []
        top, masked = console.send_anonymous("/popular", visitor).json
        assert top == {"keyword": "quokka", "priority": 0, "count": 3}
        assert "****" in masked["keyword"]
        [finding] = console.get_json("/api/findings")
        for path in "/", "/findings", f"/findings/{finding['id']}", f"/pages/{finding['page']}", "/skipped":
            assert console.get(path).status == 200
    assert not re.search(f"quokka|{token}|{IDS[1]}", console.output)


def test_startup_errors(make_workspace, console):
    assert "--port" in make_workspace().run_campus("serve", "--port", console.port, status=2).stderr
    weak = make_workspace(CAMPUS_CONSOLE_TOKEN="short")
    assert "16 characters" in weak.run_campus("serve", "--port", 0, status=2).stderr
