"""A result of a search. This module imports nothing heavy."""

from dataclasses import dataclass

from asr.transcript import Seconds


@dataclass(frozen=True)
class Hit:
    """A passage that matches a query."""

    lecture: str  # its source, under its course's folder if there are several
    sentence: int  # the index of the sentence that matches best
    start: Seconds | None  # when that sentence is said, if the lecture has times
    text: str  # the passage around it
    score: float  # from 0 to 1
    speaker: str | None = None  # of the sentence that matches best
