"""Write the corpus into DIRECTORY/files, and its labels into DIRECTORY/labels.json."""

import argparse
import json
import random
from itertools import cycle, islice
from pathlib import Path

from benchmarks.held_out.pictures import STYLES, draw_picture, write_picture
from benchmarks.held_out.sites import build_site, get_site_variables
from benchmarks.held_out.values import ValueGenerator, read_templates
from benchmarks.held_out.writers import TABLE_WRITERS, TableDocument, write_prose, write_server_file

FILES_PER_TEMPLATE = 2
DOCUMENT_SUFFIXES = (".html", ".xlsx", ".pdf", ".xls", ".html", ".csv", ".xlsx", ".pdf", ".html")
DATABASE_SUFFIXES = (".json", ".sql", ".db")
PROSE_SUFFIXES = (".html", ".pdf", ".docx", ".html", ".txt")
PICTURE_SUFFIXES = (".jpg", ".pdf", ".png", ".docx", ".pdf", ".jpg", ".pptx", ".png", ".xlsx")
INDEX_HEADERS = {"zh": "序号", "ko": "순번", "en": "#"}


class CorpusBuilder:
    """Writes the files of each template, and collects their labels in `cases`."""

    def __init__(self, output_directory: Path, seed: int):
        self.output_directory = output_directory
        self.rng = random.Random(seed)
        self.cases: list[dict] = []

    def add_case(self, label: str, file_name: str, **fields) -> Path:
        """Record a case for `label`, and return its file's path."""
        terms = label.split()
        path = f"files/{len(self.cases):04}/{file_name}"
        self.cases.append(
            {
                "path": path,
                "expected": [term.partition(":")[0] for term in terms if term[0] not in "-?"],
                "allowed": [term[1:] for term in terms if term[0] == "?"],
                "negative": [term[1:] for term in terms if term[0] == "-"],
                "category": terms[0].partition(":")[2],
                **fields,
            }
        )
        return self.output_directory / path

    def create_file(self, label: str, file_name: str, **fields) -> Path:
        path = self.add_case(label, file_name, **fields)
        path.parent.mkdir(parents=True)
        return path

    def write_tables(self) -> None:
        """Write a database's table, whose title is an identifier, once in each of `DATABASE_SUFFIXES`."""
        document_suffixes = cycle(DOCUMENT_SUFFIXES)
        for label, language, title, specification in read_templates("tables", 4):
            is_database = title.isascii() and title.isidentifier()
            suffixes = DATABASE_SUFFIXES if is_database else islice(document_suffixes, FILES_PER_TEMPLATE)
            for suffix in suffixes:
                record_count = self.rng.choice([6, 9, 12, 18, 30, 55])
                rows = ValueGenerator(self.rng, language).generate_rows(specification, record_count)
                if self.rng.random() < 0.5:
                    index_header = "id" if is_database else INDEX_HEADERS[language]
                    rows = [[str(index or index_header), *row] for index, row in enumerate(rows)]
                allowed = " ?exposed_file" if suffix in (".sql", ".db") else ""
                path = self.create_file(label + allowed, f"upload{suffix}")
                TABLE_WRITERS[suffix](path, TableDocument(title, language, rows, self.rng.randrange(3)))

    def write_texts(self) -> None:
        suffixes = cycle(PROSE_SUFFIXES)
        for label, language, title, template in read_templates("prose", 4):
            for suffix in islice(suffixes, FILES_PER_TEMPLATE):
                text = ValueGenerator(self.rng, language).expand_template(template)
                write_prose(self.create_file(label, f"post{suffix}"), title, language, text)

    def write_server_files(self) -> None:
        for label, file_names, template in read_templates("files", 3):
            for file_name in islice(cycle(file_names.split()), FILES_PER_TEMPLATE):
                text = ValueGenerator(self.rng, "en").expand_template(template)
                write_server_file(self.create_file(label, file_name), text)

    def write_pictures(self) -> None:
        styles, suffixes = cycle(STYLES), cycle(PICTURE_SUFFIXES)
        for label, language, count, title, introduction, record, closing_line in read_templates(
            "pictures", 7
        ):
            values = ValueGenerator(self.rng, language)
            for style in islice(styles, FILES_PER_TEMPLATE):
                if "=" in record:
                    rows = values.generate_rows(record, int(count))
                else:
                    rows = [[values.expand_template(record)] for _ in range(int(count))]
                path = self.create_file(label, f"image{next(suffixes)}", value_count=int(count), style=style)
                texts = [title, introduction, closing_line]
                write_picture(path, draw_picture(texts, rows, language, style, self.rng))

    def add_sites(self) -> None:
        for label, languages, page_name, old_template, new_template in read_templates("sites", 5):
            allowed = " ?other_tampering" if label == "injected_resource" else ""
            for language in languages.split():
                values = ValueGenerator(self.rng, language)
                values.variables = get_site_variables(language)
                before = build_site(values)
                old_text = values.expand_template(old_template)
                new_text = values.expand_template(new_template).replace("@@", old_text)
                after = before | {
                    path: body.replace(old_text, new_text) if old_text else new_text
                    for path, body in before.items()
                    if page_name == "*" or path == values.variables[f"{page_name}_path"]
                }
                if after == before:
                    raise ValueError(f"old_text must occur in {page_name!r}, got {old_text!r}")
                self.add_case(label + allowed, "site", before=before, after=after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.directory.exists():
        parser.error(f"directory must not exist, got {str(arguments.directory)!r}")
    builder = CorpusBuilder(arguments.directory, arguments.seed)
    builder.write_tables()
    builder.write_texts()
    builder.write_server_files()
    builder.write_pictures()
    builder.add_sites()
    (arguments.directory / "labels.json").write_text(json.dumps(builder.cases), encoding="utf-8")
    print(f"Cases: {len(builder.cases)}")


if __name__ == "__main__":
    main()
