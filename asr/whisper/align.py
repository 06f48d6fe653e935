"""Token times from the alignment heads' attention, by openai-whisper's method."""

import numba
import numpy as np
import torch
from torch import Tensor
from whisper.audio import TOKENS_PER_SECOND
from whisper.timing import dtw_cpu

_dtw = numba.njit(cache=True, nogil=True)(dtw_cpu.py_func)  # the original compiles anew in every process
_MEDIAN_NETWORK = (
    (0, 5),
    (0, 3),
    (1, 6),
    (2, 4),
    (0, 1),
    (3, 5),
    (2, 6),
    (2, 3),
    (3, 6),
    (4, 5),
    (1, 4),
    (1, 3),
    (3, 4),
)


def median_of_seven(x: Tensor) -> Tensor:
    """A running median along the last axis by 13 exchanges, in place of a sort of every window."""
    if x.shape[-1] <= 3:
        return x
    padded = torch.nn.functional.pad(x, (3, 3), mode="reflect")
    taps = [padded[..., i : i + x.shape[-1]] for i in range(7)]
    for a, b in _MEDIAN_NETWORK:
        taps[a], taps[b] = torch.minimum(taps[a], taps[b]), torch.maximum(taps[a], taps[b])
    return taps[3]


def attention_map(queries: Tensor, keys: Tensor) -> Tensor:
    """[tokens, heads, 64] and [heads, frames, 64] to each token's standardized attention, [tokens, frames]."""
    total = torch.zeros(len(queries), keys.shape[1], device=keys.device)
    together = len(keys) if keys.is_cuda else 1  # a processor is quicker on what fits its cache
    for q, k in zip(queries.transpose(0, 1).split(together), keys.split(together)):
        weights = (q.float() @ k.float().mT / 8).softmax(-1)
        weights -= weights.mean(1, keepdim=True)
        total += median_of_seven(weights / (weights.square().mean(1, keepdim=True).sqrt() + 1e-12)).sum(0)
    return total / len(keys)


def token_edges(attention: np.ndarray) -> np.ndarray:
    """The second at which each row's token starts, on the monotonic path through the most attention."""
    tokens, frames = _dtw(np.asfortranarray(-attention))
    return frames[np.diff(tokens, prepend=-1) > 0] / TOKENS_PER_SECOND
