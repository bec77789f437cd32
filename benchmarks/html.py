"""Measure the cost of reading a page, relative to parsing the same bytes with Lexbor alone.

python -m benchmarks.html [--pages N]
"""

import argparse
import random
import time
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from campuscrawl.reading.html import read_html
from campuscrawl.reading.sitemaps import is_sitemap, read_sitemap
from campuscrawl.urls import parse_url

MANUALS = {"postgresql-doc-15": "postgresql-doc-15/html", "python3.11-doc": "python3.11/html"}
PATHOLOGICAL_PAGES = {
    "nested divs": lambda n: b"<div>" * n + b"</div>" * n,
    "unclosed fonts": lambda n: b"".join(b"<p><font color=#%06x>x" % i for i in range(n)),
    "attributes": lambda n: b"<p " + b" ".join(b"a%d" % i for i in range(n)) + b">",
    "roster": lambda n: b"<table>" + b"<tr><td><p>name</p><td><p>12345</p>" * n,
}


def load_manual(directory, count):
    paths = sorted(directory.rglob("*.html"))
    selected = paths[: count or None]
    return [
        (path.read_bytes(), parse_url(f"http://127.0.0.1/{path.relative_to(directory)}")) for path in selected
    ]


def generate_campus_pages(count):
    """Yield `count` GBK-encoded notice pages in a CMS template."""
    rng = random.Random(1)

    def make_text(length):
        return "".join(chr(rng.randrange(0x4E00, 0x5E00)) for _ in range(length))

    menu = "".join(
        f'<li class="m"><a href="../../c{i}/list.htm" title="{make_text(4)}">{make_text(4)}</a></li>\n'
        for i in range(60)
    )
    partner_links = "".join(f'<a href="http://www.friend{i}.example/">{make_text(6)}</a>' for i in range(8))
    for number in range(count or 1000):
        text = "".join(
            f'<p style="margin:0"><span>{make_text(60)}</span><b>{make_text(9)}</b></p>\n' for _ in range(15)
        )
        rows = "".join(
            f"<tr><td><p>{make_text(3)}</p></td><td><p>{number}{i}</p></td></tr>" for i in range(10)
        )
        title, next_link = make_text(20), f'<a href="{number + 1}.htm">{make_text(15)}</a>'
        page = f"""<!DOCTYPE html><meta charset=gb2312><title>{title}</title><!-- header -->
            <script>function go(url) {{ window.location.href = url; }}</script>
            <style>.m ul {{display:none}}</style>
            <ul>{menu}</ul><div>{text}<table>{rows}</table>{next_link}</div>
            <div>{partner_links}</div>"""
        yield page.encode("gbk"), parse_url(f"http://127.0.0.1/info/{number % 20}/{number}.htm")


def measure_mean_seconds(function, inputs):
    start = time.process_time()
    for arguments in inputs:
        function(*arguments)
    return (time.process_time() - start) / len(inputs)


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--pages", type=int, default=0, help="of each site; all by default")
    count = options.parse_args().pages
    sites = {
        name: load_manual(Path("/usr/share/doc", directory), count) for name, directory in MANUALS.items()
    }
    for name, pages in {**sites, "generated CJK campus": list(generate_campus_pages(count))}.items():
        if not pages:
            print(f"{name}: install this Debian package to measure it")
            continue
        parse_seconds = measure_mean_seconds(lambda body, url: LexborHTMLParser(body, encoding=True), pages)
        read_seconds = measure_mean_seconds(read_html, pages)
        detect_seconds = measure_mean_seconds(is_sitemap, pages)
        print(
            f"{name}: {read_seconds * 1e6:,.0f} µs a page, {read_seconds / parse_seconds:.1f}x Lexbor's "
            f"({parse_seconds * 1e6:,.0f} µs); is_sitemap {detect_seconds * 1e6:.1f} µs"
        )
    url = parse_url("http://127.0.0.1/")
    for name, make in PATHOLOGICAL_PAGES.items():
        small, large = (measure_mean_seconds(read_html, [(make(n), url)]) for n in (20_000, 200_000))
        print(f"{name}: {small:.3f} s for 20,000, {large:.3f} s for 200,000")
    entries = b"".join(
        b"<url><loc>http://127.0.0.1/%d</loc><lastmod>2026-01-02</lastmod></url>" % n for n in range(50_000)
    )
    full = measure_mean_seconds(
        lambda body: list(read_sitemap(body, url)), [(b"<urlset>%s</urlset>" % entries,)]
    )
    print(f"a sitemap of 50,000 entries: {full:.2f} s")


if __name__ == "__main__":
    main()
