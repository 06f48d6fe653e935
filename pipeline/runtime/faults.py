"""Telling the user what went wrong, and whose fault it was."""

import errno
import logging
import sqlite3
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from asr.errors import Cancelled, UsageError, UserFacingError, cause

log = logging.getLogger("lecsum")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def ends_the_run(error: BaseException) -> bool:
    """Whether the next input would fare no better."""
    return (
        isinstance(error, UsageError | Cancelled | sqlite3.Error | InterruptedError)
        or getattr(error, "errno", None) in _NO_ROOM
    )


def _clear_damaged_kernels(error: BaseException) -> bool:
    """If numba failed while loading compiled code, ours or a library's, delete that folder's, which it makes again."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == "numba.core.caching" and frame.f_code.co_name == "load_overload":
            with suppress(OSError):
                for file in Path(frame.f_locals["self"].cache_path).glob("*.nb[ic]"):
                    file.unlink(missing_ok=True)
                return True
    return False


def explain(error: BaseException) -> str:
    """One line. An exception that we didn't expect is our fault, and its traceback goes to the log."""
    if isinstance(error, UserFacingError):
        return str(error)
    log.debug("%r", error, exc_info=error)
    if _clear_damaged_kernels(error):
        return "numba's cache of compiled code was damaged, and has been cleared; run the command again"
    if isinstance(error, OSError | MemoryError | sqlite3.Error):
        return cause(error)
    return f"a fault in lecsum, not in the input ({type(error).__name__}: {cause(error)}); the verbose log shows where"


@contextmanager
def contained(fail: Callable[[str], None], context: str = "") -> Iterator[None]:
    """A fault in the block is explained to `fail`, after `context`, and the run goes on if it can."""
    try:
        yield
    except Exception as error:
        if ends_the_run(error):
            raise
        fail(context + explain(error))
