"""The entry point: registers the commands and prints errors without a traceback."""

import importlib
import sys
from typing import TYPE_CHECKING

from campuscrawl.cli.interrupts import exit_on_interrupt

if TYPE_CHECKING:
    import typer


def build_app() -> "typer.Typer":
    # Slow imports come after `main` has installed the SIGINT handler.
    import pkgutil

    import typer

    from campuscrawl.cli import commands

    app = typer.Typer(
        help="Control the crawl and query its results. Start one with `scrapy crawl campus`.",
        no_args_is_help=True,
        add_completion=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        rich_markup_mode=None,
        # A traceback with local variables could show a sensitive value.
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    return app


def main() -> None:
    with exit_on_interrupt():
        from campuscrawl.cli.output import print_message
        from campuscrawl.cli.streams import guard_standard_streams
        from campuscrawl.errors import CampusError

        try:
            with guard_standard_streams():
                build_app()()
        except (CampusError, OSError) as error:
            print_message(str(error))
            sys.exit(2)
