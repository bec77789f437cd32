"""Generate three small sites with synthetic leaks, an infinite calendar and broken links."""

import random
from collections.abc import Iterable, Mapping
from html import escape
from typing import NamedTuple
from urllib.parse import parse_qs

#: The owner of each site.
SITE_OWNERS = {"www": "Web team", "graduate": "Graduate School", "library": "Library"}

_NEWS = {
    "www": [
        "Open day for new students", "The observatory reopens", "Exam timetable published", "A new bus route",
        "Choir wins the regional prize", "Solar panels for the sports hall", "Summer courses in statistics",
        "Cafeteria hours change", "Alumni reunion in autumn", "Robotics team returns",
        "Scholarship deadlines", "Bicycle parking moves north",
    ],
    "graduate": [
        "研究生奖学金评审办法", "学位论文答辩安排", "国际交流项目报名", "实验室安全培训",
        "学术讲座：量子材料", "助教岗位招聘", "宿舍调整通知", "图书馆数据库培训",
    ],
    "library": [
        "도서관 운영 시간 안내", "전자책 이용 방법", "근로 장학금 신청", "열람실 좌석 예약", "신간 도서 소식",
        "논문 검색 교육",
    ],
}  # fmt: skip
_BODY = {
    "www": "{0}. The university announces: {0}. Ask the front office about it on extension 4100.",
    "graduate": "关于{0}的通知。各学院请按照{0}的要求办理，咨询电话 010-62750000。",
    "library": "{0}에 관한 공지입니다. {0} 문의는 02-880-0000 으로 연락하십시오.",
}
_AWARD_VIEWS = {"/notices/awards.html": "正文", "/print/awards.html": "打印", "/mobile/awards.html": "手机版"}


class DemoResponse(NamedTuple):
    """An HTTP response of a demo site."""

    status: int
    content_type: str
    body: bytes
    location: str = ""


def list_paths(site: str) -> list[str]:
    """Return the paths of `site` that the generated access log requests."""
    extra = {"graduate": ["/notices/awards.html", "/files/roster.csv"], "library": ["/board/interns.html"]}
    return ["/", "/news/", *(f"/news/{n}.html" for n in range(len(_NEWS[site]))), *extra.get(site, ())]


def build_response(site: str, target: str, origins: Mapping[str, str]) -> DemoResponse:
    """Return the response of `site` to the request `target`. `origins` maps each site to its origin."""
    path, _, query = target.partition("?")
    news = {f"/news/{number}.html": title for number, title in enumerate(_NEWS[site])}
    if path == "/robots.txt":
        return DemoResponse(200, "text/plain", b"User-agent: *\nDisallow: /intranet/\n")
    if path == "/":
        links = {f"{origins[name]}/": owner for name, owner in SITE_OWNERS.items() if name != site}
        links |= {
            link: link.rpartition("/")[2] for link in list_paths(site)[len(news) + 2 :] if "files" not in link
        }
        if site == "www":
            links |= {"/calendar?month=0": "Calendar", "/intranet/": "Intranet", "/old-news": "Old news"}
            links |= {
                "/alumni.html": "Alumni",
                "/map.html": "Campus map",
                "https://example.org/": "A partner",
            }
        return _render_page(f"Example University: {SITE_OWNERS[site]}", "<p>Welcome.</p>", links.items())
    if path == "/news/":
        return _render_page("News", "", news.items())
    if path in news:
        related = random.Random(path).sample(sorted(news.items()), 2)
        return _render_page(news[path], f"<p>{_BODY[site].format(news[path])}</p>", related)
    if path == "/old-news":
        return DemoResponse(301, "text/html", b"", "/news/")
    if path == "/calendar":
        month = int(parse_qs(query).get("month", ["0"])[0])
        pager = [(f"/calendar?month={month + step}", text) for step, text in ((-1, "Earlier"), (1, "Later"))]
        return _render_page(
            "Calendar", f"<p>No events in {2026 + month // 12}-{month % 12 + 1:02}.</p>", pager
        )
    not_found = _render_page("Not found", "<p>There is no such page.</p>", ())._replace(status=404)
    return _render_leak(site, path) or not_found


def _render_leak(site: str, path: str) -> DemoResponse | None:
    rng = random.Random(path.rpartition("/")[2])
    # The notice, its print view and its mobile view are one incident.
    if site == "graduate" and path in _AWARD_VIEWS:
        rows = [(f"学生{n}", _make_chinese_id(rng), "一等奖") for n in range(1, 7)]
        links = [("/files/roster.csv", "附件：联系名单"), ("/files/minutes.pdf", "附件：会议记录")]
        links += [("/files/grades.csv", "附件：成绩单"), *_AWARD_VIEWS.items()]
        return _render_page("奖学金获奖名单公示", _render_table(("姓名", "身份证号", "等级"), rows), links)
    if (site, path) == ("graduate", "/files/grades.csv"):
        names = (surname + given_name for surname in "王李张刘陈" for given_name in ("一凡", "子涵", "思远"))
        lines = [f"{name},{20260100 + n},{rng.randint(55, 99)}\n" for n, name in enumerate(names)]
        return DemoResponse(200, "text/csv; charset=utf-8", "".join(["姓名,学号,成绩\n", *lines]).encode())
    if (site, path) == ("graduate", "/files/roster.csv"):
        lines = [f"学生{n},139{rng.randrange(10**7, 10**8)},{_make_chinese_id(rng)}\n" for n in range(1, 25)]
        return DemoResponse(
            200, "text/csv; charset=utf-8", "".join(["姓名,手机,身份证号\n", *lines]).encode()
        )
    if (site, path) == ("graduate", "/files/minutes.pdf"):
        return DemoResponse(200, "application/pdf", b"%PDF-1.4\nThis upload was cut off.")
    if (site, path) == ("library", "/board/interns.html"):
        interns = [(f"학생{n}", f"0{n}031{n}-3{rng.randrange(10**5, 10**6)}") for n in range(1, 5)]
        return _render_page("근로 장학생 명단", _render_table(("이름", "주민등록번호"), interns), ())
    if (site, path) == ("www", "/alumni.html"):
        spam = '<div style="display:none"><a href="https://casino.example/">在线赌场</a></div>'
        return _render_page("Alumni", f"<p>Stay in touch with your class.</p>{spam}", ())
    return None


def _make_chinese_id(rng: random.Random) -> str:
    """Return an ID number with a valid check digit and a nonexistent county code."""
    birth_date = f"{rng.randint(1998, 2004)}{rng.randint(1, 12):02}{rng.randint(1, 28):02}"
    digits = f"110199{birth_date}{rng.randint(100, 999)}"
    return digits + "10X98765432"[sum(int(digit) * 2 ** (17 - n) for n, digit in enumerate(digits)) % 11]


def _render_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    cells = ("".join(f"<td>{cell}</td>" for cell in row) for row in (header, *rows))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def _render_page(title: str, content: str, links: Iterable[tuple[str, str]]) -> DemoResponse:
    items = "".join(f'<li><a href="{escape(href)}">{escape(text)}</a></li>' for href, text in links)
    menu = '<nav><a href="/">Home</a> <a href="/news/">News</a></nav>'
    html = f"<!doctype html><title>{title}</title>{menu}<h1>{title}</h1>{content}<ul>{items}</ul>"
    return DemoResponse(200, "text/html; charset=utf-8", html.encode())
