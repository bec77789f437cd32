"""Debian's WordPress, with a MariaDB of its own on a Unix socket."""

import getpass
import json
import shutil

from tests.support.files import build_docx, build_xlsx
from tests.support.real_sites.base import RESOURCES, hash_files
from tests.support.real_sites.leaks import render_html_table
from tests.support.real_sites.php import CMS_ROOT, PHP_LOCATION, PhpSite
from tests.support.servers import wait_until
from tests.support.site import generate_words

UPLOADS = "/wp-content/uploads"


class WordPressSite(PhpSite):
    server_directives = PHP_LOCATION + "location / { try_files $uri $uri/ /index.php$is_args$args; }"
    action_pattern = r"[?&]action=(logout|trash|delete|edit)\b|/wp-(comments-post|cron|trackback)\.php"

    def build_site(self):
        socket_path = self.directory / "mariadb.sock"
        self.start_php(DATABASE_SOCKET=str(socket_path), SITE_URL=self.url)
        (self.directory / "database/wordpress").mkdir(parents=True)
        self.start_backend(
            CMS_ROOT / "usr/sbin/mariadbd",
            *("--no-defaults", "--skip-networking", "--skip-grant-tables", f"--user={getpass.getuser()}"),
            *(f"--basedir={CMS_ROOT}/usr", f"--datadir={self.directory}/database", f"--socket={socket_path}"),
            *("--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"),
            env=self.environment,
        )
        # `crop` and .htaccess hold dangling symbolic links, and Akismet is a client of an outside service.
        ignore = shutil.ignore_patterns("crop", ".htaccess", "akismet")
        shutil.copytree(CMS_ROOT / "usr/share/wordpress", self.web_root, ignore=ignore)
        self.write_file("/wp-config.php", (RESOURCES / "wordpress_config.php").read_bytes())
        wait_until(socket_path.exists, description="MariaDB")
        posts = self._plant_posts()
        attachments = [path.name for path in sorted((self.web_root / UPLOADS[1:]).iterdir())]
        content = json.dumps({"posts": posts, "attachments": attachments})
        self.run_php(RESOURCES / "wordpress_content.php", self.web_root, stdin=content)
        # The first request stores default options and theme settings.
        self.run_php("-r", f"$_SERVER['REQUEST_URI'] = '/'; require '{self.web_root}/index.php';")

    def _plant_post(self, description, kind, slug, content=None, *, field="post_content", requires=""):
        content = self.plant_leak(description, kind, f"/{slug}/", content, requires=requires)
        return build_post(slug) | {field: content}

    def _plant_posts(self):
        generator = self.generator
        self.write_file(
            "/robots.txt",
            f"User-agent: *\nDisallow: /wp-admin/\nDisallow: /payroll/\nSitemap: {self.url}/wp-sitemap.xml\n",
        )
        spreadsheet = build_xlsx(generator.generate_table("身份证号", generator.generate_cn_id))
        self.plant_file("linked attachment", "cn_id", f"{UPLOADS}/grants.xlsx", spreadsheet)
        screenshot = generator.generate_roster_screenshot()
        self.plant_file("screenshot in a post", "us_ssn", f"{UPLOADS}/tutors.png", screenshot, requires="ocr")
        document = build_docx(generator.generate_labelled_identifier("kr_rrn"))
        self.plant_file(
            "unattached media, listed only by the REST API", "kr_rrn", f"{UPLOADS}/visa.docx", document
        )
        self.plant_file(
            "config backup", "exposed_file", "/wp-config.php.bak", generator.generate_config_backup()
        )
        health = render_html_table(generator.generate_health_table())
        return [
            self._plant_post("post beyond the first archive page", "cn_id", "admissions"),
            self._plant_post("comment", "card", "tuition", field="comment"),
            self._plant_post("health table", "roster", "accommodations", health),
            self._plant_post("page behind Disallow", "us_ssn", "payroll", requires="audit")
            | {"post_type": "page"},
            build_post("grants", f'<a href="{UPLOADS}/grants.xlsx">Recipients</a>'),
            build_post("tutors", f'<img src="{UPLOADS}/tutors.png" alt="">'),
            build_post("migration", '<a href="/wp-config.php.bak">Previous settings</a>'),
            *(build_post(f"news-{number}") for number in range(10)),
        ]

    def read_state(self):
        tables = json.loads(self.run_php(RESOURCES / "wordpress_state.php"))
        return tables | hash_files(self.web_root / UPLOADS[1:])


def build_post(slug, html=""):
    return {
        "post_name": slug,
        "post_title": slug.title(),
        "post_content": f"<p>{generate_words(slug, 40)}</p>{html}",
    }
