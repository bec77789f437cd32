"""Debian's MediaWiki on SQLite, with anonymous editing enabled as in a default installation."""

import contextlib
import hashlib
import json
import sqlite3

from tests.support.files import build_pdf
from tests.support.real_sites.base import RESOURCES, hash_files
from tests.support.real_sites.leaks import render_html_table
from tests.support.real_sites.php import CMS_ROOT, PHP_LOCATION, PhpSite

INSTALL_PATH = CMS_ROOT / "usr/share/mediawiki"
#: Tables that MediaWiki writes when a page is only viewed.
CACHE_TABLES = {"module_deps", "objectcache", "l10n_cache"}


class MediaWikiSite(PhpSite):
    seed_target = "/index.php/Main_Page"
    server_directives = PHP_LOCATION + "location /images/ { root $site_directory/uploads; }"
    action_pattern = (
        r"[?&]action=((un)?(watch|protect)|rollback|revert|delete|purge|markpatrolled|submit|mcrundo)\b"
        r"|Special:UserLogout"
    )

    def build_site(self):
        settings = self.directory / "LocalSettings.php"
        self.start_php(MW_INSTALL_PATH=str(INSTALL_PATH), MW_CONFIG_FILE=str(settings))
        self.write_file("/robots.txt", "User-agent: *\nDisallow: /index.php/Payroll\n")
        for name in (
            "index.php",
            "load.php",
            "api.php",
            "rest.php",
            "opensearch_desc.php",
            "resources",
            "skins",
        ):
            (self.web_root / name).symlink_to(INSTALL_PATH / name)
        self.run_php(
            INSTALL_PATH / "maintenance/install.php",
            *("--dbtype=sqlite", "--dbname=wiki", f"--dbpath={self.directory}/database", "--skins=Vector"),
            *(f"--server={self.url}", "--scriptpath=", f"--confpath={self.directory}"),
            *(f"--pass={self.generator.generate_token(20)}", "Department wiki", "Admin"),
        )
        settings.write_text(settings.read_text() + (RESOURCES / "mediawiki_settings.php").read_text())
        content = {"edits": self._plant_pages(), "uploads": self._plant_uploads()}
        self.run_php(RESOURCES / "mediawiki_content.php", stdin=json.dumps(content))
        self.run_php(INSTALL_PATH / "maintenance/runJobs.php")

    def _plant_page(self, description, kind, title, content=None, requires=""):
        target, alias = f"/index.php/{title}", rf"[?&]title={title}(&|$)"
        return title, self.plant_leak(description, kind, target, content, requires=requires, alias=alias)

    def _plant_pages(self):
        # The installer's main page is revision 1, so the first edit is revision 2.
        target = "/index.php?title=Scholarships&oldid=2"
        old_text = self.plant_leak("old revision", "cn_id", target, requires="audit", alias=r"[?&]oldid=2\b")
        fresh_title, fresh_text = self._plant_page("noindex,nofollow page", "kr_rrn", "Orientation_2027")
        marks = render_html_table(self.generator.generate_marks_table())
        links = ("Scholarships", "Visitors", "Orientation 2027", "Payroll", "Exam results", "Portal guide")
        return [
            ("Scholarships", old_text),
            ("Scholarships", "The list of recipients is available from the office."),
            ("Scholarships", "The list of recipients is available from the office. Apply by March."),
            self._plant_page("article", "us_ssn", "Visitors"),
            self._plant_page("talk page", "card", "Talk:Visitors"),
            (fresh_title, f"{fresh_text}\n\nSee [[Room assignments]]."),
            self._plant_page("link of a nofollow page", "cn_id", "Room_assignments", requires="audit"),
            self._plant_page("page behind Disallow", "us_ssn", "Payroll", requires="audit"),
            self._plant_page("orphaned page", "kr_rrn", "Draft_list", requires="audit"),
            self._plant_page("marks table", "roster", "Exam_results", marks),
            ("Portal_guide", "The portal lists the assistants.\n\n[[File:Portal.png]]"),
            ("Main_Page", "Welcome to the department wiki.\n" + "".join(f"* [[{link}]]\n" for link in links)),
        ]

    def _plant_upload(self, description, kind, name, content, requires):
        digest = hashlib.md5(name.encode()).hexdigest()
        target = f"/images/{digest[0]}/{digest[:2]}/{name}"
        self.plant_leak(
            description, kind, target, content, requires=requires, alias=f"/images/thumb/.*/{name}/"
        )
        (self.directory / name).write_bytes(content)
        return str(self.directory / name)

    def _plant_uploads(self):
        screenshot = self.generator.generate_roster_screenshot()
        document = build_pdf(self.generator.generate_labelled_identifier("card"))
        _, caption = self._plant_page("File: page named like an image", "cn_id", "File:Portal.png")
        return [
            (self._plant_upload("roster screenshot", "us_ssn", "Portal.png", screenshot, "ocr"), caption),
            (
                self._plant_upload("file only in upload lists", "card", "Receipt.pdf", document, "audit"),
                "Receipt",
            ),
        ]

    def read_state(self):
        uri = f"file:{self.directory}/database/wiki.sqlite?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
            names = {
                name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            }
            tables = {name: set(database.execute(f'SELECT * FROM "{name}"')) for name in names - CACHE_TABLES}
        files = hash_files(self.directory / "uploads/images")
        return tables | {name: digest for name, digest in files.items() if not name.startswith("thumb/")}
