"""Simple rankings to measure the others against."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from summarize.analysis import Analysis

LEXRANK_THRESHOLD, LEXRANK_DAMPING = 0.1, 0.85
_LEXRANK_BLOCK_CELLS = 1 << 22


def lexrank(analysis: Analysis) -> np.ndarray:
    """Erkan and Radev 2004: PageRank over the sentences of a lecture whose TF-IDF vectors are alike."""
    tokens, terms, scores = analysis.tokens, analysis.terms, [np.zeros(0)]
    counts = csr_array(
        (np.ones(len(terms.term)), (terms.sentence, terms.term)), (len(tokens.sentences), max(1, terms.count))
    )
    for first, end in pairwise(np.unique(tokens.lecture_offsets)):
        size, vectors = end - first, counts[first:end]
        vectors = vectors * np.log((size + 1) / ((vectors > 0).sum(0) + 0.5))
        vectors = (vectors / np.sqrt((vectors * vectors).sum(1) + 1e-12)[:, None]).tocsr()
        step = max(1, _LEXRANK_BLOCK_CELLS // size)
        links = [(vectors[low : low + step] @ vectors.T) > LEXRANK_THRESHOLD for low in range(0, size, step)]
        degree = np.concatenate([part.sum(1) for part in links]).clip(1)
        rank = np.ones(size)
        for _ in range(50):
            rank = 1 - LEXRANK_DAMPING + LEXRANK_DAMPING * np.concatenate([part @ (rank / degree) for part in links])
        scores.append(rank)
    return np.concatenate(scores)


def baseline_scores(analysis: Analysis, name: str) -> np.ndarray:
    sizes = analysis.tokens.sizes
    if name == "lexrank":
        return lexrank(analysis)
    if name == "random":
        return np.random.default_rng(0).random(len(sizes))
    return sizes.astype(float) if name == "longest" else np.linspace(1, 0, len(sizes))
