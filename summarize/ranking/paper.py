"""The random walk over a course's sentences, and the four systems of Chen et al. 2011."""

import numpy as np
import torch

from summarize.analysis import Analysis
from summarize.ranking import walk
from summarize.ranking.importance import importance, importance_parts


def sentence_graph(analysis: Analysis, starts: np.ndarray) -> torch.Tensor:
    """Equations 9 to 11: the walk's transition matrix, for documents that begin at the sentences `starts`."""
    topics = analysis.topics
    topic_probs = walk.sentence_topics(topics.by_sentence, topics.topic_of_term)
    significance = topics.by_sentence.matrix() @ topics.significance
    return walk.graph(topic_probs, significance, [*starts.tolist(), len(topic_probs)])


def chapter_graph(analysis: Analysis) -> torch.Tensor:
    """The walk's transition matrix with chapters as the documents, as in the paper."""
    return sentence_graph(analysis, analysis.chapter_starts)


def walk_scores(
    analysis: Analysis, graph: torch.Tensor, scores: np.ndarray, document: np.ndarray, alpha: float = walk.ALPHA
) -> np.ndarray:
    """Equations 12 to 14: each sentence's v, multiplied by its document's sentence count so that the mean is 1.

    The walk starts from `scores`. `document` has the index of each sentence's document in `graph`.
    """
    start = walk.start_scores(analysis.topics.tensor(scores.astype(float)), analysis.topics.tensor(document))
    return walk.walk(graph, start, alpha).cpu().numpy() * np.bincount(document)[document]


def paper_scores(analysis: Analysis, system: str) -> np.ndarray:
    """Each sentence's score by one of the paper's systems: "lte", "lte-rw", "key" or "key-rw"."""
    parts = analysis.cached(importance_parts)
    scores = importance(parts.key if system.startswith("key") else parts.lte, parts)
    if not system.endswith("-rw"):
        return scores
    visits = walk_scores(analysis, analysis.cached(chapter_graph), scores, analysis.chapter_of)
    return walk.rescore(torch.from_numpy(scores), torch.from_numpy(visits)).numpy()
