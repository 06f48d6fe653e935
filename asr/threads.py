"""Temporarily limiting torch's thread count."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _TorchThreads:
    """Called with a limit, gives a context manager that caps torch's thread count and restores it afterwards.

    Part of torch's setting is shared by all threads. So when contexts overlap, each restores the count from before the
    first of them, not the count that it saw on entry.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_contexts = 0
        self._original_count = 1

    @contextmanager
    def __call__(self, limit: int) -> Iterator[None]:
        import torch

        with self._lock:
            if not self._open_contexts:
                self._original_count = torch.get_num_threads()
            self._open_contexts += 1
            torch.set_num_threads(min(limit, self._original_count))
        try:
            yield
        finally:
            with self._lock:
                self._open_contexts -= 1
                torch.set_num_threads(self._original_count)


limit_torch_threads = _TorchThreads()
