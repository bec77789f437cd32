"""Debian's nginx, serving a directory on loopback addresses."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.servers import ServerProcess, find_program, is_listening, skip_missing, wait_until

MANUALS = {
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python": Path("/usr/share/doc/python3.11/html"),
}


def get_manual_directory(name):
    return MANUALS[name] if MANUALS[name].is_dir() else skip_missing(f"The {name} manual")


class LoggedRequest(NamedTuple):
    """One line of nginx's access log."""

    time: float
    host: str
    status: int
    protocol: str
    content_type: str
    target: str


class NginxServer(ServerProcess):
    """Serve the directory `root`, which may contain $host to give each address its own."""

    #: Directives for the `http` block, which a subclass may set.
    http_directives = ""

    def __init__(self, root, addresses=("127.0.0.1",), certificate=None, directives=""):
        super().__init__(addresses[0])
        self.urls = [f"http{'s' if certificate else ''}://{address}:{self.port}" for address in addresses]
        listen = "".join(f"listen {a}:{self.port} {'ssl http2' if certificate else ''};" for a in addresses)
        tls = f"ssl_certificate {certificate}; ssl_certificate_key {certificate};" if certificate else ""
        modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        directories = "".join(f"{module}_temp_path {self.directory};" for module in modules)
        (self.directory / "nginx.conf").write_text(
            f"""daemon off; master_process off; pid {self.directory}/pid;
            events {{ worker_connections 8192; }}
            http {{
                {directories} {self.http_directives}
                types {{ text/html html; text/plain txt py; }} default_type application/octet-stream;
                log_format tabs
                    '$msec\\t$host\\t$status\\t$server_protocol\\t$sent_http_content_type\\t$request_uri';
                access_log {self.directory}/access.log tabs; keepalive_requests 1000000;
                server {{ {listen} {tls} root "{root}"; {directives} }}
            }}"""
        )

    def start(self):
        command = [
            find_program("nginx"),
            "-c",
            self.directory / "nginx.conf",
            "-e",
            self.directory / "error.log",
        ]
        self.process = subprocess.Popen(command)
        wait_until(lambda: is_listening(self.port, self.host), description="nginx")

    def drain_log(self):
        """Return the requests that were logged since the last call."""
        log = self.directory / "access.log"
        rows = [line.split("\t") for line in log.read_text().splitlines()]
        log.write_text("")
        return [LoggedRequest(float(time), host, int(status), *rest) for time, host, status, *rest in rows]
