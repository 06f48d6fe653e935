"""Setting torch's thread count for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _TorchThreads:
    """Part of torch's count is shared by all threads, so overlapping users must all restore the same value."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._original = 1

    @contextmanager
    def __call__(self, most: int) -> Iterator[None]:
        import torch

        with self._lock:
            if not self._users:
                self._original = torch.get_num_threads()
            self._users += 1
            torch.set_num_threads(min(most, self._original))
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                torch.set_num_threads(self._original)


limit_torch_threads = _TorchThreads()
