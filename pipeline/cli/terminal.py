"""Showing progress and errors on stderr, and choosing a command's exit status."""

import logging
import re
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich import progress as bars
from rich.console import Console

from asr.errors import UsageError, UserFacingError
from pipeline.cli.options import as_flag
from pipeline.progress import INTERRUPTED, Progress, Report
from pipeline.runtime.faults import explain

_LONG_STAGE_SECONDS = 10  # without a terminal, a stage's progress is printed only once it has run this long


def printable(text: str) -> str:
    """Replace control characters by spaces, so that a name or a transcript can't send the terminal escape sequences."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text.encode(errors="backslashreplace").decode())


class Terminal(Progress):
    """Shows a progress bar with the time remaining or, if stderr is no terminal, a line per tenth of a long stage."""

    def __init__(self) -> None:
        console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeRemainingColumn(),
        )
        self.bar = bars.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=600
        )
        self._task = self.bar.add_task("Starting", total=None)
        self._logged_tenths = 0

    def say(self, message: str) -> None:
        self.bar.console.print(printable(message))

    def print(self, text: str) -> None:
        """Stop the progress bar, and print a result on stdout."""
        if not self.bar.disable:
            self.bar.stop()
        print(text)

    def stage(self, name: str) -> None:
        self.bar.remove_task(self._task)
        self._task = self.bar.add_task(printable(name), total=None)
        self._logged_tenths = 0

    def advance(self, share: float) -> None:
        self.bar.update(self._task, completed=share, total=1)
        task = self.bar.tasks[0]
        tenths = int(10 * share)
        elapsed = task.elapsed or 0
        if self.bar.disable and self._logged_tenths < tenths < 10 and elapsed > _LONG_STAGE_SECONDS:
            self._logged_tenths = tenths
            self.say(f"{task.description}: {share:.0%}, about {elapsed * (1 - share) / share:.0f} s left")

    def finish(self, report: Report, output_kind: str) -> None:
        """Say how the run went, and exit with status 1 if an input failed. `output_kind` is "notes" or the like."""
        counts = Counter[str](outcome.status for outcome in report.outcomes)
        counts.update({"gone": len(report.gone), "skipped": len(report.passed_over)})
        statuses = "done", "reused", "failed", "gone", "skipped"
        tally = ", ".join(f"{counts[status]} {status}" for status in statuses if counts[status]) or "No inputs"
        if not report.outcomes or any(outcome.result for outcome in report.outcomes):
            hint = f"; open {report.front}" if report.front else ""
            self.say(f"{tally}. The {output_kind} are in {report.out}{hint}")
        else:
            self.say(f"{tally}. No {output_kind} were written; see {report.out / 'report.csv'}")
        if report.failed:
            raise SystemExit(1)


class _TerminalLogHandler(logging.Handler):
    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            self._terminal.say(line)


@contextmanager
def open_terminal(verbose: bool) -> Iterator[Terminal]:
    """Show lecsum's log on a `Terminal`, and turn an error in the block into one line and an exit status."""
    terminal = Terminal()
    handler = _TerminalLogHandler(terminal)
    log = logging.getLogger("lecsum")
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.WARNING)
    log.propagate = False
    try:
        with nullcontext() if terminal.bar.disable else terminal.bar:
            yield terminal
        return
    except BrokenPipeError:  # as when the output is piped into `head`
        raise
    except (OSError, sqlite3.Error, MemoryError) as error:
        message = f"stopped: {explain(error)}. Finished work is kept, and the same command carries on"
        status = 1
    except Exception as error:
        message = error.message(as_flag) if isinstance(error, UserFacingError) else explain(error)
        status = 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        message = "interrupted. Finished work is kept, and the same command carries on"
        status = INTERRUPTED
    finally:
        log.removeHandler(handler)
    print(f"lecsum: {printable(message)}", file=sys.stderr)
    raise SystemExit(status)
