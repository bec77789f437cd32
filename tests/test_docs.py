"""The manual covers the product, and its links resolve."""

import re
from pathlib import Path

import pytest
import typer

from campuscrawl.cli.main import build_app
from campuscrawl.settings import SETTINGS
from campuscrawl.workspace import TEMPLATE_FILES

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def iter_commands(group, name):
    for part, command in group.commands.items():
        yield f"{name} {part}", command
        if hasattr(command, "commands"):
            yield from iter_commands(command, f"{name} {part}")


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_every_setting_is_documented_as_it_is(setting):
    default = "unset" if setting.default in ("", [], {}) else f"`{setting.default}`"
    assert f"| `{setting.name}` | {default} | {setting.help} |" in (ROOT / "docs/settings.md").read_text()


def test_every_command_and_option_is_documented():
    rows = (ROOT / "docs/commands.md").read_text().splitlines()
    missing = []
    for name, command in iter_commands(typer.main.get_command(build_app()), "campus"):
        described = " ".join(row for row in rows if f"`{name}" in row)
        options = [max(p.opts, key=len) for p in command.params if p.opts[0].startswith("-")]
        missing += [
            f"{name} {word}" for word in [name, *options] if word not in described and word != "--json"
        ]
    assert missing == []


def test_link_targets_exist_and_the_readme_lists_every_page():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_repository_is_a_workspace():
    assert [name for name in TEMPLATE_FILES if not (ROOT / name).exists()] == []
