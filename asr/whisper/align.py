"""Token times from the alignment heads' cross-attention, by openai-whisper's method."""

from typing import Any

import numba
import numpy as np

from asr.whisper.backends.interface import HEAD_DIM, Array, Backend
from asr.whisper.mel import FRAMES_PER_SECOND

# Pairs of places to compare and exchange, after which the median of seven values is in place 3.
_MEDIAN_NETWORK = (
    (0, 5), (0, 3), (1, 6), (2, 4), (0, 1), (3, 5), (2, 6), (2, 3), (3, 6), (4, 5), (1, 4), (1, 3), (3, 4),
)  # fmt: skip


def median_of_seven(xp: Any, x: Array) -> Array:
    """A median filter of width 7 along the last axis, with reflected edges. 13 exchanges replace a sort per value."""
    if x.shape[-1] <= 3:
        return x
    padded = xp.concat([xp.flip(x[..., 1:4], (-1,)), x, xp.flip(x[..., -4:-1], (-1,))], -1)
    taps = [padded[..., i : i + x.shape[-1]] for i in range(7)]
    for a, b in _MEDIAN_NETWORK:
        taps[a], taps[b] = xp.minimum(taps[a], taps[b]), xp.maximum(taps[a], taps[b])
    return taps[3]


def attention_map(backend: Backend, queries: Array, keys: Array) -> Array:
    """Cross-attention weights [tokens, frames], from queries [tokens, heads, 64] and keys [heads, frames, 64].

    Each head's weights are standardized across tokens and median-filtered across frames, and the heads are averaged.
    """
    xp = backend.xp
    total = 0
    queries = backend.array(queries, xp.float32).swapaxes(0, 1)
    keys = backend.array(keys, xp.float32)
    heads_at_once = len(keys) if backend.on_gpu else 1  # a CPU is faster on data that fits its cache
    for heads in (slice(first, first + heads_at_once) for first in range(0, len(keys), heads_at_once)):
        weights = backend.softmax(backend.product(queries[heads] * HEAD_DIM**-0.5, keys[heads]))
        weights -= weights.mean(axis=1, keepdims=True)
        weights /= xp.sqrt((weights**2).mean(axis=1, keepdims=True)) + 1e-12
        total += median_of_seven(xp, weights).sum(0)
    return total / len(keys)


@numba.njit(cache=True, nogil=True)
def token_edges(attention: np.ndarray) -> np.ndarray:
    """Each token's start in seconds, by dynamic time warping (DTW) over attention weights [tokens, frames].

    The alignment is the monotonic path with the largest total attention.
    """
    token, frame = attention.shape  # the backtrace starts at the last cell
    score = np.full((token + 1, frame + 1), -np.inf, np.float32)
    score[0, 0] = 0
    for t in range(token):
        for f in range(frame):
            score[t + 1, f + 1] = attention[t, f] + max(score[t, f], score[t, f + 1], score[t + 1, f])
    edges = np.zeros(token)
    while token > 1 and frame > 1:
        diagonal = score[token - 1, frame - 1]
        same_frame = score[token - 1, frame]
        if score[token, frame - 1] >= max(diagonal, same_frame):
            frame -= 1
        else:
            token -= 1
            edges[token] = (frame - 1) / FRAMES_PER_SECOND
            frame -= diagonal > same_frame
    return edges
