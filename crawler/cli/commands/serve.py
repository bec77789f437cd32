"""`campus serve`."""

import secrets
from contextlib import suppress
from typing import Annotated

import typer

from campuscrawl.cli.output import print_message

app = typer.Typer()


@app.command("serve")
def run_serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8765,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the console and the HTTP API."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.console import server
    from campuscrawl.console.app import create_app
    from campuscrawl.console.auth import AccessPolicy

    with (
        WorkspaceContext.open() as project,
        server.create_listener(host, port) as listener,
        suppress(KeyboardInterrupt),
    ):
        configured_token = project.local_config["CAMPUS_CONSOLE_TOKEN"]
        token = configured_token or secrets.token_hex(20)
        console = create_app(project, AccessPolicy(project.local_config, token, host))
        link = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        # A configured token is for a service, whose output is kept in a journal.
        hint = " and enter CAMPUS_CONSOLE_TOKEN" if configured_token else ""
        print_message(f"Open this link{hint}; Ctrl-C ends the console.")
        print(link if configured_token else f"{link}?token={token}", flush=True)
        server.run_server(console, listener)
