"""Compare the time of an import plus a full report with GoAccess on the same generated log.

python -m benchmarks.logs [--lines 1000000]
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from urllib.parse import quote

from campuscrawl.workspace import create_workspace

SITE = "www.example.edu"
TARGET_RATIO, TARGET_MEGABYTES = 3, 1000
CAMPUS = Path(sys.executable).with_name("campus")
BROWSERS = [
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.{1}.0 "
    "Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_{2} like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.{2} Mobile/15E148 Safari/604.1",
    "Mozilla/5.0 (Linux; Android 14; SM-S9{2}8N) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.{1}.0 "
    "Mobile Safari/537.36",
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
]
ROBOTS = [
    "Mozilla/5.0 (compatible; Googlebot/2.1)",
    "Mozilla/5.0 (compatible; Baiduspider/2.0)",
    "curl/8.5.0",
]
SEARCHES = ["https://www.baidu.com/s?wd=", "https://search.naver.com/search.naver?query="]


def write_log(path: Path, line_count: int, seed: int = 1) -> None:
    """Write `line_count` lines over 30 days, with numbers of addresses and pages proportional to the size."""
    rng = random.Random(seed)
    path_templates = [
        "/info/{0}/{1}.htm",
        "/board/view.do?page={0}&id={1}",
        "/files/{0}/{1}.pdf",
        "/img/{0}/{1}.jpg",
    ]
    paths = [rng.choice(path_templates).format(rng.randrange(60), n) for n in range(line_count // 10 + 10)]
    weights = list(accumulate(1 / rank for rank in range(1, len(paths) + 1)))
    assets = [f"/static/{n}.{rng.choice(['css', 'js', 'png'])}" for n in range(300)]
    agents = [
        rng.choice(BROWSERS).format(rng.randrange(100, 135), rng.randrange(6000), rng.randrange(8))
        for _ in range(5000)
    ] + ROBOTS * 200
    visitors = [
        (".".join(str(rng.randrange(1, 224)) for _ in range(4)), rng.choice(agents))
        for _ in range(line_count // 20 + 10)
    ]
    with path.open("w") as log:
        for number in range(line_count):
            if number % 5 == 0:
                (address, agent), [page] = rng.choice(visitors), rng.choices(paths, cum_weights=weights)
                word = quote(f"{rng.choice(['奖学金', '장학금', 'admission'])} {rng.randrange(2000)}")
                referer = rng.choice(["-", f"https://{SITE}/", rng.choice(SEARCHES) + word])
                target = page
            else:
                referer = f"https://{SITE}{page}"
                target = rng.choice(assets) if number % 5 < 3 else rng.choices(paths, cum_weights=weights)[0]
            request_time = time.gmtime(1_772_323_200 + number * 30 * 86_400 // line_count)
            timestamp = time.strftime("%d/Mar/%Y:%H:%M:%S +0900", request_time)
            status, size = rng.choice([200] * 16 + [304, 304, 302, 404]), rng.randrange(90_000)
            log.write(
                f'{address} - - [{timestamp}] "GET {target} HTTP/1.1" {status} {size} "{referer}" "{agent}"\n'
            )


def measure_commands(directory: Path, *commands: list[str | Path]) -> tuple[float, float, float, bytes]:
    """Run `commands` in turn, and return wall seconds, CPU seconds, peak megabytes and the last output."""
    start, cpu, peak = time.perf_counter(), 0.0, 0.0
    for command in commands:
        with (directory / "out").open("wb") as out, (directory / "err").open("wb") as err:
            process = subprocess.Popen(command, cwd=directory, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit((directory / "err").read_text())
        cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024 / 1e6)
    return time.perf_counter() - start, cpu, peak, (directory / "out").read_bytes()


def _build_commands(log: str) -> list[list[str | Path]]:
    return [[CAMPUS, "logs", "import", log, "--site", SITE], [CAMPUS, "logs", "report", "--json"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    line_count = parser.parse_args().lines
    if not shutil.which("goaccess"):
        sys.exit("GoAccess is missing: apt-get install goaccess")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        create_workspace(directory, [])
        write_log(directory / "access.log", line_count)
        # Precompile the bytecode, as an installer does.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=str(directory / "bytecode"))
        write_log(directory / "warm.log", 10)
        measure_commands(directory, *_build_commands("warm.log"))
        shutil.rmtree(directory / "data")
        *own_cost, report = measure_commands(directory, *_build_commands("access.log"))
        *peer_cost, summary = measure_commands(
            directory, ["goaccess", "access.log", "--log-format=COMBINED", "-o", "json"]
        )
    counts = json.loads(report)["requests"], json.loads(summary)["general"]["valid_requests"]
    if counts != (line_count, line_count):
        sys.exit(f"Of {line_count} lines, campuscrawl and GoAccess counted {counts}.")
    print(f"{line_count:,} lines".ljust(18), "wall s    CPU s  peak MB")
    for tool, (wall, cpu, peak) in ("campuscrawl", own_cost), ("GoAccess", peer_cost):
        print(f"{tool:16} {wall:8.1f} {cpu:8.1f} {peak:8.0f}")
    print(f"{'times as fast':16} {peer_cost[0] / own_cost[0]:8.1f} {peer_cost[1] / own_cost[1]:8.1f}")
    print(f"Targets: {TARGET_RATIO} times as fast, under {TARGET_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
