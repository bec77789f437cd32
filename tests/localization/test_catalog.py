"""The catalog is complete: in each language, and for each message that the source names."""

import re
import tomllib
from collections import Counter
from pathlib import Path
from string import Formatter

import pytest

import campuscrawl
from campuscrawl.localization import load_messages

PACKAGE = Path(campuscrawl.__file__).parent
RESOURCES = PACKAGE / "localization/resources"
AREAS = sorted({file.name.partition(".")[0] for file in RESOURCES.iterdir()})


def read_area(area, language):
    sections = tomllib.loads((RESOURCES / f"{area}.{language}.toml").read_text("utf-8"))
    return {(section, name): text for section, texts in sections.items() for name, text in texts.items()}


def list_placeholders(message):
    if isinstance(message, dict):
        assert set(message) == {"one", "other"}
        assert list_placeholders(message["one"]) <= list_placeholders(message["other"])
        message = message["other"]
    assert message.strip()
    return {name for _, name, _, _ in Formatter().parse(message) if name is not None}


@pytest.mark.parametrize("language", ["zh", "ko"])
@pytest.mark.parametrize("area", AREAS)
def test_each_message_is_translated_with_the_same_placeholders(area, language):
    english, translated = read_area(area, "en"), read_area(area, language)
    assert {key: list_placeholders(text) for key, text in translated.items()} == {
        key: list_placeholders(text) for key, text in english.items()
    }
    words = {key: re.sub(r"\{.*?\}|`.*?`", "", str(text)) for key, text in translated.items()}
    assert [key for key, text in words.items() if text.isascii() and re.search("[a-z]+ [a-z]+", text)] == []


def test_no_message_is_defined_in_two_areas():
    counts = Counter(key for area in AREAS for key in read_area(area, "en"))
    assert [key for key, count in counts.items() if count > 1] == []


def test_each_message_that_the_source_names_exists():
    files = [
        file for file in PACKAGE.rglob("*") if file.suffix in (".py", ".html") or file.name == "console.js"
    ]
    source = "\n".join(file.read_text("utf-8") for file in files)
    keys = re.findall(r"""(?:say|say_html|catalog)\(\s*["'](\w+)["'],\s*["'](\w+)["']\s*[,)]""", source)
    keys += [
        ("error", name)
        for name in re.findall(r'(?:Localized|InvalidValue|UnreadableFile)Error\(\s*"(\w+)"', source)
    ]
    keys += [("script", name) for name in re.findall(r'formatMessage\("(\w+)"', source)]
    assert keys
    assert [key for key in keys if key[1] not in load_messages("en").get(key[0], {})] == []
