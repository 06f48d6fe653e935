"""Fewer frames for the encoder's later layers, after the token merging of Bolya et al. 2023.

Speech changes more slowly than 50 frames a second, and padding not at all.
"""

import math
from collections.abc import Sequence

import numpy as np

from asr.whisper.backends.interface import Array, Backend

MERGE_DEPTH = 0.25  # the share of the encoder's layers that see every frame
KEPT = 0.6  # the share of the speech's frames that the later layers see
PADDING_RUN = 8  # frames of padding that become one


def _frames_kept(spoken: int, frames: int) -> int:
    """At most, and in whole blocks, since attention works on 64 frames at a time."""
    return min(frames, 64 * math.ceil((KEPT * spoken + math.ceil((frames - spoken) / PADDING_RUN)) / 64))


def most_frames_kept(frames: int) -> int:
    return max(_frames_kept(spoken, frames) for spoken in range(1, frames + 1))


def _likeness(backend: Backend, speech: Array) -> Array:
    """The cosine of frames 0 and 1, of 2 and 3, and so on, about their mean."""
    centred, dot = speech[: len(speech) - len(speech) % 2] - speech.mean(0), backend.xp.linalg.vecdot
    a, b = centred[::2], centred[1::2]
    return dot(a, b) / backend.xp.sqrt(dot(a, a) * dot(b, b) + 1e-20)


def _sizes(likeness: np.ndarray, spoken: int, frames: int) -> np.ndarray:
    """Only pairs of spoken frames merge: longer runs nearly triple the errors."""
    starts = np.zeros(frames, bool)
    starts[:spoken:2] = starts[spoken::PADDING_RUN] = True
    starts[2 * np.argsort(likeness, kind="stable")[: _frames_kept(spoken, frames) - starts.sum()] + 1] = True
    return np.diff(np.flatnonzero(starts), append=frames)


def merge_frames(backend: Backend, x: Array, spoken: Sequence[int]) -> tuple[Array, np.ndarray]:
    """Average the most alike neighbours in each window of x, whose frames from `spoken` on are padding.

    Gives the merged frames, and their sizes [windows, frames], by which attention weighs them so that it keeps its
    proportions. A window with fewer frames than another ends in some of size 0.
    """
    windows, frames, width = x.shape
    x = backend.array(x, backend.xp.float32)
    likeness = [_likeness(backend, own[:count]) for own, count in zip(x, spoken)]
    each = [_sizes(backend.host(own), count, frames) for own, count in zip(likeness, spoken)]
    sizes = np.stack([np.pad(own, (0, max(map(len, each)) - len(own))) for own in each])
    counts, flat = sizes.ravel(), x.reshape(-1, width)
    firsts = np.cumsum(counts) - counts
    merged = flat[backend.array(firsts.clip(max=len(flat) - 1))]
    for offset in range(1, counts.max()):
        longer = np.flatnonzero(counts > offset)
        merged[backend.array(longer)] += flat[backend.array(firsts[longer] + offset)]
    merged /= backend.array(counts.clip(1)[:, None], backend.xp.float32)
    return backend.array(merged.reshape(windows, -1, width), backend.dtype), sizes
