import os
import pickle
import shutil
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from campuscrawl.config import Config
from campuscrawl.logs.importing import importer
from campuscrawl.logs.importing.distributed import import_distributed
from tests.logs.samples import LogWorkspace
from tests.support.spark import LOCAL_CLUSTER, build_spark_environment


def pytest_generate_tests(metafunc):
    if "engine" in metafunc.fixturenames:
        engines = ["duckdb", *getattr(metafunc.module, "EXTRA_ENGINES", ())]
        metafunc.parametrize(
            "engine", engines + ["spark"] * metafunc.config.getoption("spark"), indirect=True
        )


@pytest.fixture(scope="session")
def spark_url(tmp_path_factory):
    """Return the master of the one Spark application that the tests in this process share."""
    if not shutil.which("java") and not os.environ.get("CI"):
        pytest.skip("Java is not installed")
    from campuscrawl.logs.backends.spark_session import APPLICATION

    environment = build_spark_environment(tmp_path_factory.mktemp("spark")) | {
        # The jobs are too short for the optimizing compiler to pay.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    config = Config(tmp_path_factory.mktemp("driver"), {"CAMPUS_SPARK_URL": LOCAL_CLUSTER})
    with mock.patch.dict(os.environ, environment), APPLICATION.open_session(config):
        pass
    yield LOCAL_CLUSTER
    APPLICATION.stop_application()


@pytest.fixture
def distributed_stages(monkeypatch):
    """Import as on Spark, but run the executors' tasks in this process."""
    backend = SimpleNamespace(
        map_tasks=lambda task, items: list(map(pickle.loads(pickle.dumps(task)), items))
    )
    monkeypatch.setattr(importer, "_import_sequentially", partial(import_distributed, backend))


@pytest.fixture
def engine(request, monkeypatch):
    """Select the engine of each `LogWorkspace`."""
    if request.param == "spark":
        settings = {"CAMPUS_SPARK_URL": request.getfixturevalue("spark_url")}
        monkeypatch.setattr(LogWorkspace, "engine_settings", settings)
        # An interrupted import restarts the application, after `spark_url` has restored the environment.
        monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    elif request.param == "stages":
        request.getfixturevalue("distributed_stages")


@pytest.fixture
def logs(tmp_path, engine):
    return LogWorkspace(tmp_path)
