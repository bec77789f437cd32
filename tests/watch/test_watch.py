"""`campus watch` against real servers, judged by their logs."""

import os
import signal
import time
from collections import Counter, defaultdict
from datetime import date, timedelta
from functools import partial
from itertools import count, pairwise

from campuscrawl.store.tables import FINDINGS, PAGES
from campuscrawl.urls import parse_url
from campuscrawl.watch.state import load_host_state
from campuscrawl.watch.status import describe_next_check
from tests.support.boards import GeneratedBoards, get_board_target, get_post_target
from tests.support.crawling import build_article, build_tree_page
from tests.support.real_sites.leaks import LeakGenerator
from tests.support.servers import wait_until
from tests.support.site import HTML, build_page, generate_words
from tests.support.smtp import MailServer
from tests.support.watching import WatchDriver

INTERVAL, DELAY = 0.5, 0.01
GENERATOR = LeakGenerator("watch")


def generate_leak():
    return GENERATOR.generate_labelled_identifier("cn_id")


def build_sitemap(site, lastmods):
    entries = (
        f"<url><loc>{site.url}{path}</loc><lastmod>{day}</lastmod></url>" for path, day in lastmods.items()
    )
    return f"<urlset>{''.join(entries)}</urlset>"


def build_listing(times):
    rows = "".join(f'<a href="{name}">{name}</a>  {time}\n' for name, time in times.items())
    return f"<html><head><title>Index of /share/</title></head><body><pre>{rows}</pre></body></html>"


def get_shortest_gap(requests):
    """Return the shortest time between two requests for one page."""
    starts = defaultdict(list)
    for request in requests:
        starts[request.target].append(request.start)
    return min(second - first for times in starts.values() for first, second in pairwise(times))


def test_watch_finds_new_leaks_and_fixes(start_site, make_workspace, frontier_settings):
    boards = GeneratedBoards([25, 12, 0])
    site, worker_count = start_site(boards), 2 if frontier_settings else 1
    old_day = date.today() - timedelta(30)
    boards.files |= {
        "/sitemap.xml": build_sitemap(site, {"/unlinked": old_day}),
        "/unlinked": build_article("unlinked"),
        "/share/": build_listing({"list.txt": "01-Jan-2026 10:00"}),
        "/share/list.txt": "Nothing yet.",
    }
    boards.home_links.append("/share/")
    with MailServer() as mail:
        workspace = make_workspace(
            site.url,
            **frontier_settings,
            **mail.settings,
            CAMPUS_FALLBACK_EMAIL="office@example.edu",
            CAMPUS_WATCH_INTERVAL=INTERVAL,
            CAMPUS_SWEEP_INTERVAL=100_000,
            DOWNLOAD_DELAY=DELAY,
        )
        with WatchDriver(workspace) as watch:
            processes = [watch.start_watch() for _ in range(worker_count)]
            watch.wait_for_crawl(2, worker_count)
            assert set(map(get_post_target, range(37))) <= set(site.list_targets())

            # The home page, three boards, the directory and the sitemap are checked, and nothing else is.
            start = len(site.log)
            wait_until(lambda: [each.target for each in site.log[start:]].count(get_board_target(2)) >= 2)
            sources = {"/", *map(get_board_target, range(3)), "/share/", "/sitemap.xml"}
            assert {request.target for request in site.log[start:]} <= sources
            assert get_shortest_gap(site.log[start:]) > 0.9 * INTERVAL

            # A bulk upload overflows the first page. The first post of an empty board has no attachment yet.
            bulk = [get_post_target(boards.add_post(0, generate_leak())) for _ in range(13)]
            first_post = boards.add_post(2)
            watch.wait_for_findings(bulk)
            first_text, *_ = wait_until(lambda: [text for text in mail.texts if "/view" in text])
            assert all(target in first_text for target in bulk)

            # Changes to stored pages, which only a recheck, a lastmod or a directory's row can reveal.
            wait_until(lambda: get_post_target(first_post) in site.list_targets())
            attachment = boards.add_attachment(first_post, generate_leak())
            boards.files |= {
                "/unlinked": build_page(generate_leak()),
                "/sitemap.xml": build_sitemap(site, {"/unlinked": date.today(), "/added": date.today()}),
                "/added": build_page(generate_leak()),
                "/share/list.txt": generate_leak(),
                "/share/": build_listing({"list.txt": "02-Jan-2026 11:00"}),
            }
            boards.posts[37].text = boards.posts[37].text.partition("<p>")[0]
            watch.wait_for_findings([attachment, "/unlinked", "/added", "/share/list.txt"])
            watch.wait_for_findings([bulk[0]], "fixed")
            assert max(Counter(site.list_targets("/view"))[get_post_target(n)] for n in range(3, 20)) <= 2

            status = wait_until(lambda: (status := watch.read_status())["findings"] == 16 and status)
            assert (status["hosts"], status["sources"], status["interval"]) == (1, 6, INTERVAL)
            assert status["stalest_seconds"] > status["detection_seconds"] > 0
            snapshot = watch.frontier.get_snapshot()
            for target, reason in (
                (get_board_target(0), "source"),
                (attachment, "finding"),
                ("/view?id=5", "sweep"),
            ):
                (page,) = watch.store.get(PAGES, [parse_url(site.url + target).id]).values()
                next_check = describe_next_check(watch.store, snapshot, page)
                assert next_check["reason"] == reason
                assert next_check["at"] > page["fetched_at"]

            assert workspace.run_json("stats")["flagged"] == 17
            workspace.run_campus("stop")
            for process in processes:
                workspace.wait_for_worker(process)
    assert site.get_min_interval(since="end") >= DELAY
    assert site.get_max_concurrency() == 1


def test_watch_survives_faults_and_follows_the_operator(start_site, make_workspace, tmp_path):
    boards, other_boards = GeneratedBoards([8]), GeneratedBoards([4], "other")
    site, other = start_site(boards), start_site(other_boards, ["127.0.0.2"])
    workspace = make_workspace(
        site.url,
        CAMPUS_WATCH_INTERVAL=INTERVAL,
        CAMPUS_SWEEP_INTERVAL=6,
        CAMPUS_PATIENCE=0,
        CAMPUS_HOST_PAGES=20,
    )
    workspace.run_crawl()
    with WatchDriver(workspace) as watch:
        process = watch.start_watch()
        watch.wait_for_crawl(2)

        # The sweep finds an edit, the log an unlinked file, and a new seed is crawled.
        boards.posts[1].text += generate_leak()
        boards.files["/old/backup.txt"] = generate_leak()
        log_line = (
            '10.0.0.1 - - [01/Jan/2027:10:00:00 +0000] "GET /old/backup.txt HTTP/1.1" 200 9 "-" "Firefox"'
        )
        (tmp_path / "access.log").write_text(log_line + "\n")
        workspace.run_campus("logs", "import", tmp_path / "access.log", "--site", "127.0.0.1")
        workspace.run_campus("seeds", "add", other.url)
        watch.wait_for_findings([get_post_target(1), "/old/backup.txt"])
        wait_until(lambda: watch.read_status()["hosts"] == 2)

        # A host that is down holds up no other, and is watched again when it is back. Its checks have used up
        # none of its page limit.
        other.stop_listening()
        wait_until(lambda: any(name.startswith("down") for name in watch.frontier.get_snapshot().counters))
        wait_until(lambda: len(site.list_targets()) > 40)
        watch.wait_for_findings([get_post_target(boards.add_post(0, generate_leak()))])
        other_post = other_boards.add_post(0, generate_leak())
        other.start_listening()
        watch.wait_for_findings([get_post_target(other_post)])

        # kill -9 of the worker loses nothing that was learned.
        board_id = parse_url(site.url + get_board_target(0)).id
        yield_times = load_host_state(watch.store, "127.0.0.1").sources[board_id].yield_times
        os.kill(int(watch.list_workers()[0].split("-")[-2]), signal.SIGKILL)
        workspace.wait_for_worker(process, signal.SIGKILL)
        workspace.run_campus("pause")
        workspace.run_campus("blacklist", "add", f"{site.url}{get_post_target(1)}")
        target, request_count = get_post_target(boards.add_post(0, generate_leak())), len(site.log)
        process = watch.start_watch()
        wait_until(lambda: "resumes crawl 2" in process.log.read_text())
        time.sleep(2 * INTERVAL)
        assert len(site.log) == request_count
        assert load_host_state(watch.store, "127.0.0.1").sources[board_id].yield_times == yield_times != []
        workspace.run_campus("resume")
        watch.wait_for_findings([target])
        wait_until(lambda: "excluded" in [each["unconfirmed"] for each in watch.store.scan_records(FINDINGS)])
        assert get_post_target(1) not in [request.target for request in site.log[request_count:]]

        # A crawl beside the watch ends by itself. After the watch, even a killed one, it is a whole crawl.
        assert "`campus watch` is running" in workspace.run_crawl()
        process.kill()
        wait_until(lambda: not watch.list_workers())
        workspace.set_settings(CAMPUS_HOST_PAGES=0)
        site.log.clear()
        workspace.run_crawl()
        assert (watch.get_crawl().number, watch.get_crawl().state) == (3, "finished")
        assert sorted(site.list_targets("/view")) == [get_post_target(n) for n in range(10) if n != 1]


def test_long_first_crawl_delays_no_check(start_site, make_workspace):
    boards, tokens = GeneratedBoards([5]), count()
    site = start_site(
        lambda request: {
            "/": build_article("home", get_board_target(0), f"/about?t={next(tokens)}", "/notice"),
            "/about": build_article("about"),
            "/notice": (
                200,
                {**HTML, "Set-Cookie": "read=1"},
                build_article("notice", "/download.jsp?wbfileid=7"),
            ),
            "/download.jsp": attachment if "read=1" in request.headers.get("Cookie", "") else (403, HTML, ""),
        }.get(request.path, boards)
    )
    attachment = (
        200,
        {"Content-Type": "text/plain; charset=utf-8"},
        f"{generate_words(0, 40)}\n{generate_leak()}",
    )
    large = start_site(partial(build_tree_page, 10**6), ["127.0.0.2"])
    workspace = make_workspace(
        site.url,
        f"{large.url}/0",
        CAMPUS_WATCH_INTERVAL=INTERVAL,
        CAMPUS_SWEEP_INTERVAL=100_000,
        CAMPUS_SITES={"127.0.0.2": {"delay": 0.3}},
    )
    with WatchDriver(workspace) as watch:
        process = watch.start_watch()
        watch.wait_for_findings(["/download.jsp?wbfileid=7"])
        # Only a check with the article's cookie can confirm the fix.
        attachment = *attachment[:2], generate_words(0, 40)
        watch.wait_for_findings([get_post_target(boards.add_post(0, generate_leak()))])
        watch.wait_for_findings(["/download.jsp?wbfileid=7"], "fixed")

        # A link with a new token in each response stops being followed. The large host's crawl goes on.
        wait_until(lambda: site.list_targets().count("/") >= 9 and len(set(large.list_targets())) > 12)
        assert len(set(site.list_targets("/about"))) <= 6
        assert watch.get_crawl().number == 1
        process.terminate()
        workspace.wait_for_worker(process)
