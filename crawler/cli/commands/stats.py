"""`campus stats`."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from campuscrawl.cli.output import (
    JsonOption,
    SpiderOption,
    build_table,
    create_console,
    print_json,
    sanitize_text,
)
from campuscrawl.config import Config

if TYPE_CHECKING:
    from rich.console import RenderableType

    from campuscrawl.cluster.status import CrawlStatus

app = typer.Typer()

#: The limit on rows in a table. --json prints all rows.
MAX_ROWS = 20


@app.command("stats")
def run_stats(
    watch: Annotated[
        bool, typer.Option("--watch", help="Refresh each second, until the crawl ends.")
    ] = False,
    as_json: JsonOption = False,
    spider: SpiderOption = "campus",
) -> None:
    """Show the cluster's progress, workers, hosts, skip reasons and estimated time remaining."""
    from campuscrawl.cluster.rule_coverage import add_rule_coverage
    from campuscrawl.cluster.shared_config import SharedConfig
    from campuscrawl.cluster.status import read_status
    from campuscrawl.frontier import open_frontier

    with closing(open_frontier(Config.load(), spider)) as frontier, suppress(KeyboardInterrupt):
        SharedConfig(frontier, Config.load(), spider)  # restores the pauses of a lost frontier
        while True:
            status = read_status(frontier)
            if not watch:
                add_rule_coverage(Config.load(), status["traps"][:MAX_ROWS])
            if as_json and watch:
                print(json.dumps(status, ensure_ascii=False))
            elif as_json:
                print_json(status)
            else:
                _print_status(status, clear=watch)
            sys.stdout.flush()
            if not watch or status["state"] in ("finished", "damaged"):
                return
            time.sleep(1)


def _print_status(status: "CrawlStatus", clear: bool) -> None:
    screen = create_console()
    with screen:  # one write, so that a refresh does not flicker
        if clear:
            screen.clear()
        for part in _render_sections(status):
            screen.print(part, markup=False, highlight=False, emoji=False, soft_wrap=isinstance(part, str))


def _render_sections(status: "CrawlStatus") -> Iterator["RenderableType"]:
    from campuscrawl.cluster.rule_coverage import format_rule_coverage
    from campuscrawl.cluster.status import describe_watch, format_duration, format_progress
    from campuscrawl.localization import ENGLISH

    if not status["crawl"]:
        yield "No crawl has run yet. Start one with: scrapy crawl campus"
        return
    yield f"Crawl {status['crawl']}, {format_duration(status['seconds'])}: {format_progress(status)}"
    if status["watch"]:
        yield build_table(["figure", "value", ""], describe_watch(status["watch"], ENGLISH), "Watch")
    response_counts = [f"{count:,} × {code}" for code, count in sorted(status["statuses"].items())]
    response_counts += [
        f"{status[name]:,} {name}" for name in ("duplicates", "unchanged", "unread") if status[name]
    ]
    if response_counts:
        yield "Answers: " + ", ".join(response_counts)
    if bloom := status.get("bloom"):
        yield "Bloom seen-set: {urls:,} of {capacity:,} URLs; expected loss {expected_loss:g} URLs".format(
            **bloom
        )
    hosts = [
        {**host, "delay": "paused" if host["paused"] else f"{host['delay']:g} s"} for host in status["hosts"]
    ]
    skipped = [{"reason": reason, "URLs": count} for reason, count in status["skipped"].items()]
    for title, rows, columns in [
        ("Workers", status["workers"], ["name", "pages"]),
        ("Hosts", hosts, ["host", "pages", "queued", "delay", "errors"]),
        ("Given up", status["down"], ["site", "reason"]),
        ("Skipped", skipped, ["reason", "URLs"]),
    ]:
        if rows:
            heading = title if len(rows) <= MAX_ROWS else f"{title} ({MAX_ROWS} of {len(rows):,})"
            yield build_table(
                columns, ([row[column] for column in columns] for row in rows[:MAX_ROWS]), heading
            )
    for trap in status["traps"][:MAX_ROWS]:
        yield "\n" + sanitize_text(f"Trap {trap['pattern']}: {trap['rule']}; {trap['refused']:,} refused")
        yield from (sanitize_text(f"  such as         {url}") for url in trap["examples"])
        yield sanitize_text(f"  blacklist line  {trap['blacklist']}")
        yield from map(sanitize_text, format_rule_coverage(trap))
    if status["suggested_seeds"]:
        yield "\nLinked to, but out of scope:"
        yield from (
            sanitize_text(f"  campus seeds add {host}") for host in status["suggested_seeds"][:MAX_ROWS]
        )
