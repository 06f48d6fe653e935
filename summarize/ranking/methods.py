"""Scoring and ordering sentences by the method that was asked for."""

from itertools import pairwise

import numpy as np

from summarize.analysis import Analysis
from summarize.notes import BASELINES, PAPER_METHODS
from summarize.ranking.baselines import baseline_scores
from summarize.ranking.importance import paper_scores, sentence_graph, walk_scores
from summarize.ranking.ordering import by_chapter, without_repeats
from summarize.ranking.scoring import default_scores
from summarize.retrieval.index import relevance

FOCUS_ALPHA = 0.3  # a walk from a topic stays close to it


def _focused(analysis: Analysis, scores: np.ndarray, topic: str) -> np.ndarray:
    """Start the walk, over each whole lecture, from the sentences about the topic and those around them."""
    tokens = analysis.tokens
    near = relevance([sentence.text for sentence in tokens.sentences], topic)
    start = np.convolve(near**2, [0.05, 0.1, 1, 0.25, 0.1])[2:-2]
    visits = walk_scores(
        analysis, sentence_graph(analysis, np.unique(tokens.lecture_offsets)[:-1]), start, tokens.lecture, FOCUS_ALPHA
    )
    mentioned = np.bincount(tokens.lecture, near)[tokens.lecture] > 0
    return np.where(mentioned, np.sqrt(scores) * (visits + 0.02), scores)


def score_sentences(analysis: Analysis, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's score by the named method, and a key that sorts a lecture's sentences into summary order."""
    if name in BASELINES:
        scores = baseline_scores(analysis, name)
        return scores, -scores
    scores = paper_scores(analysis, name) if name in PAPER_METHODS else default_scores(analysis)
    if analysis.method.focus:
        scores = _focused(analysis, scores, analysis.method.focus)
    elif name in PAPER_METHODS:
        return scores, by_chapter(analysis, scores)
    return scores, without_repeats(analysis, scores)


def summary_orders(analysis: Analysis, keys: np.ndarray) -> list[list[int]]:
    return [np.argsort(keys[a:b], kind="stable").tolist() for a, b in pairwise(analysis.tokens.lecture_offsets)]
