"""Evaluation metrics, as plain functions on words and numbers. All are fractions, not percentages."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from asr.language.unicode import HAN
from summarize.arrays import find
from summarize.retrieval.matching import content_stems, stem, stems

ROUGE_KINDS = ("1", "2", "3", "L")
_BOUNDARY_TOLERANCE_WORDS = 100
_NGRAM_SHIFT_BITS = 21  # so that the three ids of a trigram fit in one int64


class Overlap(NamedTuple):
    """Precision, recall and F1 of a hypothesis against a reference."""

    precision: float
    recall: float
    f: float

    @classmethod
    def of(cls, shared: float, in_hypothesis: float, in_reference: float) -> "Overlap":
        """Compute the scores from counts of items. A score whose denominator is zero is 0."""
        return cls(
            precision=shared / (in_hypothesis or 1),
            recall=shared / (in_reference or 1),
            f=2 * shared / (in_hypothesis + in_reference or 1),
        )


class ErrorCount(NamedTuple):
    """The numerator and denominator of an error rate, kept apart so that they can be summed over documents."""

    wrong: int
    total: int  # units in the reference

    @property
    def rate(self) -> float | None:
        return self.wrong / self.total if self.total else None


def to_ids(*sequences: Iterable[Hashable]) -> list[list[int]]:
    """Replace each item by an integer id. Equal items get the same id in all the sequences."""
    ids: dict[Hashable, int] = {}
    return [[ids.setdefault(item, len(ids)) for item in sequence] for sequence in sequences]


def edits(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str, int, int]]:
    """The fewest edits that turn the reference into the hypothesis.

    Each is ("replace", "delete" or "insert", position in the reference, position in the hypothesis).
    """
    operations = Levenshtein.editops(*to_ids(reference, hypothesis), score_hint=len(reference) // 8)
    return [(operation.tag, operation.src_pos, operation.dest_pos) for operation in operations]


def alignment(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each hypothesis word, its position in the reference, and whether it is correct.

    An inserted word gets the position of the next reference word, or of the last if none follows.
    """
    positions = np.zeros(len(hypothesis), int)
    correct = np.zeros(len(hypothesis), bool)
    for chunk in Levenshtein.opcodes(*to_ids(reference, hypothesis), score_hint=len(reference) // 8):
        span = slice(chunk.dest_start, chunk.dest_end)
        positions[span] = chunk.src_start + np.arange(len(positions[span])) * (chunk.tag != "insert")
        correct[span] = chunk.tag == "equal"
    return positions.clip(max=max(0, len(reference) - 1)), correct


def error_counts(
    reference: Sequence[str], hypothesis: Sequence[str], terms: Iterable[str] = ()
) -> dict[str, ErrorCount]:
    """Count errors in five ways.

    "mixed" is over words and Han characters, "mandarin" over the Han characters alone, "english" over all other words,
    and "character" over characters. "key_terms" counts the reference's occurrences of `terms` in which a word is
    substituted or deleted.
    """
    operations = edits(reference, hypothesis)
    han_errors = sum(bool(HAN.match(hypothesis[j] if tag == "insert" else reference[i])) for tag, i, j in operations)
    han_total = sum(bool(HAN.match(word)) for word in reference)
    characters = "".join(reference)
    character_errors = Levenshtein.distance(characters, "".join(hypothesis), score_hint=len(characters) // 16)
    wrong_positions = {i for tag, i, _ in operations if tag != "insert"}
    reference_stems = tuple(map(stem, reference))
    term_stems = {stems(term) for term in terms}
    term_spans = [
        range(i, i + length)
        for length in {len(term) for term in term_stems if term}
        for i in range(len(reference_stems) - length + 1)
        if reference_stems[i : i + length] in term_stems
    ]
    return {
        "mixed": ErrorCount(len(operations), len(reference)),
        "mandarin": ErrorCount(han_errors, han_total),
        "english": ErrorCount(len(operations) - han_errors, len(reference) - han_total),
        "character": ErrorCount(character_errors, len(characters)),
        "key_terms": ErrorCount(sum(not wrong_positions.isdisjoint(span) for span in term_spans), len(term_spans)),
    }


class Rouge:
    """ROUGE against a document's reference summaries, with counts pooled over them (Chen et al. 2011, equation 16)."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self._word_ids: dict[str, int] = {}  # from 1; 0 stands for any word that no reference has
        self._references = [
            [self._word_ids.setdefault(word, len(self._word_ids) + 1) for word in words] for words in references
        ]
        self._reference_ngrams = {n: [self._count_ngrams(ids, n) for ids in self._references] for n in (1, 2, 3)}

    @staticmethod
    def _count_ngrams(word_ids: list[int], n: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct n-grams, each packed into one integer and sorted, and their counts."""
        ids = np.array(word_ids, np.int64)
        total = max(0, len(word_ids) - n + 1)
        ngrams = np.sum([ids[i : i + total] << _NGRAM_SHIFT_BITS * i for i in range(n)], 0)
        return np.unique(ngrams, return_counts=True)

    def of(self, hypothesis: Sequence[str], kinds: Iterable[str] = ROUGE_KINDS) -> dict[str, Overlap]:
        """Score a summary, given as its words, by each of these kinds of ROUGE."""
        word_ids = [self._word_ids.get(word, 0) for word in hypothesis]
        return {kind: self._rouge_l(word_ids) if kind == "L" else self._rouge_n(word_ids, int(kind)) for kind in kinds}

    def _rouge_l(self, hypothesis: list[int]) -> Overlap:
        shared = sum(LCSseq.similarity(reference, hypothesis) for reference in self._references)
        return Overlap.of(shared, len(self._references) * len(hypothesis), sum(map(len, self._references)))

    def _rouge_n(self, hypothesis: list[int], n: int) -> Overlap:
        ngrams, counts = self._count_ngrams(hypothesis, n)
        shared = in_references = 0
        for reference_ngrams, reference_counts in self._reference_ngrams[n]:
            if len(reference_ngrams):
                indices, present = find(reference_ngrams, ngrams)
                shared += int(np.minimum(reference_counts[indices] * present, counts).sum())
                in_references += int(reference_counts.sum())
        return Overlap.of(shared, len(self._references) * int(counts.sum()), in_references)


def hit_counts(
    sentence_of_word: np.ndarray, picks: Sequence[Sequence[int]], judged: Sequence[int] | None = None
) -> tuple[int, int]:
    """Count a summary's words that lie in picked sentences, and those that lie in judged ones. Hit is their ratio.

    Both counts are summed over the people who picked.

    Args:
        sentence_of_word: For each word of the summary, the index of its sentence.
        picks: The sentences that each person picked.
        judged: The sentences that they could pick from, if not all.
    """
    if judged is not None:
        sentence_of_word = sentence_of_word[np.isin(sentence_of_word, judged)]
    picked_words = sum(int(np.isin(sentence_of_word, picked).sum()) for picked in picks)
    return picked_words, len(sentence_of_word) * len(picks)


def term_overlap(reference: Iterable[str], hypothesis: Iterable[str]) -> Overlap:
    """Score a list of terms against the reference's. Terms match if their stems do."""
    reference_stems = {stems(term) for term in reference}
    hypothesis_stems = {stems(term) for term in hypothesis}
    return Overlap.of(len(reference_stems & hypothesis_stems), len(hypothesis_stems), len(reference_stems))


def points_stated(summary: Iterable[int], points: Sequence[Sequence[Sequence[int]]]) -> float:
    """The share of the points of which the summary holds a whole run. A run is its first and last sentence's index."""
    chosen = set(summary)
    return sum(any(chosen.issuperset(range(a, b + 1)) for a, b in runs) for runs in points) / len(points)


def content_f1(reference: str, hypothesis: str) -> float:
    """F1 of two texts' distinct stems, without stop words: a measure for titles and overviews."""
    wanted, given = set(content_stems(reference)), set(content_stems(hypothesis))
    return Overlap.of(len(wanted & given), len(given), len(wanted)).f


def boundary_f1(reference: Sequence[int], hypothesis: Sequence[int], sentence_words: Sequence[int]) -> float:
    """F1 of chapter starts, given as sentence indexes. Each is paired with the nearest free one within 100 words."""
    words_before = [0, *accumulate(sentence_words)]
    free = [words_before[start] for start in hypothesis]
    for position in (words_before[start] for start in reference):
        nearest = min(free, key=lambda other: abs(other - position), default=None)
        if nearest is not None and abs(nearest - position) <= _BOUNDARY_TOLERANCE_WORDS:
            free.remove(nearest)
    return 2 * (len(hypothesis) - len(free)) / (len(reference) + len(hypothesis)) if reference or hypothesis else 1.0


def pk(reference: Sequence[int], hypothesis: Sequence[int], sentence_count: int) -> float:
    """The segmentation error Pk (Beeferman et al. 1999). Each segmentation is given as its segments' first sentences.

    It is how often the two disagree on whether sentences k apart share a segment, where k is half the mean length of
    the reference's segments.
    """
    segment_count = sum(0 < start < sentence_count for start in reference) + 1
    k = max(1, round(sentence_count / segment_count / 2))

    def crosses_boundary(starts: Sequence[int]) -> np.ndarray:
        segments = np.searchsorted(sorted(starts), np.arange(sentence_count), "right")
        return segments[k:] != segments[:-k]

    return float(np.mean(crosses_boundary(reference) != crosses_boundary(hypothesis))) if sentence_count > k else 0.0


def word_accuracy(reference: Sequence[str], hypothesis: Sequence[str]) -> float:
    """Word accuracy, (W - I - D - S) / W, for a reference of W words (Hsieh et al. 2004, equation 12)."""
    return 1 - Levenshtein.distance(*to_ids(reference, hypothesis)) / max(1, len(reference))


def retrieval_precision(rankings: Sequence[Sequence[bool]], top_k: int = 10) -> tuple[float, float]:
    """Mean and raw average precision, mAP and rAP, of the first `top_k` results (Hsieh et al. 2004, equation 11).

    Each ranking says which of one query's results are relevant, best result first.
    """
    relevant_ranks = [np.flatnonzero(ranking[:top_k]) + 1 for ranking in rankings]
    average_precisions = [
        float(np.mean(np.arange(1, len(ranks) + 1) / ranks)) if len(ranks) else 0.0 for ranks in relevant_ranks
    ]
    return float(np.mean(average_precisions)), float(np.mean([len(ranks) / top_k for ranks in relevant_ranks]))


def auc(confidence: np.ndarray, correct: np.ndarray) -> float | None:
    """The area under the ROC curve: the probability that a correct word has a higher confidence than a wrong one.

    A tie counts as half. The result is None unless there are words of both kinds.
    """
    positives = confidence[correct]
    negatives = np.sort(confidence[~correct])
    if not len(positives) or not len(negatives):
        return None
    below, below_or_tied = negatives.searchsorted(positives), negatives.searchsorted(positives, "right")
    return float((below + below_or_tied).mean() / 2 / len(negatives))


def calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 10) -> float:
    """Expected calibration error: the gap between confidence and accuracy in bins of equal width, weighted by size."""
    bin_of_word = (confidence * bins).astype(int).clip(max=bins - 1)
    return float(np.abs(np.bincount(bin_of_word, confidence - correct)).sum() / len(correct))
