"""Which series of similar pages count as having new content."""

import random
import uuid
from collections import Counter

from tests.support.crawling import get_stored_pages
from tests.support.site import HTML, build_page, generate_words

PAGE_COUNT = 160


def build_links(names):
    return " ".join(f'<a href="/{name[:3]}.png">{name}</a>' for name in names)


def build_table(rows):
    return "<table>" + "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows) + "</table>"


STAFF = [(generate_words(n, 2), 100 + 7 * n, 40 + n) for n in range(20)]
CONTENT_BODIES = {
    "marks": lambda rng: build_table((n, rng.randrange(100), rng.randrange(100)) for n in range(20)),
    "averages": lambda rng: build_table((n, f"{rng.uniform(40, 100):.1f}") for n in range(20)),
    "pairs": lambda rng: "".join(f"<p>Student {rng.randrange(3 * 10**7, 10**8)}" for _ in range(2)),
    "contacts": lambda rng: f"139{rng.randrange(10**7, 10**8)}",
    "plain": lambda rng: " ".join(rng.choices(generate_words(0, 8).split(), k=100)),
}
TRAP_BODIES = {
    "uuids": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "tokens": lambda rng: f"Request id: {generate_words(rng.random(), 1)}xx",
    "counters": lambda rng: "Visitors " + " / ".join(str(rng.randrange(10**7)) for _ in range(4)),
    "related": lambda rng: "See also " + build_links(rng.sample([generate_words(n, 3) for n in range(8)], 4)),
    "sorted": lambda rng: build_table((n, *row) for n, row in enumerate(rng.sample(STAFF, len(STAFF)))),
}


def test_similar_pages_are_followed_only_if_they_have_new_content(start_site, make_workspace):
    bodies = CONTENT_BODIES | TRAP_BODIES
    hosts = {f"127.0.0.{n}": name for n, name in enumerate(bodies, 1)}

    def serve_series(hit):
        number = int(hit.get_parameter("n", 0))
        body = bodies[hosts[hit.host]](random.Random(number))
        return build_page(body, *[f"?n={number + 1}"] * (number < PAGE_COUNT)) if hit.path == "/" else None

    site = start_site(serve_series, hosts)
    make_workspace(*map(site.get_host_url, hosts)).run_crawl()
    assert {hosts[hit.host] for hit in site.log if hit.get_parameter("n") == str(PAGE_COUNT)} == set(
        CONTENT_BODIES
    )


def test_menu_number_is_not_a_session_id(start_site, make_workspace):
    def serve_portal(hit):
        if hit.path == "/":
            views = [f"/view?id={n}&menu={menu}" for n in range(4) for menu in (200001, 200002)]
            return build_page("Home", *views, *(f"/list?menu={200001 + n}" for n in range(30)))
        return build_page(generate_words(hit.get_parameter("id") or hit.target))

    site = start_site(serve_portal)
    make_workspace(site.url, DOWNLOAD_DELAY=0.02).run_crawl()
    assert len(site.list_targets("/list")) == 30


def test_the_next_crawl_finds_new_events_in_months_that_were_empty(start_site, make_workspace):
    events = {0, 30, 60}

    def serve_months(hit):
        number = int(hit.get_parameter("m", 0))
        etag = f'"{number in events}"'
        body = build_page(generate_words(number) if number in events else "Nothing", f"/?m={number + 1}")
        return (304, {}, "") if hit.headers["If-None-Match"] == etag else (200, {**HTML, "ETag": etag}, body)

    site = start_site(serve_months)
    workspace = make_workspace(site.url)
    workspace.run_crawl()
    events |= {29, 65}
    workspace.run_crawl()
    pages = get_stored_pages(workspace)
    assert all(generate_words(number) in pages[f"/?m={number}"]["text"] for number in (29, 65))


def test_serial_numbers_in_links_are_new_unless_the_page_says_it_is_empty(start_site, make_workspace):
    def serve_issues(hit):
        if hit.path != "/":
            return None
        number, is_real = int(hit.get_parameter("n", 0)), hit.host == "127.0.0.1"
        children = [n for n in range(5 * number + 1, 5 * number + 6) if n < 300 or not is_real]
        items = "".join(f'<li><a href="?n={n}">Issue {n}</a>' for n in children)
        return f"<p>{'Issue' if is_real else 'Not found:'} {number}<ul>{items}</ul>"

    site = start_site(serve_issues, ["127.0.0.1", "127.0.0.2"])
    make_workspace(*map(site.get_host_url, site.addresses)).run_crawl()
    counts = Counter(hit.host for hit in site.log if hit.path == "/")
    assert counts["127.0.0.1"] == 300
    assert counts["127.0.0.2"] <= 200
