"""The checks of a workspace and its servers that `campus doctor` runs."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import orjson

from campuscrawl.alerts import check_mail_server, describe_rejections
from campuscrawl.cluster.checkpoints import is_store_behind
from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.cluster.crawl_metadata import check_store
from campuscrawl.cluster.membership import UNFINISHED_STATES, check_frontier
from campuscrawl.cluster.validation import validate_settings
from campuscrawl.errors import CampusError
from campuscrawl.frontier import is_redis_configured
from campuscrawl.lists.files import LIST_FILES, TitleNotice, parse_entries
from campuscrawl.lists.textfile import read_text

Level = Literal["ok", "note", "error"]
Results = Iterator[tuple[Level, str]]


class CheckResult(NamedTuple):
    """One result of the check called `name`."""

    name: str
    level: Level
    message: str


def run_diagnostics(context: WorkspaceContext) -> Iterator[CheckResult]:
    checks: dict[str, Callable[[WorkspaceContext], Results]] = {
        "settings": _check_settings,
        "lists": _check_lists,
        "frontier": _check_frontier,
        "store": _check_store,
        "mail": _check_mail,
    }
    for name, check in checks.items():
        try:
            yield from (CheckResult(name, *result) for result in check(context))
        except CampusError as error:
            yield CheckResult(name, "error", str(error))


def _check_settings(context: WorkspaceContext) -> Results:
    validate_settings(context.local_config)
    yield "ok", "All are valid."
    if not context.local_config["CAMPUS_CONTACT"]:
        yield "note", "CAMPUS_CONTACT is unset, so requests carry no contact address for site owners."


def _check_lists(context: WorkspaceContext) -> Results:
    sync_problems = []
    try:
        sync_problems = context.shared_config.sync_files(required=())
        shared_entries = {name: context.shared_config.get_entries(name) for name in LIST_FILES}
    except CampusError:
        # The check of the frontier reports the cause.
        shared_entries = {}
    yield from map(_classify_problem, sync_problems)
    for name, file in LIST_FILES.items():
        path = context.local_config.root / file
        try:
            text = read_text(path, context.local_config["CAMPUS_LEGACY_ENCODING"]) if path.exists() else ""
        except CampusError as error:
            if str(error) not in sync_problems:
                yield "error", str(error)
            continue
        entries, problems = parse_entries(name, text)
        yield from (_classify_problem(problem) for problem in problems if problem not in sync_problems)
        differences = list(_compare_lists(name, entries, shared_entries.get(name, entries)))
        yield from differences
        if name == "seeds" and not entries and not shared_entries.get(name):
            yield "error", "There is no usable seed in seeds.txt."
        elif not problems and not differences:
            yield "ok", f"{file} has {len(entries):,} {'entry' if len(entries) == 1 else 'entries'}."


def _classify_problem(problem: str) -> tuple[Level, str]:
    return "note" if isinstance(problem, TitleNotice) else "error", problem


def _compare_lists(name: str, file_entries: list[str], shared_entries: list[str]) -> Results:
    if ignored := sorted({*file_entries} - {*shared_entries}):
        remedy = "edit their rows" if name == "owners" else f"run `campus {name} add`"
        summary = _summarize_entries(ignored)
        yield "error", f"In {LIST_FILES[name]} but not in force: {summary}. Delete them, or {remedy}."
    if unlisted := sorted({*shared_entries} - {*file_entries}):
        yield "note", f"In force but not in {LIST_FILES[name]}: {_summarize_entries(unlisted)}."


def _summarize_entries(entries: list[str], limit: int = 5) -> str:
    examples = ", ".join(" ".join(entry.split()) for entry in entries[:limit])
    return f"{examples} and {len(entries) - limit:,} more" if len(entries) > limit else examples


def _check_frontier(context: WorkspaceContext) -> Results:
    is_only_worker = check_frontier(context.frontier)
    if capacity_error := context.frontier.get_capacity_error():
        yield "error", capacity_error
    context.secret  # noqa: B018
    kind = "Redis" if is_redis_configured(context.local_config) else "SQLite"
    yield "ok", f"{kind} is reachable; {'no worker is' if is_only_worker else 'workers are'} running."
    if differing := [
        name
        for name in context.shared_config.get_mapping("settings")
        if name in context.local_config.explicit_values and context.config[name] != context.local_config[name]
    ]:
        yield "note", f"The cluster's value overrides this workspace's for {', '.join(differing)}."


def _check_store(context: WorkspaceContext) -> Results:
    context.store_identity  # noqa: B018
    yield "ok", f"{'Elasticsearch' if context.local_config['ELASTICSEARCH_URL'] else 'SQLite'} is writable."
    crawl = context.frontier.get_snapshot(details=False).crawl
    if crawl.state in UNFINISHED_STATES:
        check_store(context, orjson.loads(crawl.terms))
    if is_store_behind(context.frontier, context.store, crawl.token):
        yield "error", f"The store has lost pages of crawl {crawl.number}; the next crawl fetches them again."


def _check_mail(context: WorkspaceContext) -> Results:
    host, port = context.local_config["MAIL_HOST"], context.local_config["MAIL_PORT"]
    if not host:
        yield "note", "MAIL_HOST is unset, so owners get no mail."
        return
    check_mail_server(context.local_config)
    yield "ok", f"{host}:{port} accepts connections."
    yield from (("error", message) for message in describe_rejections(context.store))
