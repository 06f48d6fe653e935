"""From scores to the order in which sentences enter a summary. A summary of any length is a cut of that order."""

import heapq
from itertools import pairwise

import numpy as np

from summarize.analysis import Analysis

REPEAT = 0.3  # the share of its score that a sentence loses when all its word pairs are in the summary already
DUPLICATE = 0.7  # a sentence with more than this share of them in the summary goes to the back
NEW_CHAPTER = 1.1  # the factor for a sentence whose chapter has none in the summary yet
_CAREFUL = 0.5  # the share of a lecture's words for which repeats are tracked


def by_chapter(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """Keys that sort each chapter's sentences by score, and let all chapters fill at the same rate."""
    sizes, chapter = analysis.tokens.sizes, analysis.chapter_of
    order = np.lexsort((-scores.round(9), chapter))
    before = np.cumsum(sizes[order]) - sizes[order]
    keys = np.empty(len(order))
    keys[order] = (before - before[analysis.chapter_starts][chapter] + sizes[order] / 2) / np.bincount(
        chapter, sizes
    ).clip(1)[chapter]
    return keys


def without_repeats(analysis: Analysis, scores: np.ndarray) -> np.ndarray:
    """Keys from greedy selection, in which what is already said counts against a sentence and a new chapter for it."""
    tokens = analysis.tokens
    token = np.flatnonzero(tokens.is_word & ~tokens.is_filler)
    lemma = tokens.lemma[token]
    sentence = tokens.sentence[token]
    within = sentence[1:] == sentence[:-1]
    pairs = (lemma[:-1] * len(tokens.lemmas) + lemma[1:])[within].tolist()
    starts = sentence[1:][within].searchsorted(np.arange(len(scores) + 1))
    base = scores.round(5).tolist()
    sizes = tokens.sizes.tolist()
    chapter = analysis.chapter_of.tolist()
    keys = 2 - scores.round(5) / (1 + scores.max())
    for first, end in pairwise(tokens.lecture_offsets.tolist()):
        said, opened = set[int](), set[int]()
        heap = [(-base[i] * NEW_CHAPTER, i) for i in range(first, end)]
        heapq.heapify(heap)
        room, taken = _CAREFUL * sum(sizes[first:end]), 0
        while heap and room > 0:  # a score only falls, so a stale one is an upper bound
            stale, i = heapq.heappop(heap)
            own = pairs[starts[i] : starts[i + 1]]
            share = sum(pair in said for pair in own) / max(1, len(own))
            score = base[i] * (1 - REPEAT * share) * (1 if chapter[i] in opened else NEW_CHAPTER)
            if share > DUPLICATE:
                keys[i] += 0.5
            elif score < -stale and heap and score < -heap[0][0]:
                heapq.heappush(heap, (-score, i))
            else:
                said.update(own)
                opened.add(chapter[i])
                keys[i] = taken / (end - first)
                room -= sizes[i]
                taken += 1
    return keys
