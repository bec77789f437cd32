"""The one Spark application of a process. It takes seconds to start, so all callers share it."""

import atexit
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyspark
from py4j.protocol import Py4JError  # type: ignore[import-untyped]
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from campuscrawl import __version__
from campuscrawl.config import Config
from campuscrawl.errors import CampusError
from campuscrawl.logs.backends.requirements import JAVA_ADVICE

#: The seconds without a caller after which the application stops, and so releases its executors.
IDLE_TIMEOUT = 600
#: The seconds to wait for the cluster to run a first task.
EXECUTOR_TIMEOUT = 300
#: A failed start is not repeated for this multiple of its duration, so an outage rarely delays alerts.
RETRY_FACTOR = 4
#: The file in the workspace's data/ that receives the output of the driver's JVM.
LOG_NAME = "spark.log"
_EXIT_TIMEOUT = 10

#: spark-defaults.conf and the options of spark-submit take precedence.
_DEFAULT_PROPERTIES = {
    "spark.app.name": "campuscrawl",
    # The web UI has no authentication.
    "spark.ui.enabled": "false",
    "spark.sql.ui.retainedExecutions": "10",
    "spark.ui.retainedTasks": "1000",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
    # Paths name files, so listing them on executors would cost a task each and save nothing.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "10000",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "64",
}


class SharedApplication:
    """A reference-counted Spark application that starts on first use and stops after `IDLE_TIMEOUT`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._gateway: Any = None
        self._session: SparkSession | None = None
        self._master = ""
        self._caller_count = 0
        self._idle_timer: threading.Timer | None = None
        #: The error of the latest failed start on each master, and the monotonic time until which it applies.
        self._failures: dict[str, tuple[Exception, float]] = {}

    @contextmanager
    def open_session(self, config: Config) -> Iterator[SparkSession]:
        """Yield a session with its own temporary views, on the master in `CAMPUS_SPARK_URL`."""
        with self._lock:
            self._discard_dead_jvm()
            if self._session and not (self._master == config["CAMPUS_SPARK_URL"] and self._is_running()):
                self.stop_application()
            session = self._session or self._start_application(config)
            if self._idle_timer:
                self._idle_timer.cancel()
            self._caller_count += 1
        try:
            yield session.newSession()
        except KeyboardInterrupt:
            # Running tasks would otherwise write files after the caller's cleanup.
            self.stop_application()
            raise
        finally:
            with self._lock:
                self._caller_count -= 1
                if not self._caller_count:
                    self._idle_timer = threading.Timer(IDLE_TIMEOUT, self._stop_if_idle)
                    self._idle_timer.daemon = True
                    self._idle_timer.start()

    def stop_application(self) -> None:
        """Release the executors. The driver's JVM stays until this process exits."""
        with self._lock:
            self._discard_dead_jvm()
            session, self._session = self._session, None
            if session:
                session.sparkContext.stop()

    def stop_jvm(self) -> None:
        """Stop the application and wait for the JVM, so that neither outlives a command."""
        # If a daemon thread is still starting it, the JVM exits when its standard input closes.
        if not self._lock.acquire(blocking=False):
            return
        try:
            with suppress(*SPARK_ERRORS, subprocess.TimeoutExpired):
                self.stop_application()
                if process := self._gateway and self._gateway.proc:
                    process.communicate(timeout=_EXIT_TIMEOUT)
        finally:
            self._lock.release()

    def _stop_if_idle(self) -> None:
        with self._lock:
            if not self._caller_count:
                self.stop_application()

    def _discard_dead_jvm(self) -> None:
        """Reset pyspark's singletons if the JVM has exited. It has no public way to start another."""
        if self._gateway and self._gateway.proc and self._gateway.proc.poll() is not None:
            self._gateway = self._session = None
            SparkContext._gateway = SparkContext._jvm = SparkContext._active_spark_context = None
            SparkSession._instantiatedSession = SparkSession._activeSession = None

    def _is_running(self) -> bool:
        """Return whether the application survived: a master removes it after repeated executor failures."""
        assert self._session
        return not self._session.sparkContext._jsc.sc().isStopped()

    def _start_application(self, config: Config) -> SparkSession:
        self._master, start_time = config["CAMPUS_SPARK_URL"], time.monotonic()
        if (failure := self._failures.get(self._master)) and start_time < failure[1]:
            raise failure[0]
        self._gateway = self._gateway or _launch_jvm(config)
        properties = SparkConf(_jvm=self._gateway.jvm).setMaster(self._master)
        if properties.get("spark.app.name") == "pyspark-shell":
            properties.setAppName(_DEFAULT_PROPERTIES["spark.app.name"])
        for name, value in (_DEFAULT_PROPERTIES | _get_time_zone_property()).items():
            properties.setIfMissing(name, value)
        properties.set("spark.ui.showConsoleProgress", "false")
        interrupt_handler = signal.getsignal(signal.SIGINT)
        try:
            self._session = SparkSession(SparkContext(conf=properties, gateway=self._gateway))
            _check_executor(self._session.sparkContext)
        except BaseException as error:
            if isinstance(error, Exception):
                now = time.monotonic()
                self._failures[self._master] = error, now + RETRY_FACTOR * (now - start_time)
            self.stop_application()
            raise
        finally:
            # SparkContext installs a handler that fails once it has stopped, and that replaces the caller's.
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGINT, interrupt_handler)
        return self._session


APPLICATION = SharedApplication()
atexit.register(APPLICATION.stop_jvm)
SPARK_ERRORS = Py4JError, PySparkException, ConnectionError


def _launch_jvm(config: Config) -> Any:
    """Start the driver's JVM, or connect to that of spark-submit. It exits when this process does."""
    master, home = config["CAMPUS_SPARK_URL"], Path(pyspark.__file__).parent
    defaults = {"PYSPARK_PYTHON": sys.executable}
    if master.partition("[")[0] != "local":
        # Executors are separate processes. The driver only plans, so it needs no optimizing compiler.
        defaults["SPARK_DRIVER_MEMORY"] = "512m"
        defaults["SPARK_SUBMIT_OPTS"] = "-XX:TieredStopAtLevel=1 -Xms128m"
    if master.startswith("local"):
        defaults |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13"}
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    # py4j logs a traceback for each exception that it also raises, such as Ctrl-C, partly to the root logger.
    logging.getLogger("py4j").setLevel(logging.CRITICAL)
    logging.getLogger().addFilter(lambda record: Path(record.pathname).parent.name != "py4j")
    log_path = config.get_data_path(LOG_NAME)
    with log_path.open("wb") as log:
        try:
            return launch_gateway(popen_kwargs={"stdout": log, "stderr": log})  # type: ignore[no-untyped-call]
        except PySparkException:
            raise CampusError(
                f"The Spark driver did not start; see {log_path}. It needs Java 17 or later. {JAVA_ADVICE}"
            ) from None


def _get_time_zone_property() -> dict[str, str]:
    """Return the property that gives executors this machine's zone, the default of `CAMPUS_TIME_ZONE`."""
    zone = os.environ.get("TZ") or str(Path("/etc/localtime").resolve()).partition("zoneinfo/")[2]
    return {"spark.executorEnv.TZ": zone} if zone else {}


def _check_executor(context: SparkContext) -> None:
    """Run one task, so that a cluster without a usable executor is an error and not an endless wait."""

    def get_installed_version(_: int) -> str | None:
        try:
            import campuscrawl
        except ImportError:
            return None
        return campuscrawl.__version__

    timer = threading.Timer(EXECUTOR_TIMEOUT, context.cancelAllJobs)
    timer.daemon = True
    timer.start()
    try:
        [version] = context.parallelize([0], 1).map(get_installed_version).collect()
    except Py4JError as error:
        if "cancellation of all jobs" not in str(error):
            raise
        raise CampusError(
            f"The master in CAMPUS_SPARK_URL provided no executor within {EXECUTOR_TIMEOUT} seconds. "
            "Check that its workers are running and have free cores and memory."
        ) from None
    finally:
        timer.cancel()
    if version != __version__:
        raise CampusError(
            f"Spark's executors need campuscrawl {__version__} in {context.pythonExec}, "
            f"got {version or 'none'}. Install it on every worker, or set PYSPARK_PYTHON."
        )
