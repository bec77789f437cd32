"""Build the sites that the benchmarks crawl: one directory per loopback address, each with distinct text."""

import random
import re
import sys
from itertools import accumulate
from pathlib import Path

from tests.support.nginx import MANUALS

BUILD = Path(__file__).resolve().parents[1] / "build"
ADDRESSES = [f"127.0.0.{number}" for number in range(2, 6)]
MANUAL_DIRECTORIES = {
    **MANUALS,
    # Held out from performance tuning.
    "sqlite": Path("/usr/share/doc/sqlite3"),
}
PACKAGES = {"postgresql": "postgresql-doc-15", "python": "python3.11-doc", "sqlite": "sqlite3-doc"}
#: The host count of the sites for which the other crawlers would take minutes on four copies.
HOSTS = {"python": 2, "sqlite": 2}
NAMES = [*MANUAL_DIRECTORIES, "cjk"]


def build_site(name):
    """Build the site `name` unless it is cached, and return its nginx root."""
    root = BUILD / "sites" / name
    if not (root / "complete").exists():
        if name in MANUAL_DIRECTORIES and not (MANUAL_DIRECTORIES[name] / "index.html").exists():
            sys.exit(f"Install Debian's {PACKAGES[name]} first.")
        for number, address in enumerate(ADDRESSES):
            for path, content in (
                _copy_manual(MANUAL_DIRECTORIES[name], number)
                if name in MANUAL_DIRECTORIES
                else _generate_campus(number)
            ):
                (root / address / path).parent.mkdir(parents=True, exist_ok=True)
                (root / address / path).write_bytes(content)
        (root / "complete").touch()
    return f"{root}/$host"


def _copy_manual(source, number):
    """Yield the pages of `source` with letters rotated by `number`, so that copies are not duplicates.

    Tags and entities are unchanged.
    """
    letters = b"abcdefghijklmnopqrstuvwxyz"
    shift = bytes.maketrans(letters, letters[number:] + letters[:number])
    text = re.compile(rb"(<(?:script|style).*?</(?:script|style)>|<[^>]*>|&#?\w+;)|[^<&]+", re.S)
    for path in source.rglob("*.html"):
        yield (
            path.relative_to(source),
            text.sub(lambda match: match[1] or match[0].translate(shift), path.read_bytes()),
        )


def _generate_campus(number, articles=1200):
    """Yield the pages of a Chinese or Korean CMS: menus, dated lists, articles and occasional rosters."""
    rng = random.Random(number)
    first, span, separator = (0xAC00, 2000, " ") if number == 3 else (0x4E00, 3000, "")
    vocabulary = [
        "".join(chr(first + rng.randrange(span)) for _ in range(rng.randint(1, 3))) for _ in range(8000)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))

    def generate_phrase(length):
        return separator.join(rng.choices(vocabulary, cum_weights=weights, k=length))

    def render_list_item(index):
        day = f"2026-{index % 12 + 1:02}-{index % 28 + 1:02}"
        link = f'<a href="/info/{index}.html" title="{titles[index]}">{titles[index]}</a>'
        return f"<li>{link}<span>{day}</span></li>"

    def render_page(title, content):
        head = f'<meta charset="utf-8"><title>{title}</title><script>var site = {{id: {number}}};</script>'
        body = f"{menu}<main>{content}</main>{footer}"
        return f"<!doctype html><html><head>{head}</head><body>{body}</body></html>".encode()

    titles = [generate_phrase(8) for _ in range(articles)]
    lists = range(articles // 20)
    menu = (
        "<nav><ul>"
        + "".join(f'<li><a href="/list/{n}.html">{generate_phrase(2)}</a></li>' for n in lists)
        + "</ul></nav>"
    )
    footer = f"<footer>{generate_phrase(10)} 电话：010-6275{number}000 邮编：100871 © 2026</footer>"
    yield "index.html", render_page(generate_phrase(3), "".join(map(render_list_item, range(20))))
    for n in lists:
        yield (
            f"list/{n}.html",
            render_page(
                generate_phrase(2),
                "<ul>" + "".join(map(render_list_item, range(20 * n, 20 * n + 20))) + "</ul>",
            ),
        )
    for n, title in enumerate(titles):
        text = "".join(
            f"<p><span>{'，'.join(generate_phrase(7) for _ in range(6))}。</span></p>"
            for _ in range(rng.randint(3, 20))
        )
        if n % 100 == 7:
            rows = (
                f"<tr><td>{generate_phrase(2)}</td><td>139{rng.randrange(10**7, 10**8)}</td></tr>"
                for _ in range(40)
            )
            text += f"<table><tr><th>姓名</th><th>手机</th></tr>{''.join(rows)}</table>"
        related = "".join(map(render_list_item, rng.sample(range(articles), 6)))
        yield f"info/{n}.html", render_page(title, f"<h1>{title}</h1>{text}<ul>{related}</ul>")
