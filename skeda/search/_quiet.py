"""Keeping SciPy's MILP solver off stdout, where it prints whatever it is told."""

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STDOUT = 1


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what compiled code prints, unless another thread's output could be lost with it."""
    if threading.active_count() > 1 or sys.platform == "win32" or sys.__stdout__ is None:
        yield
        return
    flush = ctypes.CDLL(None).fflush
    flush(None)
    saved = os.dup(STDOUT)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), STDOUT)
        yield
    finally:
        flush(None)
        os.dup2(saved, STDOUT)
        os.close(saved)
