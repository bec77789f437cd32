"""Check that the `spark` extra and Java are installed, without importing or starting either."""

import os
import shutil
from importlib.util import find_spec

from campuscrawl.config import Config
from campuscrawl.errors import CampusError

JAVA_ADVICE = "Install it, as in `apt-get install openjdk-17-jre-headless`, or set JAVA_HOME."


def check_spark_requirements(config: Config) -> None:
    """Raise `CampusError` if `CAMPUS_SPARK_URL` is set and a requirement of Spark is missing."""
    if not config["CAMPUS_SPARK_URL"]:
        return
    if missing := [name for name in ("pyspark", "sqlglot") if not find_spec(name)]:
        raise CampusError(
            f"CAMPUS_SPARK_URL is set, but {missing[0]} is not installed: "
            "run `pip install 'campuscrawl[spark]'`, or unset it to use DuckDB."
        )
    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(java := f"{java_home}/bin/java" if java_home else "java"):
        raise CampusError(
            f"CAMPUS_SPARK_URL needs Java 17 or later, and {java!r} was not found. {JAVA_ADVICE}"
        )
