"""Telling the allocator and the cycle collector what a stage is like."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _tune_glibc(own_pages_from: int, spare: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, own_pages_from)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, spare)


@contextmanager
def freeing_at_once() -> Iterator[None]:
    """Have glibc give back freed blocks from the size of a window's samples up.

    Else each of our threads keeps its own, by the hundred MB. Smaller ones it must keep: the decoder reuses them.
    """
    _tune_glibc(1_400_000, 1 << 23)
    try:
        yield
    finally:
        _tune_glibc(1 << 25, 1 << 26)  # as high as glibc takes them by itself


@contextmanager
def gc_paused() -> Iterator[None]:
    """A course is millions of small objects and no cycles; the collector would walk them all again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
