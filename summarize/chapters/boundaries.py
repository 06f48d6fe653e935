"""Choosing chapter boundaries: a fitted network gives each block a probability, and chapters start at its peaks."""

from itertools import pairwise

import numpy as np

from summarize.chapters.evidence import MAX_CHAPTER_WORDS, MIN_CHAPTER_WORDS, BoundaryEvidence, triangular_sum
from summarize.models.mlp import predict, sigmoid
from summarize.models.tables import Tables
from summarize.tokens import TokenTable

POOLING_RADIUS_SHARE = 0.25  # of an average chapter's length: boundary probabilities this close are added up
BOUNDARY_THRESHOLD = 0.3  # the pooled probability above which a chapter starts
MIN_SPLIT_WORDS = MAX_CHAPTER_WORDS / 6  # on each side, where a chapter is split only because it is too long


def choose_boundaries(probs: np.ndarray, position: np.ndarray, total_words: int, count: int | None) -> list[int]:
    """Return the blocks of one lecture that start chapters, in ascending order.

    The likeliest is chosen first, and each choice suppresses the probabilities around it. `position` has the number of
    words before each block, and `count` is the number of chapters, if the user gave one.
    """
    probs = probs.copy()
    probs[0] = 0
    chosen = [0]
    radius = POOLING_RADIUS_SHARE * (total_words + 1) / (count or probs.sum() + 1)
    min_words = MIN_CHAPTER_WORDS if count is None else total_words / count / 4
    words_to_boundary = np.minimum(position, total_words - position).astype(float)
    while len(chosen) < min(count or len(probs), len(probs)):
        pooled = triangular_sum(probs, position, radius)
        edges = np.append(np.sort(position[chosen]), total_words)
        chapter_words = np.diff(edges)[edges[:-1].searchsorted(position, "right") - 1]  # of each block's chapter
        splits_long_chapter = (chapter_words > MAX_CHAPTER_WORDS) & (words_to_boundary > MIN_SPLIT_WORDS)
        eligible = (words_to_boundary >= min_words) & (
            (pooled > BOUNDARY_THRESHOLD) | splits_long_chapter | (count is not None)
        )
        if count is None and not eligible.any():
            break
        # Put the boundary at the peak of the probabilities pooled over a smaller radius. If no block is eligible but
        # `count` needs more, take the one farthest from any boundary.
        narrow = triangular_sum(probs, position, radius / 8)
        priority = np.where(eligible, pooled + narrow, -1 / (1 + words_to_boundary))
        priority[chosen] = -np.inf
        chosen.append(int(priority.argmax()))
        distance = np.abs(position - position[chosen[-1]])
        words_to_boundary = np.minimum(words_to_boundary, distance)
        probs = probs * np.clip(distance / radius - 0.5, 0.02, 1)
    return sorted(chosen)


def find_chapters(
    tokens: TokenTable, evidence: BoundaryEvidence, model: Tables, count: int | None = None
) -> np.ndarray:
    """The first sentence of every chapter of the course. `count` fixes the number of chapters in each lecture."""
    probs = sigmoid(predict(model, evidence.features, evidence.cues)[:, 0])
    words_before = np.concatenate([[0], np.cumsum(tokens.sentence_words)])
    chapter_starts = []
    for first, end in pairwise(np.unique(tokens.lecture_offsets)):
        blocks = slice(*evidence.sentence.searchsorted([first, end]))
        block_starts = evidence.sentence[blocks]
        position = words_before[block_starts] - words_before[first]
        total_words = words_before[end] - words_before[first]
        chapter_starts.append(block_starts[choose_boundaries(probs[blocks], position, total_words, count)])
    return np.concatenate(chapter_starts)
