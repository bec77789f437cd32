import contextlib
import fcntl
import os
import tempfile
import uuid
from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.settings import SETTINGS
from tests.support import servers
from tests.support.fork_server import ForkServerPool
from tests.support.site import SiteServer
from tests.support.workspace import WorkspaceDriver

# A developer's own servers must never receive test data.
for setting in SETTINGS.values():
    if setting.private:
        os.environ.pop(setting.name, None)

# Without cached bytecode, each process that a test starts would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_addoption(parser):
    parser.addoption("--spark", action="store_true", help="Also run every access log test on Spark.")


def pytest_configure(config):
    """Create the directory through which xdist's processes share one OpenSearch server."""
    if not hasattr(config, "workerinput"):
        directory = tempfile.TemporaryDirectory()
        config.add_cleanup(directory.cleanup)
        os.environ["TEST_RUN_DIRECTORY"] = directory.name


@pytest.fixture(scope="session", autouse=True)
def fork_servers():
    with ForkServerPool() as WorkspaceDriver.fork_servers:
        yield


@pytest.fixture(scope="session")
def elasticsearch_url():
    """The first process to need OpenSearch starts it, and stops it when all others have finished."""
    if url := os.environ.get("TEST_ELASTICSEARCH_URL"):
        yield url
        return
    directory = Path(os.environ["TEST_RUN_DIRECTORY"])
    with contextlib.ExitStack() as stack:
        lock_file = stack.enter_context((directory / "users").open("a"))
        with (directory / "url").open("a+") as url_file:
            fcntl.flock(url_file, fcntl.LOCK_EX)
            fcntl.flock(lock_file, fcntl.LOCK_SH)
            url_file.seek(0)
            if not (url := url_file.read()):
                url = stack.enter_context(servers.OpenSearchServer()).url
                url_file.write(url)
                stack.callback(os.truncate, directory / "url", 0)
                stack.callback(fcntl.flock, lock_file, fcntl.LOCK_EX)
        yield url


@pytest.fixture(scope="session")
def redis_url():
    with servers.RedisServer() as server:
        yield server.url


def _build_server_settings(request, *names):
    settings = {name: request.getfixturevalue(name.lower()) for name in names}
    return {"CAMPUS_PREFIX": f"test-{uuid.uuid4().hex[:12]}", **settings}


@pytest.fixture(params=["sqlite", "opensearch"])
def store_settings(request):
    """Return the settings for an empty store of each kind."""
    return {} if request.param == "sqlite" else _build_server_settings(request, "ELASTICSEARCH_URL")


@pytest.fixture(params=["sqlite", "redis"])
def frontier_settings(request):
    """Return the settings for an empty frontier of each kind."""
    return {} if request.param == "sqlite" else _build_server_settings(request, "REDIS_URL")


@pytest.fixture(params=["embedded", "servers"])
def backend_settings(request):
    """Return the settings for SQLite alone, and for Redis with OpenSearch."""
    return (
        {}
        if request.param == "embedded"
        else _build_server_settings(request, "REDIS_URL", "ELASTICSEARCH_URL")
    )


@pytest.fixture
def config(tmp_path, store_settings):
    return Config(tmp_path, store_settings)


@pytest.fixture
def store(config):
    from campuscrawl.store import open_store

    with contextlib.closing(open_store(config)) as opened:
        yield opened


@pytest.fixture
def make_workspace(tmp_path):
    """Return a factory of workspaces: `make_workspace(*seeds, **settings)`."""
    with contextlib.ExitStack() as stack:

        def create_driver(*seeds, **settings):
            return stack.enter_context(WorkspaceDriver(Path(tempfile.mkdtemp(dir=tmp_path)), seeds, settings))

        yield create_driver


@pytest.fixture
def conformance_directory():
    if not os.environ.get("CONFORMANCE_DIR"):
        pytest.skip("CONFORMANCE_DIR is not set")
    return Path(os.environ["CONFORMANCE_DIR"])


@pytest.fixture
def start_site():
    """Return a function that starts a `SiteServer` with its arguments."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(SiteServer(*arguments, **options))
