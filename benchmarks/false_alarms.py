"""List the high-severity findings of `campus scan` in real files from Debian and PyPI packages.

Run `python -m benchmarks.false_alarms`. The packages are downloaded once into `--cache-directory` and are
never installed or executed. Each finding needs a review: a package's test data may hold a real private key.
"""

import argparse
import gzip
import hashlib
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

from benchmarks.scanning import scan_files

DEBIAN_PACKAGES = """
    apache2-doc debian-faq-ko debian-faq-zh-cn debian-policy debian-reference-en debian-reference-zh-cn
    developers-reference dovecot-core exim4-doc-html freeradius-config git-doc gnuplot-doc libreoffice-common
    maint-guide-zh-cn manpages-zh nginx-doc openssh-server phpmyadmin postfix-doc postgresql-doc-15
    python-django-doc r-cran-openxlsx r-cran-readxl r-cran-survival r-doc-pdf
    roundcube-core sqlite3-doc texlive-latex-base-doc wordpress
""".split()  # noqa: SIM905
PYPI_PACKAGES = """
    ansible-core csvkit django django-allauth faker jupyterlab-language-pack-ko-KR
    jupyterlab-language-pack-zh-CN mezzanine pandas python-docx python-pptx python-stdnum scikit-learn
    sqlalchemy statsmodels tablib vega-datasets wagtail
""".split()  # noqa: SIM905
MINIMUM_FILE_COUNT = 5000
FILES_PER_PACKAGE_AND_SUFFIX = 60
BINARY_SUFFIXES = {".so", ".pyc", ".mo", ".woff", ".woff2", ".ttf", ".eot", ".rdb", ".rdx"}


def download_package(registry: str, name: str, directory: Path) -> None:
    """Download the package `name` and extract it into `directory / "files"`, unless it is cached."""
    marker = directory / "complete"
    if marker.exists():
        return
    directory.mkdir(parents=True, exist_ok=True)
    if registry == "debian":
        subprocess.run(["apt-get", "download", "-qq", name], cwd=directory, check=True)
        subprocess.run(["dpkg-deb", "-x", next(directory.glob("*.deb")), directory / "files"], check=True)
    else:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--disable-pip-version-check"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "-d", directory, name], check=True)
        with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
            wheel.extractall(directory / "files")
    marker.touch()


def sample_files(source_directory: Path, output_directory: Path, seen_digests: set[bytes]) -> list[Path]:
    """Copy up to FILES_PER_PACKAGE_AND_SUFFIX distinct files of each suffix, in the order of a path hash."""
    paths = [path.relative_to(source_directory) for path in source_directory.rglob("*")]
    suffix_counts: Counter[str] = Counter()
    sampled_paths = []
    for path in sorted(paths, key=lambda path: hashlib.sha256(bytes(path)).digest()):
        source = source_directory / path
        target = output_directory / str(path).removesuffix(".gz")
        if source.is_symlink() or not source.is_file() or target.suffix in BINARY_SUFFIXES:
            continue
        if suffix_counts[target.suffix] >= FILES_PER_PACKAGE_AND_SUFFIX:
            continue
        content = gzip.decompress(source.read_bytes()) if path.suffix == ".gz" else source.read_bytes()
        digest = hashlib.sha256(content).digest()
        if not content or digest in seen_digests:
            continue
        seen_digests.add(digest)
        suffix_counts[target.suffix] += 1
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        sampled_paths.append(target)
    return sampled_paths


def collect_files(cache_directory: Path) -> list[Path]:
    """Return the sampled files of all packages."""
    seen_digests: set[bytes] = set()
    paths = []
    for registry, names in (("debian", DEBIAN_PACKAGES), ("pypi", PYPI_PACKAGES)):
        for name in names:
            directory = cache_directory / registry / name
            download_package(registry, name, directory)
            output_directory = cache_directory / "sample" / registry / name
            paths += sample_files(directory / "files", output_directory, seen_digests)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache-directory", type=Path, default=Path("/var/tmp/campuscrawl-false-alarms"))
    parser.add_argument("--download-only", action="store_true", help="fill the cache and scan nothing")
    parser.add_argument("--limit", type=int, help="scan only this many files, evenly spaced")
    arguments = parser.parse_args()
    paths = collect_files(arguments.cache_directory.resolve())
    print(f"{len(paths)} files:", dict(Counter(path.suffix for path in paths).most_common(40)))
    if len(paths) < MINIMUM_FILE_COUNT:
        sys.exit(f"expected at least {MINIMUM_FILE_COUNT} files, got {len(paths)}")
    if arguments.download_only:
        return
    if arguments.limit:
        paths = paths[:: max(1, len(paths) // arguments.limit)][: arguments.limit]
    findings = scan_files(paths, arguments.cache_directory)
    high_findings = [finding for finding in findings if finding["severity"] == "high"]
    for finding in high_findings:
        print(*(finding[key] for key in ("kind", "url", "location", "count", "sample")), sep="\t")
    print(f"Scanned files: {len(paths)}. Findings: {len(findings)}. High severity: {len(high_findings)}.")


if __name__ == "__main__":
    main()
