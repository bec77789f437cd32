"""Real Redis and OpenSearch servers on free loopback ports."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

import pytest
import redis

#: The directory into which tests/install-servers installs conda-forge packages. It is outside root's home,
#: which OpenSearch's unprivileged user cannot read.
TOOLS = Path(os.environ.get("TEST_TOOLS", "/var/tmp"))
OPENSEARCH = TOOLS / "campuscrawl-opensearch"


def skip_missing(program_name):
    message = f"{program_name} is not installed; run tests/install-servers"
    if os.environ.get("CI") == "true":
        pytest.fail(message)
    pytest.skip(message)


def find_program(name):
    directories = [TOOLS / f"campuscrawl-{tool}/bin" for tool in ("redis", "valkey", "compose")]
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, directories)])
    return shutil.which(name, path=path) or skip_missing(name)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout=60, description="the condition"):
    """Return the first truthy result of `condition`, which is polled for up to `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise AssertionError(f"timed out after {timeout} s waiting for {description}")


def is_listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class ServerProcess:
    """A process that can be killed and started again on the same port and data."""

    def __init__(self, host="127.0.0.1"):
        self.host = host
        self.port = find_free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="campuscrawl-server-"))
        self.process = None

    def kill_process(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill_process()
        shutil.rmtree(self.directory)


class RedisServer(ServerProcess):
    """A redis-server, or another `program`, without snapshots. `options` are added to its command line."""

    def __init__(self, *options, host="127.0.0.1", program="redis-server"):
        self.program = find_program(program)
        super().__init__(host)
        self.options = options
        self.url = f"redis://{host}:{self.port}"

    def start(self):
        command = [self.program, *self.get_arguments(), "--port", str(self.port), "--bind", self.host]
        self.process = subprocess.Popen(
            [*command, *self.options], cwd=self.directory, stdout=subprocess.DEVNULL
        )
        wait_until(lambda: is_listening(self.port, self.host), description="Redis")

    def get_arguments(self):
        return ["--save", ""]

    def run_command(self, *arguments, **options):
        with redis.Redis(self.host, self.port, decode_responses=True, **options) as client:
            return client.execute_command(*arguments)


class SentinelServer(RedisServer):
    """A Sentinel with the configuration `lines`."""

    def __init__(self, *lines, **options):
        super().__init__(**options)
        (self.directory / "sentinel.conf").write_text("".join(f"{line}\n" for line in lines))

    def get_arguments(self):
        return ["sentinel.conf", "--sentinel"]


class OpenSearchServer(ServerProcess):
    """A single-node OpenSearch with a small heap, which runs as `nobody` if the tests run as root."""

    def __init__(self, host="127.0.0.1"):
        self.home = next((p.parent.parent for p in OPENSEARCH.glob("**/config/jvm.options")), None)
        if not self.home:
            skip_missing("OpenSearch")
        super().__init__(host)
        self.url = f"http://{host}:{self.port}"
        config = shutil.copytree(self.home / "config", self.directory / "config")
        (config / "jvm.options").write_text(
            "-Xms512m\n-Xmx512m\n-XX:TieredStopAtLevel=1\n-XX:+UseSerialGC\n"
            + "".join(
                line
                for line in (self.home / "config/jvm.options").read_text().splitlines(keepends=True)
                if "javaagent" in line or "--add-" in line
            )
        )
        (config / "opensearch.yml").write_text(
            f"network.host: 127.0.0.1\nhttp.host: {host}\nhttp.port: {self.port}\n"
            f"transport.port: {find_free_port()}\ndiscovery.type: single-node\n"
            f"path.data: {self.directory}/data\npath.logs: {self.directory}/logs\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
            # The serial collector leaves garbage in the heap, which the default breaker would count.
            "indices.breaker.total.use_real_memory: false\n"
        )
        (self.home / "plugins").mkdir(exist_ok=True)
        self.user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self.user:
            for path in [self.directory, *self.directory.rglob("*")]:
                os.chown(path, self.user, -1)

    def start(self):
        environment = {
            "PATH": "/usr/bin:/bin",
            "OPENSEARCH_JAVA_HOME": str(OPENSEARCH / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(self.directory / "config"),
            "OPENSEARCH_TMPDIR": str(self.directory),
        }
        with (self.directory / "output").open("ab") as log:
            self.process = subprocess.Popen(
                [self.home / "bin/opensearch"], env=environment, user=self.user, stdout=log, stderr=log
            )
        wait_until(self._is_healthy, 200, "OpenSearch")

    def _is_healthy(self):
        assert self.process.poll() is None, (self.directory / "output").read_text()
        with urllib.request.urlopen(f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=1s"):
            return True
