"""The sentence features that come from sentence vectors, among them a random walk over a graph of meaning."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from summarize.analysis import Analysis
from summarize.arrays import unit_rows
from summarize.encoder.signals import EncodedLecture
from summarize.models.features import Features, join_features
from summarize.ranking import walk
from summarize.ranking.importance import importance, importance_parts

MAX_COMPARED_SENTENCES = 2000  # a longer lecture is compared in parts, since the time is quadratic
_NEAR_SENTENCES = 4  # a likeness to a sentence farther than this shows that the lecturer returns to an idea
_MEANING_WALK_ALPHA = 0.7


def _part_features(vectors: np.ndarray, words: np.ndarray, chapter: np.ndarray, start: np.ndarray) -> Features:
    weights = np.sqrt(words, dtype=np.float32)[:, None]
    mean = (weights * vectors).sum(0) / (weights.sum() + 1e-6)
    centred = unit_rows(vectors - mean)
    chapter = chapter - chapter[0]
    chapter_means = np.add.reduceat(weights * centred, np.flatnonzero(np.diff(chapter, prepend=-1)))
    similarity = centred @ centred.T
    features = {
        "meaning_lecture": vectors @ unit_rows(mean),
        "meaning_chapter": np.vecdot(centred, unit_rows(chapter_means)[chapter]),
    }
    for side, sign in (("before", -1), ("after", 1)):
        others = np.arange(len(words))[:, None] + sign * np.arange(1, 13)
        band = np.take_along_axis(similarity, others % len(words), 1) * (others == others % len(words))
        features[f"meaning_next_{side}"], features[f"meaning_near_{side}"] = band[:, 0], band[:, 1:].mean(1)
        far = (np.triu if sign > 0 else np.tril)(similarity, sign * (_NEAR_SENTENCES + 1))[:, words > 5]
        features[f"meaning_far_{side}"] = far.max(1, initial=0)
        features[f"meaning_repeats_{side}"] = np.log1p(4 * (far - 0.25).clip(0).sum(1))
    nodes = torch.from_numpy(centred)
    graph = walk.graph(nodes, nodes * torch.from_numpy(np.minimum(weights / 3, 1)), [0, len(words)])
    visits = walk.walk(graph, torch.from_numpy(start / start.sum()).float(), _MEANING_WALK_ALPHA).numpy()
    features["meaning_walk"] = np.log(visits * len(words) + 0.05)
    return {name: values - np.average(values, weights=words + 1) for name, values in features.items()}


def meaning_features(analysis: Analysis, encoded: Sequence[EncodedLecture]) -> Features:
    """For each sentence of the course, its likeness to its lecture, chapter and neighbours, and its visits by the walk.

    As in the paper, the walk starts from equation 1. Its edges join sentences of like meaning across the lecture.
    """
    tokens, parts = analysis.tokens, analysis.cached(importance_parts)
    start = importance(parts.key, parts) * np.sqrt(parts.words) + 1e-6
    features = []
    for lecture, (first, end) in zip(encoded, pairwise(tokens.lecture_offsets)):
        part_count = -(-(end - first) // MAX_COMPARED_SENTENCES)
        for rows in np.array_split(np.arange(first, end), part_count) if part_count else ():
            part_vectors = lecture.vectors[rows - first].astype(np.float32)
            features.append(
                _part_features(part_vectors, tokens.english_words[rows], analysis.chapter_of[rows], start[rows])
            )
    return join_features(features)
