"""Process-wide settings that hold only while a run needs them, also when runs overlap in threads."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, ParamSpec

P = ParamSpec("P")
# joblib, threadpoolctl and scikit-learn set these when they are imported, so that OpenMP runtimes can coexist.
_OPENMP_VARIABLES = {"KMP_DUPLICATE_LIB_OK": "True", "KMP_INIT_AT_FORK": "FALSE"}


def shared_by_threads(setting: Callable[P, AbstractContextManager[Any]]) -> Callable[P, AbstractContextManager[None]]:
    """Make a context manager safe to overlap: its first user applies the setting, and its last restores it."""
    lock, applied, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def shared(*args: P.args, **kwargs: P.kwargs) -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                applied.enter_context(setting(*args, **kwargs))
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    applied.close()

    return shared


@shared_by_threads
@contextmanager
def openmp_environment() -> Iterator[None]:
    """Set the variables that our dependencies would set for good, and remove them afterwards."""
    added = {name: value for name, value in _OPENMP_VARIABLES.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
