"""Data that release fc5a2cf stored opens whole, and its unfinished crawls resume."""

import json
from operator import itemgetter

import pytest

from tests.support import released_site as released
from tests.support.released_site import HOSTS, LEASED, MAIN, SPIDER
from tests.support.released_workspace import ReleasedWorkspace
from tests.support.smtp import MailServer

RECORD_KEYS = {"pages": ["id"], "links": ["source", "target"], "findings": ["id"], "skipped": ["url"]}
PERSONAL_DATA_KINDS = ("cn_id", "us_ssn")


@pytest.fixture
def released_workspace(tmp_path, backend_settings):
    with ReleasedWorkspace(tmp_path, backend_settings) as workspace:
        yield workspace


def select_saved_fields(actual, saved):
    """Return `actual` without the dict keys that `saved` lacks, which later versions may add."""
    if isinstance(actual, dict) and isinstance(saved, dict):
        return {key: select_saved_fields(actual[key], saved[key]) for key in saved}
    if isinstance(actual, list) and isinstance(saved, list) and len(actual) == len(saved):
        return list(map(select_saved_fields, actual, saved))
    return actual


def test_exports_equal_those_of_the_release(released_workspace):
    workspace = released_workspace
    # An upgrade may rewrite samples, and remove the text of a page that has had a leak.
    leaking_pages = {f["page"] for f in workspace.read_saved("findings") if f["kind"] in PERSONAL_DATA_KINDS}
    for name, key_fields in RECORD_KEYS.items():
        expected = sorted(workspace.read_saved(name), key=itemgetter(*key_fields))
        actual = sorted(workspace.export_records(name), key=itemgetter(*key_fields))
        for record in expected:
            record.pop("sample", None)
            if name == "pages" and record["id"] in leaking_pages:
                del record["text"], record["description"]
        assert expected
        assert select_saved_fields(actual, expected) == expected, name


def test_lists_logs_and_crawl_state_equal_those_of_the_release(released_workspace):
    workspace = released_workspace
    commands = {
        "seeds": ["seeds", "list"],
        "blacklist": ["blacklist", "list"],
        "words": ["words", "list"],
        "unread": ["findings", "--unread"],
        "popular": ["popular", "--raw", "--from-date", "2020-01-01"],
        "logs-report": ["logs", "report"],
        "exposure": ["logs", "exposure"],
    }
    for name, command in commands.items():
        expected = workspace.read_saved(name)
        assert expected
        assert select_saved_fields(workspace.run_json(*command), expected) == expected, name
    for name, spider in ("stats", "campus"), ("spider-stats", "headings"):
        saved, actual = workspace.read_saved(name), workspace.run_json("stats", "--spider", spider)
        for field in "crawl", "state", "pages", "queued", "statuses":
            assert actual[field] == saved[field], (spider, field)
        get_host_state = itemgetter("host", "queued", "paused")
        assert sorted(map(get_host_state, actual["hosts"])) == sorted(map(get_host_state, saved["hosts"]))
    assert f"{MAIN}/scholarship" in workspace.run_campus("search", "장학금", "--json").stdout


def test_pending_digest_keeps_its_message_id_and_delivered_one_is_not_repeated(released_workspace):
    workspace = released_workspace
    saved = {delivery["recipient"]: delivery for delivery in workspace.read_saved("notify")}
    with MailServer() as server:
        workspace.set_settings(**server.settings)
        workspace.run_campus("notify")
    messages = dict(zip(server.recipients, server.messages, strict=True))
    assert messages["library@example.edu"]["Message-ID"] == saved["library@example.edu"]["message_id"]
    text = messages["registry@example.edu"].get_body().get_content()
    assert f"{MAIN}/news" in text
    assert f"{MAIN}/patients.csv" not in text


def test_findings_of_the_release_have_incidents_due_dates_and_histories(released_workspace):
    workspace = released_workspace
    findings = {finding["url"].removeprefix(MAIN): finding for finding in workspace.run_json("findings")}
    assert all(
        finding["incident"] and finding["due_at"] > finding["first_seen"] for finding in findings.values()
    )

    def list_events(path):
        return [
            (e["event"], e["reason"]) for e in workspace.run_json("findings", "history", findings[path]["id"])
        ]

    assert list_events("/fixed")[-1] == ("fixed", "")
    notified = [("opened", ""), ("notified", "registry@example.edu")]
    assert list_events("/patients.csv") == notified
    workspace.run_campus("findings", "reopen", findings["/accepted"]["id"], findings["/contact"]["id"])
    with MailServer() as server:
        workspace.set_settings(**server.settings)
        workspace.run_campus("notify")
    assert list_events("/patients.csv") == notified
    assert list_events("/accepted")[1:] == [("accepted", "A specimen number"), ("reopened", ""), notified[1]]
    assert workspace.run_json("findings", "--state", "accepted") == []


def test_unfinished_crawls_resume_and_fetch_every_page(released_workspace):
    workspace = released_workspace
    with released.serve_released_site() as site:
        workspace.run_campus("resume", HOSTS["paused"])
        spider = workspace.start_worker("-a", f"url={SPIDER}/0", "-o", "headings.jsonl", spider="headings")
        workspace.run_crawl()
        workspace.wait_for_worker(spider)

    stats = workspace.run_json("stats")
    assert (stats["crawl"], stats["state"], stats["queued"]) == (2, "finished", 0)
    masked_value = f"{released.CN_ID_IN_URL[:2]}{'*' * 14}{released.CN_ID_IN_URL[-2:]}"
    expected_urls = {
        url.replace(released.CN_ID_IN_URL, masked_value)
        for url in site.responses.keys() - released.SPIDER_URLS
        if not url.endswith((".xml", "robots.txt"))
    }
    pages = {page["url"]: page for page in workspace.export_records("pages") if page["crawl"] == 2}
    assert pages.keys() == expected_urls | {f"{MAIN}/missing", f"{MAIN}/removed"}
    assert pages[f"{LEASED}/report.csv"]["status"] == pages[f"{MAIN}/flaky"]["status"] == 200
    assert [hit for hit in site.log if hit.host == HOSTS["leased"] and "bot" in hit.headers["User-Agent"]]
    assert f"{MAIN}/scholarship" not in map(site.get_url, site.log), "crawl 2 had already fetched it"
    states = {finding["id"]: finding["state"] for finding in workspace.export_records("findings")}
    assert states.items() >= {(f["id"], f["state"]) for f in workspace.read_saved("findings")}

    items = [json.loads(line) for line in (workspace.root / "headings.jsonl").read_text().splitlines()]
    remaining_urls = released.SPIDER_URLS - set(workspace.read_saved("spider-fetched"))
    assert sorted(map(itemgetter("url", "linked_as"), items)) == [(u, "more") for u in sorted(remaining_urls)]
