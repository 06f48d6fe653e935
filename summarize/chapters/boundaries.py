"""Topic segmentation: a fitted model weighs each place's evidence, and chapters start where the result gathers."""

from itertools import pairwise

import numpy as np

from summarize.chapters.evidence import MAX_CHAPTER_WORDS, MIN_CHAPTER_WORDS, BoundaryEvidence, pooled
from summarize.models.mlp import predict, sigmoid
from summarize.models.tables import Tables
from summarize.tokens import TokenTable

REACH = 0.25  # the share of an average chapter within which the evidence for a boundary is pooled
THRESHOLD = 0.3  # the pooled chance that starts a chapter


def choose(probs: np.ndarray, position: np.ndarray, total: int, count: int | None) -> list[int]:
    """The places that start chapters, the surest first, each using up the evidence around it."""
    probs, chosen = probs.copy(), [0]
    probs[0] = 0
    reach = REACH * (total + 1) / (count or probs.sum() + 1)
    shortest = MIN_CHAPTER_WORDS if count is None else total / count / 4
    room = np.minimum(position, total - position).astype(float)  # words to the nearest boundary
    while len(chosen) < min(count or len(probs), len(probs)):
        mass = pooled(probs, position, reach)
        edges = np.append(np.sort(position[chosen]), total)
        crowded = np.diff(edges)[edges[:-1].searchsorted(position, "right") - 1] > MAX_CHAPTER_WORDS
        wanted = (room >= shortest) & (
            (mass > THRESHOLD) | (crowded & (room > MAX_CHAPTER_WORDS / 6)) | (count is not None)
        )
        if count is None and not wanted.any():
            break
        merit = np.where(wanted, mass + pooled(probs, position, reach / 8), -1 / (1 + room))
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
        distance = np.abs(position - position[chosen[-1]])
        room = np.minimum(room, distance)
        probs = probs * np.clip(distance / reach - 0.5, 0.02, 1)
    return sorted(chosen)


def find_chapters(tokens: TokenTable, places: BoundaryEvidence, model: Tables, count: int | None = None) -> np.ndarray:
    """The first sentence of every chapter of the course."""
    probs = sigmoid(predict(model, places.features, places.cues)[:, 0])
    before = np.concatenate([[0], np.cumsum(tokens.sizes)])
    firsts = []
    for start, end in pairwise(np.unique(tokens.lecture_offsets)):
        own = slice(*places.sentence.searchsorted([start, end]))
        position = before[places.sentence[own]] - before[start]
        firsts.append(places.sentence[own][choose(probs[own], position, before[end] - before[start], count)])
    return np.concatenate(firsts)
