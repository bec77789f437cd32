"""`campus notify`: sending what is pending."""

from typing import Annotated

import typer

from campuscrawl.cli.output import JsonOption, print_json, print_message, print_table

app = typer.Typer()


@app.command("notify")
def run_notify(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the digests and send nothing.")] = False,
    retry: Annotated[bool, typer.Option("--retry", help="Also send suspended digests.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Send each owner what they have not been told. Status 1 if a digest failed or is suspended."""
    from campuscrawl import alerts
    from campuscrawl.cluster.context import WorkspaceContext
    from campuscrawl.cluster.host_coverage import read_coverage
    from campuscrawl.cluster.status import read_status

    with WorkspaceContext.open() as project:
        project.sync_workspace()
        # The gaps of a running crawl change with every page, and its end reports them.
        is_running = read_status(project.frontier)["workers"]
        coverage = None if is_running else read_coverage(project)
        deliveries = alerts.notify_owners(
            project.store,
            project.config,
            project.owners,
            coverage=coverage,
            dry_run=dry_run,
            retry_suspended=retry,
        )
    if as_json:
        print_json([delivery._asdict() for delivery in deliveries])
    elif not deliveries:
        print_message("Nothing is pending.")
    elif dry_run:
        for each in deliveries:
            print(
                f"To: {each.recipient or 'nobody'} ({each.channel})\nSubject: {each.subject}\n\n{each.text}"
            )
    else:
        columns = ("state", "channel", "recipient", "findings", "unread", "overdue", "closed")
        print_table(columns, ([getattr(delivery, name) for name in columns] for delivery in deliveries))
    recipients_by_error: dict[str, dict[str, None]] = {}
    for delivery in deliveries:
        if delivery.error:
            recipients_by_error.setdefault(delivery.error, {})[delivery.recipient or "nobody"] = None
    for error, (first, *others) in recipients_by_error.items():
        recipients = f"{first} and {len(others)} more" if others else first
        print_message(f"Not sent to {recipients}, and kept for the next try: {error}.")
    if not dry_run and any(delivery.state in ("failed", "suspended") for delivery in deliveries):
        raise typer.Exit(1)
