"""Dynamic programming for equation 1 of Hsieh et al. 2004, and dividing a word budget among sentences."""

import heapq
from collections.abc import Sequence

import numpy as np
from numba import njit


@njit(cache=True)
def best_subsequences(
    word_scores: np.ndarray, pair_scores: np.ndarray, trigram_scores: np.ndarray, allowed: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each length M, the best score S(Y) of a subsequence Y, and a mask of its words.

    S(Y) = Σ_m word_scores[w_m] + pair_scores[w_m-1, w_m] + trigram_scores[w_m-2, w_m-1, w_m]

    Words count from 1 in `pair_scores` and `trigram_scores`, where 0 is the sentence's start. `allowed[a, b]` says
    whether words a + 1 to b may be skipped. `sizes` has what each word adds to the length. A length that can't be
    reached scores -inf.
    """
    count = len(word_scores)
    longest = sizes.sum()
    best = np.full((count + 1, count + 1, longest + 1), -np.inf)  # [previous word, last word, length]
    back = np.zeros(best.shape, np.int16)  # backpointers: the word before those two
    best[0, 0, 0] = 0
    scores = np.full(longest + 1, -np.inf)
    ends = np.zeros((longest + 1, 2), np.int64)  # for each length, the last two words of its best subsequence
    for last in range(count + 1):
        for previous in range(max(1, last)):
            if last and not allowed[previous, last - 1]:
                continue
            for length, score in enumerate(best[previous, last]):
                if score == -np.inf:
                    continue
                if allowed[last, count] and score > scores[length]:
                    scores[length], ends[length, 0], ends[length, 1] = score, previous, last
                for word in range(last + 1, count + 1):
                    if allowed[last, word - 1]:
                        total = (
                            score
                            + word_scores[word - 1]
                            + pair_scores[last, word]
                            + trigram_scores[previous, last, word]
                        )
                        if total > best[last, word, length + sizes[word - 1]]:
                            best[last, word, length + sizes[word - 1]] = total
                            back[last, word, length + sizes[word - 1]] = previous
    kept = np.zeros((longest + 1, count), np.bool_)
    for target in range(longest + 1):
        previous, last, length = ends[target, 0], ends[target, 1], target
        while last:
            kept[target, last - 1] = True
            previous, last, length = back[previous, last, length], previous, length - sizes[last - 1]
    return scores, kept


def allocate_lengths(utilities: Sequence[np.ndarray], budget: float) -> list[int]:
    """Choose a length for each sentence, given its utility at every length, so that the total approaches `budget`.

    All start at their shortest. The extension that adds the most utility per word is applied first, while any fits.
    """
    lengths = [int(np.isfinite(utility).argmax()) for utility in utilities]
    remaining = budget - sum(lengths)
    extensions: list[tuple[float, int, int]] = []  # a heap of (-gain per word, sentence, words added)

    def push_best_extension(i: int) -> None:
        gains = utilities[i][lengths[i] + 1 : lengths[i] + 1 + max(0, int(remaining))] - utilities[i][lengths[i]]
        if np.isfinite(gains).any():
            gains_per_word = gains / np.arange(1, len(gains) + 1)
            heapq.heappush(extensions, (-gains_per_word.max(), i, int(gains_per_word.argmax()) + 1))

    for i in range(len(utilities)):
        push_best_extension(i)
    while extensions:
        _, i, added = heapq.heappop(extensions)
        if added <= remaining:
            lengths[i] += added
            remaining -= added
        push_best_extension(i)
    return lengths
