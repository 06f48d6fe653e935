"""How a run reports to whoever started it."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal

from asr.errors import Cancelled

INTERRUPTED = 130  # the exit status after Ctrl-C
Status = Literal["done", "reused", "failed", "skipped", "gone"]


class Progress:
    """Silent. Subclass it to hear from a run; its methods may be called from any thread."""

    def say(self, message: str) -> None:
        """A line for the user, such as why an input failed."""

    def stage(self, name: str) -> None:
        """A new piece of work starts."""

    def advance(self, share: float) -> None:
        """This share of the stage is done."""


class RunMonitor:
    """A run's link to its caller: it passes progress on, and raises `Cancelled` at each step once asked to stop."""

    def __init__(self, progress: Progress | None, cancel: Event | None) -> None:
        self._progress = progress or Progress()
        self._cancel = cancel or Event()

    def check_cancelled(self) -> None:
        if self._cancel.is_set():
            raise Cancelled

    def say(self, message: str) -> None:
        self._progress.say(message)

    def stage(self, name: str) -> None:
        self._progress.stage(name)
        self.check_cancelled()

    def advance(self, share: float) -> None:
        self._progress.advance(share)
        self.check_cancelled()


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "reused" means that no recognition or reading was needed."""

    input: Path
    status: Status
    note: str = ""  # why it failed, or what to know about it
    result: Path | None = None  # its JSON, or else its first output


@dataclass(frozen=True)
class Report:
    """What a run of `summarize` or `transcribe` did."""

    out: Path  # the notes folder
    outcomes: list[Outcome]  # one for each input
    front: Path | None = None  # the page to open first
    passed_over: list[Outcome] = field(default_factory=list)  # files in the input folders that aren't lectures
    gone: list[Outcome] = field(default_factory=list)  # lectures that stay in the notes though their inputs are gone

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]
