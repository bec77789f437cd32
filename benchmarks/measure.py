"""Measure the CPU time, wall time and peak memory of processes."""

import ctypes
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PR_SET_CHILD_SUBREAPER = 36


class ResourceUsage(NamedTuple):
    """CPU seconds including children, wall seconds, and peak memory."""

    cpu: float
    wall: float
    megabytes: float


def run_commands(commands, directory, log="output.log"):
    """Run `commands` concurrently in `directory`. The reported memory is that of the largest process."""
    start_time = time.monotonic()
    with (directory / log).open("wb") as output:
        processes = [subprocess.Popen(c, cwd=directory, stdout=output, stderr=output) for c in commands]
    usages = []
    for process in processes:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        usages.append(usage)
    if any(process.returncode for process in processes):
        raise RuntimeError((directory / log).read_text()[-3000:])
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return ResourceUsage(cpu, time.monotonic() - start_time, max(usage.ru_maxrss for usage in usages) / 1024)


def run_process_tree(command, directory):
    """Like `run_commands`, but also count the descendants that outlive their parent, as Chromium's do."""
    return run_commands([[sys.executable, "-I", Path(__file__).resolve(), *command]], directory)


def hide_modules(directory, module_names):
    """Return a command prefix under which Python and its subprocesses cannot find `module_names`."""
    hook_directory = directory / "hidden_modules"
    hook_directory.mkdir()
    (hook_directory / "sitecustomize.py").write_text(
        f"import sys\nsys.modules.update(dict.fromkeys({list(module_names)!r}))\n"
    )
    return ["env", f"PYTHONPATH={hook_directory}"]


def get_cpu_seconds(process):
    """Return the CPU seconds that the running `process` has used so far."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def reap_process_tree(command):
    """Run `command`, adopt and wait for its orphaned descendants, and return its exit status."""
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("prctl(PR_SET_CHILD_SUBREAPER) failed")
    status = subprocess.call(command)
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return status


if __name__ == "__main__":
    sys.exit(reap_process_tree(sys.argv[1:]))
