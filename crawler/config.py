"""A workspace's validated settings, loaded without Scrapy, whose import takes half a second."""

import configparser
import difflib
import importlib
import json
import math
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from campuscrawl.errors import CampusError
from campuscrawl.settings import SETTINGS, SettingDefinition

_BOOLEAN_VALUES = {"true": True, "1": True, "false": False, "0": False}
_TYPE_DESCRIPTIONS = {
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
}


class Config:
    """The settings. `config[name]` has the type of that setting's default in SETTINGS."""

    def __init__(self, root: Path, explicit_values: Mapping[str, Any] | None = None) -> None:
        self.root = root
        #: The explicitly set values, including settings of Scrapy and scrapy-redis.
        self.explicit_values = dict(explicit_values or {})
        for name in self.explicit_values:
            if name.startswith("CAMPUS_") and name not in SETTINGS:
                hints = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, SETTINGS, 1))
                raise CampusError(f"There is no setting {name}.{hints}")
        self._values = {name: self._validate_setting(setting) for name, setting in SETTINGS.items()}
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", self["CAMPUS_PREFIX"]):
            raise CampusError(f"CAMPUS_PREFIX must match [a-z0-9][a-z0-9_-]*, got {self['CAMPUS_PREFIX']!r}.")

    @classmethod
    def load(cls, *, required: bool = True) -> Self:
        """Load the settings of the workspace that contains the current directory, as `scrapy` does.

        Outside a workspace, raise CampusError if `required`, or else return the defaults.
        """
        root = find_workspace()
        if root is None:
            if required:
                raise CampusError(
                    f"{Path.cwd()} is not a workspace: change to one, or create one with `campus init`."
                )
            return cls(Path.cwd())
        sys.path.append(str(root))
        try:
            parser = configparser.ConfigParser()
            parser.read(root / "scrapy.cfg")
            name = os.environ.get("SCRAPY_SETTINGS_MODULE") or parser["settings"]["default"]
            module = importlib.import_module(name)
        except Exception as error:
            raise CampusError(f"The settings cannot be read: {type(error).__name__}: {error}") from error
        return cls(root, {name: value for name, value in vars(module).items() if name.isupper()})

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def with_values(self, values: Mapping[str, Any]) -> Self:
        return type(self)(self.root, {**self.explicit_values, **values})

    def get_data_path(self, name: str) -> Path:
        """Return the path of `name` in data/, creating that directory with mode 0700."""
        directory = self.root / "data"
        try:
            directory.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise CampusError(f"{directory} cannot be created: {error.strerror}.") from error
        return directory / name

    def _validate_setting(self, setting: SettingDefinition) -> Any:
        value = self.explicit_values.get(setting.name)
        if value is None and setting.private:
            value = os.environ.get(setting.name)
        if value is None:
            return setting.default
        value_type = type(setting.default)
        displayed_value = "" if setting.private else f", not {value!r}"
        try:
            value = _convert_value(value, value_type)
        except (ValueError, TypeError, KeyError):
            raise CampusError(
                f"{setting.name} must be {_TYPE_DESCRIPTIONS.get(value_type, 'a dict')}{displayed_value}."
            ) from None
        if value_type in (int, float) and not setting.minimum <= value < math.inf:
            raise CampusError(f"{setting.name} must be at least {setting.minimum:g}{displayed_value}.")
        if setting.choices and value not in setting.choices:
            raise CampusError(f"{setting.name} must be one of {', '.join(setting.choices)}{displayed_value}.")
        return _validate_fix_days(value, setting.default) if setting.name == "CAMPUS_FIX_DAYS" else value


def _validate_fix_days(days: dict[str, Any], defaults: dict[str, int]) -> dict[str, Any]:
    """Return `days` with the default of each severity that it omits."""
    for severity, count in days.items():
        if severity not in defaults or type(count) not in (int, float) or not 0 <= count <= 36_500:
            raise CampusError(
                f"CAMPUS_FIX_DAYS must map {', '.join(defaults)} to a number of days from 0 to 36500, "
                f"got {severity!r}: {count!r}."
            )
    return defaults | days


def find_workspace() -> Path | None:
    current_directory = Path.cwd()
    return next(
        (
            directory
            for directory in (current_directory, *current_directory.parents)
            if (directory / "scrapy.cfg").exists()
        ),
        None,
    )


def _convert_value(value: Any, value_type: type) -> Any:
    """Convert `value` to `value_type`, accepting the forms that Scrapy does, including `-s NAME=text`."""
    if value_type is bool:
        return _BOOLEAN_VALUES[str(value).lower()]
    if value_type is str:
        return os.fspath(value)
    if isinstance(value, str) and value_type is dict:
        value = json.loads(value)
    elif isinstance(value, str) and value_type is list:
        value = [part.strip() for part in value.split(",") if part.strip()]
    return value_type(value)
