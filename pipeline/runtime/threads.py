"""How many cores a run may use, and stopping its threads."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import AbstractContextManager, contextmanager

from asr.threads import limit_torch_threads
from pipeline.runtime.settings import shared_by_threads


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
    with limit_torch_threads(limit), _limit_blas_threads(limit):
        yield


@shared_by_threads
def _limit_blas_threads(limit: int) -> AbstractContextManager[object]:
    from threadpoolctl import threadpool_limits

    return threadpool_limits(limit, "blas")


def shut_down(pool: Executor) -> None:
    """Drop a pool's queued work and wait for its threads, unless Ctrl-C is ending the program."""
    pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)
