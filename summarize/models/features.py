"""What the fitted models read: named columns of numbers, and bags of hashed words."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from summarize.models.tables import Tables, unpack_strings

Features = dict[str, np.ndarray]
BUCKETS = 1 << 15


@dataclass(frozen=True)
class CueWords:
    """Hashed words, in a bag for each row. `row` ascends."""

    row: np.ndarray
    bucket: np.ndarray

    def matrix(self, rows: int) -> csr_array:
        """[rows, buckets], each bag scaled to about unit length."""
        return csr_array(
            (np.bincount(self.row)[self.row] ** -0.5, (self.row, self.bucket)), (rows, BUCKETS), np.float32
        )


def join_features(parts: Sequence[Features]) -> Features:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def join_cue_words(parts: Sequence[CueWords], rows: Sequence[int]) -> CueWords:
    shifted = [part.row + offset for part, offset in zip(parts, np.cumsum([0, *rows]))]
    return CueWords(np.concatenate(shifted), np.concatenate([part.bucket for part in parts]))


def hashes(words: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(word.encode()) for word in words], np.int64)


def bucket(kind: int, *parts: np.ndarray) -> np.ndarray:
    value = np.int64(kind)
    for part in parts:
        value = (value * 1_000_003 + part) % 2_147_483_647
    return value % BUCKETS  # type: ignore[return-value]


def stack(features: Features, names: Iterable[str]) -> np.ndarray:
    return np.stack([features[name] for name in names], 1, dtype=np.float32)


def standardized(model: Tables, features: Features) -> np.ndarray:
    return np.clip((stack(features, unpack_strings(model["features"])) - model["mean"]) / model["scale"], -4, 4)
