"""`campus search`."""

from contextlib import closing
from typing import Annotated

import typer

from campuscrawl.cli.output import FromOption, JsonOption, ToOption, print_json, print_message, sanitize_text

app = typer.Typer()


# A query may begin with a dash.
@app.command("search", context_settings={"ignore_unknown_options": True})
def run_search(
    query: Annotated[
        list[str], typer.Argument(help='Words that must all occur; "a phrase" in quotation marks.')
    ],
    site: Annotated[str, typer.Option(help="A host, *.domain or URL prefix.")] = "",
    format: Annotated[str, typer.Option("--type", help="Such as html, or pdf,xlsx.")] = "",
    from_date: FromOption = "",
    to_date: ToOption = "",
    finding: Annotated[
        str, typer.Option(help="Only pages with an open finding of this kind, or `any`.")
    ] = "",
    limit: Annotated[int, typer.Option(help="Maximum number of results.")] = 10,
    offset: Annotated[int, typer.Option(help="Number of results to skip.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Search pages and attachments. Dates are those of a page's last change."""
    from rich.console import Console
    from rich.text import Text

    from campuscrawl.config import Config
    from campuscrawl.search import engine
    from campuscrawl.store import open_store
    from campuscrawl.store.filters import parse_time_range

    if len(query) > 1 and (options := [word for word in query if word.startswith("--")]):
        raise typer.BadParameter(f"there is no option {sanitize_text(options[0])}.")
    config = Config.load()
    period = parse_time_range(from_date, to_date, config["CAMPUS_TIME_ZONE"])
    with closing(open_store(config)) as store:
        total, hits = engine.search(
            store, " ".join(query), site=site, format=format, period=period, finding=finding, offset=offset,
            limit=limit,
        )  # fmt: skip
    if as_json:
        print_json(hits)
        return
    console = Console(soft_wrap=True)
    for hit in hits:
        snippet = Text(sanitize_text(hit["snippet"]))
        for start, end in hit["highlights"]:
            snippet.stylize("reverse", start, end)
        url = sanitize_text(hit["url"]) + (f" (and {hit['copies']} more like it)" if hit["copies"] else "")
        console.print(
            Text(sanitize_text(hit["title"]) or "(no title)", "bold"), Text(url), snippet, "", sep="\n"
        )
    print_message(
        f"Results {offset + 1} to {offset + len(hits)} of {total}." if hits else "Nothing was found."
    )
