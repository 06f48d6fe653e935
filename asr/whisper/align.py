"""Token times from the alignment heads' attention, by openai-whisper's method."""

from typing import Any

import numba
import numpy as np

from asr.whisper.backends.interface import HEAD_DIM, Array, Backend
from asr.whisper.mel import FRAMES_PER_SECOND

_MEDIAN_NETWORK = (
    (0, 5), (0, 3), (1, 6), (2, 4), (0, 1), (3, 5), (2, 6), (2, 3), (3, 6), (4, 5), (1, 4), (1, 3), (3, 4),
)  # fmt: skip


def median_of_seven(xp: Any, x: Array) -> Array:
    """A running median along the last axis by 13 exchanges, in place of a sort of every window."""
    if x.shape[-1] <= 3:
        return x
    padded = xp.concat([xp.flip(x[..., 1:4], (-1,)), x, xp.flip(x[..., -4:-1], (-1,))], -1)
    taps = [padded[..., i : i + x.shape[-1]] for i in range(7)]
    for a, b in _MEDIAN_NETWORK:
        taps[a], taps[b] = xp.minimum(taps[a], taps[b]), xp.maximum(taps[a], taps[b])
    return taps[3]


def attention_map(backend: Backend, queries: Array, keys: Array) -> Array:
    """[tokens, heads, 64] and [heads, frames, 64] to each token's standardized attention, [tokens, frames]."""
    xp, total = backend.xp, 0
    queries = backend.array(queries, xp.float32).swapaxes(0, 1)
    keys = backend.array(keys, xp.float32)
    together = len(keys) if backend.on_gpu else 1  # a processor is quicker on what fits its cache
    for heads in (slice(first, first + together) for first in range(0, len(keys), together)):
        weights = backend.softmax(backend.product(queries[heads] * HEAD_DIM**-0.5, keys[heads]))
        weights -= weights.mean(axis=1, keepdims=True)
        weights /= xp.sqrt((weights**2).mean(axis=1, keepdims=True)) + 1e-12
        total += median_of_seven(xp, weights).sum(0)
    return total / len(keys)


@numba.njit(cache=True, nogil=True)
def token_edges(attention: np.ndarray) -> np.ndarray:
    """The second at which each row's token starts, on the monotonic path through the most attention."""
    token, frame = attention.shape
    best = np.full((token + 1, frame + 1), -np.inf, np.float32)
    best[0, 0] = 0
    for t in range(token):
        for f in range(frame):
            best[t + 1, f + 1] = attention[t, f] + max(best[t, f], best[t, f + 1], best[t + 1, f])
    edges = np.zeros(token)
    while token > 1 and frame > 1:
        diagonal = best[token - 1, frame - 1]
        same_frame = best[token - 1, frame]
        if best[token, frame - 1] >= max(diagonal, same_frame):
            frame -= 1
        else:
            token -= 1
            edges[token] = (frame - 1) / FRAMES_PER_SECOND
            frame -= diagonal > same_frame
    return edges
