"""Comparing a transcript with its reference through a word alignment, since their sentence boundaries differ."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asr.transcript import Transcript
from pipeline.evaluation import metrics
from pipeline.evaluation.references import Reference
from summarize.arrays import ranges
from summarize.retrieval.matching import plain_units

MISMATCH_ERROR_RATE = 0.9  # above this, the reference is taken to belong to another recording


class Comparison:
    """A transcript (the hypothesis) and its reference, aligned word by word. Each Han character counts as a word.

    Attributes:
        sentences: The normalized words of each hypothesis sentence.
        words: The same words in one list.
        true_sentences: The normalized words of each reference sentence.
        true_words: The same words in one list.
    """

    def __init__(self, transcript: Transcript, reference: Reference) -> None:
        self.transcript = transcript
        self.reference = reference
        self.sentences = [plain_units(sentence.text) for sentence in transcript.sentences]
        self.reference_sentences = reference.sentence_words
        self.words = [word for sentence in self.sentences for word in sentence]
        self.reference_words = [word for sentence in self.reference_sentences for word in sentence]
        self._sentence_offsets = np.cumsum([0, *map(len, self.sentences)])  # into `words`
        reference_lengths = list(map(len, self.reference_sentences))
        self._sentence_of_reference_word = np.repeat(np.arange(len(reference_lengths)), reference_lengths)

    @cached_property
    def aligned(self) -> tuple[np.ndarray, np.ndarray]:
        """For each hypothesis word, its position in the reference, and whether it is correct."""
        return metrics.alignment(self.reference_words, self.words)

    @cached_property
    def errors(self) -> dict[str, metrics.ErrorCount]:
        """The error counts of `metrics.error_counts`."""
        return metrics.error_counts(self.reference_words, self.words, self.reference.key_terms)

    @cached_property
    def error_rate(self) -> float:
        """The mixed error rate alone, which is quicker to compute than all of `errors`."""
        return len(metrics.edits(self.reference_words, self.words)) / max(1, len(self.reference_words))

    def _reference_positions(self, sentences: Sequence[int]) -> np.ndarray:
        """The positions of the reference words that these hypothesis sentences span, substituted or deleted too."""
        positions, _ = self.aligned
        indices = np.array(sentences, int)
        starts, ends = self._sentence_offsets[indices], self._sentence_offsets[indices + 1]
        nonempty = starts < ends
        first, last = positions[starts[nonempty]], positions[ends[nonempty] - 1]
        return np.unique(ranges(first, (last - first + 1).clip(0)))

    def reference_words_of(self, sentences: Sequence[int]) -> list[str]:
        """The reference words that these hypothesis sentences span."""
        return [self.reference_words[i] for i in self._reference_positions(sentences).tolist()]

    def hit(
        self, chosen: Sequence[int], picks: Sequence[Sequence[int]], judged: Sequence[int] | None
    ) -> tuple[int, int]:
        """`metrics.hit_counts` for the `chosen` hypothesis sentences, counted in the reference words they span.

        `picks` and `judged` are sentences of the reference.
        """
        return metrics.hit_counts(self._sentence_of_reference_word[self._reference_positions(chosen)], picks, judged)

    def reference_sentence_of(self, sentence: int) -> int:
        """The index of the reference sentence in which this hypothesis sentence starts."""
        positions, _ = self.aligned
        first_word = min(self._sentence_offsets[sentence], len(self.words) - 1)
        return int(self._sentence_of_reference_word[positions[first_word]])

    def confidences(self) -> tuple[np.ndarray, np.ndarray]:
        """For each recognized word that has a confidence: the confidence, and whether the word is correct."""
        pairs = []
        for sentence, units, offset in zip(self.transcript.sentences, self.sentences, self._sentence_offsets):
            if all(word.confidence is None for word in sentence.words):
                continue
            unit_counts = [len(plain_units(word.text)) for word in sentence.words]
            if sum(unit_counts) != len(units):  # the words don't match the sentence's text, so they can't be aligned
                continue
            _, correct = self.aligned
            for word, count, end in zip(sentence.words, unit_counts, offset + np.cumsum(unit_counts)):
                if word.confidence is not None and count:
                    pairs.append((word.confidence, correct[end - count : end].all()))
        table = np.array(pairs, float).reshape(-1, 2)
        return table[:, 0], table[:, 1] > 0
