from pathlib import Path

import pytest

from campuscrawl.config import Config
from campuscrawl.reading.document import Document, Part
from campuscrawl.sensitive import SensitiveDataScanner


@pytest.fixture(scope="session")
def scanner():
    return SensitiveDataScanner(Config(Path()), secret=b"test")


@pytest.fixture(scope="session")
def scan_text(scanner):
    return lambda text, **options: scanner.scan_document(Document("text", parts=[Part(text, **options)]))
