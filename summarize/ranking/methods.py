"""Scoring and ordering sentences by the method that was asked for."""

from itertools import pairwise

import numpy as np

from summarize.analysis import Analysis
from summarize.options import BASELINES, PAPER_METHODS
from summarize.ranking.baselines import baseline_scores
from summarize.ranking.ordering import greedy_sort_keys, proportional_by_chapter
from summarize.ranking.paper import paper_scores, sentence_graph, walk_scores
from summarize.ranking.scoring import default_scores
from summarize.retrieval.index import relevance

FOCUS_ALPHA = 0.3  # the walk's α with a focus; it is low, so that the walk stays near the sentences that it starts from
_FOCUS_KERNEL = (0.05, 0.1, 1, 0.25, 0.1)  # spreads a sentence's relevance to the two before it and the two after


def _focused_scores(analysis: Analysis, scores: np.ndarray, topic: str) -> np.ndarray:
    """Rescore by a walk over each whole lecture that starts from the sentences about `topic` and their neighbours.

    A lecture that never mentions the topic keeps its scores.
    """
    tokens = analysis.tokens
    topic_relevance = relevance([sentence.text for sentence in tokens.sentences], topic)
    start = np.convolve(topic_relevance**2, _FOCUS_KERNEL)[2:-2]
    lecture_graph = sentence_graph(analysis, np.unique(tokens.lecture_offsets)[:-1])
    visits = walk_scores(analysis, lecture_graph, start, tokens.lecture, FOCUS_ALPHA)
    lecture_has_topic = np.bincount(tokens.lecture, topic_relevance)[tokens.lecture] > 0
    return np.where(lecture_has_topic, np.sqrt(scores) * (visits + 0.02), scores)


def score_sentences(analysis: Analysis, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's score by the named method, and a key that sorts a lecture's sentences into summary order."""
    if name in BASELINES:
        scores = baseline_scores(analysis, name)
        return scores, -scores
    scores = paper_scores(analysis, name) if name in PAPER_METHODS else default_scores(analysis)
    if analysis.options.focus:
        scores = _focused_scores(analysis, scores, analysis.options.focus)
    elif name in PAPER_METHODS:
        return scores, proportional_by_chapter(analysis, scores)
    return scores, greedy_sort_keys(analysis, scores)


def summary_orders(analysis: Analysis, sort_keys: np.ndarray) -> list[list[int]]:
    """For each lecture, the indexes of its sentences in the order in which they enter its summary."""
    lectures = pairwise(analysis.tokens.lecture_offsets)
    return [np.argsort(sort_keys[first:end], kind="stable").tolist() for first, end in lectures]
