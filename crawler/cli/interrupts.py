"""Ctrl-C without a traceback. This module loads before the handler is installed, so it imports little."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Exit with status 130 if SIGINT causes an exception, of whatever type a library converts it to."""
    is_interrupted = False

    def handle_interrupt(_signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        # An exception during an import may be swallowed, or crash a half-initialised extension module.
        if _is_importing(frame):
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:  # a shell's background job
        yield
        return
    signal.signal(signal.SIGINT, handle_interrupt)
    try:
        yield
    except (KeyboardInterrupt, Exception):
        if not is_interrupted:
            raise
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
