"""Pictures in a crawl, with and without the `ocr` extra."""

import base64
import sqlite3
from contextlib import closing

from tests.ocr.pictures import SSN_ROWS, draw_photograph, draw_table, encode_image
from tests.support.files import PNG
from tests.support.servers import wait_until
from tests.support.site import build_page, generate_words

HIDE_EXTRA = "\nimport sys\nsys.modules['rapidocr'] = None\n"
BLOCK_RECOGNITION = """
import os, time
from campuscrawl.reading.documents.picture_pass import PicturePass

def wait_for_file(*_):
    while not os.path.exists("unblocked"):
        time.sleep(0.05)

PicturePass.read_pictures = wait_for_file
"""


def build_site():
    def build_article(name, markup):
        return f"<html><title>{name}</title><p>{generate_words(name, 40)}</p>{markup}</html>"

    def build_response(image, **headers):
        return 200, {"Content-Type": "image/png", **headers}, encode_image(image)

    table = draw_table(SSN_ROWS)
    data_uri = "data:image/png;base64," + base64.b64encode(encode_image(table)).decode()
    copies = [f"/copy-{letter}.png" for letter in "abcdefgh"]
    return {
        "/": build_article(
            "home",
            '<img src="/img/logo.png"><img src="/new.png" width=16 height=16><img src="/lawn.png">'
            '<img src="/show?id=1"><a href="/inline">notice</a>'
            + "".join(f'<a href="{path}">list</a>' for path in copies),
        ),
        "/inline": build_article("inline", f'<img src="{data_uri}">'),
        "/lawn.png": build_response(draw_photograph()),
        **dict.fromkeys(["/show?id=1", *copies], build_response(table, ETag='"1"')),
    }


def test_pictures_are_unread_without_the_extra_and_read_once_with_it(start_site, make_workspace):
    pages = build_site()
    site = start_site(pages)
    workspace = make_workspace(site.url)
    leaks = {site.url + path for path in pages.keys() - {"/", "/lawn.png"}}
    settings_path = workspace.root / "settings.py"
    settings = settings_path.read_text()
    settings_path.write_text(settings + HIDE_EXTRA)
    workspace.run_crawl()
    assert sorted(site.list_targets()) == sorted(pages)
    unread = {page["url"]: page["unread"] for page in workspace.export_records("pages") if page["unread"]}
    assert unread == dict.fromkeys(leaks, "image_only")
    assert [(skip["url"], skip["reason"]) for skip in workspace.export_records("skipped")] == [
        (site.url + "/lawn.png", "media")
    ]

    settings_path.write_text(settings)
    workspace.run_crawl()
    findings = workspace.run_json("findings")
    assert {(finding["url"], finding["kind"], finding["count"]) for finding in findings} == {
        (url, "us_ssn", 2) for url in leaks
    }
    assert not any(page["unread"] for page in workspace.export_records("pages"))
    cache_path = workspace.root / "data" / "ocr-cache.sqlite"
    with closing(sqlite3.connect(cache_path)) as database:
        assert database.execute("SELECT count(*) FROM texts").fetchone() == (1,)
    stored = b"".join(path.read_bytes() for path in cache_path.parent.rglob("*") if path.is_file())
    assert b"536-90-4172" not in stored
    assert b"Mary Smith" not in stored


def test_pages_are_crawled_while_recognition_is_blocked(start_site, make_workspace):
    pages = {"/": build_page("home", "/0")}
    for number in range(6):
        pictures = [f"/scan-{number}-{letter}.png" for letter in "ab"]
        pages[f"/{number}"] = build_page(generate_words(number, 40), *pictures, f"/{number + 1}")
        pages |= dict.fromkeys(pictures, (200, {"Content-Type": "image/png"}, PNG + bytes(2_000_000)))
    site = start_site(pages)
    workspace = make_workspace(site.url)
    workspace.append_lines("settings.py", BLOCK_RECOGNITION)
    worker = workspace.start_worker()
    wait_until(lambda: "/6" in site.list_targets())
    assert len(site.list_targets("/scan")) < 12
    (workspace.root / "unblocked").touch()
    workspace.wait_for_worker(worker)
    assert len(site.list_targets("/scan")) == 12
    assert sum(page["format"] == "image" for page in workspace.export_records("pages")) == 12
