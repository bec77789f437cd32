"""Run the installed `campus scan` on a list of files."""

import json
import subprocess
import sys
from pathlib import Path

BATCH_SIZE = 500


def scan_files(paths: list[Path], working_directory: Path) -> list[dict]:
    """Return the findings for `paths`. Only the scan's summary lines go to standard error."""
    findings = []
    for start in range(0, len(paths), BATCH_SIZE):
        command = [Path(sys.executable).with_name("campus"), "scan", "--json"]
        command += paths[start : start + BATCH_SIZE]
        result = subprocess.run(command, cwd=working_directory, capture_output=True, encoding="utf-8")
        if result.returncode not in (0, 1, 2) or not result.stdout:
            raise RuntimeError(f"campus scan exited with status {result.returncode}: {result.stderr}")
        print(*result.stderr.splitlines()[-1:], file=sys.stderr)
        findings += json.loads(result.stdout)
    return findings
