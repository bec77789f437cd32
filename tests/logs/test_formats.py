import json
import random
from datetime import UTC

import pytest

from campuscrawl.errors import CampusError
from campuscrawl.logs.parsing.block_parser import BlockParser
from campuscrawl.logs.parsing.line_parser import LineParser
from campuscrawl.logs.parsing.log_format import LogFormat
from campuscrawl.logs.parsing.timestamps import TimestampParser
from campuscrawl.logs.reports.rejections import list_rejected
from tests.logs.samples import FIREFOX, SITE, make_line

UNIX_TIME = 1772496001
COLUMNS = "time, address, method, path, status, bytes, referer_host, browser"
EXPECTED = [(UNIX_TIME, "192.0.2.1", "GET", "/a?b=1", 200, 512, "from.example", "Firefox")]
LINE_SUFFIX = f'"GET /a?b=1 HTTP/1.1" 200 512 "http://from.example/" "{FIREFOX}"'
TIME = "[03/Mar/2026:09:00:01 +0900]"
NGINX = {"remote_addr": "192.0.2.1", "status": "200", "body_bytes_sent": 512.0, "http_user_agent": FIREFOX,
         "http_referer": "http://from.example/"}  # fmt: skip
CADDY = {"level": "info", "ts": UNIX_TIME + 0.25, "status": 200, "size": 512, "request": {
    "remote_ip": "10.0.0.1", "client_ip": "192.0.2.1", "method": "GET", "host": SITE, "uri": "/a?b=1",
    "headers": {"User-Agent": [FIREFOX], "Referer": ["http://from.example/"]}}}  # fmt: skip
IIS = f"""#Software: Microsoft Internet Information Services 10.0\r
#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) cs(Referer) sc-status sc-bytes\r
2026-03-03 00:00:01 GET /a b=1 192.0.2.1 {FIREFOX.replace(" ", "+")} http://from.example/ 200 512\r"""
TRAEFIK = {"ClientAddr": "192.0.2.1:4000", "ClientHost": "192.0.2.1", "DownstreamContentSize": 512,
           "DownstreamStatus": 200, "OriginStatus": 502, "RequestHost": SITE, "RequestMethod": "GET",
           "RequestPath": "/a?b=1", "StartUTC": "2026-03-03T00:00:01.123456789Z",
           "time": "2026-03-03T00:00:09Z",
           "request_User-Agent": FIREFOX, "request_Referer": "http://from.example/"}  # fmt: skip
W3C_TABS = f"""\
#Fields: date time cs-method c-ip cs-referrer cs-user-agent sc-bytes sc-status cs-uri-query cs-uri-stem x
2026-03-03\t00:00:01\tGET\t192.0.2.1\thttp://from.example/\t{FIREFOX}\t512\t200\tb=1\t/a\t"""
SAMPLES = {
    "combined": f"192.0.2.1 - - {TIME} {LINE_SUFFIX}",
    "west": f"192.0.2.1 - - [02/Mar/2026:20:30:01 -0330] {LINE_SUFFIX}",
    "bom": f"\ufeff192.0.2.1 - john.smith {TIME} {LINE_SUFFIX}\r",
    "lighttpd": f"192.0.2.1 {SITE} - {TIME} {LINE_SUFFIX}",
    "vhost": f"{SITE}:443 192.0.2.1:5000 - - {TIME} {LINE_SUFFIX} 1234",
    "vhost address": f"127.0.1.1:80 192.0.2.1 - - {TIME} {LINE_SUFFIX}",
    "chain": f"unknown, 192.0.2.1, 10.0.0.1 - - {TIME} {LINE_SUFFIX}",
    "own proxy": f'10.0.0.1 - - {TIME} {LINE_SUFFIX} "192.0.2.1, 10.0.0.2"',
    "forged chain": f'192.0.2.1 - - {TIME} {LINE_SUFFIX} "10.0.0.2"',
    "syslog": f"Mar  3 09:00:01 web1 nginx[7]: ::ffff:192.0.2.1 - - {TIME} {LINE_SUFFIX}",
    "nginx": json.dumps({**NGINX, "time_local": TIME[1:-1], "request": "GET /a?b=1 HTTP/1.1"}),
    "nginx parts": json.dumps(
        {**NGINX, "@timestamp": "2026-03-03T09:00:01+09:00", "uri": "/a", "args": "b=1"}
    ),
    "caddy": json.dumps(CADDY),
    "traefik": json.dumps(TRAEFIK),
    "iis": IIS,
    "w3c tabs": W3C_TABS,
    "user with spaces": f"192.0.2.1 - Mary Ann Doe {TIME} {LINE_SUFFIX}",
    "user like a syslog header": f"192.0.2.1 - note: 10.0.0.9 - x {TIME} {LINE_SUFFIX}",
    "vhost and user with a space": f"{SITE}:443 192.0.2.1 - Jane Doe {TIME} {LINE_SUFFIX}",
    "lighttpd and user with a space": f"192.0.2.1 {SITE} Jane Doe {TIME} {LINE_SUFFIX}",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_format_is_detected(logs, name):
    result = logs.import_log(SAMPLES[name], "\n")
    assert (result.requests, result.rejected, result.hosts) == (1, 0, [SITE])
    assert logs.fetch_rows(COLUMNS) == EXPECTED


@pytest.mark.parametrize(
    ("log_format", "text"),
    [
        (r'LogFormat "%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-agent}i\"" x', SAMPLES["combined"]),
        ('%h %l %u %t "%r" %>s %b "%{Referer}i" "%{User-agent}i"', SAMPLES["user with spaces"]),
        (
            '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
            '"$http_referer" "$http_user_agent"',
            SAMPLES["user with spaces"],
        ),
        (
            "%{%F %T}t.%{msec_frac}t %{%z}t|%a|%m|%U%q|%s|%B|%{Referer}i|%{User-Agent}i",
            f"2026-03-03 09:00:01.120 +0900|192.0.2.1|GET|/a?b=1|200|512|http://from.example/|{FIREFOX}",
        ),
        (
            "log_format x '$msec\\t$request\\t$status $bytes_sent ' "
            "'$http_user_agent $http_referer $remote_addr';",
            f"{UNIX_TIME}.120\tGET /a?b=1 HTTP/1.1\t200 512 {FIREFOX} http://from.example/ 192.0.2.1",
        ),
    ],
)
def test_custom_format_is_parsed(logs, log_format, text):
    assert logs.import_log(text, "\nsomething else\n", log_format=log_format).rejected == 1
    assert logs.fetch_rows(COLUMNS) == EXPECTED


def test_custom_format_requires_time_field():
    with pytest.raises(CampusError, match="no field for the time"):
        LogFormat('%h "%r" %s')


def test_w3c_fields_may_change_within_a_file(logs):
    logs.import_log(
        IIS, "\n#Date: 2026-03-04 00:00:00\n#Fields: time cs-uri-stem sc-status\n00:00:01 /x+y 404\n"
    )
    assert logs.fetch_rows("time, path, status") == [
        (UNIX_TIME, "/a?b=1", 200),
        (UNIX_TIME + 86400, "/x%20y", 404),
    ]


def test_invalid_line_does_not_affect_other_lines(logs):
    gbk = make_line("/通知", seconds=1).encode("gbk")
    invalid_lines = [
        b"\0" * 50 + b"\n",
        make_line("/" + "x" * 9_000_000),
        make_line(day=32),
        "{]\n",
        "words\n",
    ]
    result = logs.import_log(
        make_line(),
        *invalid_lines,
        " \n",
        gbk,
        make_line(r"/\xcd\xa8?q=\"", seconds=2),
        make_line("/end", seconds=3),
    )
    assert (result.requests, result.rejected) == (4, 5)
    assert logs.fetch_rows() == [("/",), ("/%CD%A8%D6%AA",), ("/%CD%A8?q=%22",), ("/end",)]
    assert [(row["line"], row["cause"]) for row in list_rejected(logs.config)] == [
        (2, "holds NUL bytes"),
        (3, "longer than 128 KiB"),
        (4, "a missing or impossible date"),
        (5, "not valid JSON"),
        (6, "not in a known format"),
    ]


@pytest.mark.parametrize("log_format", [None, '%h %l %u %t "%r" %>s %b'])
def test_escaped_quote_does_not_end_the_request(logs, log_format):
    logs.import_log(make_line(r"/a?x=\" 200 1", status=404), log_format=log_format)
    assert logs.fetch_rows("status, bytes") == [(404, 512)]


def test_unescaped_quote_and_backslash_are_part_of_the_request(logs):
    logs.import_log(make_line('/a"b'), f'192.0.2.1 - - {TIME} "GET /c\\" 404 7 "-" "-"\n')
    assert logs.fetch_rows("path, status") == [("/a%22b", 200), ("/c/", 404)]


@pytest.mark.parametrize("nul_count", [1, 200_000, 9_000_000])
def test_request_after_copytruncate_is_imported(logs, nul_count):
    result = logs.import_log(bytes(nul_count), make_line("/a"), make_line("/b", seconds=1))
    assert (logs.fetch_rows(), result.rejected) == ([("/a",), ("/b",)], 0)
    assert logs.import_log(make_line("/a"), make_line("/b", seconds=1)).known == 2


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_cr_and_crlf_terminate_lines(logs, end):
    assert logs.import_log((make_line("/a") + make_line("/b")).replace("\n", end)).requests == 2


def test_json_with_legacy_bytes_and_escapes(logs):
    record = json.dumps({**NGINX, "msec": UNIX_TIME, "uri": "/@"}).encode()
    logs.import_log(
        record.replace(b"@", b"\xcd\xa8\xd6\xaa"), "\n", record.replace(b"@", rb"\xCD\xA8\xD6\xAA"), "\n"
    )
    assert logs.fetch_rows() == [("/%CD%A8%D6%AA",)] * 2


@pytest.mark.parametrize("raw_address", ["2001:DB8:0::8", "[2001:db8::8]:443", "2001:db8::8%eth0"])
def test_ipv6_address_is_normalized(logs, raw_address):
    logs.import_log(make_line(ip=raw_address))
    assert logs.fetch_rows("address") == [("2001:db8::8",)]


def generate_corrupt_lines(rng, count):
    fragments = [
        b'"',
        b"\\",
        b" ",
        b"\0",
        b"\xff",
        b"[",
        b"]",
        b"-",
        b"9",
        b":",
        b"{",
        b"#",
        b"\t",
        b"",
        b'" "',
    ]
    samples = [part.encode() for text in SAMPLES.values() for part in text.split("\n")[-1:]]
    samples.append(f'192.0.2.1 - - {TIME} "-" 408 -'.encode())
    for _ in range(count):
        text = rng.choice(samples)
        for _ in range(rng.randrange(3)):
            offset = rng.randrange(len(text) + 1)
            text = text[:offset] + rng.choice(fragments) + text[offset + rng.choice([0, 1, 1, 5, 999]) :]
        yield text


@pytest.mark.parametrize("seed", [1, 66])
def test_vectorized_parser_matches_line_parser(seed):
    block = list(generate_corrupt_lines(random.Random(seed), 5000))
    vectorized, per_line = (
        BlockParser(TimestampParser(UTC), LineParser(reader)).parse(block)
        for reader in (None, LineParser().parse_line)
    )
    differing = [block[index] for index, _ in vectorized.causes.items() ^ per_line.causes.items()]
    assert not differing, differing
    assert 500 < len(vectorized.causes) < 4000

    def get_row(parsed, index):
        client, *texts = (column[index] for column in parsed.texts.values())
        client = client if isinstance(client, tuple) else (client, None, None)
        return client, texts, [column[index] for column in parsed.numbers.values()]

    for index in set(range(len(block))) - set(vectorized.causes):
        assert get_row(vectorized, index) == get_row(per_line, index), block[index]


@pytest.mark.parametrize("seed", [47])
def test_every_corrupt_line_is_a_request_or_rejected(logs, seed):
    block = list(generate_corrupt_lines(random.Random(seed), 3000))
    logs.import_log(b"\n".join(block), "\n")
    report = logs.build_report()
    assert report["requests"] + report["rejected"] == sum(
        bool(text.decode("utf-8-sig", "replace").strip()) for text in block
    )
    assert report["lines"] == len(block)
