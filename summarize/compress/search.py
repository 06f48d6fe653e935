"""Dynamic programming for equation 1 of Hsieh et al. 2004, and sharing a length out among sentences."""

import heapq
from collections.abc import Sequence

import numpy as np
from numba import njit


@njit(cache=True)
def best_subsequences(
    own: np.ndarray, pair: np.ndarray, triple: np.ndarray, allowed: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each length M, the best S(Y) = Σ_m own[w_m] + pair[w_m-1, w_m] + triple[w_m-2, w_m-1, w_m], and its words.

    Words count from 1 in `pair` and `triple`, where 0 is the sentence's start. `allowed[a, b]` says whether words a + 1
    to b may be skipped. A length that can't be reached scores -inf.
    """
    count, longest = len(own), sizes.sum()
    best = np.full((count + 1, count + 1, longest + 1), -np.inf)  # by the last word but one, the last, and the length
    back = np.zeros(best.shape, np.int16)
    best[0, 0, 0] = 0
    scores = np.full(longest + 1, -np.inf)
    ends = np.zeros((longest + 1, 2), np.int64)
    for last in range(count + 1):
        for prior in range(max(1, last)):
            if last and not allowed[prior, last - 1]:
                continue
            for length, score in enumerate(best[prior, last]):
                if score == -np.inf:
                    continue
                if allowed[last, count] and score > scores[length]:
                    scores[length], ends[length, 0], ends[length, 1] = score, prior, last
                for word in range(last + 1, count + 1):
                    if allowed[last, word - 1]:
                        total = score + own[word - 1] + pair[last, word] + triple[prior, last, word]
                        if total > best[last, word, length + sizes[word - 1]]:
                            best[last, word, length + sizes[word - 1]] = total
                            back[last, word, length + sizes[word - 1]] = prior
    kept = np.zeros((longest + 1, count), np.bool_)
    for wanted in range(longest + 1):
        prior, last, length = ends[wanted, 0], ends[wanted, 1], wanted
        while last:
            kept[wanted, last - 1] = True
            prior, last, length = back[prior, last, length], prior, length - sizes[last - 1]
    return scores, kept


def allot(merits: Sequence[np.ndarray], budget: float) -> list[int]:
    """A length for each sentence, given its merit at every length, so that together they come up to the budget.

    All start at their shortest. The step that adds the most merit for each word is taken first, while steps fit.
    """
    lengths = [int(np.isfinite(merit).argmax()) for merit in merits]
    room, steps = budget - sum(lengths), list[tuple[float, int, int]]()

    def offer(i: int) -> None:
        gains = merits[i][lengths[i] + 1 : lengths[i] + 1 + max(0, int(room))] - merits[i][lengths[i]]
        if np.isfinite(gains).any():
            rates = gains / np.arange(1, len(gains) + 1)
            heapq.heappush(steps, (-rates.max(), i, int(rates.argmax()) + 1))

    for i in range(len(merits)):
        offer(i)
    while steps:
        _, i, words = heapq.heappop(steps)
        if words <= room:
            lengths[i], room = lengths[i] + words, room - words
        offer(i)
    return lengths
