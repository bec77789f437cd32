"""`campus watch`."""

import os
import signal
from contextlib import closing
from itertools import pairwise
from typing import Annotated

import typer

from campuscrawl.config import Config

app = typer.Typer()


@app.command("watch", context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start_watch(
    context: typer.Context, count: Annotated[int, typer.Option("--workers", min=1, max=256)] = 1
) -> None:
    """Keep running, and check the sites for new pages and fixes. Other options are passed to each worker."""
    from campuscrawl.cluster.processes import run_workers
    from campuscrawl.frontier import open_frontier

    # A setting on the command line may name another frontier.
    settings = (
        value.partition("=")[::2] for option, value in pairwise(context.args) if option in ("-s", "--set")
    )
    config, mode = Config.load().with_values(dict(settings)), "start"
    while True:
        arguments = ["-a", f"watch={mode}", "-a", f"parent={os.getpid()}", *context.args]
        status, is_interrupted = run_workers(config, count, arguments)
        if is_interrupted:
            # A worker that is still starting has no handler, and ends with the signal itself.
            raise typer.Exit(0 if status == signal.SIGTERM else status)
        if status:
            raise typer.Exit(status)
        with closing(open_frontier(config)) as frontier:
            if frontier.get_snapshot(details=False).crawl.state == "stopped":
                return
        mode = "continue"
