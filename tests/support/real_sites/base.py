"""What every site shares: nginx in front, a request log, the planted leaks and the check for changes."""

import contextlib
import hashlib
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from tests.support.nginx import NginxServer
from tests.support.real_sites.leaks import LeakGenerator, PlantedLeak
from tests.support.servers import TOOLS, skip_missing

RESOURCES = Path(__file__).parent / "resources"


class TimedRequest(NamedTuple):
    """A request as nginx logged it. Times are in seconds since the epoch, with millisecond resolution."""

    start_time: float
    end_time: float
    method: str
    status: int
    target: str


class RealSite(NginxServer):
    """A context manager that builds and serves a site. A subclass implements `build_site`."""

    http_directives = r"""
        log_format timed '$msec\t$request_time\t$status\t$request';
        types { text/css css; text/javascript js; text/markdown md; application/json json;
                image/png png; image/svg+xml svg; application/pdf pdf; text/csv csv; }"""
    #: Directives for the `server` block. The variable $site_directory holds `self.directory`.
    server_directives = ""
    seed_target = "/"
    #: A regular expression for the percent-decoded targets that must never be requested.
    action_pattern = r"(?!)"

    def __init__(self, host="127.0.0.1"):
        super().__init__("$site_directory/www", (host,), directives="include site.conf;")
        (self.directory / "site.conf").write_text(
            f"set $site_directory {self.directory}; access_log {self.directory}/timed.log timed;"
            f"charset utf-8; {self.server_directives}"
        )
        self.url = self.urls[0]
        self.seed_url = self.url + self.seed_target
        self.web_root = self.directory / "www"
        self.generator = LeakGenerator(type(self).__name__)
        self.leaks = []
        self.exit_stack = contextlib.ExitStack()

    def __enter__(self):
        with self.exit_stack:
            self.exit_stack.callback(shutil.rmtree, self.directory)
            self.build_site()
            self.initial_state = self.read_state()
            self.start()
            self.exit_stack.callback(self.kill_process)
            self.exit_stack = self.exit_stack.pop_all()
        return self

    def __exit__(self, *_):
        self.exit_stack.close()

    def build_site(self):
        """Write the site's content, and start the processes behind nginx."""
        raise NotImplementedError

    def start_backend(self, *command, **options):
        """Start `command`, and terminate it when the site exits."""
        with (self.directory / "backend.log").open("ab") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, **options)
        self.exit_stack.callback(process.wait)
        self.exit_stack.callback(process.terminate)

    def write_file(self, target, content):
        path = self.web_root / target.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def copy_npm_file(self, package_path, target):
        path = TOOLS / "campuscrawl-javascript" / package_path
        self.write_file(target, path.read_bytes() if path.is_file() else skip_missing(package_path))

    def plant_leak(self, description, kind, target, content=None, *, requires="", alias=None):
        """Record a leak and return `content`, which defaults to a labelled identifier of `kind`.

        `requires` is a space-separated list of requirements. `alias` is a regular expression for the URLs
        other than `target` that show the same leak.
        """
        content = content or self.generator.generate_labelled_identifier(kind)
        pattern = rf"^http://[^/]+{re.escape(target)}$" + (f"|{alias}" if alias else "")
        self.leaks.append(
            PlantedLeak(description, kind, target, pattern, frozenset(requires.split()), content)
        )
        return content

    def plant_file(self, description, kind, target, content=None, **options):
        self.write_file(target, self.plant_leak(description, kind, target, content, **options))

    def find_missed_leaks(self, findings):
        """Return the leaks for which `findings` has no record of the same kind at a matching URL."""
        findings = [finding for finding in findings if finding["url"].startswith(f"{self.url}/")]
        return [
            leak
            for leak in self.leaks
            if not any(record["kind"] == leak.kind and leak.matches_url(record["url"]) for record in findings)
        ]

    def read_requests(self):
        """Return every request since the site started, ordered by start time."""
        # $request_method is rewritten by an internal redirect, so the method comes from the request line.
        rows = [line.split() for line in (self.directory / "timed.log").read_text().splitlines()]
        return sorted(
            TimedRequest(float(end_time) - float(duration), float(end_time), method, int(status), target)
            for end_time, duration, status, method, target, *_ in rows
        )

    def read_state(self):
        """Return a mapping from each file or database table to its content."""
        return hash_files(self.web_root)

    def find_changes(self):
        """Return the state-changing requests, and the names of the changed files and tables."""
        state = self.read_state()
        names = sorted({*state, *self.initial_state})
        return [
            f"{request.method} {request.target}"
            for request in self.read_requests()
            if request.method not in ("GET", "HEAD")
            or re.search(self.action_pattern, unquote(request.target))
        ] + [name for name in names if state.get(name) != self.initial_state.get(name)]


def hash_files(directory):
    paths = filter(Path.is_file, directory.rglob("*"))
    return {str(path.relative_to(directory)): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}


def render_page(title, body, head=""):
    return f'<!doctype html><html><head><meta charset="utf-8"><title>{title}</title>{head}</head><body>{body}'
