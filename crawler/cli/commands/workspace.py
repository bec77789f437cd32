"""`campus init`, `demo`, `doctor` and `reset-secret`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table
from campuscrawl.errors import CampusError

app = typer.Typer()


class WorkspaceLanguage(StrEnum):
    en = "en"
    zh = "zh"
    ko = "ko"


@app.command("init")
def run_init(
    directory: Annotated[Path, typer.Argument(metavar="DIR")],
    seeds: Annotated[list[str] | None, typer.Argument(metavar="[SEED]...")] = None,
    language: Annotated[
        WorkspaceLanguage,
        typer.Option(case_sensitive=False, help="Sets CAMPUS_LANGUAGE and the legacy encoding."),
    ] = WorkspaceLanguage.en,
) -> None:
    """Create a workspace."""
    from campuscrawl.workspace import create_workspace

    if directory.parts and directory.parts[0].lower() in ("http:", "https:"):
        raise CampusError("Name the directory before the site: campus init my-campus URL")
    create_workspace(directory, seeds or (), language)
    print_message(
        f"Made {directory}. There, {'' if seeds else 'add a site to seeds.txt and '}run: scrapy crawl campus"
    )


@app.command("demo")
def start_demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="Its workspace.")] = Path("campus-demo"),
) -> None:
    """Crawl a sample campus on this machine."""
    import subprocess
    import sys

    from campuscrawl.demo import run_demo

    run_demo(directory)
    for command in ("stats", "coverage", "findings"):
        subprocess.run([sys.executable, "-m", "campuscrawl", command], cwd=directory, check=True)
    campus = sys.argv[0] if Path(sys.argv[0]).is_absolute() else "campus"
    print_message(
        f"Next: cd {directory}, then {campus} serve (or search 奖学金, report, logs report, --help)."
    )


@app.command("doctor")
def run_doctor(as_json: JsonOption = False) -> None:
    """Check the settings, lists and servers."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.diagnostics import run_diagnostics

    with WorkspaceContext.open() as project:
        checks = list(run_diagnostics(project))
    if as_json:
        print_json([check._asdict() for check in checks])
    else:
        print_table(["check", "result", ""], checks)
    if any(check.level == "error" for check in checks):
        raise typer.Exit(1)


@app.command()
def reset_secret() -> None:
    """Replace a lost or leaked hash secret. Every acceptance expires."""
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.hash_key import record_hash_key, reset_hash_key

    with WorkspaceContext.open() as project:
        reset_hash_key(project.local_config, project.frontier)
        record_hash_key(project.store, project.secret.decode())
    print_message(
        "The hash secret is reset. Findings are kept; accepted ones reopen when their pages are read again."
    )
