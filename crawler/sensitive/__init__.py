"""Detection and masking of sensitive values."""

from campuscrawl.sensitive.detector import Hit, ValueDetector
from campuscrawl.sensitive.results import Detection, ScanResult
from campuscrawl.sensitive.scanner import SensitiveDataScanner
from campuscrawl.sensitive.text import Text

__all__ = ["Detection", "Hit", "ScanResult", "SensitiveDataScanner", "Text", "ValueDetector"]
