"""An index over words and over their sounds, by latent semantic indexing (Hsieh et al. 2004, equations 3 to 6).

Querying it needs only numpy, so that a search starts quickly. `units` are always the `plain_units` of a text.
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

WORD_SHARE = 0.6  # α_R of equation 6: the weight of words; the rest is that of sounds
LSI_DIMENSIONS = 100
LATENT_SHARE = 0.15  # of a search score; the rest comes from exact matches of the query's words and sounds
MIN_QUERY_MATCH_SHARE = 0.05  # a document that matches no more of the query than this scores 0
MIN_SOUND_LETTERS, MIN_SOUND_PAIR_LETTERS = 3, 4  # shorter phonetic codes match too many words
_SVD_POWER_ITERATIONS = 2


def word_features(units: Sequence[str]) -> list[str]:
    """The stems and their bigrams. In Chinese these are characters, so a match doesn't depend on word segmentation."""
    stems = list(map(stem, units))
    return stems + list(map(" ".join, itertools.pairwise(stems)))


def sound_features(units: Sequence[str]) -> list[str]:
    """The phonetic codes, singly and joined in adjacent pairs, so that "eigen vector" matches "eigenvector"."""
    sounds = list(map(sound, units))
    singles = [code for code in sounds if code.isupper() and len(code) >= MIN_SOUND_LETTERS]  # Metaphone codes only
    pairs = [code for code in map("".join, itertools.pairwise(sounds)) if len(code) >= MIN_SOUND_PAIR_LETTERS]
    return singles + pairs


def term_weight(confidence: np.ndarray | float, frequency: np.ndarray, idf: np.ndarray) -> np.ndarray:
    """Equation 3: C(w) (1 + ln f_w) ln(N / df_w)."""
    return confidence * (1 + np.log(frequency)) * idf


@lru_cache(maxsize=1 << 18)
def _feature_hash(feature: str) -> int:
    """A hash that fits an int64. Stored indexes hold these, so it must not change."""
    data = feature.encode()
    return zlib.crc32(data) << 31 ^ zlib.crc32(data[::-1]) + len(data)


def _feature_hashes(features: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(_feature_hash, features), np.int64)


@dataclass(frozen=True)
class LatentSpace:
    """A term-by-document matrix A in CSR form, and the V and S of its truncated SVD, A ≈ U S Vᵀ.

    The field names are keys in stored indexes.
    """

    terms: np.ndarray  # for each row of A, the hash of its feature; sorted
    starts: np.ndarray  # where each row's entries begin in `documents` and `weights`, and then their total
    documents: np.ndarray  # each entry's column
    weights: np.ndarray  # each entry's value, by equation 3
    vectors: np.ndarray  # V, [documents, dimensions]
    singular: np.ndarray  # the diagonal of S, ascending

    @classmethod
    def of(cls, documents: Sequence[Sequence[str]], dimensions: int = LSI_DIMENSIONS) -> "LatentSpace":
        """Index documents, each given as a list of features, in at most `dimensions` latent dimensions."""
        from scipy.sparse import csr_array

        count = len(documents)
        terms, row = np.unique(_feature_hashes(f for features in documents for f in features), return_inverse=True)
        column = np.repeat(np.arange(count), list(map(len, documents)))
        matrix = csr_array((np.ones(len(row), np.float32), (row, column)), (len(terms), count))
        df = np.diff(matrix.indptr)  # each term's document frequency
        matrix.data = term_weight(1.0, matrix.data, np.repeat(_idf(count, df), df)).astype(np.float32)
        # Randomized SVD (Halko et al. 2011), for V and S only. A term in just one document relates no documents, so
        # it is left out unless the SVD has full rank.
        svd_input = matrix if count <= dimensions else matrix[df > 1]
        basis = np.random.default_rng(0).standard_normal((count, min(count, dimensions)), np.float32)
        for _ in range(_SVD_POWER_ITERATIONS if dimensions else 0):
            basis = np.linalg.qr(svd_input.T @ (svd_input @ basis))[0]
        eigenvalues, eigenvectors = np.linalg.eigh((basis.T @ (svd_input.T @ (svd_input @ basis))).astype(float))
        nonzero = eigenvalues > 1e-6 * eigenvalues.max(initial=0) + 1e-12
        vectors = (basis @ eigenvectors[:, nonzero]).astype(np.float32)
        singular = np.sqrt(eigenvalues[nonzero])
        return cls(terms, matrix.indptr, matrix.indices.astype(np.int32), matrix.data, vectors, singular)

    def find(self, features: Iterable[str]) -> np.ndarray:
        """Each feature's row of A, or -1 if it is unknown."""
        wanted = _feature_hashes(features)
        if not len(self.terms):
            return np.full(len(wanted), -1)
        rows, is_known = find(self.terms, wanted)
        return np.where(is_known, rows, -1)

    def idf(self, rows: np.ndarray) -> np.ndarray:
        """Each row's inverse document frequency. An unknown term counts as being in one document."""
        return _idf(len(self.vectors), np.where(rows < 0, 1, self.starts[rows + 1] - self.starts[rows]))

    def _postings(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The documents that contain a term, and its weight in each."""
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.documents[entries], self.weights[entries]

    def term_vectors(self, rows: np.ndarray) -> np.ndarray:
        """These rows of U S, computed as A V. An unknown term's vector is zero."""
        vectors = np.zeros((len(rows), len(self.singular)))
        for i in np.flatnonzero(rows >= 0):
            documents, weights = self._postings(rows[i])
            vectors[i] = weights @ self.vectors[documents]
        return vectors

    def _query(
        self, features: Sequence[str], confidence: Mapping[str, float] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows of a query's distinct features, and their weights by equation 3. A missing confidence is 1."""
        counts = Counter(features)
        rows = self.find(counts)
        confidences = np.array([(confidence or {}).get(feature, 1.0) for feature in counts])
        return rows, term_weight(confidences, np.array(list(counts.values())), self.idf(rows))

    def cosines(self, features: Sequence[str], confidence: Mapping[str, float] | None = None) -> np.ndarray:
        """cos(v_q S, v_d S) for every document, where the query is folded in as v_q = qᵀ U S⁻¹."""
        rows, weights = self._query(features, confidence)
        return cosine(self.vectors * self.singular, (weights @ self.term_vectors(rows) / self.singular)[None])[:, 0]

    def matches(self, features: Sequence[str], neighbour_share: float = 0) -> np.ndarray:
        """For every document, the weighted share of the query's features that it contains.

        A feature counts 70% if it occurs once, and approaches 100% with repeats. One that is only in the
        document before or after counts for `neighbour_share` of that.
        """
        rows, query_weights = self._query(features)
        matched = np.zeros(len(self.vectors))
        for row, query_weight, idf in zip(rows, query_weights, self.idf(rows)):
            if row >= 0:
                documents, document_weights = self._postings(row)
                held = np.zeros(len(matched) + 2)
                held[documents + 1] = 1 - 0.3 * idf / document_weights
                matched += query_weight * np.maximum(held[1:-1], neighbour_share * np.maximum(held[:-2], held[2:]))
        return matched / (query_weights.sum() + 1e-9)


def _idf(document_count: int, df: np.ndarray) -> np.ndarray:
    """ln((N + 1) / df). The paper's N is raised by 1, or all weights would be 0 in a corpus of one article."""
    return np.log((document_count + 1) / df)


def cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The cosine similarity of every row of `a` with every row of `b`. On rows of U S, this is equation 4."""
    return a @ b.T / (np.linalg.norm(a, axis=1)[:, None] * np.linalg.norm(b, axis=1) + 1e-12)


@dataclass(frozen=True)
class Index:
    """The same documents in two latent spaces. The field names are keys in stored indexes."""

    words: LatentSpace  # over `word_features`
    sounds: LatentSpace  # over `sound_features`

    @classmethod
    def of(cls, texts: Iterable[str], dimensions: int = LSI_DIMENSIONS) -> "Index":
        """Index each text as one document."""
        documents = list(map(plain_units, texts))
        return cls(
            words=LatentSpace.of(list(map(word_features, documents)), dimensions),
            sounds=LatentSpace.of(list(map(sound_features, documents)), dimensions),
        )

    def _interpolate(self, score: Callable[[LatentSpace, list[str]], np.ndarray], units: Sequence[str]) -> np.ndarray:
        """Score a query in both spaces, and combine the results with the weights of equation 6."""
        word_scores = score(self.words, word_features(units))
        sound_scores = score(self.sounds, sound_features(units))
        return WORD_SHARE * word_scores + (1 - WORD_SHARE) * sound_scores

    def similarity(self, units: Sequence[str], confidence: Mapping[str, float] | None = None) -> np.ndarray:
        """Equation 6: R(q, d) for every document. `confidence` is by word, and applies to its stem and its sound."""
        by_feature = {form(word): value for word, value in (confidence or {}).items() for form in (stem, sound)}
        return self._interpolate(lambda space, features: space.cosines(features, by_feature), units)

    def matches(self, units: Sequence[str], neighbour_share: float = 0) -> np.ndarray:
        """For each document, about the share of these words, or of their sounds, that it holds; 0 if that is slight."""
        matched = self._interpolate(lambda space, features: space.matches(features, neighbour_share), units)
        return matched * (matched > MIN_QUERY_MATCH_SHARE)

    def search(self, query: str) -> np.ndarray:
        """Each document's score; 0 unless it contains some of the query's words or sounds."""
        units = plain_units(query)
        matched = self.matches(units)
        return (matched > 0) * ((1 - LATENT_SHARE) * matched + LATENT_SHARE * self.similarity(units).clip(0))

    def to_tables(self) -> Tables:
        """The arrays for storage, under keys such as "words_terms"."""
        return {f"{side}_{name}": array for side, space in vars(self).items() for name, array in vars(space).items()}

    @classmethod
    def from_tables(cls, tables: Mapping[str, np.ndarray]) -> "Index":
        def space(side: str) -> LatentSpace:
            return LatentSpace(*(tables[f"{side}_{field.name}"] for field in fields(LatentSpace)))

        return cls(space("words"), space("sounds"))


def relevance(texts: Sequence[str], query: str) -> np.ndarray:
    """Each text's search score for a query, from matching words and sounds alone, with no latent dimensions."""
    return Index.of(texts, dimensions=0).search(query)
