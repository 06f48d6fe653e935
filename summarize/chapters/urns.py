"""Chapter boundaries by word reuse (Eisenstein and Barzilay 2008).

A chapter's words are modelled as a Pólya urn, in which a word once used is likelier to recur. Summing over all
segmentations gives each block of sentences its probability of starting a chapter.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

TYPICAL_CHAPTER_WORDS = 1500  # the centre of the urn models' prior on a chapter's length
_MAX_URN_WORDS = 4000  # longer chapters aren't considered
_URN_BEAM_NATS = 12  # a path this far below the sum so far is left out of it


class Urn(NamedTuple):
    """The parameters of one Pólya urn model."""

    prior_count: float  # pseudo-counts in all, shared among the words by their frequency in the lecture
    weight: float  # of the words' log likelihood
    boundary_cost: float  # in nats


URNS = (Urn(150.0, 0.25, 2.0), Urn(600.0, 0.5, 4.0), Urn(2500.0, 1.0, 5.0))


@njit(cache=True, nogil=True)
def boundary_probs(
    words: np.ndarray, starts: np.ndarray, position: np.ndarray, prior_count: float, weight: float, boundary_cost: float
) -> np.ndarray:
    """P(a chapter starts at each block) under one `Urn`, by the forward-backward algorithm.

    Block b has the content words `words[starts[b] : starts[b + 1]]`.
    """
    blocks = len(starts) - 1
    totals = np.bincount(words)
    pseudo_counts = prior_count * totals / max(1, len(words))
    # Against the lecture's unigram model, a word's log likelihood ratio is a gain, for its earlier uses in the chapter,
    # less a loss, for all the chapter's earlier words. Both are tabulated.
    gain_offsets = np.cumsum(totals) - totals
    gains = np.empty(len(words))
    for word in range(len(totals)):
        for use in range(totals[word]):
            gains[gain_offsets[word] + use] = np.log1p(use / pseudo_counts[word])
    losses = np.log1p(np.arange(len(words)) / prior_count)
    length_costs = boundary_cost + np.log(np.arange(1, _MAX_URN_WORDS + 2) / TYPICAL_CHAPTER_WORDS) ** 2
    log_sums = np.full((2, blocks + 1), -np.inf)  # over all segmentations of the first [0] and the last [1] n blocks
    log_sums[:, 0] = 0
    chapter_counts = np.zeros(len(totals), np.int64)
    for backward in range(2):
        for first in range(blocks):  # `first` and `last` bound a chapter, and count from the end when going backward
            log_ratio = 0.0
            words_scored = 0
            last = first
            for last in range(first, blocks):
                block = blocks - 1 - last if backward else last
                for word in words[starts[block] : starts[block + 1]]:
                    log_ratio += gains[gain_offsets[word] + chapter_counts[word]] - losses[words_scored]
                    chapter_counts[word] += 1
                    words_scored += 1
                size = position[blocks - first] - position[block] if backward else position[last + 1] - position[first]
                path = log_sums[backward, first] + weight * log_ratio - length_costs[min(size, _MAX_URN_WORDS)]
                if path > log_sums[backward, last + 1] - _URN_BEAM_NATS:
                    log_sums[backward, last + 1] = np.logaddexp(log_sums[backward, last + 1], path)
                if size > _MAX_URN_WORDS:
                    break
            low, high = (blocks - 1 - last, blocks - first) if backward else (first, last + 1)
            chapter_counts[words[starts[low] : starts[high]]] = 0
    return np.exp(log_sums[0, :-1] + log_sums[1, :0:-1] - log_sums[0, -1])
