"""What the summarizer is asked and what it answers. This module imports nothing heavy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from asr.errors import Option, UsageError, bad_option
from asr.text import count_words
from asr.transcript import Json, Seconds, Sentence, Word

if TYPE_CHECKING:
    from summarize.models.tables import Tables

PAPER_METHODS = ("lte", "lte-rw", "key", "key-rw")
BASELINES = ("lead", "longest", "random", "lexrank")
METHODS = ("default", *PAPER_METHODS, *BASELINES)
PRESETS = ("default", "paper")
WORDS_A_MINUTE = 150  # for a length in minutes on text without times


@dataclass(frozen=True)
class Method:
    """How sentences are ranked. `grammars`, by language, and `ranker` are tables that the user trained."""

    name: str = "default"
    chapters: int | None = None
    focus: str | None = None
    device: str | None = None
    ranker: "Tables | None" = None
    grammars: Mapping[str, "Tables"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in METHODS:
            raise bad_option("method", self.name, f"choose one of {', '.join(METHODS)}")
        if self.chapters is not None and self.chapters < 1:
            raise bad_option("chapters", self.chapters, "give 1 or more")
        if self.focus is not None and not count_words(self.focus):
            raise UsageError(Option("focus"), ": give a topic in words")
        if self.focus and self.name not in ("default", "lte-rw", "key-rw"):
            raise UsageError(Option("focus"), " starts the walk, and ", Option("method"), f" {self.name} has none")


@dataclass(frozen=True)
class Length:
    """How much of each lecture its summary holds: one of these three, or a tenth."""

    ratio: float | None = None
    words: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise UsageError("give only one of ", Option("ratio"), ", ", Option("words"), " and ", Option("minutes"))
        for name, value in given.items():
            if not 0 < value < math.inf or (name == "ratio" and value > 1):
                raise bad_option(name, value, "give a number above 0" + ", up to 1" * (name == "ratio"))

    def cut(
        self, sentences: Sequence[Sentence], order: Sequence[int], counts: Sequence[int] | None = None
    ) -> list[int]:
        """The best sentences that come nearest the length, best first. One that would overshoot is passed over."""
        sizes: Sequence[float] = counts or [count_words(sentence.text) for sentence in sentences]
        if self.minutes:
            sizes = [_seconds(sentence, size) / 60 for sentence, size in zip(sentences, sizes)]
        budget = self.minutes or self.words or (self.ratio or 0.1) * sum(sizes)
        if budget >= sum(sizes):
            return list(order)
        chosen, room, misses = [], budget, 0
        for i in order:
            if 0 < sizes[i] <= room + (0.02 * budget if self.words is None else 0):
                chosen.append(i)
                room -= sizes[i]
            elif (misses := misses + 1) > max(5, min(len(order) // 4, 3 * len(chosen) + 10)):
                break  # what is further down would only be padding
        return chosen or list(order[:1])


def _seconds(sentence: Sentence, words: float) -> Seconds:
    return (
        60 * words / WORDS_A_MINUTE if sentence.start is None or sentence.end is None else sentence.end - sentence.start
    )


@dataclass(frozen=True)
class KeyTerm:
    term: str
    score: float
    sentences: Sequence[int] = ()  # where it is said,
    times: Sequence[Seconds] = ()  # and when, if the lecture has times


@dataclass(frozen=True)
class CourseTerm:
    term: str
    score: float
    explained: tuple[int, int]  # the lecture and sentence that first explain it
    uses: Sequence[tuple[int, KeyTerm]]  # in each lecture that has it


@dataclass(frozen=True)
class Chapter:
    first_sentence: int
    title: str
    key_terms: Sequence[KeyTerm]
    start: Seconds | None = None  # a time that the user gave it, where that isn't its first sentence's


@dataclass(frozen=True)
class FixedChapter:
    """A chapter that the user set. Without a title of theirs it gets the usual kind."""

    first_sentence: int
    title: str | None
    start: Seconds | None


@dataclass(frozen=True)
class Line:
    """A sentence of the summary. A compressed one has the spans of the text that it keeps, and their words."""

    sentence: int
    text: str
    kept: Sequence[tuple[int, int]] | None = None
    words: Sequence[Word] = ()


@dataclass(frozen=True)
class Ranking:
    """All that is known of a lecture before a length is chosen."""

    chapters: Sequence[Chapter] = ()
    key_terms: Sequence[KeyTerm] = ()
    order: Sequence[int] = ()  # sentences, as they enter the summary
    importance: Sequence[float] = ()  # for each sentence, from 0 to 1

    def spans(self, sentences: int) -> list[tuple[Chapter, range]]:
        """Each chapter with its sentences, in a lecture of so many."""
        ends = [*(chapter.first_sentence for chapter in self.chapters[1:]), sentences]
        return [(chapter, range(chapter.first_sentence, end)) for chapter, end in zip(self.chapters, ends)]


@dataclass(frozen=True)
class Topic:
    title: str
    shares: Sequence[float]  # of each lecture


@dataclass(frozen=True)
class CourseRanking:
    lectures: Sequence[Ranking]
    key_terms: Sequence[CourseTerm] = ()
    topics: Sequence[Topic] = ()

    @classmethod
    def from_json(cls, data: Json) -> "CourseRanking":
        def terms(items: list[Json]) -> list[KeyTerm]:
            return [KeyTerm(**item) for item in items]

        def lecture(item: Json) -> Ranking:
            chapters = [Chapter(**c | {"key_terms": terms(c["key_terms"])}) for c in item["chapters"]]
            return Ranking(chapters, terms(item["key_terms"]), item["order"], item["importance"])

        course = [
            CourseTerm(**t | {"uses": [(at, KeyTerm(**use)) for at, use in t["uses"]]}) for t in data["key_terms"]
        ]
        return cls(list(map(lecture, data["lectures"])), course, [Topic(**topic) for topic in data["topics"]])
