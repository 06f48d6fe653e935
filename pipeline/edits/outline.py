"""The user's chapters during a replay. Each is tied to a sentence, so it follows later edits of text and times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from asr.transcript import Seconds, Sentence
from pipeline.edits.records import ChapterEdit
from summarize.notes import FixedChapter


@dataclass
class _ChapterStart:
    sentence: int
    offset: Seconds | None  # from the sentence's start to the time that the user typed; None within the same second
    title: str | None = None
    positions: set[int] = field(default_factory=set)  # each `ChapterEdit.position` that has referred to this chapter

    def time(self, sentences: Sequence[Sentence]) -> Seconds:
        return round((sentences[self.sentence].start or 0) + (self.offset or 0), 3)


def _first_sentence(edit: ChapterEdit, sentences: Sequence[Sentence]) -> int | None:
    """The index of the chapter's first sentence, or None if its position is outside the transcript.

    For a timed edit, that is the sentence which starts nearest to it in whole seconds; of several, the longest.
    """
    if not edit.timed:
        return edit.position if 0 <= edit.position < len(sentences) else None
    if edit.position > max((s.end for s in sentences if s.end is not None), default=-1):
        return None

    def distance(number: int) -> tuple[float, int]:
        start = sentences[number].start
        return math.inf if start is None else abs(int(start) - edit.position), -len(sentences[number].text)

    return min(range(len(sentences)), key=distance) if edit.position else 0


class Outline:
    """The chapters that the edits replayed so far have set."""

    def __init__(self) -> None:
        self._starts: list[_ChapterStart] = []
        self._unplaced: dict[int, ChapterEdit] = {}  # by position

    @property
    def unplaced(self) -> list[ChapterEdit]:
        """The edits that couldn't be applied, of those in which the user gave a title."""
        return [edit for edit in self._unplaced.values() if edit.title]

    def renumber(self, first: int, end: int, count: int) -> None:
        """Update the sentence indexes, after the sentences from `first` to `end` were replaced by `count` others."""
        for start in self._starts:
            if start.sentence >= end and start.sentence:  # a chapter at the very beginning stays there
                start.sentence += count - (end - first)

    def _existing_chapter(self, edit: ChapterEdit, sentences: Sequence[Sentence]) -> _ChapterStart | None:
        """The chapter that is at the edit's position, or else one that an earlier edit referred to by that position."""
        starts = [start for start in self._starts if start.sentence < len(sentences)]
        at_position = (s for s in starts if edit.position == (int(s.time(sentences)) if edit.timed else s.sentence))
        return next(at_position, None) or next((start for start in starts if edit.position in start.positions), None)

    def apply(self, edit: ChapterEdit, sentences: Sequence[Sentence]) -> None:
        """Add, retitle or remove a chapter. A new one never displaces a chapter that the user has titled."""
        self._unplaced.pop(edit.position, None)
        start = self._existing_chapter(edit, sentences)
        if edit.removed:
            self._starts = [other for other in self._starts if other is not start]
            return
        if not start:
            number = _first_sentence(edit, sentences)
            if number is None or any(other.sentence == number and other.title for other in self._starts):
                self._unplaced[edit.position] = edit
                return
            sentence_start = sentences[number].start or 0
            has_offset = edit.timed and number > 0 and int(sentence_start) != edit.position
            start = _ChapterStart(number, edit.position - sentence_start if has_offset else None)
            self._starts = [*(other for other in self._starts if other.sentence != number), start]
        start.title = edit.title
        start.positions.add(edit.position)

    def chapters(self, sentences: Sequence[Sentence]) -> list[FixedChapter]:
        """The chapters in order, the first of them at sentence 0; empty if the user has set none.

        If deletions have left two chapters on one sentence, the one that was added later is kept.
        """
        by_sentence = {
            start.sentence: FixedChapter(
                start.sentence, start.title, None if start.offset is None else start.time(sentences)
            )
            for start in self._starts
            if start.sentence < len(sentences)
        }
        if by_sentence:
            by_sentence.setdefault(0, FixedChapter(0, None, None))
        return [by_sentence[number] for number in sorted(by_sentence)]
