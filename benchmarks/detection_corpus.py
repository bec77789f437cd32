"""Generate labelled files from the templates of one corpus split."""

import csv
import html
import re
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

from benchmarks.detection_values import FILLERS, KINDS, ValueGenerator

WRITER = {"docx": "docx:MS Word 2007 XML", "doc": "doc:MS Word 97", "odt": "odt", "pdf": "pdf"}
CALC = {"xlsx": "xlsx", "xls": "xls", "ods": "ods"}
FORMATS = ["html", "html", "html", "txt", "csv", *WRITER, *CALC]
_FIELD = re.compile(r"\{\{|\}\}|\{(\w+)(?::([^}]*))?\}")


@dataclass
class CorpusSample:
    """A generated file, with its leaks and its number of decoys."""

    path: Path
    #: The source template of each leak, by kind and value.
    leaks: dict[tuple[str, str], str] = field(default_factory=dict)
    decoys: int = 0

    def fill_template(
        self, template: str, values: ValueGenerator, *, markup: bool = False, label: str = ""
    ) -> str:
        """Return `template` with generated field values, and record the leaks and decoys among them."""

        def replace_field(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0][0]
            value = getattr(values, f"generate_{match[1]}")()
            if match[1] in KINDS:
                self.leaks[KINDS[match[1]], value] = label + template
            else:
                self.decoys += match[1] not in FILLERS
            return _format_value(value, match[2] or "", markup)

        return _FIELD.sub(replace_field, template)


def _format_value(value: str, style: str, markup: bool) -> str:
    if "#" in style:
        characters = iter(value)
        return re.sub("#", lambda _: next(characters, ""), style).strip()
    if style == "wide":
        return "".join(chr(ord(character) + 0xFEE0) for character in value)
    if style == "zero":
        return "\u200b".join(re.findall(".{1,5}", value))
    if style == "tags" and markup:
        return f"<span>{value[:4]}</span><b>{value[4:9]}</b>{value[9:]}"
    if style == "entities" and markup:
        return "".join(f"&#{ord(character)};" for character in value)
    return value


def _generate_rows(sample: CorpusSample, table: str, values: ValueGenerator) -> list[list[str]]:
    columns = [column.split("=") for column in table.split("|")]
    count = values.randint(2, 9)
    rows = [
        [sample.fill_template(cell, values, label=f"{name}=") for name, cell in columns] for _ in range(count)
    ]
    return [[name for name, _ in columns], *rows]


def _write_sample(sample: CorpusSample, split: ModuleType, values: ValueGenerator, source: Path) -> None:
    language = values.choice(list(split.SENTENCES))
    rows = _generate_rows(sample, values.choice(split.TABLES[language]), values)
    if source.suffix == ".csv":
        with source.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([["2025"], *rows] if values.random() < 0.3 else rows)
        return
    markup = source.suffix == ".html"
    templates = values.sample(split.SENTENCES[language], 10)
    lines = [
        sample.fill_template(html.escape(t, False) if markup else t, values, markup=markup) for t in templates
    ]
    if not markup:
        source.write_text("\n".join([*lines, "", *("  ".join(row) for row in rows)]), "utf-8")
        return
    body = "".join(f"<p>{line.replace(chr(10), '<br>')}</p>" for line in lines)
    cells = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    extra = sample.fill_template(values.choice(split.MARKUP), values) if sample.path.suffix == ".html" else ""
    head = '<!doctype html><meta charset="utf-8"><title>Notice</title>'
    page = f"{head}{body}<table border=1>{cells}</table>{extra}"
    source.write_text(page, "utf-8")


def build_corpus(
    split: ModuleType, directory: Path, count: int, seed: int, formats: list[str] = FORMATS
) -> list[CorpusSample]:
    """Write `count` files from the templates of `split` to `directory`, and return their labels."""
    values = ValueGenerator(seed)
    (directory / "sources").mkdir(parents=True)
    samples = []
    sources = defaultdict(list)
    for index in range(count):
        suffix = formats[index % len(formats)]
        sample = CorpusSample(source := directory / f"{index}.{suffix}")
        if suffix in WRITER | CALC:
            source = directory / "sources" / f"{index}.{'html' if suffix in WRITER else 'csv'}"
            sources[suffix].append(source)
        _write_sample(sample, split, values, source)
        samples.append(sample)
    for suffix, paths in sources.items():
        _save_with_libreoffice(paths, suffix, directory)
    return samples


def _save_with_libreoffice(paths: list[Path], suffix: str, directory: Path) -> None:
    if not shutil.which("soffice"):
        raise SystemExit("This benchmark needs LibreOffice (soffice).")
    # Import every column as text, as a user must to preserve all digits of an ID number.
    text_columns = "/".join(f"{column}/2" for column in range(1, 9))
    reader = "HTML (StarWriter)" if suffix in WRITER else f"CSV:44,34,76,1,{text_columns}"
    profile = f"-env:UserInstallation={(directory.parent / 'libreoffice').resolve().as_uri()}"
    command = [
        "soffice",
        profile,
        "--headless",
        f"--infilter={reader}",
        "--convert-to",
        (WRITER | CALC)[suffix],
    ]
    subprocess.run([*command, "--outdir", directory, *paths], check=True, capture_output=True)
