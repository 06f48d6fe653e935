"""Speaker turns and pauses, as features of each sentence of a course."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asr.transcript import Sentence

MONOLOGUE_SHARE = 0.85  # a lecture is a monologue if one speaker has at least this share of its words
MAX_BACKCHANNEL_WORDS = 3  # a sentence this short, such as "yeah", doesn't end another speaker's turn
MAX_LISTENER_TURN_WORDS = 150  # whoever speaks for longer in a monologue is teaching too


@dataclass(frozen=True)
class TurnFeatures:
    """Arrays with one value for each sentence. The field names become feature names in the fitted models.

    All but the first two are zero in a monologue, because their weights could be fitted only on meetings.
    """

    voice: np.ndarray  # the speaker's number; no two lectures share one
    is_listener: np.ndarray  # whether it is a short turn in a monologue, by a named speaker other than the main one
    dialogue: np.ndarray  # 1 unless the lecture is a monologue
    starts: np.ndarray  # whether the speaker changes here
    size: np.ndarray  # log(1 + words in the turn)
    within: np.ndarray  # log(1 + words of the turn before this sentence)
    share: np.ndarray  # the speaker's share of the lecture's words
    pause: np.ndarray  # log(1 + seconds of silence before the sentence)
    duration: np.ndarray  # log(1 + seconds that the sentence lasts)


def find_turns(sentences: Sequence[Sentence], sizes: np.ndarray, lecture: np.ndarray) -> TurnFeatures:
    """Compute the turn features. `sizes` has each sentence's word count, and `lecture` its lecture's index."""
    voices: dict[tuple[int, str | None], int] = {}
    voice = np.array(
        [voices.setdefault((number, s.speaker), len(voices)) for number, s in zip(lecture.tolist(), sentences)], int
    )
    share = np.bincount(voice, sizes)[voice] / np.maximum(np.bincount(lecture, sizes)[lecture], 1)
    largest_share = np.zeros(lecture[-1] + 1)
    np.maximum.at(largest_share, lecture, share)
    is_dialogue = largest_share[lecture] < MONOLOGUE_SHARE
    last_long_sentence = np.maximum.accumulate(np.where(sizes > MAX_BACKCHANNEL_WORDS, np.arange(len(sizes)), 0))
    turn = np.cumsum(np.diff(voice[last_long_sentence], prepend=-1) != 0) - 1
    words_before = np.cumsum(sizes) - sizes
    start, end = np.array([(s.start, s.end) for s in sentences], float).T
    previous_end = np.fmax(np.roll(end, 1), np.fmax(np.roll(end, 2), np.roll(end, 3)))  # speakers may overlap
    columns = {
        "dialogue": np.ones(len(sizes)),
        "starts": np.diff(voice, prepend=-1) != 0,
        "size": np.log1p(np.bincount(turn, sizes))[turn],
        "within": np.log1p(words_before - words_before[turn.searchsorted(turn)]),
        "share": share,
        "pause": np.log1p(np.nan_to_num(start - previous_end).clip(0, 30)),
        "duration": np.log1p(np.nan_to_num(end - start).clip(0, 60)),
    }
    is_named = np.array([sentence.speaker is not None for sentence in sentences])
    is_short_turn = np.bincount(turn, sizes)[turn] <= MAX_LISTENER_TURN_WORDS
    is_listener = ~is_dialogue & is_named & (share < largest_share[lecture]) & is_short_turn
    return TurnFeatures(voice, is_listener, **{name: column * is_dialogue for name, column in columns.items()})
