"""Simple rankings to measure the others against."""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from summarize.analysis import Analysis

LEXRANK_THRESHOLD = 0.1  # the cosine similarity above which two sentences are linked
LEXRANK_DAMPING = 0.85
LEXRANK_ITERATIONS = 50
_LEXRANK_BLOCK_CELLS = 1 << 22  # similarities computed at a time


def lexrank(analysis: Analysis) -> np.ndarray:
    """Each sentence's PageRank in a graph of its lecture that links similar TF-IDF vectors (Erkan and Radev 2004)."""
    tokens, terms = analysis.tokens, analysis.terms
    counts = csr_array(
        (np.ones(len(terms.term)), (terms.sentence, terms.term)), (len(tokens.sentences), max(1, terms.count))
    )
    scores = [np.zeros(0)]
    for first, end in pairwise(np.unique(tokens.lecture_offsets)):
        size = end - first
        tf = counts[first:end]
        idf = np.log((size + 1) / ((tf > 0).sum(0) + 0.5))
        vectors = tf * idf
        vectors = (vectors / np.sqrt((vectors * vectors).sum(1) + 1e-12)[:, None]).tocsr()
        step = max(1, _LEXRANK_BLOCK_CELLS // size)
        links = [(vectors[low : low + step] @ vectors.T) > LEXRANK_THRESHOLD for low in range(0, size, step)]
        degree = np.concatenate([part.sum(1) for part in links]).clip(1)
        rank = np.ones(size)
        for _ in range(LEXRANK_ITERATIONS):
            rank = 1 - LEXRANK_DAMPING + LEXRANK_DAMPING * np.concatenate([part @ (rank / degree) for part in links])
        scores.append(rank)
    return np.concatenate(scores)


def baseline_scores(analysis: Analysis, name: str) -> np.ndarray:
    """Each sentence's score by one of the `BASELINES`. "lead" prefers earlier sentences."""
    sizes = analysis.tokens.sentence_words
    if name == "lexrank":
        return lexrank(analysis)
    if name == "random":
        return np.random.default_rng(0).random(len(sizes))
    return sizes.astype(float) if name == "longest" else np.linspace(1, 0, len(sizes))
