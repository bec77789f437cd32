"""Serve each case's site on its own loopback address, and crawl it before and after its change."""

import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.held_out.values import ValueGenerator
from tests.support.crawling import install_fake_resolver
from tests.support.site import SiteServer
from tests.support.workspace import WorkspaceDriver

PAGE_NAMES = ("home", "article", "contact", "payment")
#: The path of each of `PAGE_NAMES` and of the script, then the targets of the payment and login forms.
PATHS = {
    "zh": "/ /info/1024/3871.htm /lxwm.htm /jfpt/index.htm /_js/common.js /jfpt/order.do /cas/login",
    "ko": "/ /bbs/notice/512.do /intro/map.do /fee/apply.do /resources/ui.js /fee/approve.do /member/auth.do",
    "en": "/ /stories/spring/ /visit/ /fees/ /theme/navigation.js /fees/checkout /account/session",
}
TITLES = {
    "zh": ("继续教育学院", "学院动态", "联系我们", "网上缴费"),
    "ko": ("국제교류원", "교류원 소식", "찾아오시는 길", "수강료 결제"),
    "en": ("School of Lifelong Learning", "Spring round-up", "Plan your visit", "Course fees"),
}
HOSTS = {
    "library_host": "libs.opencdn.example",
    "analytics_host": "tag.sitemetrics.example",
    "video_host": "embed.lecturecast.example",
}
PAGE_CONTENTS = {
    "home": '<form action="«login_action»" method="post"><input name="uid"><input type="password" name="upw">'
    '</form><script async src="https://«analytics_host»/collect.js"></script>',
    "article": "",
    "contact": '<iframe src="https://«video_host»/player/campus" width="640" height="360"></iframe>',
    "payment": '<form method="post" action="«payment_action»"><input name="payer"><input name="cardNo" '
    'autocomplete="cc-number"><input name="cvc"><input type="submit"></form>',
}
SCRIPT = (
    'document.querySelectorAll("#menu a").forEach(function (link) {\n'
    '  if (link.pathname === location.pathname) link.className = "current";\n});\n/* EOF */\n'
)


def get_site_variables(language: str) -> dict[str, str]:
    """Return the fields that the site templates of `language` refer to."""
    names = [*(f"{name}_path" for name in (*PAGE_NAMES, "script")), "payment_action", "login_action"]
    return dict(zip(names, PATHS[language].split(), strict=True)) | HOSTS | {"title": TITLES[language][0]}


def build_site(values: ValueGenerator) -> dict[str, str]:
    """Return the body of each path before the change. `values` must have the site's variables."""
    titles = dict(zip(PAGE_NAMES, TITLES[values.language], strict=True))
    menu = "".join(f'<li><a href="«{name}_path»">{title}</a></li>' for name, title in titles.items())
    bodies = {
        f"«{name}_path»": f'<!DOCTYPE html>\n<html lang="{values.language}"><head><meta charset="utf-8">'
        f'<title>{title}</title>\n<script src="https://«library_host»/jquery-1.12.4.min.js"></script></head>\n'
        f'<body><ul id="menu">{menu}</ul>\n<div id="content"><h1>{title}</h1>{"<p>«news»</p>" * 12}\n'
        f'{PAGE_CONTENTS[name]}</div>\n<script src="«script_path»"></script></body></html>'
        for name, title in titles.items()
    }
    bodies |= {"«script_path»": SCRIPT, "/vendor/jquery.js": "window.$ = document.querySelector;\n"}
    return {values.expand_template(path): values.expand_template(body) for path, body in bodies.items()}


def crawl_sites(cases: list[dict]) -> list[dict]:
    """Return the findings after both crawls, each with its case's `path` as `url`."""
    cases_by_address = {f"127.0.1.{index + 1}": case for index, case in enumerate(cases)}
    state = "before"

    def build_response(request):
        body = cases_by_address[request.address][state].get(request.path)
        if body is None:
            return None
        if request.path.endswith(".js"):
            return 200, {"Content-Type": "application/javascript"}, body
        return body.replace("__ORIGIN__", server.get_host_url(request.address))

    with tempfile.TemporaryDirectory() as directory, SiteServer(build_response, cases_by_address) as server:
        seeds = [server.get_host_url(address) + "/" for address in cases_by_address]
        with WorkspaceDriver(Path(directory) / "workspace", seeds, {}) as workspace:
            install_fake_resolver(workspace)
            for state in ("before", "after"):
                server.log.clear()
                workspace.wait_for_worker(workspace.start_worker(), timeout=900)
                fetched = {(request.address, request.path) for request in server.log}
                if missing := [address for address in cases_by_address if (address, "/") not in fetched]:
                    raise RuntimeError(f"the {state!r} crawl did not fetch / on {len(missing)} hosts")
                page_count = sum(
                    path in cases_by_address[address][state] and not path.endswith(".js")
                    for address, path in fetched
                )
                expected_count = len(cases) * len(PAGE_NAMES)
                print(f"Pages in the {state!r} crawl: {page_count}/{expected_count}", file=sys.stderr)
            findings = workspace.export_records("findings")
    return [{**row, "url": cases_by_address[urlsplit(row["url"]).hostname]["path"]} for row in findings]
