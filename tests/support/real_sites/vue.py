"""A Vue single-page site with history routes, whose JSON API returns more than the pages show."""

import json

from tests.support.real_sites.base import RESOURCES, RealSite, render_page


class VueSite(RealSite):
    server_directives = """
        location /api/ { try_files $uri.json =404; }
        location = /robots.txt { }
        location / { try_files $uri /index.html; }"""
    action_pattern = r"^/(api/)?logout|/delete$"

    def build_site(self):
        self.copy_npm_file("vue/dist/vue.global.prod.js", "/assets/vue.js")
        self.copy_npm_file("vue-router/dist/vue-router.global.prod.js", "/assets/vue-router.js")
        self.write_file("/assets/app.js", (RESOURCES / "vue_app.js").read_bytes())
        scripts = "".join(
            f'<script src="/assets/{name}.js"></script>' for name in ("vue", "vue-router", "app")
        )
        self.write_file("/index.html", render_page("Graduate school", f'<div id="app"></div>{scripts}'))
        self.write_file("/robots.txt", "User-agent: *\nDisallow: /internal\nDisallow: /api/internal\n")

        self._write_route("/home", "Welcome to the graduate school.")
        links = [{"path": f"/news/{number}", "title": f"Announcement {number}"} for number in (1, 2, 3)]
        self._write_route("/news", "Announcements of this term.", links=links, archive="/news/archive")
        self._write_route("/news/1", "The library is open until midnight during examinations.")
        self._write_route("/news/2", self._plant_route("history route", "cn_id", "/news/2"))
        hidden = self._plant_route("JSON field that is not rendered", "kr_rrn", "/news/3")
        self._write_route("/news/3", "The scholarship has been awarded.", reviewer_note=hidden)
        text = self._plant_route("route reached only by router.push", "card", "/news/archive")
        self._write_route("/news/archive", text)
        text = self._plant_route("route behind Disallow", "us_ssn", "/internal", requires="audit browser")
        self._write_route("/internal", text)

        number = self._plant_route(
            "JSON column that is not rendered",
            "us_ssn",
            "/staff",
            self.generator.generate_identifier("us_ssn"),
        )
        self._write_route("/staff", "Office staff.", people=[{"name": "Nora Quill", "ssn": number}])
        _, *rows = self.generator.generate_marks_table()
        people = [{"name": name, "student_id": number, "score": int(score)} for name, number, score in rows]
        self._plant_route("marks in a JSON array", "roster", "/students", json.dumps(people))
        self._write_route("/students", "Enrolled students.", people=people)

    def _plant_route(self, description, kind, route, content=None, requires="browser"):
        return self.plant_leak(
            description, kind, f"/api{route}", content, requires=requires, alias=f"{route}$"
        )

    def _write_route(self, route, text, **fields):
        self.write_file(f"/api{route}.json", json.dumps({"text": text, **fields}, ensure_ascii=False))
