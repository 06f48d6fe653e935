"""Explaining errors to the user, and keeping one input's error from ending the run."""

import errno
import logging
import os
import sqlite3
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from asr.errors import Cancelled, UsageError, UserFacingError, cause

log = logging.getLogger("lecsum")
_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def ends_the_run(error: BaseException) -> bool:
    """Whether the error must stop the run, because it was cancelled or the next input would fail too."""
    return (
        isinstance(error, UsageError | Cancelled | sqlite3.Error | InterruptedError)
        or getattr(error, "errno", None) in _NO_SPACE_ERRNOS
    )


def _clear_damaged_kernels(error: BaseException) -> bool:
    """If numba raised the error while loading cached code, delete the cached code and return True.

    The damaged folder may be ours or a library's. Our other ones go too, since what damaged one may have reached all.
    Numba compiles the code again on the next run.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == "numba.core.caching" and frame.f_code.co_name == "load_overload":
            packages = [Path(__file__).parents[2] / name for name in ("asr", "summarize")]
            ours = [Path(chosen)] if (chosen := os.environ.get("NUMBA_CACHE_DIR")) else packages
            folders = [frame.f_locals["self"].cache_path, *ours]
            with suppress(OSError):
                for file in [file for folder in folders for file in Path(folder).rglob("*.nb[ic]")]:
                    file.unlink(missing_ok=True)
                return True
    return False


def explain(error: BaseException) -> str:
    """Describe an error in one line. An unexpected one is named as a fault in lecsum, and its traceback is logged."""
    if isinstance(error, UserFacingError):
        return str(error)
    log.debug("%r", error, exc_info=error)
    if _clear_damaged_kernels(error):
        return "numba's cache of compiled code was damaged, and has been cleared; run the command again"
    if isinstance(error, OSError | MemoryError | sqlite3.Error):
        return cause(error)
    return f"a fault in lecsum, not in the input ({type(error).__name__}: {cause(error)}); the verbose log shows where"


@contextmanager
def catch_input_errors(fail: Callable[[str], None], prefix: str = "") -> Iterator[None]:
    """Catch an error in the block, unless it `ends_the_run`, and call `fail` with `prefix` and its explanation."""
    try:
        yield
    except Exception as error:
        if ends_the_run(error):
            raise
        fail(prefix + explain(error))
