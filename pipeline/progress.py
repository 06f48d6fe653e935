"""How a run reports to whoever started it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Status = Literal["done", "reused", "failed"]


class Progress:
    """Silent. Subclass it to hear from a run; its methods may be called from any thread."""

    def say(self, message: str) -> None:
        """A line for the user, such as why an input failed."""

    def stage(self, name: str) -> None:
        """A new piece of work starts."""

    def advance(self, share: float) -> None:
        """This share of the stage is done."""


@dataclass(frozen=True)
class Outcome:
    """What became of one input. "reused" means that no recognition or reading was needed."""

    input: Path
    status: Status
    note: str = ""  # why it failed, or what to know about it
    result: Path | None = None  # its JSON, or else its first output


@dataclass(frozen=True)
class Report:
    out: Path
    outcomes: list[Outcome]
    front: Path | None = None  # the page to open first

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]
