"""Fewer frames for the encoder's later layers, after the token merging of Bolya et al. 2023.

Speech changes more slowly than 50 frames a second, and padding not at all.
"""

import math

import numpy as np

MERGE_DEPTH = 0.25  # the share of the encoder's layers that see every frame
KEPT = 0.6  # the share of the speech's frames that the later layers see
PADDING_RUN = 8  # frames of padding that become one


def merge_frames(frames: np.ndarray, spoken: int) -> tuple[np.ndarray, np.ndarray]:
    """Average the most alike pairs of neighbours among one window's frames. Those from `spoken` are padding.

    Gives the merged frames and their sizes, by which attention weighs them so that it keeps its proportions. Only
    pairs of spoken frames merge: longer runs nearly triple the errors.
    """
    centred = frames[: spoken - spoken % 2] - frames[:spoken].mean(0)
    a, b = centred[::2], centred[1::2]
    likeness = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b) + 1e-20)
    starts = np.zeros(len(frames), bool)
    starts[spoken::PADDING_RUN] = True
    room = 64 * math.ceil((KEPT * spoken + starts.sum()) / 64)  # attention works on 64 frames at a time
    starts[:spoken:2] = True
    starts[2 * np.argsort(likeness, kind="stable")[: max(0, room - starts.sum())] + 1] = True
    firsts = np.flatnonzero(starts)
    sizes = np.diff(firsts, append=len(frames))
    merged = frames[firsts]
    for offset in range(1, sizes.max()):
        merged[sizes > offset] += frames[firsts[sizes > offset] + offset]
    merged /= sizes[:, None].astype(np.float32)
    return merged, sizes
