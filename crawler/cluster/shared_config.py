"""The lists and settings that all workers of a cluster share.

Each workspace records the content of its files at the last sync, and publishes only the changes since. An
outdated copy therefore reverts no edit, and an edit made while no worker ran still applies.
"""

import fcntl
import logging
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import orjson

from campuscrawl.cluster import backup
from campuscrawl.cluster.state_files import read_state_file, write_state_file
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.frontier import update_value
from campuscrawl.frontier.protocol import FrontierBackend
from campuscrawl.lists import files
from campuscrawl.lists.textfile import UnreadableFileError, read_text, write_text
from campuscrawl.localization import ENGLISH, Translator
from campuscrawl.settings import SECTIONS, SETTINGS

logger = logging.getLogger(__name__)

#: A file must be unmodified for this long before missing lines count as removed: it may be partly written.
DEBOUNCE_SECONDS = 1.0


@dataclass
class ListEdit:
    """The text of a list file, and the entries to add to the shared list (True) or remove from it (False)."""

    text: str
    entries: dict[str, bool] = field(default_factory=dict)


class SharedConfig:
    """Synchronizes a workspace's list files and settings with the copies in `frontier`."""

    def __init__(self, frontier: FrontierBackend, config: Config, spider: str = "campus") -> None:
        self._frontier = frontier
        self._config = config
        self._sync_state_path = config.get_data_path(f"synced-{spider}.json")
        self._file_versions: dict[str, tuple[int, int]] = {}
        self._backup_version: list[str] = []
        with self._lock_sync_state() as state:
            self._id: str = state["board"]

    def set_if_absent(self, name: str, value: str) -> str:
        """Set `name` to `value` unless it is already set. Return the stored value."""
        if not (stored := self._frontier.get_value(name)):
            self._frontier.compare_and_set(name, "", value)
        return stored or self._frontier.get_value(name)

    def get_mapping(self, name: str) -> dict[str, Any]:
        value: dict[str, Any] = orjson.loads(self._frontier.get_value(name) or "{}")
        return value

    def update_mapping(self, name: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        update_value(self._frontier, name, change)

    @property
    def version(self) -> str:
        """A token that changes with every edit of a list or setting."""
        return self._frontier.get_value(backup.LIST_VERSION)

    @property
    def is_intact(self) -> bool:
        """False if the frontier was emptied after this object was created."""
        return self._frontier.get_value("board") == self._id

    def get_entries(self, name: str) -> list[str]:
        return [entry for entry, present in self.get_mapping(name).items() if present]

    def set_entries(self, name: str, entries: dict[str, Any], *, overwrite: bool = True) -> None:
        """Merge `entries` into the list `name`.

        A removed entry is kept with the value False, so that a new workspace's outdated copy cannot restore
        it.
        """
        if entries:
            self.update_mapping(
                name, lambda old: {**old, **entries} if overwrite else {**old, **entries, **old}
            )
            backup.renew_version(self._frontier, backup.LIST_VERSION)

    @contextmanager
    def save_backup(self) -> Iterator[None]:
        """Restore a lost frontier before the block, and update this workspace's backup after it."""
        with self._lock_sync_state():
            yield

    def sync_files(self, *, wait: bool = True, required: Collection[str] = files.LIST_FILES) -> list[str]:
        """Publish the edits to this workspace's list files. Return a message for each invalid line.

        An unreadable file raises CampusError if its list is `required`, and is otherwise only reported.
        """
        problems, errors = [], []
        for name, file in files.LIST_FILES.items():
            path = self._config.root / file
            if path.exists() and self._file_versions.get(name) != (
                (stat := path.stat()).st_mtime_ns,
                stat.st_size,
            ):
                try:
                    with self._lock_sync_state() as state:
                        problems += self._sync_file(name, state, wait)
                except UnreadableFileError as error:
                    self._file_versions.pop(name, None)
                    if name in required:
                        errors.append(error)
                    problems.append(str(error))
        if errors:
            raise errors[0]
        if backup.get_version(self._frontier) != self._backup_version:
            with self.save_backup():
                pass
        return problems

    def list_problems(self, name: str, translator: Translator) -> list[str]:
        """Publish the edits to the file of the list `name`. Return every problem that it has."""
        if not (self._config.root / files.LIST_FILES[name]).exists():
            return []
        try:
            with self._lock_sync_state() as state:
                return self._sync_file(name, state, wait=True, translator=translator)
        except UnreadableFileError as error:
            self._file_versions.pop(name, None)
            return [translator.format_error(error)]

    @contextmanager
    def edit_file(self, name: str) -> Iterator[ListEdit]:
        """Yield the text of the list `name`, locked, and save and publish the block's changes to it."""
        path, encoding = self._config.root / files.LIST_FILES[name], self._config["CAMPUS_LEGACY_ENCODING"]
        self.sync_files(required=[name])
        with self._lock_sync_state() as state:
            text = read_text(path, encoding) if path.exists() else ""
            if name in state and _is_truncated(text, state[name]["text"]):
                text = state[name]["text"]
            yield (edit := ListEdit(text))
            write_text(path, edit.text, encoding)
            self.set_entries(name, edit.entries)
            self._sync_file(name, state, wait=False, is_complete=True)

    def sync_settings(self, *, alone: bool) -> None:
        """Publish changed settings. Unless `alone`, publish only those that were set explicitly."""
        with self._lock_sync_state() as state:
            local = self._get_shared_settings()
            if not self.get_mapping("settings"):
                changes = local
            elif "settings" in state:
                changes = self._get_changed_settings(state["settings"])
                changes = {n: v for n, v in changes.items() if alone or n in self._config.explicit_values}
            else:
                defaulted = {
                    setting.name for setting in SECTIONS["Detection"]
                } - self._config.explicit_values.keys()
                changes = {n: v for n, v in local.items() if alone and n not in defaulted}
            self.set_entries("settings", changes)
            state["settings"] = {**state.get("settings", local), **changes}

    def get_settings(self, *, with_local_edits: bool = False) -> Config:
        shared = {name: value for name, value in self.get_mapping("settings").items() if name in SETTINGS}
        if with_local_edits:
            with self._lock_sync_state() as state:
                shared |= self._get_changed_settings(state["settings"]) if "settings" in state else {}
        return self._config.with_values(shared)

    def _get_shared_settings(self) -> dict[str, Any]:
        values = {name: self._config[name] for name, setting in SETTINGS.items() if setting.shared}
        try:
            return dict(orjson.loads(orjson.dumps(values)))
        except TypeError as error:
            raise CampusError(
                f"Shared settings may contain only strings, numbers, lists and dicts: {error}."
            ) from None

    def _get_changed_settings(self, before: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value for name, value in self._get_shared_settings().items() if before.get(name) != value
        }

    def _sync_file(
        self,
        name: str,
        state: dict[str, Any],
        wait: bool,
        is_complete: bool = False,
        translator: Translator = ENGLISH,
    ) -> list[str]:
        path = self._config.root / files.LIST_FILES[name]
        status = path.stat()
        before = state.get(name)
        version = [status.st_mtime_ns, status.st_size]
        self._file_versions[name] = status.st_mtime_ns, status.st_size
        if before and before["version"] == version and not is_complete:
            return files.parse_entries(name, before["text"], translator)[1] if before["problems"] else []
        text = read_text(path, self._config["CAMPUS_LEGACY_ENCODING"])
        entries, problems = files.parse_entries(name, text, translator)
        # A file older than the last synced version removes no entries.
        newer = before is not None and status.st_mtime_ns >= before["version"][0]
        known = set(before["entries"]) if before and newer else set()
        removed = known - set(entries)
        if not is_complete and (removed or (not text.strip() and self.get_entries(name))):
            age = time.time() - status.st_mtime
            if 0 <= age < DEBOUNCE_SECONDS:
                del self._file_versions[name]
                if not wait:
                    return []
                time.sleep(DEBOUNCE_SECONDS - age)
                return self._sync_file(name, state, wait, translator=translator)
            if _is_truncated(text, before["text"] if before else ""):
                return [translator("lists", "truncated", file=path.name)]
        changes = dict.fromkeys(removed, False) | {entry: True for entry in entries if entry not in known}
        self.set_entries(name, changes, overwrite=newer or bool(before and not before["text"].strip()))
        state[name] = {
            "version": version,
            "text": text,
            "entries": entries,
            "problems": list(map(str, problems)),
        }
        return problems

    @contextmanager
    def _lock_sync_state(self) -> Iterator[dict[str, Any]]:
        """Yield what this workspace last published, locked against the workspace's other processes."""
        with self._sync_state_path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            stored = read_state_file(self._sync_state_path)
            state = self._parse_sync_state(stored)
            frontier_id = self.set_if_absent("board", uuid.uuid4().hex)
            if state.get("board") != frontier_id:
                state = self._restore_frontier(state) | {"board": frontier_id}
            saved_version = state.get("backup", {}).get("version", [])
            if backup.is_rolled_back(backup.get_version(self._frontier), saved_version):
                logger.warning("The frontier has lost recent edits of lists or pauses; they are repeated.")
                backup.undo_rollback(self._frontier, state["backup"])
            yield state
            if saved_version != backup.get_version(self._frontier):
                latest = backup.create_backup(self._frontier)
                # A frontier that was emptied or rolled back meanwhile must not replace the backup.
                version = backup.get_version(self._frontier)
                if version[0] == frontier_id and not backup.is_rolled_back(version, saved_version):
                    state.update(backup=latest, prefix=self._config["CAMPUS_PREFIX"])
            self._backup_version = state.get("backup", {}).get("version", [])
            if (updated := orjson.dumps(state)) != stored:
                write_state_file(self._sync_state_path, updated)

    def _parse_sync_state(self, stored: bytes | None) -> dict[str, Any]:
        if stored is None:
            return {}
        with suppress(orjson.JSONDecodeError):
            if _is_valid_sync_state(state := orjson.loads(stored)):
                return dict(state)
        logger.warning(
            "%s is corrupt and is rebuilt. Lines removed from a list file since the last command stay in "
            "force; `campus doctor` reports them.",
            self._sync_state_path,
        )
        return {}

    def _restore_frontier(self, state: dict[str, Any]) -> dict[str, Any]:
        """Restore the backup in `state` to a new frontier. Return the part of `state` that is still valid."""
        if "backup" not in state or state.get("prefix") != self._config["CAMPUS_PREFIX"]:
            self._file_versions.clear()
            return {}
        backup.restore_backup(self._frontier, state["backup"])
        logger.warning("The frontier is new: lists and pauses are restored from %s.", self._sync_state_path)
        return {name: value for name, value in state.items() if name != "settings"}


def _is_valid_sync_state(state: Any) -> bool:
    file_fields: dict[str, type] = {"version": list, "text": str, "entries": list, "problems": list}
    backup_fields = {"version": list, "time": int, "lists": dict, "pauses": list}
    sections = dict.fromkeys(files.LIST_FILES, file_fields) | {"backup": backup_fields, "settings": {}}
    return _has_fields(state, {"board": str}) and all(
        _has_fields(state[name], fields) for name, fields in sections.items() if name in state
    )


def _has_fields(value: Any, fields: Mapping[str, type]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(name), kind) for name, kind in fields.items())


def _is_truncated(text: str, previous: str) -> bool:
    """Return whether `text` is blank, or is a prefix of `previous` that ends in the middle of a line."""
    rest = previous[len(text) :]
    return not text.strip() or (
        previous.startswith(text) and text[-1] not in "\r\n" and rest[:1] not in "\r\n"
    )
