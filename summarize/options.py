"""What the summarizer is asked. This module imports nothing heavy."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from asr.errors import Option, UsageError, bad_option
from asr.text import count_words
from asr.transcript import Seconds, Sentence

if TYPE_CHECKING:
    from summarize.models.tables import Tables

PAPER_METHODS = ("lte", "lte-rw", "key", "key-rw")  # of Chen et al. 2011; "-rw" adds the random walk
BASELINES = ("lead", "longest", "random", "lexrank")
METHODS = ("default", *PAPER_METHODS, *BASELINES)
PRESETS = ("default", "paper")  # of the weights for sentence compression
TYPICAL_WORDS_PER_MINUTE = 150  # for a length in minutes on text without times
DEFAULT_SUMMARY_RATIO = 0.1
MIN_DEFAULT_LINES = 5  # when no length is given
MAX_OVERSHOOT_SHARE = 0.02  # of a summary's length, unless that is given in words


@dataclass(frozen=True)
class RankingOptions:
    """How a course is analysed and its sentences are ranked."""

    method: str = "default"  # one of `METHODS`
    chapters: int | None = None  # how many each lecture gets; None lets the segmenter decide
    focus: str | None = None  # a topic that the summary should favour
    device: str | None = None  # for the topic model
    ranker: "Tables | None" = None  # a key-term ranker that the user trained
    grammars: Mapping[str, "Tables"] = field(default_factory=dict)  # that the user trained, by language code

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise bad_option("method", self.method, f"choose one of {', '.join(METHODS)}")
        if self.chapters is not None and self.chapters < 1:
            raise bad_option("chapters", self.chapters, "give 1 or more")
        if self.focus is not None and not count_words(self.focus):
            raise UsageError(Option("focus"), ": give a topic in words")
        if self.focus and self.method not in ("default", "lte-rw", "key-rw"):
            raise UsageError(Option("focus"), " needs a method with a random walk: default, lte-rw or key-rw")


@dataclass(frozen=True)
class Length:
    """The length of each lecture's summary. At most one field may be set; with none, it is a tenth of the words,
    and at least `MIN_DEFAULT_LINES` sentences.
    """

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
        self, sentences: Sequence[Sentence], passages: Sequence[Sequence[int]], counts: Sequence[int] | None = None
    ) -> list[int]:
        """Take whole passages in turn until the length is reached, and return their sentences' indexes, best first.

        A passage that doesn't fit is skipped; if none fits, the best is taken anyway. `counts` has the sentences' word
        counts, if they are already known.
        """
        sizes: Sequence[float] = counts or [count_words(sentence.text) for sentence in sentences]
        if self.minutes:
            sizes = [_duration(sentence, size) / 60 for sentence, size in zip(sentences, sizes)]
        budget = self.minutes or self.words or (self.ratio or DEFAULT_SUMMARY_RATIO) * sum(sizes)
        if budget >= sum(sizes):
            return [i for passage in passages for i in passage]
        tolerance = MAX_OVERSHOOT_SHARE * budget if self.words is None else 0
        min_lines = MIN_DEFAULT_LINES if self == Length() else 0
        chosen: list[int] = []
        remaining = budget
        skipped = 0
        for passage in passages:
            size = sum(sizes[i] for i in passage)
            if size > 0 and (size <= remaining + tolerance or len(chosen) < min_lines):
                chosen += passage
                remaining -= size
            elif (skipped := skipped + 1) > _max_skips(len(passages), len(chosen)):
                break  # a passage ranked this low would be taken only because it is short
        return chosen or list(passages[0])


def _max_skips(sentences: int, chosen: int) -> int:
    """How many overlong sentences a summary may pass over: more as it grows, up to a quarter of the lecture."""
    return max(5, min(sentences // 4, 3 * chosen + 10))


def _duration(sentence: Sentence, words: float) -> Seconds:
    """How long a sentence lasts, estimated from its word count if it has no times."""
    if sentence.start is None or sentence.end is None:
        return 60 * words / TYPICAL_WORDS_PER_MINUTE
    return sentence.end - sentence.start
