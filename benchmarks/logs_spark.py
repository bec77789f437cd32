"""Compare Spark with DuckDB on a generated log, and kill an executor while it writes.

python -m benchmarks.logs_spark [--lines 10000000]
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyarrow.dataset import dataset

from benchmarks.logs import CAMPUS, SITE, write_log
from campuscrawl.workspace import create_workspace
from tests.support.spark import LOCAL_CLUSTER, build_spark_environment, list_child_pids, list_executor_pids

TARGET_DRIVER_MEGABYTES = 1000
EXECUTOR_CORES = 2
#: A log of this many lines measures the fixed cost.
SMALL_LINE_COUNT = 1000


class EngineMeasurement(NamedTuple):
    import_seconds: float
    report_seconds: float
    #: The peak resident memory of the command plus that of its JVM.
    driver_megabytes: float
    report: dict[str, Any]

    @property
    def seconds(self) -> float:
        return self.import_seconds + self.report_seconds


def read_peak_megabytes(pid: int) -> float:
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(peak[1]) * 1024 / 1e6
    return 0


def run_command(root: Path, master: str, *arguments: str, kill_executor: bool = False) -> tuple[float, float]:
    """Run `campus logs` in `root`, with its output in root/output. Return its seconds and peak MB."""
    start, peak, environment = time.perf_counter(), 0.0, os.environ | {"CAMPUS_SPARK_URL": master}
    with (root / "output").open("wb") as output:
        process = subprocess.Popen([CAMPUS, "logs", *arguments], cwd=root, env=environment, stdout=output)
    while process.poll() is None:
        peak = max(peak, sum(map(read_peak_megabytes, [process.pid, *list_child_pids(process.pid)])))
        if kill_executor and any(root.rglob("*.parquet")) and (pids := list_executor_pids(process.pid)):
            print(f"Killing executor {pids[0]}, one of {len(pids)}.", file=sys.stderr)
            os.kill(pids[0], signal.SIGKILL)
            kill_executor = False
        time.sleep(0.1)
    if process.returncode or kill_executor:
        sys.exit(f"`campus logs {arguments[0]}` failed, or ended before an executor was killed.")
    return time.perf_counter() - start, peak


def measure_engine(log: Path, master: str, kill_executor: bool) -> EngineMeasurement:
    """Import `log` into a new workspace and report on it, on the Spark `master` or else on DuckDB."""
    root = Path(tempfile.mkdtemp(dir=log.parent))
    create_workspace(root, [])
    import_seconds, import_peak = run_command(
        root, master, "import", str(log), "--site", SITE, kill_executor=kill_executor
    )
    if kill_executor and "Lost task" not in (root / "data/spark.log").read_text():
        sys.exit("The killed executor was running no task. Use more --lines.")
    report_seconds, report_peak = run_command(root, master, "report", "--json")
    report = json.loads((root / "output").read_bytes())
    stored_count = dataset(list(root.rglob("*.parquet"))).count_rows()
    if stored_count != report["requests"]:
        sys.exit(f"The Parquet files have {stored_count} rows for {report['requests']} requests.")
    return EngineMeasurement(import_seconds, report_seconds, max(import_peak, report_peak), report)


def print_break_even(
    duckdb: list[EngineMeasurement], spark: list[EngineMeasurement], line_count: int
) -> None:
    """Print the size at which Spark would be faster, if its cost per line divides evenly among cores."""
    duckdb_rate, spark_rate = (
        (large.seconds - small.seconds) / line_count * 1e6 for small, large in (duckdb, spark)
    )
    fixed_seconds, core_rate = spark[0].seconds - duckdb[0].seconds, spark_rate * EXECUTOR_CORES
    print(f"A million lines: DuckDB {duckdb_rate:.1f} s, Spark {core_rate:.1f} core-seconds.")
    print(f"Spark's additional fixed cost: {fixed_seconds:.0f} s.")
    for core_count in 2, 8, 16, 64:
        saving = duckdb_rate - core_rate / core_count
        size = f"above {fixed_seconds / saving:.0f} million lines" if saving > 0 else "never"
        print(f"Spark is faster with {core_count} executor cores: {size}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000_000)
    line_count = parser.parse_args().lines
    results: dict[str, list[EngineMeasurement]] = {"DuckDB": [], "Spark": []}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.environ.update(build_spark_environment(Path(name)), PYTHONDONTWRITEBYTECODE="")
        log = Path(name) / "access.log"
        print("Engine        Lines  Import s  Report s  Driver MB")
        for size in SMALL_LINE_COUNT, line_count:
            write_log(log, size)
            for engine, master in ("DuckDB", ""), ("Spark", LOCAL_CLUSTER):
                result = measure_engine(log, master, kill_executor=bool(master) and size > SMALL_LINE_COUNT)
                results[engine].append(result)
                print(f"{engine:7}{size:12,}{result[0]:10.1f}{result[1]:10.1f}{result[2]:11.0f}", flush=True)
                if result.report["requests"] != size or result.report != results["DuckDB"][-1].report:
                    sys.exit(f"{engine}'s report does not have {size} requests, or differs from DuckDB's.")
    print("The reports are identical, and count every line once.")
    print_break_even(results["DuckDB"], results["Spark"], line_count)
    if max(result.driver_megabytes for result in results["Spark"]) >= TARGET_DRIVER_MEGABYTES:
        sys.exit(f"The driver exceeded {TARGET_DRIVER_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
