"""Merging similar frames to speed up the encoder's later layers, after the token merging of Bolya et al. 2023.

Little is lost, because speech changes more slowly than the encoder's 50 frames a second, and padding not at all.
"""

import math
from collections.abc import Sequence

import numpy as np

from asr.whisper.backends.interface import Array, Backend

UNMERGED_LAYER_SHARE = 0.25  # the share of the encoder's layers that see every frame
KEPT_FRAME_SHARE = 0.6  # the share of the speech's frames that the later layers see
PADDING_GROUP_FRAMES = 8  # this many frames of padding are merged into one


def _merged_length(speech_frames: int, frames: int) -> int:
    """The most frames that a window has after merging. It is rounded up, since attention works on blocks of 64."""
    padding_groups = math.ceil((frames - speech_frames) / PADDING_GROUP_FRAMES)
    return min(frames, 64 * math.ceil((KEPT_FRAME_SHARE * speech_frames + padding_groups) / 64))


def max_merged_length(frames: int) -> int:
    """The most frames that any window of `frames` frames has after merging, however much of it is padding."""
    return max(_merged_length(speech_frames, frames) for speech_frames in range(1, frames + 1))


def _pair_similarities(backend: Backend, speech: Array) -> Array:
    """The cosine similarity of frames 0 and 1, of 2 and 3, and so on, after subtracting the mean of all frames."""
    dot = backend.xp.linalg.vecdot
    centred = speech[: len(speech) - len(speech) % 2] - speech.mean(0)
    a, b = centred[::2], centred[1::2]
    return dot(a, b) / backend.xp.sqrt(dot(a, a) * dot(b, b) + 1e-20)


def _group_sizes(similarities: np.ndarray, speech_frames: int, frames: int) -> np.ndarray:
    """How many consecutive frames go into each merged frame of one window.

    Speech is grouped in pairs, and the least similar pairs are split again as far as `_merged_length` allows. Groups
    of more than two speech frames nearly triple the errors.
    """
    starts_group = np.zeros(frames, bool)
    starts_group[:speech_frames:2] = starts_group[speech_frames::PADDING_GROUP_FRAMES] = True
    spare_frames = _merged_length(speech_frames, frames) - starts_group.sum()
    split_pairs = np.argsort(similarities, kind="stable")[:spare_frames]
    starts_group[2 * split_pairs + 1] = True
    return np.diff(np.flatnonzero(starts_group), append=frames)


def merge_frames(backend: Backend, x: Array, speech_frames: Sequence[int]) -> tuple[Array, np.ndarray]:
    """Average the most similar neighbouring frames in each window of x, whose padding starts at `speech_frames`.

    Returns the merged frames and their sizes [windows, frames]: how many original frames each stands for. Attention
    weights each key by its size (proportional attention). A window with fewer frames than another is padded with
    frames of size 0.
    """
    windows, frames, width = x.shape
    x = backend.array(x, backend.xp.float32)
    similarities = [_pair_similarities(backend, window[:count]) for window, count in zip(x, speech_frames)]
    ragged_sizes = [
        _group_sizes(backend.to_numpy(pairs), count, frames) for pairs, count in zip(similarities, speech_frames)
    ]
    longest = max(map(len, ragged_sizes))
    sizes = np.stack([np.pad(row, (0, longest - len(row))) for row in ragged_sizes])
    flat_sizes, flat_frames = sizes.ravel(), x.reshape(-1, width)
    group_starts = np.cumsum(flat_sizes) - flat_sizes
    merged = flat_frames[backend.array(group_starts.clip(max=len(flat_frames) - 1))]
    for offset in range(1, flat_sizes.max()):
        longer_groups = np.flatnonzero(flat_sizes > offset)
        merged[backend.array(longer_groups)] += flat_frames[backend.array(group_starts[longer_groups] + offset)]
    merged /= backend.array(flat_sizes.clip(1)[:, None], backend.xp.float32)
    return backend.array(merged.reshape(windows, -1, width), backend.dtype), sizes
