"""A workspace's copy of the cluster's lists and pauses, from which a lost frontier is restored."""

import uuid
from functools import partial
from typing import Any, TypeAlias

import orjson

from campuscrawl.frontier import apply_command, update_value
from campuscrawl.frontier.protocol import MAINTENANCE_HOST, FrontierBackend, SyncRequest
from campuscrawl.lists.files import LIST_FILES

#: `version`, `time` on the frontier's clock, `lists` (each entry, and whether it is in force) and `pauses`.
Backup: TypeAlias = dict[str, Any]

#: The frontier values that change with each edit of a list, and with each pause or resume.
LIST_VERSION, PAUSE_VERSION = "stamp", "pause_version"
_RESTORED = "restored_backup"


def get_version(frontier: FrontierBackend) -> list[str]:
    return [frontier.get_value(name) for name in ("board", LIST_VERSION, PAUSE_VERSION)]


def renew_version(frontier: FrontierBackend, name: str) -> None:
    while True:
        old = frontier.get_value(name)
        if frontier.compare_and_set(name, old, f"{_count_edits(old) + 1}:{uuid.uuid4().hex}"):
            return


def apply_pauses(frontier: FrontierBackend, pauses: list[tuple[str, bool]]) -> None:
    apply_command(frontier, SyncRequest(pauses=pauses))
    renew_version(frontier, PAUSE_VERSION)


def create_backup(frontier: FrontierBackend) -> Backup:
    version, snapshot = get_version(frontier), frontier.get_snapshot()
    return {
        "version": version,
        "time": snapshot.now,
        "lists": {name: orjson.loads(frontier.get_value(name) or "{}") for name in LIST_FILES},
        "pauses": [host.name for host in snapshot.hosts if host.paused]
        + [MAINTENANCE_HOST] * snapshot.crawl.paused,
    }


def restore_backup(frontier: FrontierBackend, backup: Backup) -> None:
    """Merge `backup` into `frontier`, unless another workspace has restored a later one.

    The backup restored before is the base of a three-way merge, so edits made since the loss are kept.
    """
    base = orjson.loads(frontier.get_value(_RESTORED) or '{"time": 0, "lists": {}, "pauses": []}')
    if backup["time"] <= base["time"]:
        return
    for name, entries in backup["lists"].items():
        update_value(frontier, name, partial(_merge_entries, base["lists"].get(name, {}), entries))
    renew_version(frontier, LIST_VERSION)
    if changed_hosts := {*base["pauses"]} ^ {*backup["pauses"]}:
        apply_pauses(frontier, [(host, host in backup["pauses"]) for host in changed_hosts])
    update_value(frontier, _RESTORED, lambda _: backup)


def is_rolled_back(version: list[str], saved_version: list[str]) -> bool:
    """Return whether the frontier with `version` has lost edits that it had at `saved_version`."""
    return version[:1] == saved_version[:1] and any(
        _count_edits(current) < _count_edits(saved)
        for current, saved in zip(version, saved_version, strict=False)
    )


def undo_rollback(frontier: FrontierBackend, backup: Backup) -> None:
    """Repeat the edits in `backup` that `frontier` has lost, as it may in a failover."""
    _, list_version, pause_version = backup["version"]
    if _count_edits(current := frontier.get_value(LIST_VERSION)) < _count_edits(list_version):
        for name, entries in backup["lists"].items():
            update_value(frontier, name, partial(_overwrite_entries, entries))
        frontier.compare_and_set(LIST_VERSION, current, list_version)
    if _count_edits(current := frontier.get_value(PAUSE_VERSION)) < _count_edits(pause_version):
        hosts = {*create_backup(frontier)["pauses"], *backup["pauses"]}
        apply_command(frontier, SyncRequest(pauses=[(host, host in backup["pauses"]) for host in hosts]))
        frontier.compare_and_set(PAUSE_VERSION, current, pause_version)


def _count_edits(version: str) -> int:
    return int(version.rpartition(":")[0] or 0)


def _overwrite_entries(backup: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    return current | backup


def _merge_entries(base: dict[str, Any], backup: dict[str, Any], current: dict[str, Any]) -> dict[str, Any]:
    return current | {entry: mark for entry, mark in backup.items() if current.get(entry) == base.get(entry)}
