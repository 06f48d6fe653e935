"""The summarizer's options and result records. This module imports neither numpy nor torch, so it loads quickly."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from asr.errors import Option, UsageError, bad_option
from asr.text import count_words
from asr.transcript import Json, Seconds, Sentence, Word

if TYPE_CHECKING:
    from summarize.models.tables import Tables

PAPER_METHODS = ("lte", "lte-rw", "key", "key-rw")  # of Chen et al. 2011; "-rw" adds the random walk
BASELINES = ("lead", "longest", "random", "lexrank")
METHODS = ("default", *PAPER_METHODS, *BASELINES)
PRESETS = ("default", "paper")  # of the weights for sentence compression
TYPICAL_WORDS_PER_MINUTE = 150  # for a length in minutes on text without times
DEFAULT_SUMMARY_RATIO = 0.1
MAX_OVERSHOOT_SHARE = 0.02  # of a summary's length, unless that is given in words


@dataclass(frozen=True)
class Method:
    """How a course is analysed and its sentences are ranked."""

    name: str = "default"  # one of `METHODS`
    chapters: int | None = None  # how many each lecture gets; None lets the segmenter decide
    focus: str | None = None  # a topic that the summary should favour
    device: str | None = None  # for the topic model
    ranker: "Tables | None" = None  # a key-term ranker that the user trained
    grammars: Mapping[str, "Tables"] = field(default_factory=dict)  # that the user trained, by language code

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
    """The length of each lecture's summary. At most one field may be set; with none, it is a tenth of the words."""

    ratio: float | None = None  # a share of the lecture's words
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
        """Take sentences from `order` until the length is reached, and return their indexes, best first.

        A sentence that doesn't fit is skipped; if none fits, the best is taken anyway. `counts` has the sentences' word
        counts, if they are already known.
        """
        sizes: Sequence[float] = counts or [count_words(sentence.text) for sentence in sentences]
        if self.minutes:
            sizes = [_duration(sentence, size) / 60 for sentence, size in zip(sentences, sizes)]
        budget = self.minutes or self.words or (self.ratio or DEFAULT_SUMMARY_RATIO) * sum(sizes)
        if budget >= sum(sizes):
            return list(order)
        tolerance = MAX_OVERSHOOT_SHARE * budget if self.words is None else 0
        chosen = []
        remaining = budget
        skipped = 0
        for i in order:
            if 0 < sizes[i] <= remaining + tolerance:
                chosen.append(i)
                remaining -= sizes[i]
            elif (skipped := skipped + 1) > max(5, min(len(order) // 4, 3 * len(chosen) + 10)):
                break  # a sentence ranked this low would be taken only because it is short
        return chosen or list(order[:1])


def _duration(sentence: Sentence, words: float) -> Seconds:
    """How long a sentence lasts, estimated from its word count if it has no times."""
    if sentence.start is None or sentence.end is None:
        return 60 * words / TYPICAL_WORDS_PER_MINUTE
    return sentence.end - sentence.start


@dataclass(frozen=True)
class KeyTerm:
    """A key word or phrase of a lecture or a chapter, with its occurrences there."""

    term: str  # in its most frequent spelling
    score: float  # from 0 to 1, higher for a better term; comparable only within one list
    sentences: Sequence[int] = ()  # the indexes, in the lecture, of the sentences that contain it
    times: Sequence[Seconds] = ()  # when each occurrence starts; empty if the lecture has no times


@dataclass(frozen=True)
class CourseTerm:
    """A key word or phrase of a whole course."""

    term: str
    score: float  # from 0 to 1
    explained: tuple[int, int]  # the indexes of the lecture and of its sentence that first explain it
    uses: Sequence[tuple[int, KeyTerm]]  # for each lecture that has it: the lecture's index, and the occurrences


@dataclass(frozen=True)
class Chapter:
    """A part of a lecture on one topic. It runs to the next chapter's first sentence, or to the lecture's end."""

    first_sentence: int  # an index into the lecture's sentences
    title: str  # the user's, or else made of its best key terms
    key_terms: Sequence[KeyTerm]  # best first
    start: Seconds | None = None  # None means when its first sentence starts; the user may have set another time


@dataclass(frozen=True)
class FixedChapter:
    """A chapter that the user set. The fields are as in `Chapter`."""

    first_sentence: int
    title: str | None  # None to make one from its key terms
    start: Seconds | None


@dataclass(frozen=True)
class Line:
    """A sentence of the summary, whole or compressed."""

    sentence: int  # an index into the lecture's sentences
    text: str  # as the summary shows it
    kept: Sequence[tuple[int, int]] | None = None  # if compressed: the original's kept (begin, end) character ranges
    words: Sequence[Word] = ()  # if compressed: the kept words, where the transcript has word times


@dataclass(frozen=True)
class Ranking:
    """A lecture's chapters, key terms and ranked sentences. None of them depends on the summary's length.

    `order` and `importance` are empty in notes read back from a lecture's JSON, which doesn't hold them.
    """

    chapters: Sequence[Chapter] = ()  # in spoken order
    key_terms: Sequence[KeyTerm] = ()  # best first
    order: Sequence[int] = ()  # sentence indexes, in the order in which a growing summary takes them
    importance: Sequence[float] = ()  # for each sentence, its score relative to the lecture's best, from 0 to 1

    def spans(self, sentences: int) -> list[tuple[Chapter, range]]:
        """Pair each chapter with its range of sentence indexes. `sentences` is how many the lecture has."""
        ends = [*(chapter.first_sentence for chapter in self.chapters[1:]), sentences]
        return [(chapter, range(chapter.first_sentence, end)) for chapter, end in zip(self.chapters, ends)]


@dataclass(frozen=True)
class Topic:
    """One of the main PLSA topics of a course."""

    title: str
    shares: Sequence[float]  # for each lecture, the share of its terms that belongs to this topic


@dataclass(frozen=True)
class CourseRanking:
    """Each lecture's `Ranking`, and the key terms and topics of the whole course."""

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

        course_terms = [
            CourseTerm(**term | {"uses": [(number, KeyTerm(**use)) for number, use in term["uses"]]})
            for term in data["key_terms"]
        ]
        return cls(list(map(lecture, data["lectures"])), course_terms, [Topic(**topic) for topic in data["topics"]])
