"""The inputs of the fitted models: named columns of numbers, and bags of hashed words."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from summarize.models.tables import Tables, unpack_strings

Features = dict[str, np.ndarray]  # by name, a column with one value for each row
CUE_BUCKETS = 1 << 15
MAX_Z_SCORE = 4  # standardized features are clipped to this many standard deviations


@dataclass(frozen=True)
class CueWords:
    """A bag of hashed words for each row of a model's input. The arrays have one entry for each word."""

    row: np.ndarray  # ascending
    bucket: np.ndarray  # below `CUE_BUCKETS`

    @classmethod
    def of(cls, *parts: tuple[np.ndarray, np.ndarray]) -> "CueWords":
        """Gather pairs of arrays of rows and their buckets, in any order."""
        rows, buckets = map(np.concatenate, zip(*parts))
        order = np.argsort(rows, kind="stable")
        return cls(rows[order], buckets[order])

    def of_rows(self, first: int, end: int) -> "CueWords":
        """The bags of a range of rows, numbered from 0."""
        entries = slice(*self.row.searchsorted([first, end]))
        return CueWords(self.row[entries] - first, self.bucket[entries])

    def matrix(self, rows: int) -> csr_array:
        """The bags as a sparse matrix [rows, buckets], with each row scaled to about unit length."""
        return csr_array(
            (np.bincount(self.row)[self.row] ** -0.5, (self.row, self.bucket)), (rows, CUE_BUCKETS), np.float32
        )


def join_features(parts: Sequence[Features]) -> Features:
    """Concatenate the rows of several sets of the same features."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def join_cue_words(parts: Sequence[CueWords], rows: Sequence[int]) -> CueWords:
    """Concatenate the rows of several sets of cue words. `rows` has the number of rows in each."""
    shifted = [part.row + offset for part, offset in zip(parts, np.cumsum([0, *rows]))]
    return CueWords(np.concatenate(shifted), np.concatenate([part.bucket for part in parts]))


def hashes(words: Iterable[str]) -> np.ndarray:
    """A hash of each word that, unlike Python's, is the same in every process."""
    return np.array([zlib.crc32(word.encode()) for word in words], np.int64)


def bucket(kind: int, *parts: np.ndarray) -> np.ndarray:
    """Hash each n-gram to a bucket. `parts` has n arrays of word hashes; `kind` keeps different types of cue apart."""
    value = np.int64(kind)
    for part in parts:
        value = (value * 1_000_003 + part) % 2_147_483_647
    return value % CUE_BUCKETS  # type: ignore[return-value]


def stack(features: Features, names: Iterable[str]) -> np.ndarray:
    """The named features as a matrix [rows, names]."""
    return np.stack([features[name] for name in names], 1, dtype=np.float32)


def standardized(model: Tables, features: Features) -> np.ndarray:
    """The features that a model uses, as a matrix of clipped z-scores by the statistics of its training set."""
    x = stack(features, unpack_strings(model["features"]))
    return np.clip((x - model["mean"]) / model["scale"], -MAX_Z_SCORE, MAX_Z_SCORE)
