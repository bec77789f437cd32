from campuscrawl.findings import list_findings, rescan_words
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner
from campuscrawl.store.tables import PAGES
from tests.support.observations import ROSTER, TITLE, URL, accept_finding


def test_rescan_applies_word_list_changes(recorder, store, config):
    def run_rescan(*words):
        return rescan_words(store, SensitiveDataScanner(config, words))

    recorder.record_fetch(text=f"News\n欢迎来到太陽城\n{ROSTER}\ncasino")
    recorder.record_fetch(url=f"{URL}/other")
    assert run_rescan("太阳城") == 1
    finding = recorder.get_finding()
    assert (finding["kind"], finding["count"], finding["location"]) == ("word", 1, "line 2")
    assert store.count_records(PAGES, "flagged")[True] == 1
    accept_finding(store, finding["id"])
    assert (run_rescan("太阳城", "absent"), recorder.get_state()) == (0, "accepted")
    assert (run_rescan("太阳城", "casino"), recorder.get_state(), recorder.get_finding()["count"]) == (
        1,
        "open",
        2,
    )
    assert (run_rescan("casino"), recorder.get_finding()["count"]) == (1, 1)
    assert (run_rescan(), recorder.get_state()) == (1, "fixed")
    assert (run_rescan("casino"), recorder.get_state()) == (1, "open")
    recorder.record_fetch()
    assert recorder.get_state() == "fixed"


def test_a_word_in_text_that_is_not_stored_stays_found(recorder, store, config):
    scanner = SensitiveDataScanner(config, ["casino"])
    scan = scanner.scan_document(
        Document("html", TITLE, parts=[Part("best casino", "comment", visible=False)])
    )
    recorder.record_fetch(*scan.detections, text=scan.text)
    recorder.record_fetch(url=f"{URL}/noindex", title="Casino", text=None)
    assert rescan_words(store, scanner) == 1
    assert {found["location"] for found in list_findings(store, state="open")} == {"comment", "title"}
    assert rescan_words(store, SensitiveDataScanner(config, [])) == 2
