"""Operations on arrays that numpy lacks."""

from collections.abc import Sequence

import numpy as np


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate range(start, start + length) for each pair of start and length."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Look up values in sorted, non-empty `keys`. Return an index for each, and whether the key there matches."""
    index = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    return index, keys[index] == wanted


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each vector, along the last axis, to unit length. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-6)


def sentence_positions(texts: Sequence[str]) -> np.ndarray:
    """Where each text begins if all are joined by spaces, and where another would."""
    return np.cumsum([0, *(len(text) + 1 for text in texts)])
