"""How many cores a run may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def cores(threads: int | None = None) -> int:
    """`threads` if given, or else the cores that this process has, within a container's CPU quota."""
    import joblib

    return threads or joblib.cpu_count()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Keep torch and BLAS within `cores`. By themselves they start a thread for each of the host's."""
    if (limit := cores(threads)) >= (os.cpu_count() or 1):
        yield
        return
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(min(limit, before))
    try:
        with threadpool_limits(limit, "blas"):
            yield
    finally:
        torch.set_num_threads(before)
