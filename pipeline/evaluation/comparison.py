"""A transcript beside its reference. Sentences are compared through aligned words, since their boundaries move."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asr.transcript import Transcript
from pipeline.evaluation import metrics
from pipeline.evaluation.references import Reference
from summarize.arrays import ranges
from summarize.retrieval.matching import plain_units

MISMATCH = 0.9  # an error rate that says the reference is of another recording


class Comparison:
    def __init__(self, transcript: Transcript, reference: Reference) -> None:
        self.transcript, self.reference = transcript, reference
        self.sentences = [plain_units(s.text) for s in transcript.sentences]
        self.true_sentences = reference.sentence_words
        self.words, self.true_words = (
            [word for words in own for word in words] for own in (self.sentences, self.true_sentences)
        )
        self._starts = np.cumsum([0, *map(len, self.sentences)])
        self._true_sentence = np.repeat(np.arange(len(self.true_sentences)), list(map(len, self.true_sentences)))

    @cached_property
    def aligned(self) -> tuple[np.ndarray, np.ndarray]:
        return metrics.alignment(self.true_words, self.words)

    @cached_property
    def errors(self) -> dict[str, metrics.Errors]:
        return metrics.error_rates(self.true_words, self.words, self.reference.key_terms)

    @cached_property
    def error_rate(self) -> float:
        return len(metrics.edits(self.true_words, self.words)) / max(1, len(self.true_words))

    def _places(self, chosen: Sequence[int]) -> np.ndarray:
        """The reference's words that these sentences span, misheard and missed ones too."""
        numbers = np.array(chosen, int)
        first, end = self._starts[numbers], self._starts[numbers + 1]
        low, high = self.aligned[0][first[first < end]], self.aligned[0][end[first < end] - 1]
        return np.unique(ranges(low, (high - low + 1).clip(0)))

    def true_text(self, chosen: Sequence[int]) -> list[str]:
        return [self.true_words[i] for i in self._places(chosen).tolist()]

    def hit(
        self, chosen: Sequence[int], picks: Sequence[Sequence[int]], judged: Sequence[int] | None
    ) -> tuple[int, int]:
        return metrics.hit(self._true_sentence[self._places(chosen)], picks, judged)

    def true_sentence(self, sentence: int) -> int:
        return int(self._true_sentence[self.aligned[0][min(self._starts[sentence], len(self.words) - 1)]])

    def confidences(self) -> tuple[np.ndarray, np.ndarray]:
        """Each recognized word's confidence, and whether it is right."""
        pairs = []
        for sentence, units, at in zip(self.transcript.sentences, self.sentences, self._starts):
            if all(word.confidence is None for word in sentence.words):
                continue
            sizes = [len(plain_units(word.text)) for word in sentence.words]
            if sum(sizes) != len(units):  # its words don't spell its text
                continue
            for word, size, end in zip(sentence.words, sizes, at + np.cumsum(sizes)):
                if word.confidence is not None and size:
                    pairs.append((word.confidence, self.aligned[1][end - size : end].all()))
        table = np.array(pairs, float).reshape(-1, 2)
        return table[:, 0], table[:, 1] > 0
