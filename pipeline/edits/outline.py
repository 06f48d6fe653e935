"""The user's chapters during a replay. Each is tied to a sentence, and so follows later edits of text and times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from asr.transcript import Seconds, Sentence
from pipeline.edits.records import ChapterEdit
from summarize.notes import FixedChapter


@dataclass
class _Start:
    sentence: int
    lead: Seconds | None  # from the sentence's start to the time that the user typed, if that is another second
    title: str | None = None
    positions: set[int] = field(default_factory=set)  # by which edits have named it

    def time(self, sentences: Sequence[Sentence]) -> Seconds:
        return round((sentences[self.sentence].start or 0) + (self.lead or 0), 3)


def _first_sentence(edit: ChapterEdit, sentences: Sequence[Sentence]) -> int | None:
    """The sentence that starts in the chapter's second (the longest, if several do), or else nearest to it."""
    if not edit.timed:
        return edit.position if 0 <= edit.position < len(sentences) else None
    if edit.position > max((s.end for s in sentences if s.end is not None), default=-1):
        return None

    def distance(number: int) -> tuple[float, int]:
        start = sentences[number].start
        return math.inf if start is None else abs(int(start) - edit.position), -len(sentences[number].text)

    return min(range(len(sentences)), key=distance) if edit.position else 0


class Outline:
    def __init__(self) -> None:
        self._starts: list[_Start] = []
        self._unplaced: dict[int, ChapterEdit] = {}

    @property
    def unplaced(self) -> list[ChapterEdit]:
        return [edit for edit in self._unplaced.values() if edit.title]

    def follow(self, first: int, end: int, count: int) -> None:
        """The sentences from `first` to `end` have been replaced by `count` others."""
        for start in self._starts:
            if start.sentence >= end and start.sentence:
                start.sentence += count - (end - first)

    def _named(self, edit: ChapterEdit, sentences: Sequence[Sentence]) -> _Start | None:
        """The chapter that the edit means: by an earlier edit's position, or by the one that it shows now."""
        starts = [start for start in self._starts if start.sentence < len(sentences)]
        shown = (s for s in starts if edit.position == (int(s.time(sentences)) if edit.timed else s.sentence))
        return next(shown, None) or next((start for start in starts if edit.position in start.positions), None)

    def apply(self, edit: ChapterEdit, sentences: Sequence[Sentence]) -> None:
        self._unplaced.pop(edit.position, None)
        start = self._named(edit, sentences)
        if edit.removed:
            self._starts = [other for other in self._starts if other is not start]
            return
        if not start:
            number = _first_sentence(edit, sentences)
            if number is None or any(other.sentence == number and other.title for other in self._starts):
                self._unplaced[edit.position] = edit
                return
            heard = sentences[number].start or 0
            start = _Start(
                number, edit.position - heard if edit.timed and number and int(heard) != edit.position else None
            )
            self._starts = [*(other for other in self._starts if other.sentence != number), start]
        start.title = edit.title
        start.positions.add(edit.position)

    def chapters(self, sentences: Sequence[Sentence]) -> list[FixedChapter]:
        """Where deletions have put two on one sentence, the later one has it."""
        placed = {
            start.sentence: FixedChapter(
                start.sentence, start.title, None if start.lead is None else start.time(sentences)
            )
            for start in self._starts
            if start.sentence < len(sentences)
        }
        if placed:
            placed.setdefault(0, FixedChapter(0, None, None))
        return [placed[number] for number in sorted(placed)]
