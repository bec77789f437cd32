"""The files in deploy/. No Docker engine is needed: the services' commands run as processes."""

import json
import os
import re
import shlex
import signal
import subprocess
import tomllib
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from tests.support.crawling import build_tree_page
from tests.support.servers import RedisServer, find_program, wait_until
from tests.support.workspace import BIN

ROOT = Path(__file__).parents[1]
PASSWORD = "a/b#c@d:e%2F ?'\""


class ComposeRedisServer(RedisServer):
    def __init__(self, service):
        program, _, *options = service["command"]
        super().__init__(*options, program=program)
        self._config_path = service["volumes"][0]["source"]

    def get_arguments(self):
        return [self._config_path]


@pytest.fixture
def services(tmp_path):
    environment = {"WORKSPACE": str(tmp_path), "OWNER": "1000", "REDIS_PASSWORD": PASSWORD}
    environment |= {"HOME": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/absent.sock"}
    arguments = ["--file", ROOT / "deploy/compose.yaml", "--profile", "*", "config", "--format", "json"]
    output = subprocess.check_output([find_program("docker-compose"), *arguments], env=environment)
    return json.loads(output)["services"]


def test_compose_services_log_in_and_stop_cleanly(services, start_site, make_workspace):
    site = start_site(partial(build_tree_page, 500))
    workspace = make_workspace(f"{site.url}/0", DOWNLOAD_DELAY=0.05, CAMPUS_WATCH_INTERVAL=2)

    @contextmanager
    def run_service(name, status=0):
        """Run the command of the service `name` during the block, then stop it as Docker does."""
        program, *arguments = services[name]["command"]
        log = workspace.root / f"{name}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [BIN / program, *arguments],
                cwd=workspace.root,
                env=os.environ | services[name]["environment"] | addresses,
                stdout=output,
                stderr=output,
            )
        process.log = log
        workspace.workers.append(process)
        yield log
        process.terminate()
        workspace.wait_for_worker(process, status)
        assert PASSWORD not in log.read_text()

    with ComposeRedisServer(services["redis"]) as server:
        redis_url = services["worker"]["environment"]["REDIS_URL"]
        addresses = {"REDIS_URL": redis_url.replace("redis:6379", f"127.0.0.1:{server.port}")}
        addresses["ELASTICSEARCH_URL"] = ""
        _, program, *arguments = services["redis"]["healthcheck"]["test"]
        health_check = [find_program(program), "-p", str(server.port), *arguments]
        assert subprocess.check_output(health_check, env=services["redis"]["environment"]) == b"PONG\n"

        settings = ["-s", f"REDIS_URL={server.url}", "-s", f"REDIS_PASSWORD={PASSWORD}"]
        workspace.run_crawl(*settings, "-s", "CLOSESPIDER_PAGECOUNT=3")
        for name in "worker", "watch":
            with run_service(name):
                request_count = len(site.log) + 5
                wait_until(lambda count=request_count: len(site.log) > count)
            crawl = json.loads(server.run_command("GET", "campus:frontier:campus:crawl", password=PASSWORD))
            assert crawl["leased"] == 0
            assert not server.run_command("EXISTS", "campus:frontier:campus:workers", password=PASSWORD)
            assert name == "watch" or site.list_repeated_requests() == []

        with run_service("patrol", -signal.SIGTERM) as log:
            wait_until(lambda: "The next crawl starts" in log.read_text())


def test_each_image_is_pinned_and_one_has_every_extra(services):
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY (.*) \S+$", dockerfile, re.M) for name in line.split()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert copied >= {"constraints.txt", *project["tool"]["setuptools"]["package-dir"].values()}
    assert all((ROOT / name).exists() for name in copied)

    stages = re.findall(r"^FROM source AS (\w+)$.*?^RUN pip install (.*?)$", dockerfile, re.M | re.S)
    extras = ",".join(sorted(project["project"]["optional-dependencies"].keys() - {"test"}))
    pins = ["--constraint", "/source/constraints.txt"]
    assert {name: shlex.split(arguments)[-3:] for name, arguments in stages} == {
        "base": [*pins, "/source"],
        "full": [*pins, f"/source[{extras}]"],
    }
    assert services["worker"]["build"]["target"] == stages[-1][0]
