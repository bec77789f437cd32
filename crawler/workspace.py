"""Creating a workspace."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.lists.files import validate_entries

TEMPLATE_FILES = ("scrapy.cfg", "settings.py", "seeds.txt", "blacklist.txt", "words.txt", "sites.csv")
LEGACY_ENCODINGS = {"zh": "gb18030", "ko": "cp949"}


def create_workspace(root: Path, seeds: Sequence[str] = (), language: str = "en") -> None:
    """Copy the templates to `root`, adding `seeds` and the settings for `language`."""
    seeds = validate_entries("seeds", seeds)
    if existing := [name for name in TEMPLATE_FILES if (root / name).exists()]:
        raise CampusError(f"{root} already holds {existing[0]}; nothing was changed.")
    additions = {"seeds.txt": "".join(f"{seed}\n" for seed in seeds)}
    if encoding := LEGACY_ENCODINGS.get(language):
        additions["settings.py"] = (
            f'\nCAMPUS_LANGUAGE = "{language}"\nCAMPUS_LEGACY_ENCODING = "{encoding}"\n'
        )
    try:
        root.mkdir(parents=True, exist_ok=True)
        for name in TEMPLATE_FILES:
            template = files("campuscrawl").joinpath("templates", name).read_text("utf-8")
            (root / name).write_text(template + additions.get(name, ""), "utf-8")
    except OSError as error:
        raise CampusError(f"{root} cannot be written: {error.strerror}.") from error
    Config(root).get_data_path("")
