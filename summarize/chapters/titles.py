"""Titling chapters with phrases that were said in them.

One fitted network predicts which words a title would hold, and a second which phrases of those read as a heading.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from summarize.chapters.title_candidates import (
    TYPICAL_TITLE_WORDS,
    LectureWords,
    TitleRole,
    title_phrases,
    title_words,
)
from summarize.models.mlp import predict, sigmoid
from summarize.models.tables import Tables

MIN_WELL_FORMED_PROB = 0.7  # of a second phrase
SECOND_PHRASE_GAIN = 1.2  # a second phrase is added if it raises the expected F1 by this factor
MAX_TITLE_CONTENT_WORDS = 5  # in a title of two phrases
_SECOND_PHRASE_CHOICES = 12
MAX_OPENING_CHARACTERS = 40  # of the first sentence, which is the title of a chapter without nouns


class TitleModels(NamedTuple):
    words: Tables
    phrases: Tables


class _Phrase(NamedTuple):
    text: str
    lemmas: frozenset[int]  # of its content words
    has_connector: bool
    well_formed: float  # the probability


def lemma_probs(words: LectureWords, first: int, end: int, model: Tables) -> np.ndarray:
    """For each lemma of the lecture, its probability of being in the title of the sentences from `first` to `end`."""
    rows = title_words(words, first, end)
    probs = np.zeros(len(words.lemma_counts))
    probs[words.lemma[rows.token]] = sigmoid(predict(model, rows.features, rows.cues)[:, 0])
    return probs


def _best_phrases(words: LectureWords, first: int, end: int, probs: np.ndarray, model: Tables) -> Iterator[_Phrase]:
    rows = title_phrases(words, first, end, probs)
    # The second output, that it is a labelled heading, only helps the training.
    expected_f1, _, well_formed, informative = sigmoid(predict(model, rows.features, rows.cues)).T
    for row in np.argsort(-(expected_f1 * informative).round(6), kind="stable"):
        tokens = slice(rows.first[row], rows.last[row] + 1)
        is_content = words.role[tokens] >= TitleRole.MODIFIER
        lemmas = frozenset(words.lemma[tokens][is_content].tolist())
        yield _Phrase(words.surface(rows.first[row], rows.last[row]), lemmas, not is_content.all(), well_formed[row])


def _with_second_phrase(phrases: Sequence[_Phrase], probs: np.ndarray, joiner: str) -> _Phrase:
    """The best phrase, joined to another if a title would likely name both. One such as "A of B" stands alone."""

    def expected_f1(lemmas: frozenset[int]) -> float:
        return 2 * probs[list(lemmas)].sum() / (len(lemmas) + TYPICAL_TITLE_WORDS)

    best = phrases[0]
    for other in phrases[1:_SECOND_PHRASE_CHOICES] if not best.has_connector else ():
        both = best.lemmas | other.lemmas
        fits = not (other.has_connector or best.lemmas & other.lemmas) and len(both) <= MAX_TITLE_CONTENT_WORDS
        if (
            fits
            and other.well_formed > MIN_WELL_FORMED_PROB
            and expected_f1(both) > SECOND_PHRASE_GAIN * expected_f1(best.lemmas)
        ):
            return _Phrase(joiner.join([best.text, other.text]), both, True, other.well_formed)
    return best


def chapter_titles(words: LectureWords, starts: Sequence[int], models: TitleModels) -> list[str]:
    """A title for each chapter of a lecture, each unlike the earlier ones. `starts` has their first sentences."""
    titles = []
    used: list[frozenset[int]] = []
    for first, end in pairwise([*starts, len(words.offsets) - 1]):
        probs = lemma_probs(words, first, end, models.words)
        phrases = list(_best_phrases(words, first, end, probs, models.phrases))
        # A phrase may recur in a later title only as a part of it.
        options = (_with_second_phrase(phrases[i:], probs, words.writing.title_joiner) for i in range(len(phrases)))
        title = next((option for option in options if not any(option.lemmas <= earlier for earlier in used)), None)
        if title:
            used.append(title.lemmas)
        text = title.text if title else words.opening(first)[:MAX_OPENING_CHARACTERS]
        titles.append(text[:1].upper() + text[1:] if text.split(" ")[0].islower() else text)
    return titles
