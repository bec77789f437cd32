"""`campus pause`, `resume`, `stop`, `workers` and `patrol`."""

import logging
import re
import time
from contextlib import AbstractContextManager, closing
from typing import TYPE_CHECKING, Annotated

import typer

from campuscrawl.cli.output import SpiderOption, print_message
from campuscrawl.config import Config
from campuscrawl.errors import CampusError

if TYPE_CHECKING:
    from campuscrawl.frontier.protocol import FrontierBackend

app = typer.Typer()

Host = Annotated[str | None, typer.Argument(metavar="[HOST]", help="Default: the whole cluster.")]
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _open_frontier(spider: str) -> AbstractContextManager["FrontierBackend"]:
    from campuscrawl.frontier import open_frontier

    return closing(open_frontier(Config.load(), spider))


def _set_paused(paused: bool, host: str | None, spider: str) -> None:
    from campuscrawl.cluster.control import set_paused
    from campuscrawl.cluster.shared_config import SharedConfig
    from campuscrawl.localization import ENGLISH

    with _open_frontier(spider) as frontier, SharedConfig(frontier, Config.load(), spider).save_backup():
        message = set_paused(frontier, paused, host, ENGLISH)
    print_message(message)


@app.command("pause")
def run_pause(host: Host = None, spider: SpiderOption = "campus") -> None:
    """Pause requests. The workers keep running."""
    _set_paused(True, host, spider)


@app.command("resume")
def run_resume(host: Host = None, spider: SpiderOption = "campus") -> None:
    """Lift the pause of HOST, or of the cluster. Each is lifted separately."""
    _set_paused(False, host, spider)


@app.command("stop")
def run_stop(spider: SpiderOption = "campus") -> None:
    """Stop every worker. The crawl can be resumed."""
    from campuscrawl.cluster import control
    from campuscrawl.watch.state import is_watch

    with _open_frontier(spider) as frontier:
        stopped = control.stop_crawl(frontier)
        command = (
            "campus watch"
            if is_watch(frontier.get_snapshot(details=False).crawl)
            else f"scrapy crawl {spider}"
        )
    print_message(f"Stopping; `{command}` resumes the crawl." if stopped else "No crawl is running.")


@app.command("workers", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start_workers(
    context: typer.Context, count: Annotated[int, typer.Argument(metavar="N", min=1, max=256)]
) -> None:
    """Run N workers on this machine. Other options are passed to each worker."""
    from campuscrawl.cluster.processes import run_workers

    raise typer.Exit(run_workers(Config.load(), count, context.args)[0])


@app.command("patrol")
def start_patrol(
    at: Annotated[
        list[str] | None, typer.Option(help='Such as 22:00 or "Sat 02:00"; may be repeated.')
    ] = None,
    every: Annotated[str, typer.Option(help="Interval between starts, such as 12h. Default: 1d.")] = "",
    count: Annotated[int, typer.Option("--workers", min=1, max=256)] = 1,
) -> None:
    """Keep running, and start crawls on a schedule."""
    from campuscrawl.cluster import processes
    from campuscrawl.cluster.schedule import WeeklySchedule

    config = Config.load()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s: %(message)s")
    period = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhd]?)", (every or "1d").lower())
    if not period or (at and every):
        raise CampusError("Give either --at, or --every with a time such as 30m, 12h or 7d.")
    if at:
        schedule = WeeklySchedule(config, at, moments=True)
        processes.run_patrol(
            config,
            schedule.find_next_time(time.time()),
            lambda _: schedule.find_next_time(time.time()),
            count,
        )
    else:
        processes.run_patrol(
            config, time.time(), lambda start_time: start_time + float(period[1]) * _UNITS[period[2]], count
        )
