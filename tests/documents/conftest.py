import gzip
from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.reading import Reader


@pytest.fixture(scope="session")
def reader():
    with Reader(Config(Path())) as shared_reader:
        yield shared_reader


@pytest.fixture(scope="session")
def saved_files():
    """Return the content of each file that LibreOffice saved, by name."""
    paths = set(Path(__file__).with_name("saved").iterdir())
    return {
        path.name.removesuffix(".gz"): (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        for path in sorted(paths)
        if path.suffix != ".md"
    }
