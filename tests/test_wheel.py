"""The wheel contains every source file, and works outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIRECTORIES = {"crawler": "", "spiders": "spiders/", "middlewares": "middlewares/", "pipelines": "pipelines/"}


def test_wheel_is_complete_and_runs_the_demo(tmp_path):
    source = tmp_path / "source"
    for directory in DIRECTORIES:
        shutil.copytree(ROOT / directory, source / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"campuscrawl/{prefix}{path.relative_to(source / directory)}"
        for directory, prefix in DIRECTORIES.items()
        for path in (source / directory).rglob("*")
        if path.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source], check=True, capture_output=True
    )
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "installed")

    # A new environment sees the dependencies, but not the checkout's editable install.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    path = os.pathsep.join([str(tmp_path / "installed"), sysconfig.get_path("purelib")])
    demo = [tmp_path / "env/bin/python", "-m", "campuscrawl", "demo", "내 작업 공간"]
    output = subprocess.run(
        demo, cwd=tmp_path, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True
    )
    assert output.returncode == 0, output.stderr
    assert "cn_id" in output.stdout
