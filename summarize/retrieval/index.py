"""An index over words and over their sounds, by latent semantic indexing (Hsieh et al. 2004, equations 3 to 6).

Asking it needs only numpy, so that a search starts at once.
"""

import itertools
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np

from summarize.arrays import find
from summarize.models.tables import Tables
from summarize.retrieval.matching import plain_units, sound, stem

WORD_SHARE = 0.6  # α_R of equation 6
DIMENSIONS = 100
LATENT_SHARE = 0.15  # in search; the rest is the match of the query's own words and sounds


def word_features(said: Sequence[str]) -> list[str]:
    """Words and their pairs; in Chinese, characters and theirs, so no word is missed for being cut another way."""
    stems = list(map(stem, said))
    return stems + list(map(" ".join, itertools.pairwise(stems)))


def sound_features(said: Sequence[str]) -> list[str]:
    """Sounds alone and run together, so that "eigen vector" meets "eigenvector". Very short ones match too much."""
    sounds = list(map(sound, said))
    return [s for s in sounds if s.isupper() and len(s) > 2] + [
        s for s in map("".join, itertools.pairwise(sounds)) if len(s) > 3
    ]


def term_weight(confidence: np.ndarray | float, frequency: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """Equation 3: C(w) (1 + ln f_w) ln(N / df_w)."""
    return confidence * (1 + np.log(frequency)) * idf


@lru_cache(maxsize=1 << 18)
def _code(feature: str) -> int:
    data = feature.encode()
    return zlib.crc32(data) << 31 ^ zlib.crc32(data[::-1]) + len(data)


def codes(features: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(_code, features), np.int64)


@dataclass(frozen=True)
class LatentSpace:
    """A term-by-document matrix A, sparse by term, and the V and S of its truncated SVD, A ≈ U S Vᵀ."""

    terms: np.ndarray  # their codes, sorted
    starts: np.ndarray
    documents: np.ndarray
    weights: np.ndarray
    vectors: np.ndarray  # V
    singular: np.ndarray  # S

    @classmethod
    def of(cls, documents: Sequence[Sequence[str]], dimensions: int = DIMENSIONS) -> "LatentSpace":
        from scipy.sparse import csr_array

        count = len(documents)
        terms, row = np.unique(codes(f for features in documents for f in features), return_inverse=True)
        column = np.repeat(np.arange(count), list(map(len, documents)))
        matrix = csr_array((np.ones(len(row), np.float32), (row, column)), (len(terms), count))
        spread = np.diff(matrix.indptr)
        matrix.data = term_weight(1.0, matrix.data, np.repeat(_idf(count, spread), spread)).astype(np.float32)
        # Randomized SVD (Halko et al. 2011), on the documents' side only. Terms used once add nothing to it.
        shared = matrix if count <= dimensions else matrix[spread > 1]
        basis = np.random.default_rng(0).standard_normal((count, min(count, dimensions)), np.float32)
        for _ in range(2 if dimensions else 0):
            basis = np.linalg.qr(shared.T @ (shared @ basis))[0]
        squares, turn = np.linalg.eigh((basis.T @ (shared.T @ (shared @ basis))).astype(float))
        kept = squares > 1e-6 * squares.max(initial=0) + 1e-12
        vectors = (basis @ turn[:, kept]).astype(np.float32)
        return cls(terms, matrix.indptr, matrix.indices.astype(np.int32), matrix.data, vectors, np.sqrt(squares[kept]))

    def find(self, features: Iterable[str]) -> np.ndarray:
        """Each feature's row, or -1."""
        wanted = codes(features)
        if not len(self.terms):
            return np.full(len(wanted), -1)
        at, seen = find(self.terms, wanted)
        return np.where(seen, at, -1)

    def idf(self, rows: np.ndarray) -> np.ndarray:
        return _idf(len(self.vectors), np.where(rows < 0, 1, self.starts[rows + 1] - self.starts[rows]))

    def _row(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        own = slice(self.starts[row], self.starts[row + 1])
        return self.documents[own], self.weights[own]

    def term_vectors(self, rows: np.ndarray) -> np.ndarray:
        """Rows of U S, which is A V. An unknown term's is zero."""
        vectors = np.zeros((len(rows), len(self.singular)))
        for i in np.flatnonzero(rows >= 0):
            documents, weights = self._row(rows[i])
            vectors[i] = weights @ self.vectors[documents]
        return vectors

    def _query(
        self, features: Sequence[str], confidence: Mapping[str, float] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        counts = Counter(features)
        rows = self.find(counts)
        sure = np.array([(confidence or {}).get(feature, 1.0) for feature in counts])
        return rows, term_weight(sure, np.array(list(counts.values())), self.idf(rows))

    def cosines(self, features: Sequence[str], confidence: Mapping[str, float] | None = None) -> np.ndarray:
        """cos(v_q S, v_d S) for every document, where the query is folded in as v_q = qᵀ U S⁻¹."""
        rows, weights = self._query(features, confidence)
        return cosine(self.vectors * self.singular, (weights @ self.term_vectors(rows) / self.singular)[None])[:, 0]

    def matches(self, features: Sequence[str]) -> np.ndarray:
        """For every document, about the share of the query's weight that it holds, a little more for repeats."""
        rows, weights = self._query(features)
        found = np.zeros(len(self.vectors))
        for row, weight, idf in zip(rows, weights, self.idf(rows)):
            if row >= 0:
                documents, own = self._row(row)
                found[documents] += weight * (1 - 0.3 * idf / own)
        return found / (weights.sum() + 1e-9)


def _idf(documents: int, spread: np.ndarray) -> np.ndarray:
    """ln(N / df), with N one more, so that a corpus of one article still weighs its words."""
    return np.log((documents + 1) / spread)


def cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between every row of a and every row of b. On rows of U S, this is equation 4."""
    return a @ b.T / (np.linalg.norm(a, axis=1)[:, None] * np.linalg.norm(b, axis=1) + 1e-12)


@dataclass(frozen=True)
class Index:
    words: LatentSpace
    sounds: LatentSpace

    @classmethod
    def of(cls, texts: Iterable[str], dimensions: int = DIMENSIONS) -> "Index":
        said = list(map(plain_units, texts))
        return cls(
            *(LatentSpace.of(list(map(features, said)), dimensions) for features in (word_features, sound_features))
        )

    def _both(self, ask: Callable[[LatentSpace, list[str]], np.ndarray], said: Sequence[str]) -> np.ndarray:
        return WORD_SHARE * ask(self.words, word_features(said)) + (1 - WORD_SHARE) * ask(
            self.sounds, sound_features(said)
        )

    def similarity(self, said: Sequence[str], confidence: Mapping[str, float] | None = None) -> np.ndarray:
        """Equation 6: R(q, d) for every document. `confidence` is by word; a sound takes its word's."""
        sure = {form(word): value for word, value in (confidence or {}).items() for form in (stem, sound)}
        return self._both(lambda space, features: space.cosines(features, sure), said)

    def search(self, query: str) -> np.ndarray:
        """Each document's score; 0 unless it holds some of the query's words or sounds."""
        said = plain_units(query)
        matched = self._both(LatentSpace.matches, said)
        return (matched > 0.05) * ((1 - LATENT_SHARE) * matched + LATENT_SHARE * self.similarity(said).clip(0))

    def to_tables(self) -> Tables:
        return {f"{side}_{name}": array for side, space in vars(self).items() for name, array in vars(space).items()}

    @classmethod
    def from_tables(cls, tables: Mapping[str, np.ndarray]) -> "Index":
        return cls(
            *(
                LatentSpace(*(tables[f"{side.name}_{part.name}"] for part in fields(LatentSpace)))
                for side in fields(cls)
            )
        )


def relevance(texts: Sequence[str], query: str) -> np.ndarray:
    return Index.of(texts, dimensions=0).search(query)
