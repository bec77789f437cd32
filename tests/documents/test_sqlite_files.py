"""SQLite database files are read like workbooks."""

import sqlite3
from contextlib import closing

from campuscrawl.reading.document import UnreadPart
from tests.support.files import build_docx


def build_database(path, script, *parameters):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
        if parameters:
            connection.execute("INSERT INTO uploads VALUES (?, ?)", parameters)
        connection.commit()
    return path.read_bytes()


def test_each_stored_table_is_a_grid_with_a_header_row(reader, tmp_path):
    script = """
        PRAGMA journal_mode = WAL;
        CREATE TABLE "a ""b" (id INTEGER PRIMARY KEY AUTOINCREMENT, 姓名, score, doubled AS (score * 2));
        INSERT INTO "a ""b" (姓名, score)
        VALUES ('张' || char(9) || '三', 91.0), (NULL, 1.5), (x'4b696d', NULL);
        CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT i FROM n;
        CREATE TABLE uploads (digest, content);
    """
    document = reader.read(build_database(tmp_path / "db", script, bytes(range(16)), build_docx("Minutes")))
    assert (document.format, document.unread) == ("sqlite", [])
    assert [(part.location, part.text, part.grid) for part in document.parts if part.visible] == [
        ('table a "b', "id\t姓名\tscore\n1\t张 三\t91\n2\t\t1.5\n3\tKim", True),
        ("table uploads > content, row 2", "Minutes", False),
        ("table uploads", "digest\tcontent\n", True),
    ]


def test_truncated_database_is_partly_read_and_reported(reader, tmp_path):
    script = """
        CREATE TABLE notes AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 3000)
        SELECT 'note ' || i AS note FROM n;
    """
    body = build_database(tmp_path / "db", script)
    document = reader.read(body[: len(body) // 2])
    assert document.text.startswith("note\nnote 1\nnote 2\n")
    assert document.unread == [UnreadPart("corrupt", "table notes")]
    assert reader.read(body[:16] + b"\xff" * 500).unread == [UnreadPart("corrupt")]
