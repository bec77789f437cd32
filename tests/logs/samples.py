"""Sample log lines, and a helper that imports and queries them through the Python API."""

from typing import ClassVar

from campuscrawl.config import Config
from campuscrawl.logs.importing.importer import import_logs
from campuscrawl.logs.reports.filters import LogFilter, open_requests
from campuscrawl.logs.reports.traffic import build_report

SITE = "www.example.edu"
FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1)"


def make_line(
    path="/", *, ip="192.0.2.1", seconds=0, day=3, status=200, referer="-", agent=FIREFOX, method="GET"
):
    """Return a combined log line. `seconds` counts from 09:00 in Seoul, which is midnight UTC."""
    time = f"{day:02}/Mar/2026:{9 + seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02} +0900"
    return f'{ip} - - [{time}] "{method} {path} HTTP/1.1" {status} 512 "{referer}" "{agent}"\n'


def make_lines(start, stop):
    return "".join(make_line(f"/{n}", ip=f"192.0.2.{n % 200}", seconds=n) for n in range(start, stop))


def make_checks(start, stop):
    return "".join(make_line("/health", ip="10.0.0.1", agent="probe", seconds=n) for n in range(start, stop))


def get_counts(rows, field="requests"):
    return {row["name"]: row[field] for row in rows if row[field]}


class LogWorkspace:
    """The log data of a workspace in `root`."""

    #: The settings that select the engine. The option `--spark` sets them for a second run of each test.
    engine_settings: ClassVar = {}

    def __init__(self, root, **settings):
        self.config = Config(root, {"CAMPUS_TIME_ZONE": "UTC", **self.engine_settings, **settings})
        self.file = root / "access.log"

    def import_log(self, *content, site=SITE, **options):
        self.file.write_bytes(
            b"".join(chunk if isinstance(chunk, bytes) else chunk.encode() for chunk in content)
        )
        [result] = import_logs(self.config, [self.file], site, **options)
        return result

    def build_report(self, *filter_arguments):
        return build_report(self.config, LogFilter.parse(*filter_arguments))

    def fetch_rows(self, columns="path"):
        with open_requests(self.config) as requests:
            query = f"SELECT {columns} FROM requests ORDER BY time"
            return list(requests.iter_rows(query)) if requests else []
