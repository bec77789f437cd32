"""No output and no stored byte holds a value or its record, apart from the URLs that a crawl must refetch."""

import json
from contextlib import closing

import pyarrow.parquet as pq

from campuscrawl.store import open_store
from campuscrawl.store.tables import TABLES
from tests.findings.test_leak_to_fix import iter_stored_bytes
from tests.support.files import build_xlsx
from tests.support.site import build_page, generate_words
from tests.support.smtp import MailServer

CN_ID, INVALID_CN_ID, SSN = "110105198503127716", "110101199003071234", "536-71-4830"
PASSPORT, PATH_RRN, PATH_SSN = "E48291736", "210319-3472584", "412-58-7391"
#: These are in no URL, so not even the frontier may hold them.
PRIVATE_TEXTS = [CN_ID, INVALID_CN_ID[:-1], SSN, "Qm7vLp20Zx", "m7vlp20zx", "patitis", "Vance", "某甲"]
STUDENT_NAMES = ["Thornton", "Okoro", "Lindqvist"]
PRIVATE_TEXTS += [name[1:] for name in STUDENT_NAMES]
URL_VALUES = [PASSPORT, PATH_RRN, PATH_SSN]


def build_article(name, *links, text=""):
    return build_page(f"{generate_words(name, 30)}</p><p>{text}", *links, title=f"Title {name}")


def import_log(workspace, origin, day):
    request = f'"GET /p/{PASSPORT} HTTP/1.1" 200 9 "{origin}/p/{PASSPORT}/photo" "Mozilla/5.0"'
    path = workspace.root.parent / f"access-{day}.log"
    path.write_text(f"192.0.2.{day} - - [0{day}/Mar/2026:10:00:00 +0000] {request}\n")
    workspace.run_campus("logs", "import", path, "--site", "127.0.0.1")


def read_records_without_addresses(workspace):
    with closing(open_store(workspace.config)) as store:
        records = [
            row
            for t in TABLES
            for fields in (None, t.large_fields)
            for row in store.scan_records(t, fields=fields)
        ]
    return json.dumps([{**record, "address": None} for record in records], ensure_ascii=False)


def test_crawl_keeps_no_record_and_masks_url_values_everywhere(start_site, make_workspace, backend_settings):
    path_urls = [f"/files/kim_{PATH_RRN}.pdf", f"/x/{PATH_SSN}/a"]
    passport_urls = [f"/p/{PASSPORT}", f"/p/{PASSPORT}/photo", f"/private/{PASSPORT}"]
    documents = ["/accounts", "/patients.csv", "/roster.xlsx", "/invalid", "/marks"]
    marks = "".join(f"<tr><td>Maya {name}<td>3.{len(name)}" for name in STUDENT_NAMES)
    roster = build_xlsx([["姓名", "身份证号", "密码"], ["某甲", CN_ID, "Qm7vLp20Zx"]])
    pages = {
        "/robots.txt": (200, {"Content-Type": "text/plain"}, "User-agent: *\nDisallow: /private/\n"),
        "/": build_article("home", *documents, *path_urls, *passport_urls),
        "/accounts": build_article("accounts", text=f"某甲 | {CN_ID} | Qm7vLp20Zx | zorblax"),
        "/patients.csv": (200, {"Content-Type": "text/csv"}, f"Jo Vance,{SSN},hepatitis treatment\n"),
        "/roster.xlsx": (200, {"Content-Type": "application/octet-stream"}, roster),
        "/invalid": build_article("invalid", text=f"<table><tr><th>身份证号<tr><td>{INVALID_CN_ID}</table>"),
        f"/p/{PASSPORT}": build_article(PASSPORT, text=f"Jo Vance, passport {PASSPORT}"),
        f"/p/{PASSPORT}/photo": build_article("photo", "/child"),
        "/marks": build_article("marks", text=f"<table><tr><th>Name<th>GPA{marks}</table>"),
        "/child": build_article("child", text="SSN: 523-64-1987"),
        **{url: build_article(f"path {index}") for index, url in enumerate(path_urls)},
    }
    site = start_site(pages)
    with MailServer() as smtp:
        office = make_workspace(site.url, LOG_LEVEL="DEBUG", **backend_settings, **smtp.settings)
        office.append_lines("sites.csv", "127.0.0.1,Web team,web@example.edu")
        office.append_lines("words.txt", "zorblax")
        import_log(office, site.url, 1)
        outputs = {"log": office.run_crawl(workers=2), "mail": "".join(smtp.texts)}
    import_log(office, site.url, 2)

    findings = {(f["url"].removeprefix(site.url), f["kind"]): f for f in office.run_json("findings")}
    passport_finding = findings["/p/E4*****36", "passport"]
    assert passport_finding["sample"] == "passport: E4*****36"
    assert passport_finding["exposure"]["downloads"] == 2
    assert findings["/roster.xlsx", "cn_id"]["sample"] == "身份证号: 11**************16"
    assert [findings["/marks", "roster"][name] for name in ("severity", "count", "categories", "sample")] == [
        "low",
        3,
        ["grades"],
        "name, gpa",
    ]
    assert findings["/accounts", "word"]["sample"] == "zorblax"
    assert findings["/child", "us_ssn"]["referrer"] == f"{site.url}/p/E4*****36/photo"
    assert findings.keys() >= {("/files/kim_21*********84.pdf", "kr_rrn"), ("/x/41*****91/a", "us_ssn")}
    reason = f"See {site.url}/p/{PASSPORT} and {site.url}{path_urls[0]}"
    office.run_campus("findings", "accept", passport_finding["id"], "--reason", reason)

    for command in "report", "findings --json", "export pages", "export links", "export skipped":
        outputs[command] = office.run_campus(*command.split()).stdout
    outputs["store"] = read_records_without_addresses(office)
    requests = [pq.read_table(path).to_pylist() for path in office.root.rglob("*.parquet")]
    assert len(requests) == 2
    outputs["requests"] = repr(requests)
    for name, output in outputs.items():
        assert "****" in output, name
        assert [text for text in PRIVATE_TEXTS + URL_VALUES if text in output] == [], name
    for name, content in iter_stored_bytes(office):
        assert [text for text in PRIVATE_TEXTS if text.encode() in content] == [], name

    site.log.clear()
    office.set_settings(MAIL_HOST="")
    office.run_crawl()
    assert {hit.target for hit in site.log} >= {*passport_urls[:2], *path_urls}
    assert PASSPORT not in read_records_without_addresses(office)
