"""Scoring passages by how near their meaning is to a query's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from summarize.arrays import unit_rows
from summarize.encoder.signals import EncodedLecture
from summarize.models.pretrained import ENCODERS
from summarize.models.tables import Tables

# The shares of a passage's score, fitted to model-labelled questions and then rounded.
SENTENCE_SHARE, PASSAGE_SHARE, SURROUNDINGS_SHARE = 0.33, 0.17, 0.5
_INT8_SCALE = 400  # a unit vector's components hardly pass 0.3
_SCORED_ROWS = 8192  # converted to floats at a time


def _quantized(vectors: np.ndarray) -> np.ndarray:
    return (unit_rows(vectors) * _INT8_SCALE).round().clip(-127, 127).astype(np.int8)


def _cosines(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    parts = np.array_split(vectors, len(vectors) // _SCORED_ROWS + 1)
    return np.concatenate([part.astype(np.float32) @ query for part in parts]) / _INT8_SCALE


@dataclass(frozen=True)
class MeaningIndex:
    """The int8 vectors of passages that follow one another. The field names are keys in the stored index."""

    sentences: np.ndarray  # [sentences, VECTOR_WIDTH]
    first_sentence: np.ndarray  # each passage's first row of `sentences`
    passages: np.ndarray  # [passages, VECTOR_WIDTH]
    surroundings: np.ndarray  # the same for each passage together with its two neighbours
    encoder: np.ndarray  # each passage's index into `ENCODERS`

    @classmethod
    def of(cls, lecture: EncodedLecture, word_counts: Sequence[int], starts: Sequence[int]) -> "MeaningIndex":
        """Index one lecture, whose passages begin at the sentences `starts`."""
        vectors = lecture.vectors.astype(np.float32)
        if len(lecture.passage_vectors) == len(starts):
            sums = lecture.passage_vectors.astype(np.float32)
        else:
            sums = np.add.reduceat(vectors * np.sqrt(word_counts)[:, None], starts)
        padded = np.pad(sums, ((1, 1), (0, 0)))
        return cls(
            sentences=_quantized(vectors),
            first_sentence=np.array(starts, int),
            passages=_quantized(sums),
            surroundings=_quantized(sums + 0.5 * (padded[:-2] + padded[2:])),
            encoder=np.full(len(starts), ENCODERS.index(lecture.encoder)),
        )

    @classmethod
    def joined(cls, parts: Sequence["MeaningIndex"]) -> "MeaningIndex":
        arrays = {field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)}
        offsets = np.cumsum([0, *(len(part.sentences) for part in parts[:-1])])
        arrays["first_sentence"] += np.repeat(offsets, [len(part.passages) for part in parts])
        return cls(**arrays)

    @property
    def encoders(self) -> list[str]:
        return [ENCODERS[number] for number in np.unique(self.encoder)]

    def scores(self, query: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Each passage's score, about a cosine, and each sentence's cosine. `query` has each encoder's vector."""
        sentence_encoder = np.repeat(self.encoder, np.diff(self.first_sentence, append=len(self.sentences)))
        by_sentence, by_passage = np.zeros(len(self.sentences)), np.zeros(len(self.passages))
        for name in self.encoders:
            vector, number = query[name], ENCODERS.index(name)
            by_sentence += _cosines(self.sentences, vector) * (sentence_encoder == number)
            wider = PASSAGE_SHARE * _cosines(self.passages, vector) + SURROUNDINGS_SHARE * _cosines(
                self.surroundings, vector
            )
            by_passage += wider * (self.encoder == number)
        if len(by_passage):
            by_passage += SENTENCE_SHARE * np.maximum.reduceat(by_sentence, self.first_sentence)
        return by_passage, by_sentence

    def to_tables(self) -> Tables:
        return {f"meaning_{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_tables(cls, tables: Tables) -> "MeaningIndex | None":
        """None if the tables were made without vectors."""
        return cls(*(tables[f"meaning_{field.name}"] for field in fields(cls))) if "meaning_encoder" in tables else None
