"""The site that the workspace in tests/fixtures/ crawled, at the addresses that its records hold."""

import contextlib
import fcntl
import tempfile
from pathlib import Path

from tests.support.site import HTML, SiteServer, build_page, build_redirect, generate_words

#: Below the ephemeral range, so that no outgoing connection uses it.
PORT = 28417
HOSTS = {
    name: f"127.83.41.{number}"
    for number, name in enumerate(["main", "leased", "revisited", "parked", "paused", "spider"], 1)
}
MAIN, LEASED, REVISITED, PARKED, PAUSED, SPIDER = (f"http://{host}:{PORT}" for host in HOSTS.values())

#: Made-up values with valid check characters.
CN_ID, CN_ID_IN_URL, SSN = "110105198503127716", "320102199011054420", "536-71-4830"
PASSWORD, DIAGNOSIS = "Qm7vLp20Zx", "hepatitis treatment"
FORBIDDEN_WORD = "zorblax"
COOKIE = "download=granted"
SPIDER_URLS = {f"{SPIDER}/{number}" for number in range(12)}


def build_article(name, *links, text=""):
    return build_page(
        f"{generate_words(name, 30)}</p><p>{text}", *links, title=generate_words(f"title {name}", 3)
    )


def build_csv(text):
    return 200, {"Content-Type": "text/csv; charset=utf-8"}, text


def build_sitemap(root_tag, entry_tag, url):
    body = (
        f'<{root_tag} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
        f"<{entry_tag}><loc>{url}</loc></{entry_tag}></{root_tag}>"
    )
    return 200, {"Content-Type": "application/xml"}, body


def build_cacheable(body):
    return lambda hit: (304, {}, "") if hit.headers["If-None-Match"] else (200, {**HTML, "ETag": '"1"'}, body)


def build_first_pages():
    """Return the responses of crawl 1, by URL."""
    pages = {
        f"{MAIN}/accounts": build_article("accounts", text=f"某甲 | {CN_ID} | {PASSWORD}"),
        f"{MAIN}/patients.csv": build_csv(f"name,SSN,note\nJo Vance,{SSN},{DIAGNOSIS}\n"),
        f"{MAIN}/view?id={CN_ID_IN_URL}": build_article("view"),
        f"{MAIN}/accepted": build_article("accepted", text="SSN: 412-58-7391"),
        f"{MAIN}/fixed": build_article("fixed", text="SSN: 523-64-1987"),
        f"{MAIN}/removed": build_article("removed", text="SSN: 287-45-9163"),
        f"{MAIN}/restricted": build_article("restricted", text="SSN: 601-37-2854"),
        f"{MAIN}/unconfirmed": build_article("unconfirmed", text="SSN: 448-92-6135"),
        f"{MAIN}/word": build_article("word", text=f"Buy {FORBIDDEN_WORD} here"),
        f"{MAIN}/contact": build_article("contact", text="联系电话：13917402856"),
        f"{MAIN}/broken.pdf": (200, {"Content-Type": "application/pdf"}, b"%PDF-1.7\n1 0 obj"),
        f"{MAIN}/scholarship": build_article("scholarship", text="Scholarship deadlines 奖学金 장학금"),
    }
    excluded = ["/private/a", "/blacklisted/a", "/logout", "/missing"]
    pages[f"{MAIN}/"] = build_article("main", *pages, *excluded)
    pages[f"{MAIN}/robots.txt"] = 200, {"Content-Type": "text/plain"}, "User-agent: *\nDisallow: /private/\n"
    for origin in REVISITED, PARKED, PAUSED:
        children = [f"{origin}/{number}" for number in range(4)]
        pages[f"{origin}/"] = build_cacheable(build_article(origin, *children))
        pages |= {url: build_cacheable(build_article(url)) for url in children}
    pages[f"{PAUSED}/3"] = build_article("paused leak", text="SSN: 359-26-8047")
    pages |= {url: build_article(url) for url in (f"{LEASED}/", f"{LEASED}/slow")}
    pages |= {url: f"<h1>{url}</h1>{build_page('', *sorted(SPIDER_URLS))}" for url in SPIDER_URLS}
    return pages


def build_current_pages():
    """Return the responses of crawl 2, by URL. The new URLs on `LEASED` were queued and never fetched."""
    pages = build_first_pages()
    del pages[f"{MAIN}/removed"]
    links = [f"{LEASED}/linked", f"{LEASED}/record?id={CN_ID_IN_URL}", f"{LEASED}/download.csv"]
    news = build_article("news", *links, "/moved", "/flaky", "/empty/1", "/empty/2")
    pages |= {
        f"{MAIN}/fixed": build_article("fixed"),
        f"{MAIN}/restricted": (403, HTML, "Forbidden"),
        f"{MAIN}/unconfirmed": (400, HTML, "Bad request"),
        f"{MAIN}/news": (200, {**HTML, "Set-Cookie": COOKIE}, news),
        f"{MAIN}/moved": build_redirect(f"{LEASED}/redirected"),
        f"{MAIN}/flaky": build_article("flaky"),
        f"{MAIN}/empty/1": build_page("No events", f"{LEASED}/calendar?month=1", title="Calendar"),
        f"{MAIN}/empty/2": build_page("No events", f"{LEASED}/calendar?month=2", title="Calendar"),
        f"{MAIN}/sitemap.xml": build_sitemap("sitemapindex", "sitemap", f"{LEASED}/sitemap-2.xml"),
        f"{LEASED}/sitemap-2.xml": build_sitemap("urlset", "url", f"{LEASED}/listed"),
        # Cookies are per host: this one reaches the attachment only through the frontier's entry.
        f"{LEASED}/": (200, {**HTML, "Set-Cookie": COOKIE}, build_article(f"{LEASED}/", "/report.csv")),
        f"{LEASED}/report.csv": lambda hit: (
            build_csv("room,seats\nhall,90\n") if hit.headers["Cookie"] == COOKIE else (403, HTML, "No")
        ),
        f"{LEASED}/download.csv": build_csv("course,credits\nalgebra,3\n"),
    }
    targets = "linked", f"record?id={CN_ID_IN_URL}", "redirected", "listed", "calendar?month=1"
    return pages | {f"{LEASED}/{t}": build_article(t) for t in (*targets, "calendar?month=2")}


class ReleasedSite(SiteServer):
    """`responses` maps a URL to a response, as `SiteServer` takes one, and may be changed."""

    def __init__(self, responses):
        super().__init__(lambda hit: self.responses.get(self.get_url(hit)), HOSTS.values())
        self.responses, self.port, self.url = responses, PORT, MAIN

    @staticmethod
    def get_url(hit):
        return f"http://{hit.host}:{PORT}{hit.target}"


@contextlib.contextmanager
def serve_released_site():
    """Serve `build_current_pages()`, after any other process on this machine has released `PORT`."""
    with (Path(tempfile.gettempdir()) / f"campuscrawl-port-{PORT}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ReleasedSite(build_current_pages()) as site:
            yield site
