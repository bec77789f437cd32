"""The description of a planted leak, and generators of its synthetic content."""

import io
import re
from typing import NamedTuple
from urllib.parse import unquote

from PIL import Image, ImageDraw, ImageFont

from benchmarks.detection_values import ValueGenerator, append_luhn_digit

LABELS = {"cn_id": "身份证号", "kr_rrn": "주민등록번호", "us_ssn": "SSN", "card": "Credit card number"}
GIVEN_NAMES = ("Alice", "Brian", "Carla", "Derek", "Elena", "Felix", "Grace", "Henry", "Irene", "Jonas")
SURNAMES = ("Abbott", "Barker", "Conway", "Dalton", "Ellis", "Foster", "Garner", "Hayes", "Ingram", "Jensen")
CONDITIONS = ("Depression", "Type 1 diabetes", "Epilepsy", "Asthma", "Hepatitis B", "Anxiety disorder")


class PlantedLeak(NamedTuple):
    description: str
    #: The finding kind that the leak must produce.
    kind: str
    #: The request target whose response holds the leak.
    target: str
    #: A regular expression for every percent-decoded URL that a finding may report the leak under.
    url_pattern: str
    #: A subset of "audit", "browser" and "ocr"; empty if a default crawl must read the leak.
    requirements: frozenset[str]
    #: The planted text or file.
    content: str | bytes

    @property
    def is_identifier(self):
        """Whether this is a labelled number in text, rather than a table, a secret, a dump or an image."""
        return self.kind in LABELS and "ocr" not in self.requirements

    def matches_url(self, url):
        return bool(re.search(self.url_pattern, unquote(url)))


class LeakGenerator(ValueGenerator):
    def generate_person_name(self):
        return f"{self.choice(GIVEN_NAMES)} {self.choice(SURNAMES)}"

    def generate_identifier(self, kind):
        return {
            "cn_id": self.generate_cn_id,
            "kr_rrn": lambda: re.sub(r"^\d{6}", r"\g<0>-", self.generate_rrn()),
            "us_ssn": lambda: f"{self.randint(220, 660)}-{self.randint(11, 98)}-{self.randint(1001, 9998)}",
            "card": lambda: append_luhn_digit(f"4539{self.generate_digits(11)}"),
        }[kind]()

    def generate_labelled_identifier(self, kind):
        return f"{self.generate_person_name()}, {LABELS[kind]}: {self.generate_identifier(kind)}"

    def generate_table(self, column_name, generate_cell, row_count=12):
        """Return a header and `row_count` rows of name, student number and `generate_cell()`."""
        rows = [
            (self.generate_person_name(), f"2026{self.generate_digits(4)}", str(generate_cell()))
            for _ in range(row_count)
        ]
        return [("Name", "Student number", column_name), *rows]

    def generate_marks_table(self):
        return self.generate_table("Final exam score", lambda: self.randint(38, 99))

    def generate_health_table(self):
        return self.generate_table("Diagnosis", lambda: self.choice(CONDITIONS))

    def generate_roster_screenshot(self):
        """Return a PNG of a table of names and social security numbers."""
        rows = self.generate_table("SSN", lambda: self.generate_identifier("us_ssn"), row_count=8)
        image = Image.new("RGB", (780, 44 * len(rows) + 40), "white")
        canvas, font = ImageDraw.Draw(image), ImageFont.load_default(22)
        for row_index, row in enumerate(rows):
            for column_index, cell in enumerate(row):
                left, top = 15 + 250 * column_index, 20 + 44 * row_index
                canvas.rectangle((left, top, left + 250, top + 44), outline="gray")
                canvas.text((left + 12, top + 9), cell, fill="black", font=font)
        output = io.BytesIO()
        image.save(output, "PNG")
        return output.getvalue()

    def generate_config_backup(self):
        constants = {"DB_NAME": "portal", "DB_USER": "portal", "DB_PASSWORD": self.generate_token(18)}
        return "<?php\n" + "".join(f"define('{name}', '{value}');\n" for name, value in constants.items())

    def generate_sql_dump(self):
        rows = ",".join(
            f"({index},'{self.generate_person_name()}','$2y$10${self.generate_token(53)}')"
            for index in range(1, 13)
        )
        return (
            "-- MySQL dump 10.13\n-- Host: localhost    Database: portal\n"
            "CREATE TABLE `users` (`id` int NOT NULL, `name` varchar(80), `password` varchar(255));\n"
            f"INSERT INTO `users` VALUES {rows};\n"
        )


def render_html_table(rows):
    header, *body = rows
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in body]
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
