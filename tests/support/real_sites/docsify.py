"""A docsify site: Markdown rendered in the browser, with hash routes."""

from tests.support.real_sites.base import RealSite, render_page


class DocsifySite(RealSite):
    def build_site(self):
        # The default theme imports a web font, and emoji are remote images unless `noEmoji` is set.
        self.copy_npm_file("docsify/lib/docsify.min.js", "/lib/docsify.min.js")
        self.copy_npm_file("docsify/lib/themes/pure.css", "/lib/pure.css")
        body = (
            '<div id="app"></div><script>window.$docsify = {name: "Lab handbook", loadSidebar: true, '
            'noEmoji: true, alias: {"/.*/_sidebar.md": "/_sidebar.md"}}</script>'
            '<script src="lib/docsify.min.js"></script>'
        )
        stylesheet = '<link rel="stylesheet" href="lib/pure.css">'
        self.write_file("/index.html", render_page("Lab handbook", body, stylesheet))
        self.write_file("/README.md", "# Lab handbook\n\nRules and procedures of the photonics laboratory.\n")
        self.write_file("/safety.md", "# Safety\n\nWear goggles whenever the laser is on.\n")
        routes = ("safety", "members", "travel/booking", "health")
        self.write_file("/_sidebar.md", "".join(f"- [{route.title()}](/{route}.md)\n" for route in routes))

        links = "[Former members](/archive/alumni.md)\n\n[Stipends](files/stipends.txt ':ignore')"
        self._plant_route("sidebar route", "cn_id", "members", footer=links)
        self._plant_route("nested route", "card", "travel/booking")
        self._plant_route("route linked only from another route", "kr_rrn", "archive/alumni")
        header, *rows = self.generator.generate_health_table()
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
        self._plant_route("health table", "roster", "health", table)
        self.plant_file("attachment of a route", "us_ssn", "/files/stipends.txt", requires="browser")

    def _plant_route(self, description, kind, route, content=None, footer=""):
        target = f"/{route}.md"
        content = self.plant_leak(
            description, kind, target, content, requires="browser", alias=rf"#/{route}\b"
        )
        self.write_file(target, f"# {route.title()}\n\n{content}\n\n{footer}\n")
