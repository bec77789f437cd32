import contextlib
import json

import pytest

from campuscrawl.store import open_store
from tests.support.observations import URL, ObservationRecorder, make_detection, make_footer_detection
from tests.support.servers import find_free_port

SITE = "http://www.example.edu"


@pytest.fixture
def office(make_workspace):
    made = make_workspace()
    made.append_lines("sites.csv", "www.example.edu,Web team,web@example.edu")
    with contextlib.closing(open_store(made.config)) as store:
        crawl = ObservationRecorder(store)
        crawl.record_fetch(make_detection(sample="\x1b[2J[red]ID ****"))
        crawl.record_fetch(url=f"{SITE}/scan.pdf", unread="image_only")
        crawl.record_fetch(url=f"{SITE}/lottery", text="Buy zebra tickets")
        crawl.record_observations(
            *(crawl.build_observation(make_footer_detection(), url=f"{SITE}/{n}") for n in range(5))
        )
    return made


def test_triage(office):
    listed = office.run_campus("findings")
    assert all(part in listed.stdout for part in ("Web team", URL, "[red]", "4 more pages", "image_only"))
    assert "\x1b" not in listed.stdout
    assert "Findings: 6 open" in listed.stderr
    [leak] = office.run_json("findings", "--severity", "HIGH", "--site", "https://www.example.edu/")
    office.run_campus("findings", "accept", leak["id"], "--reason", "Desk 13912045678")
    assert URL not in office.run_campus("findings").stdout
    assert [found["reason"] for found in office.run_json("findings", "--kind", "cn_id")] == [
        "Desk 13*******78"
    ]
    assert "is open" in office.run_campus("findings", "reopen", leak["id"]).stderr
    assert "There is no finding" in office.run_campus("findings", "accept", "123", status=2).stderr
    assert [file["reason"] for file in office.run_json("findings", "--unread")] == ["image_only"]


def test_a_new_word_is_found_without_a_crawl(office):
    assert office.run_json("findings", "--kind", "word") == []
    office.append_lines("words.txt", "zebra tickets")
    assert [found["url"] for found in office.run_json("findings", "--kind", "word")] == [f"{SITE}/lottery"]


def test_notify(office):
    assert "To: web@example.edu" in office.run_campus("notify", "--dry-run").stdout
    assert "MAIL_HOST" in office.run_campus("notify", status=2).stderr
    office.set_settings(MAIL_HOST="127.0.0.1", MAIL_PORT=find_free_port())
    failed = office.run_campus("notify", "--json", status=1)
    assert [delivery["state"] for delivery in json.loads(failed.stdout)] == ["failed"]
    assert "kept for the next try" in failed.stderr


def test_report(office):
    assert "5 pages of www.example.edu" in office.run_campus("report").stdout
    office.run_campus("report", "-o", "out.html")
    assert (office.root / "out.html").stat().st_mode & 0o077 == 0
    assert "scan.pdf" in (office.root / "out.html").read_text("utf-8")
    assert office.run_json("report")["states"]["open"] == 6
    assert "cannot be written" in office.run_campus("report", "-o", "no/out.html", status=2).stderr


def test_bulk_decisions_history_and_summary(office):
    leak, *footers = office.run_json("findings")
    assert (
        "must follow" in office.run_campus("findings", "--kind", "mobile", "accept", "--all", status=2).stderr
    )
    assert "--all" in office.run_campus("findings", "accept", status=2).stderr
    accepted = office.run_json("findings", "accept", "--all", "--kind", "mobile", "--until", "2999-01-01")
    assert [finding["id"] for finding in accepted] == [finding["id"] for finding in footers]
    assert len(office.run_json("findings", "reopen", footers[0]["incident"])) == 5
    history = office.run_json("findings", "history", footers[0]["id"])
    assert [event["event"] for event in history] == ["opened", "accepted", "reopened"]
    assert [finding["id"] for finding in office.run_json("findings", "--overdue")] == [leak["id"]]
    summary = office.run_json("report", "--summary", "--from-date", "2023-11-01", "--owner", "web team")
    assert (summary["opened"], summary["overdue"]) == (2, 1)
    assert "no owner" in office.run_campus("report", "--owner", "nobody", status=2).stderr
