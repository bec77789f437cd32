import csv
import gzip
import io
import subprocess
from urllib.parse import quote

import pytest
from selectolax.lexbor import LexborHTMLParser

from campuscrawl.errors import CampusError
from campuscrawl.logs.reports.render import write_report
from tests.logs.samples import GOOGLEBOT, SITE, LogWorkspace, get_counts, make_line


def test_report_matches_awk(logs, conformance_directory):
    text = gzip.decompress((conformance_directory / "logs/apache-combined.log.gz").read_bytes())
    logs.import_log(text)
    report = logs.build_report()

    def count_with_awk(key):
        program = f"{{ n[{key}]++ }} END {{ for (k in n) print k, n[k] }}"
        output = subprocess.run(["awk", program], input=text, capture_output=True, check=True).stdout
        return {name: int(count) for name, count in map(str.split, output.decode().splitlines())}

    assert (report["requests"], report["rejected"], report["unique_ips"]) == (10_000, 0, 1753)
    assert len(count_with_awk("$1")) == 1753
    assert get_counts(report["statuses"]) == count_with_awk("$9")
    assert get_counts(report["hourly"]) == count_with_awk("substr($4, 14, 2)")
    assert get_counts(report["daily"]) == count_with_awk('"2015-05-" substr($4, 2, 2)')
    assert get_counts(report["pages"])["/projects/xdotool/"] == count_with_awk("$7")["/projects/xdotool/"]
    assert report["bytes"] == sum(int(size) * n for size, n in count_with_awk("$10").items() if size != "-")
    assert sum(get_counts(report["browsers"]).values()) == 10_000


def test_unusual_lines_are_requests(logs, conformance_directory):
    logs.import_log((conformance_directory / "logs/awkward.log").read_bytes())
    report = logs.build_report(SITE)
    assert (report["requests"], report["rejected"], report["unique_ips"]) == (10, 0, 10)


def test_page_views_exclude_robots_and_static_files(logs):
    logs.import_log(
        make_line("/a?y=2&x=1&utm_source=mail"),
        make_line("/x/../a?x=1&y=2", ip="192.0.2.2", status=304),
        make_line("/a?x=1&y=2", ip="192.0.2.3", agent=GOOGLEBOT),
        make_line("/a?x=1&y=2", method="HEAD"),
        make_line("/style.CSS?v=3"),
        make_line("/missing", status=404),
        *(make_line("/b", agent=agent) for agent in ("curl/8.5.0", "-", "campuscrawl/1.0")),
    )
    report = logs.build_report()
    totals = [report[name] for name in ("requests", "page_views", "visitors", "unique_ips", "robot_requests")]
    assert totals == [9, 2, 2, 3, 4]
    top = {"name": "/a?x=1&y=2", "site": SITE, "requests": 4, "page_views": 2, "unique_ips": 3}
    assert report["pages"][0] == top
    assert get_counts(report["pages"]) == {"/a?x=1&y=2": 4, "/b": 3, "/missing": 1}
    assert get_counts(report["robots"]) == {"Googlebot": 1, "curl": 1, "Other": 1, "campuscrawl": 1}
    assert get_counts(report["browsers"], "page_views") == {"Firefox": 2}
    assert get_counts(report["systems"])["Linux"] == 5


def test_robots_are_detected_by_request_pattern(logs):
    logs.import_log(
        *(make_line(path, ip="192.0.2.1") for path in ("/robots.txt", "/")),
        *(make_line(f"/{n}", ip="192.0.2.2", seconds=n // 3) for n in range(90)),
        *(make_line(f"/{n}", ip="192.0.2.3", seconds=n * 60, status=404 if n else 200) for n in range(30)),
        # A classroom behind one address has the same request rate, but its browsers load images.
        *(make_line(f"/{n}{suffix}", ip="192.0.2.4") for n in range(70) for suffix in ("", ".png")),
    )
    report = logs.build_report()
    assert get_counts(report["robots"]) == {"Known by behaviour": 122}
    assert (report["page_views"], report["visitors"]) == (70, 1)


@pytest.mark.usefixtures("engine")
def test_days_and_hours_are_in_the_configured_zone(tmp_path):
    logs = LogWorkspace(tmp_path / "a[1]*'", CAMPUS_TIME_ZONE="America/St_Johns")
    logs.config.root.mkdir()
    logs.import_log(
        make_line(seconds=3 * 3600 + 1799), "junk\n", make_line(seconds=3 * 3600 + 1800), make_line(day=20)
    )
    assert get_counts(logs.build_report()["hourly"]) == {"23": 1, "00": 1, "21": 1}
    assert get_counts(logs.build_report()["daily"]) == {"2026-03-02": 1, "2026-03-03": 1, "2026-03-19": 1}
    for day, expected in ("2026-03-02", (1, 1)), ("2026-03-03", (1, 0)), ("2026-03-10", (0, 0)):
        report = logs.build_report(SITE, day, day)
        assert (report["requests"], report["rejected"]) == expected
    with pytest.raises(CampusError, match="YYYY-MM-DD"):
        logs.build_report(None, "03/02/2026")


def test_searches_and_referrers(logs):
    referers = [
        "https://www.baidu.com/s?wd=" + quote("奖学金", encoding="gbk"),
        "https://m.baidu.com/from=1/s?word=" + quote("奖学金"),
        "https://www.sogou.com/web?ie=gbk&query=" + quote("学校", encoding="gbk"),
        "https://search.naver.com/search.naver?query=" + quote("장학금", encoding="euc-kr"),
        "https://m.search.daum.net/search?q=" + quote("장학금"),
        "https://www.google.co.kr/",
        "https://cn.bing.com/search?q=open+day",
        "https://mail.google.com/?q=private",
        "http://example.edu/inside",
    ]
    logs.import_log(*(make_line(referer=referer) for referer in referers))
    report = logs.build_report()
    assert get_counts(report["keywords"]) == {"奖学金": 2, "장학금": 2, "学校": 1, "open day": 1}
    engines = {"Baidu": 2, "Sogou": 1, "Naver": 1, "Daum": 1, "Google": 1, "Bing": 1}
    assert get_counts(report["search_engines"]) == engines
    assert len(report["referrers"]) == 8


@pytest.mark.usefixtures("engine")
def test_addresses_are_grouped_by_network(tmp_path):
    ranges = {"on campus": ["192.0.2.0/24", "2001:db8::/32"], "library": "192.0.2.10 - 192.0.2.20"}
    logs = LogWorkspace(tmp_path, CAMPUS_NETWORKS=ranges)
    logs.import_log(
        *(
            make_line(ip=ip)
            for ip in ("192.0.2.1", "2001:db8::1", "192.0.2.15", "10.0.0.1", "203.0.113.1", "x")
        )
    )
    expected = {"on campus": 2, "library": 1, "private network": 1, "outside": 1, "unknown": 1}
    assert get_counts(logs.build_report()["networks"]) == expected
    with pytest.raises(CampusError, match="CAMPUS_NETWORKS"):
        LogWorkspace(tmp_path, CAMPUS_NETWORKS={"lab": ["10.0.0"]}).build_report()


def encode_mmdb(value):
    """Return the MMDB encoding of `value`: a short string, a dictionary, or already encoded bytes."""
    if isinstance(value, dict):
        return bytes([0xE0 | len(value)]) + b"".join(
            encode_mmdb(k) + encode_mmdb(v) for k, v in value.items()
        )
    return bytes([0x40 | len(value)]) + value.encode() if isinstance(value, str) else value


@pytest.mark.usefixtures("engine")
def test_countries_and_cities(tmp_path):
    # A tree of one node: addresses below 128.0.0.0 have no record, and all others share one.
    tree = (1).to_bytes(3) + (17).to_bytes(3) + bytes(16)
    record = {"country": {"names": {"en": "Korea"}}, "city": {"names": {"en": "Seoul"}}}
    metadata = {"node_count": b"\xc1\1", "record_size": b"\xa1\x18", "ip_version": b"\xa1\4",
                "binary_format_major_version": b"\xa1\2", "binary_format_minor_version": b"\xa0",
                "build_epoch": b"\1\2\1", "database_type": "City", "languages": b"\0\4",
                "description": {}}  # fmt: skip
    (tmp_path / "city.mmdb").write_bytes(
        tree + encode_mmdb(record) + b"\xab\xcd\xefMaxMind.com" + encode_mmdb(metadata)
    )
    logs = LogWorkspace(tmp_path, CAMPUS_GEOIP_DATABASE="city.mmdb")
    logs.import_log(*(make_line(ip=ip) for ip in ("192.0.2.1", "10.0.0.1", "2001:db8::1", "x")))
    assert get_counts(logs.build_report()["countries"]) == {"Korea": 1, "unknown": 3}
    assert get_counts(logs.build_report()["cities"]) == {"Seoul, Korea": 1, "unknown": 3}
    with pytest.raises(CampusError, match="MMDB"):
        LogWorkspace(tmp_path, CAMPUS_GEOIP_DATABASE="access.log").build_report()


def test_logged_text_is_escaped_in_html_and_csv(logs):
    words = "=1+1 <script>alert(1)</script>"
    logs.import_log(make_line(referer=f"https://www.bing.com/search?q={quote(words)}"))
    page, csv_output = io.StringIO(), io.StringIO()
    write_report(logs.build_report(), "html", page)
    write_report(logs.build_report(), "csv", csv_output)
    tree = LexborHTMLParser(page.getvalue())
    assert words in tree.text()
    assert (len(tree.css("script")), len(tree.css("figure svg"))) == (0, 2)
    assert ["keywords", f"'{words}", "1", "1", "", "", ""] in csv.reader(io.StringIO(csv_output.getvalue()))
