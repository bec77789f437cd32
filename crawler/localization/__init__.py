"""The message catalog of mail, reports and the console.

Each area has one file for each language, `resources/AREA.LANGUAGE.toml`, and the areas are merged by section.
A message is a `str.format` template, or a table of the templates `one` and `other`, selected by `count`.
"""

import tomllib
from collections import defaultdict
from functools import cache, cached_property
from importlib.resources import files

from campuscrawl.errors import CampusError

#: The name of each language in that language.
LANGUAGES = {"en": "English", "zh": "中文", "ko": "한국어"}

Message = str | dict[str, str]


@cache
def load_messages(language: str) -> dict[str, dict[str, Message]]:
    """Return the messages of `language`, by section and name."""
    sections: dict[str, dict[str, Message]] = defaultdict(dict)
    for file in files(__name__).joinpath("resources").iterdir():
        if file.name.endswith(f".{language}.toml"):
            for section, messages in tomllib.loads(file.read_text("utf-8")).items():
                sections[section] |= messages
    return dict(sections)


class Translator:
    """Format the messages of one language."""

    def __init__(self, language: str) -> None:
        self.language = language

    @cached_property
    def messages(self) -> dict[str, dict[str, Message]]:
        return load_messages(self.language)

    def __call__(self, section: str, name: str, /, **values: object) -> str:
        """Format the message `name` of `section`. Return `name` if it has none, as for a custom kind."""
        template = self.get_template(section, name, values.get("count"))
        return name if template is None else template.format_map(values)

    def get_template(self, section: str, name: str, count: object = None) -> str | None:
        message = self.messages[section].get(name)
        return message["one" if count == 1 else "other"] if isinstance(message, dict) else message

    def format_error(self, error: Exception) -> str:
        """Return the message of `error`, translated if it is a `LocalizedError`."""
        if not isinstance(error, LocalizedError):
            return str(error)
        values = {
            name: self.format_error(value) if isinstance(value, Exception) else value
            for name, value in error.values.items()
        }
        return self("error", error.args[0], **values)


ENGLISH = Translator("en")


class LocalizedError(CampusError):
    """An error whose text is the message `name` of the section `error`. `str` returns it in English."""

    def __init__(self, name: str, /, **values: object) -> None:
        super().__init__(name)
        self.values = values

    def __str__(self) -> str:
        return ENGLISH.format_error(self)


class InvalidValueError(LocalizedError, ValueError):
    """The cause for which a parser rejects a value. Its text is a clause for another message."""
