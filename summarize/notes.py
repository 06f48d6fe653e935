"""The records that the summarizer returns. This module imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass

from asr.transcript import Json, Seconds, Word


@dataclass(frozen=True)
class Definition:
    """Where a lecturer says what a term means."""

    sentence: int  # the index, in the lecture, of its first sentence
    last_sentence: int
    text: str


@dataclass(frozen=True)
class KeyTerm:
    """A key word or phrase of a lecture or a chapter, with its occurrences there."""

    term: str  # in its most frequent spelling
    score: float  # from 0 to 1, higher for a better term; comparable only within one list
    sentences: Sequence[int] = ()  # the indexes, in the lecture, of the sentences that contain it
    times: Sequence[Seconds] = ()  # when each occurrence starts; empty if the lecture has no times
    definition: Definition | None = None  # only for a lecture's terms, and only if the lecture defines it

    @classmethod
    def from_json(cls, data: Json) -> "KeyTerm":
        definition = data.get("definition") and Definition(**data["definition"])
        return cls(data["term"], data.get("score", 0), data.get("sentences", ()), data.get("times", ()), definition)


@dataclass(frozen=True)
class CourseTerm:
    """A key word or phrase of a whole course."""

    term: str
    score: float  # from 0 to 1
    explained: tuple[int, int]  # the indexes of the lecture and of its sentence that first explain it
    uses: Sequence[tuple[int, KeyTerm]]  # for each lecture that has it: the lecture's index, and the occurrences

    @property
    def definition(self) -> Definition | None:
        """Its definition in the lecture that first explains it, if that has one."""
        return next(use.definition for lecture, use in self.uses if lecture == self.explained[0])


@dataclass(frozen=True)
class Chapter:
    """A part of a lecture on one topic. It runs to the next chapter's first sentence, or to the lecture's end."""

    first_sentence: int  # an index into the lecture's sentences
    title: str  # the user's, or else made of phrases that are said in it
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
    """A sentence of the summary, whole or shortened."""

    sentence: int  # an index into the lecture's sentences
    text: str  # as the summary shows it
    kept: Sequence[tuple[int, int]] | None = None  # if shortened: the original's kept (begin, end) character ranges
    words: Sequence[Word] = ()  # if shortened: the kept words, where the transcript has word times


@dataclass(frozen=True)
class Ranking:
    """A lecture's chapters, key terms and ranked sentences. None of them depends on the summary's length.

    `passages` and `importance` are empty in notes read back from a lecture's JSON, which doesn't hold them.
    """

    chapters: Sequence[Chapter] = ()  # in spoken order
    key_terms: Sequence[KeyTerm] = ()  # best first
    passages: Sequence[Sequence[int]] = ()  # runs of sentence indexes, in the order in which a summary takes them
    importance: Sequence[float] = ()  # for each sentence, its score relative to the lecture's best, from 0 to 1
    overview: Sequence[int] = ()  # the indexes of the sentences that say what the lecture is about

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
            return list(map(KeyTerm.from_json, items))

        def lecture(item: Json) -> Ranking:
            chapters = [Chapter(**c | {"key_terms": terms(c["key_terms"])}) for c in item["chapters"]]
            return Ranking(chapters, terms(item["key_terms"]), item["passages"], item["importance"], item["overview"])

        course_terms = [
            CourseTerm(**term | {"uses": [(number, KeyTerm.from_json(use)) for number, use in term["uses"]]})
            for term in data["key_terms"]
        ]
        return cls(list(map(lecture, data["lectures"])), course_terms, [Topic(**topic) for topic in data["topics"]])
