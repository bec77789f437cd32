"""A polite, distributed crawler on Scrapy that finds and masks leaked personal data."""

import os
import signal
import sys

# NumPy's unused BLAS threads would busy-wait for 0.1 s in every process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Scrapy installs its SIGINT handler only when the reactor starts, and this is our first code in its process.
# Until then no crawl state has changed, so the default action replaces KeyboardInterrupt and its traceback.
if (
    "scrapy.cmdline" in sys.modules
    and not {"crawl", "runspider"}.isdisjoint(sys.orig_argv)
    and signal.getsignal(signal.SIGINT) is signal.default_int_handler
):
    signal.signal(signal.SIGINT, signal.SIG_DFL)

__version__ = "0.2.0"
