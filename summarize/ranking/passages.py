"""Choosing the passages of a lecture's summary and of its overview. A passage is a range of sentences."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asr.text import count_words
from summarize.arrays import unit_rows
from summarize.models.sequence import MAX_SPAN_ROWS, span_sums
from summarize.ranking.predictions import Predictions
from summarize.retrieval.matching import content_stems

MAX_PASSAGE_WORDS = 110  # in English words, as are the other lengths; a single sentence may be longer
MIN_PASSAGE_WORDS = 7  # a shorter one would be taken only to fill the last of a summary
# In a short lecture a passage has at most this share of the words, so that one doesn't fill the summary.
MAX_PASSAGE_SHARE, SHORT_PASSAGE_WORDS = 0.1, 30  # a passage of the latter length is always allowed
# Added to each passage's cost, so that very short ones aren't favoured:
PASSAGE_OVERHEAD_WORDS, OVERVIEW_OVERHEAD_WORDS = 16, 3
REDUNDANCY_START, REDUNDANCY_FULL = 0.3, 1.0  # between these cosines to a chosen passage, the value falls to 0
UNCOVERED_CHAPTER_FACTOR = 1.2  # for a passage whose chapter has none in the summary yet
OVERVIEW_WORDS = 80
_OVERVIEW_CANDIDATES = 80  # passages
_MAX_PASSAGES_COMPARED = 400  # only the best so many count as making another redundant
_CHOSEN_WORDS_SHARE = 0.5  # of a lecture; beyond it, single sentences are taken by score


class LectureSentences(NamedTuple):
    """What the choice of passages knows of each sentence, beside the model's predictions."""

    words: np.ndarray  # in English words
    vectors: np.ndarray
    chapter: np.ndarray
    factors: np.ndarray  # priors, up to 1; a passage's merit is multiplied by the lowest of its sentences'
    can_end: np.ndarray  # false for a question or a listener's remark, which needs what follows it
    focus: np.ndarray | None = None  # how near it is to the topic that the user asked for


def contained_sums(span_values: np.ndarray) -> np.ndarray:
    """[i, k]: the sum of the values of all spans that lie within the span from i to i + k."""
    from_start = np.pad(span_values.cumsum(1), ((0, MAX_SPAN_ROWS), (0, 0)))
    sums = np.zeros_like(span_values)
    for shift in range(MAX_SPAN_ROWS):
        sums[:, shift:] += from_start[shift : shift + len(sums), : MAX_SPAN_ROWS - shift]
    return sums


def _readability(sentences: LectureSentences, predictions: Predictions) -> np.ndarray:
    """[i, k]: a factor that is low for a span that opens or ends in the middle of things, or holds chatter."""
    words = sentences.words + 1
    span_words = span_sums(words)
    last = np.add.outer(np.arange(len(words)), np.arange(MAX_SPAN_ROWS))
    fits = (last < len(words)) & ((span_words <= MAX_PASSAGE_WORDS) | (np.arange(MAX_SPAN_ROWS) == 0))
    on_subject = span_sums(words * (1 - predictions.chatter)) / span_words
    prior = np.minimum.accumulate(sentences.factors.take(last, mode="clip"), 1)
    ends_well = np.where(sentences.can_end.take(last, mode="clip"), 1, 0.2)
    return fits * on_subject * prior * ends_well * predictions.stands_alone()


def _select(merit: np.ndarray, sentences: LectureSentences, max_words: float) -> list[range]:
    """Take spans that don't overlap, greedily by their `merit`, discounted for likeness to those already taken."""
    weights = np.sqrt(sentences.words, dtype=np.float32)[:, None]
    centred = weights * (sentences.vectors - sentences.vectors.mean(0, np.float32))
    heap = [(-merit[i, k] * UNCOVERED_CHAPTER_FACTOR, i, k) for i, k in np.argwhere(merit > 0).tolist()]
    heapq.heapify(heap)
    is_taken = np.zeros(len(merit), bool)
    covered_chapters = set[int]()
    chosen: list[range] = []
    chosen_vectors = np.zeros((_MAX_PASSAGES_COMPARED, centred.shape[1]), np.float32)
    # Merits only fall as passages are taken, so those in the heap are upper bounds, and only the top needs updating.
    while heap and max_words > 0:
        negated_bound, first, extent = heapq.heappop(heap)
        span = slice(first, first + extent + 1)
        if is_taken[span].any():
            continue
        vector = unit_rows(centred[span].sum(0))
        likeness = (chosen_vectors[: len(chosen) + 1] @ vector).max()
        novelty = min(1.0, max(0.01, (REDUNDANCY_FULL - likeness) / (REDUNDANCY_FULL - REDUNDANCY_START)))
        current = (
            merit[first, extent]
            * novelty
            * (1 if sentences.chapter[first] in covered_chapters else UNCOVERED_CHAPTER_FACTOR)
        )
        if current < -negated_bound and heap and current < -heap[0][0]:
            heapq.heappush(heap, (-current, first, extent))
            continue
        if len(chosen) < _MAX_PASSAGES_COMPARED:
            chosen_vectors[len(chosen)] = vector
        chosen.append(range(span.start, span.stop))
        is_taken[span] = True
        covered_chapters.add(sentences.chapter[first])
        max_words -= sentences.words[span].sum()
    return chosen


def sentence_scores(sentences: LectureSentences, predictions: Predictions) -> np.ndarray:
    """Each sentence's worth on its own."""
    return predictions.in_point * sentences.factors * (1 if sentences.focus is None else sentences.focus)


def summary_passages(sentences: LectureSentences, predictions: Predictions) -> list[range]:
    """All of a lecture's sentences as passages, in the order in which a growing summary takes them.

    A passage's merit is the number of points that it is expected to state in full, for each of its words.
    """
    expected_points = 1 - np.exp(-contained_sums(predictions.point))
    if sentences.focus is not None:
        words = sentences.words + 1
        expected_points = np.sqrt(expected_points) * span_sums(sentences.focus * words) / span_sums(words)
    merit = (
        expected_points * _readability(sentences, predictions) / (span_sums(sentences.words) + PASSAGE_OVERHEAD_WORDS)
    )
    last_chapter = sentences.chapter.take(np.add.outer(np.arange(len(merit)), np.arange(MAX_SPAN_ROWS)), mode="clip")
    merit *= last_chapter == sentences.chapter[:, None]
    max_words = max(SHORT_PASSAGE_WORDS, MAX_PASSAGE_SHARE * sentences.words.sum())
    merit[:, 1:] *= span_sums(sentences.words)[:, 1:] <= max_words
    merit *= span_sums(sentences.words) >= MIN_PASSAGE_WORDS
    chosen = _select(merit, sentences, _CHOSEN_WORDS_SHARE * sentences.words.sum())
    taken = {i for passage in chosen for i in passage}
    by_score = np.argsort(-sentence_scores(sentences, predictions), kind="stable").tolist()
    return chosen + [range(i, i + 1) for i in by_score if i not in taken]


def overview_sentences(sentences: LectureSentences, predictions: Predictions, texts: Sequence[str]) -> list[int]:
    """The sentences, in spoken order, that best say what the lecture is about, within `OVERVIEW_WORDS` words.

    Passages are taken greedily, each discounted for the words that it shares with those already taken.
    """
    word_counts = np.array(list(map(count_words, texts)))
    span_words = span_sums(word_counts)
    abstract_share = span_sums(predictions.abstract_share * word_counts) / (span_words + OVERVIEW_OVERHEAD_WORDS)
    # Announcing the topic is what an overview does, though the summary counts it as chatter.
    readable = _readability(sentences, predictions._replace(chatter=predictions.chatter / 2))
    merit = (
        np.sqrt(predictions.overview)
        * abstract_share**2
        * readable
        * (span_sums(sentences.words) >= MIN_PASSAGE_WORDS)
        * (span_words <= OVERVIEW_WORDS)
    )
    best = np.unravel_index(np.argsort(-merit, None, kind="stable")[:_OVERVIEW_CANDIDATES], merit.shape)
    merits = {range(i, i + k + 1): merit[i, k] for i, k in zip(*best) if merit[i, k] > 0}
    stems = {passage: set(content_stems(" ".join(texts[i] for i in passage))) for passage in merits}
    chosen, covered = set[int](), set[str]()
    while fitting := [x for x in merits if chosen.isdisjoint(x) and word_counts[[*chosen, *x]].sum() <= OVERVIEW_WORDS]:
        passage = max(fitting, key=lambda x: merits[x] * (len(stems[x] - covered) / max(1, len(stems[x]))) ** 2)
        chosen.update(passage)
        covered |= stems[passage]
    return sorted(chosen)
