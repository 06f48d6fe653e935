"""Reducing a run's memory and its time in garbage collection. No setting stays changed afterwards."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from pipeline.runtime.settings import shared_by_threads


def release_free_memory() -> None:
    """Have glibc return its free pages to the system. Otherwise each thread's arena keeps hundreds of MB."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@shared_by_threads
@contextmanager
def gc_paused() -> Iterator[None]:
    """Pause the cycle collector. A course is millions of small objects without cycles, which it would scan in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
