"""A Spark cluster of two executor processes on loopback, and the means to find those processes."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

LOCAL_CLUSTER = "local-cluster[2,1,1024]"


def build_spark_environment(directory):
    """Return the variables that keep Spark on loopback, without a UI, and its files in `directory`."""
    home = directory / "spark-home"
    (home / "conf").mkdir(parents=True)
    (home / "conf/spark-defaults.conf").write_text("spark.ui.enabled false\n")
    # Workers write to SPARK_HOME/work, so it must not be the installed package.
    for name in "bin", "jars", "python", "RELEASE":
        (home / name).symlink_to(Path(find_spec("pyspark").origin).with_name(name))
    return {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(directory)}


def list_child_pids(pid):
    pids = []
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with suppress(OSError):
            pids += map(int, (task / "children").read_text().split())
    return pids


def list_executor_pids(pid):
    """Return the executors among the descendants of the process `pid`."""
    with suppress(OSError):
        if b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes():
            return [pid]
    return [executor for child in list_child_pids(pid) for executor in list_executor_pids(child)]
