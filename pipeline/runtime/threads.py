"""How many cores a run may use."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from asr.threads import limit_torch_threads

_BLAS_LIMIT_LOCK = threading.RLock()  # the limit is process-wide, so overlapping runs take turns


def cores(threads: int | None = None) -> int:
    """`threads` if given, or else the cores that this process may use, within a container's CPU quota."""
    import joblib

    return threads or joblib.cpu_count()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Limit torch and BLAS to `cores(threads)` threads. By default they start one for each core of the host."""
    if (limit := cores(threads)) >= (os.cpu_count() or 1):
        yield
        return
    from threadpoolctl import threadpool_limits

    with _BLAS_LIMIT_LOCK, limit_torch_threads(limit), threadpool_limits(limit, "blas"):
        yield
