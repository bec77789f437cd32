"""From a planted leak, through the owner's mail, to a closed finding."""

import contextlib
import json
import re
import urllib.request

import redis

from campuscrawl.store import open_store
from campuscrawl.store.tables import TABLES
from tests.support.files import build_pdf, build_xlsx
from tests.support.site import SiteServer, build_page, build_redirect
from tests.support.smtp import MailServer

IDS = ["110105199003071239", "440304198811230054", "320102199507154425"]
RRN = "900307-1234568"
MOBILES = ["13907152846", "15802739164", "18621907358", "13755018264", "15013862947"]
OFFICE = "13611582093"
VALUES = [*IDS, RRN, RRN.replace("-", ""), *MOBILES, OFFICE]
DOWNLOAD = {"Content-Type": "application/octet-stream"}
#: A harmless text on the site: the positive control for the search of stored bytes.
CANARY = "laureates"


def build_notice(title, text, *links):
    return build_page(f"{text}</p><p>联系手机：{OFFICE}", *links, title=title)


def iter_stored_bytes(office):
    """Yield the location and content of all data on disk and in the servers."""
    config = office.config
    yield "files", b"".join(path.read_bytes() for path in office.root.rglob("*") if path.is_file())
    with contextlib.closing(open_store(config)) as store:
        records = [
            list(store.scan_records(t, fields=fields)) for t in TABLES for fields in (None, t.large_fields)
        ]
        yield "store", json.dumps(records).encode()
    if config["ELASTICSEARCH_URL"]:
        everything = f"{config['ELASTICSEARCH_URL']}/{config['CAMPUS_PREFIX']}*/_search?size=1000"
        with urllib.request.urlopen(everything) as answer:
            yield "indices", answer.read()
        with redis.Redis.from_url(config["REDIS_URL"]) as server:
            server.config_set("rdbcompression", "no")
            keys = server.keys(f"*{config['CAMPUS_PREFIX']}*")
            yield "frontier", b"".join(key + (server.dump(key) or b"") for key in keys)


def assert_no_values(sources):
    for name, content in sources:
        assert CANARY.encode() in content or name == "frontier", name
        assert content, name
        for value in VALUES:
            assert not any(value[:-1].encode(codec) in content for codec in ("utf-8", "utf-16-le")), name


def test_a_leak_is_masked_mailed_and_confirmed_fixed(make_workspace, backend_settings):
    roster = [["姓名", "身份证号", "手机"], *zip("甲乙丙丁戊", [*IDS, "", ""], MOBILES, strict=True)]
    pages = {
        "/": build_notice("信息学院", "通知公告", f"/{CANARY}", "/korean", "/staff", "/old"),
        f"/{CANARY}": build_notice("奖学金公示", f"张三 身份证号 {IDS[0]}", "/download?id=1", "/scan.pdf"),
        "/download?id=1": (200, DOWNLOAD, build_xlsx(roster)),
        "/scan.pdf": (200, DOWNLOAD, build_pdf("text")[:60]),
        "/korean": build_notice("합격자 명단", f"홍길동 주민등록번호 {RRN}"),
        "/staff": build_notice("教师名单", f"李四 <!-- 身份证 {IDS[1]} -->"),
        "/old": build_notice("往年名单", f"王五 {IDS[2]}"),
    }
    with SiteServer(pages) as site, MailServer() as smtp:
        office = make_workspace(site.url, LOG_LEVEL="DEBUG", **backend_settings, **smtp.settings)
        office.append_lines("sites.csv", "127.0.0.1,Web team,web@example.edu")

        def list_leaks():
            grave = (found for found in office.run_json("findings") if found["severity"] == "high")
            return {(found["url"].removeprefix(site.url), found["kind"]): found for found in grave}

        office.run_crawl("-o", "feed.jsonl", workers=2)
        first = list_leaks()
        assert {key: found["count"] for key, found in first.items()} == {
            (f"/{CANARY}", "cn_id"): 1,
            ("/download?id=1", "cn_id"): 3,
            ("/download?id=1", "mobile"): 5,
            ("/korean", "kr_rrn"): 1,
            ("/staff", "cn_id"): 1,
            ("/old", "cn_id"): 1,
        }
        assert first["/download?id=1", "cn_id"]["referrer"] == f"{site.url}/{CANARY}"
        assert smtp.recipients == ["web@example.edu"]
        [mail] = smtp.texts
        assert all(found["id"] in mail for found in first.values())
        for part in "cell B2", "/scan.pdf", "corrupt":
            assert part in mail
        assert len(re.findall(r"\[low\] Mobile number", mail)) == 1
        command_outputs = [
            office.run_campus(*command.split()).stdout for command in ("report", "findings", "export pages")
        ]
        assert_no_values([*iter_stored_bytes(office), ("mail", mail.encode() + smtp.envelopes[0].content)])
        assert_no_values(("output", output.encode()) for output in command_outputs)

        pages[f"/{CANARY}"] = build_notice("奖学金公示", "名单已撤下，深表歉意。")
        pages["/download?id=1"] = (200, DOWNLOAD, build_xlsx([["姓名"], ["甲"]]))
        pages["/korean"] = build_page(
            "시스템 점검 중입니다.", title="안내", head='<meta name="robots" content="noindex">'
        )
        pages["/staff"] = build_redirect("/login")
        del pages["/old"]
        office.run_crawl()
        assert {key: found["state"] for key, found in list_leaks().items()} == {
            **dict.fromkeys(first, "fixed"),
            ("/korean", "kr_rrn"): "open",
            ("/staff", "cn_id"): "restricted",
        }
        assert office.run_json("notify") == []
        assert ["Fix confirmed" in message["Subject"] for message in smtp.messages] == [False, True]
        assert_no_values(iter_stored_bytes(office))
