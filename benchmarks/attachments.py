"""Measure the throughput of each attachment format, at a typical size and at ten times that size.

    python -m benchmarks.attachments [--rows 2000]

Times are CPU seconds of the reader and its subprocess. "File" counts the bytes as served, which most formats
compress; "text" counts the extracted UTF-8. The files marked "saved" are written by LibreOffice, and are
skipped if it is not installed.
"""

import argparse
import gzip
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from campuscrawl.config import Config
from campuscrawl.reading import Reader
from tests.support import files

MIN_SECONDS = 0.5
LAST_CELL = "last-cell"


def generate_roster(count: int) -> list[list[str | int]]:
    rng = random.Random(count)

    def generate_text(length: int) -> str:
        return "".join(rng.choices("张王李赵学生信息工程管理数理化文史哲经济法律外语艺术", k=length))

    rows: list[list[str | int]] = [
        [
            n,
            generate_text(3),
            generate_text(8),
            rng.randrange(10**10),
            f"{rng.randrange(10**18):018}",
            generate_text(12),
        ]
        for n in range(count)
    ]
    return [["序号", "姓名", "学院", "学号", "证件号", "备注"], *rows, [0, LAST_CELL]]


def generate_samples(count: int) -> Iterator[tuple[str, bytes]]:
    rows = generate_roster(count)
    lines = [",".join(map(str, row)) for row in rows]
    pages = ["\n".join(lines[start : start + 50]) for start in range(0, len(lines), 50)]
    table = "\n".join(lines)
    yield "csv", table.encode()
    yield "csv, GBK", table.encode("gbk")
    yield "gzip", gzip.compress(table.encode())
    yield (
        "zip of docx",
        files.build_zip({f"{n}.docx": files.build_docx(page) for n, page in enumerate(pages)}),
    )
    yield "pdf", files.build_pdf(*pages)
    yield "pptx", files.build_pptx(*pages)
    for build in (files.build_xlsx, files.build_xls, files.build_ods):
        yield build.__name__.removeprefix("build_").removeprefix("build_"), build(rows)
    for build in (files.build_docx, files.build_odt, files.build_rtf, files.build_hwp, files.build_hwpx):
        yield build.__name__.removeprefix("build_").removeprefix("build_"), build(rows=rows)
    if shutil.which("soffice"):
        yield "xlsx, saved", convert_file(files.build_xlsx(rows), "xlsx")
        yield "doc, saved", convert_file(files.build_docx(table), "doc")
        yield "ppt, saved", convert_file(files.build_pptx(*pages), "ppt")


def convert_file(body: bytes, format: str) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sample").write_bytes(body)
        profile = f"-env:UserInstallation={Path(directory, 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", format, "sample"]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return Path(directory, f"sample.{format}").read_bytes()


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its running children."""
    ticks = 0
    for pid in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
        ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def measure_read(reader: Reader, name: str, body: bytes) -> str:
    document = reader.read(body)
    if document.unread or LAST_CELL not in document.text:
        raise SystemExit(f"{name} was not read completely: {document.unread}")
    start, read_count = get_cpu_seconds(), 0
    while (elapsed := get_cpu_seconds() - start) < MIN_SECONDS:
        reader.read(body)
        read_count += 1
    seconds, size, text = elapsed / read_count, len(body) / 1e6, len(document.text.encode()) / 1e6
    return f"{size:8.2f} {seconds * 1000:8.1f} {size / seconds:10.1f} {text / seconds:10.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=2000, help="rows in the roster of typical size")
    row_count = parser.parse_args().rows
    print(f"{'format':12} {'rows':>7} {'MB':>8} {'ms':>8} {'file MB/s':>10} {'text MB/s':>10}")
    with Reader(Config(Path.cwd())) as reader:
        for count in (row_count, 10 * row_count):
            for name, body in generate_samples(count):
                print(f"{name:12} {count:7} {measure_read(reader, name, body)}", flush=True)


if __name__ == "__main__":
    main()
