"""Edits of a list, applied to the workspace's file and to the shared config together."""

from collections.abc import Sequence
from contextlib import suppress

from campuscrawl.cluster.context import WorkspaceContext
from campuscrawl.lists import files
from campuscrawl.lists.lines import clean_line
from campuscrawl.lists.owner_editing import replace_owner, validate_owner
from campuscrawl.lists.owners import SiteOwner
from campuscrawl.localization import LocalizedError, Translator


def edit_list(
    workspace: WorkspaceContext, name: str, add: Sequence[str], remove: Sequence[str], translator: Translator
) -> str:
    """Edit the list `name` (seeds, blacklist or words). Return a message that states what has changed."""
    add = files.validate_entries(name, add)
    with workspace.shared_config.edit_file(name) as edit:
        in_force = workspace.shared_config.get_entries(name)
        known = {
            entry: _get_key(name, entry)
            for entry in (*filter(None, map(clean_line, edit.text.splitlines())), *in_force)
        }
        removals = {_get_key(name, clean_line(entry)): entry for entry in remove}
        for absent in removals.keys() - known.values():
            raise LocalizedError("absent_entry", entry=removals[absent], file=files.LIST_FILES[name])
        removed = {entry for entry, key in known.items() if key in removals}
        spellings = {known[entry]: entry for entry in in_force if entry not in removed}
        added, duplicates = [], []
        for entry in add:
            if (key := _get_key(name, entry)) in spellings:
                duplicates.append(spellings[key])
            else:
                added.append(spellings.setdefault(key, entry))
        edit.text = files.update_lines(edit.text, list(dict.fromkeys(added + duplicates)), removed)
        edit.entries = dict.fromkeys(removed, False) | dict.fromkeys(added, True)
    workspace.invalidate_cache()
    if name == "words":
        workspace.rescan_words()
    outcomes = {"added": added, "removed": list(removals.values()), "duplicates": duplicates}
    sentences = [
        translator("lists", outcome, count=len(entries), entry=entries[0])
        for outcome, entries in outcomes.items()
        if entries
    ]
    return " ".join(sentences) or translator("lists", "no_entry")


def edit_owner(workspace: WorkspaceContext, old: SiteOwner | None, new: SiteOwner | None) -> None:
    """Replace the row `old` of sites.csv with `new`. Pass None as `old` to add, or as `new` to remove."""
    new = new and validate_owner(new)
    with workspace.shared_config.edit_file("owners") as edit:
        workspace.invalidate_cache()
        rows = workspace.owners.rows
        if old and old not in rows:
            raise LocalizedError("stale_owner", site=old.site)
        if new and new != old and new in rows:
            raise LocalizedError("duplicate_owner", site=new.site)
        edit.text = replace_owner(edit.text, old, new)
        edit.entries = {"\t".join(row): is_present for row, is_present in ((old, False), (new, True)) if row}
    workspace.invalidate_cache()


def _get_key(name: str, entry: str) -> object:
    """Return a value that is equal for all spellings of `entry`, or `entry` itself if it is invalid."""
    with suppress(ValueError):
        return files.normalize_entry(name, entry)
    return entry
