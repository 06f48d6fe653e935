"""Who holds the floor, for each sentence of a course."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asr.transcript import Sentence

MONOLOGUE = 0.85  # one voice has at least this share of a lecture's words


@dataclass(frozen=True)
class Turns:
    """Arrays over sentences. Features are zero in a monologue: only meetings were there to fit their weights on."""

    voice: np.ndarray  # a number for the speaker
    dialogue: np.ndarray
    starts: np.ndarray  # whether the speaker changes here
    size: np.ndarray  # log words in the turn, which others' "yeah" doesn't end
    within: np.ndarray  # log words of the turn before this sentence
    share: np.ndarray  # the speaker's share of the lecture's words
    pause: np.ndarray  # log(1 + seconds of silence before)
    duration: np.ndarray  # log(1 + seconds)


def find_turns(sentences: Sequence[Sentence], sizes: np.ndarray, lecture: np.ndarray) -> Turns:
    voices: dict[tuple[int, str | None], int] = {}
    voice = np.array(
        [voices.setdefault((at, s.speaker), len(voices)) for at, s in zip(lecture.tolist(), sentences)], int
    )
    share = np.bincount(voice, sizes)[voice] / np.maximum(np.bincount(lecture, sizes)[lecture], 1)
    top = np.zeros(lecture[-1] + 1)
    np.maximum.at(top, lecture, share)
    holder = voice[np.maximum.accumulate(np.where(sizes > 3, np.arange(len(sizes)), 0))]
    turn = np.cumsum(np.diff(holder, prepend=-1) != 0) - 1
    before = np.cumsum(sizes) - sizes
    start, end = np.array([(s.start, s.end) for s in sentences], float).T
    latest = np.fmax(np.roll(end, 1), np.fmax(np.roll(end, 2), np.roll(end, 3)))
    columns = (
        np.ones(len(sizes)),
        np.diff(voice, prepend=-1) != 0,
        np.log1p(np.bincount(turn, sizes))[turn],
        np.log1p(before - before[turn.searchsorted(turn)]),
        share,
        np.log1p(np.nan_to_num(start - latest).clip(0, 30)),
        np.log1p(np.nan_to_num(end - start).clip(0, 60)),
    )
    return Turns(voice, *(column * (top[lecture] < MONOLOGUE) for column in columns))
