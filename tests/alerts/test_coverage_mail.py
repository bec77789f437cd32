from campuscrawl.findings import compute_coverage
from tests.findings.test_coverage import build_page, build_skip
from tests.support.servers import find_free_port


def test_the_operator_is_mailed_when_the_gaps_change(store, smtp, send_digests):
    def notify_operator(**options):
        options.setdefault("coverage", compute_coverage(store, [], {}))
        deliveries = send_digests(CAMPUS_CONTACT="it@example.edu", CAMPUS_REMIND_DAYS=1e-9, **options)
        return [delivery.state for delivery in deliveries]

    store.write([build_page("a.example.edu")])
    assert notify_operator() == []
    store.write([build_skip("a.example.edu", "/1", "robots")])
    assert notify_operator(MAIL_PORT=find_free_port()) == ["failed"]
    assert notify_operator() == ["sent"]
    assert smtp.recipients == ["it@example.edu"]
    assert '"audit": True for a.example.edu' in smtp.texts[0]

    store.write([build_skip("a.example.edu", "/2", "robots")])
    assert notify_operator(coverage=None, urgent_only=True) == []
    assert notify_operator() == []

    store.write(
        [build_page("a.example.edu", path, fetched_at="2026-03-04T00:00:00Z") for path in ("/1", "/2")]
    )
    assert [notify_operator(), notify_operator()] == [["sent"], []]
    assert "0 of 1" in smtp.messages[1]["Subject"]
    store.write([build_skip("a.example.edu", "/3", "robots")])
    assert notify_operator(CAMPUS_LANGUAGE="zh") == ["sent"]
    assert "被 robots.txt 禁止" in smtp.texts[2]


def test_a_gallery_is_one_entry_of_the_owners_digest(store, smtp, send_digests):
    store.write([build_page("www.example.edu", f"/{index}", unread="image_only") for index in range(40)])
    send_digests()
    assert smtp.texts[0].count("URL: ") == 1
    assert "one of 40 URLs" in smtp.texts[0]
