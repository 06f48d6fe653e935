"""Pitch tracking and word prosody, on synthetic voices."""

import numpy as np
import pytest
from support import voice

from asr.transcript import SAMPLE_RATE, Sentence, Word
from prosody.contour import track_contour
from prosody.features import HOP_SECONDS, measure_prosody, normalize_prosody


def measured(samples, spans):
    """A word with raw prosody for each (start, end) in `spans`."""
    contour = track_contour(samples)
    return measure_prosody([Word("la", a, b) for a, b in spans], contour, HOP_SECONDS * np.arange(len(contour.energy)))


def test_a_word_is_trimmed_to_its_speech():
    [word] = measured(np.pad(voice(120), (SAMPLE_RATE, SAMPLE_RATE // 2)), [(0, 1.9)])
    assert (word.start, word.end) == pytest.approx((1.0, 1.4), abs=0.03)


def test_a_stressed_word_stands_out_equally_in_a_low_quiet_voice_and_a_high_loud_one():
    def sentence(speaker, pitch, level):
        samples = np.concatenate([*[voice(pitch, 0.4, level)] * 4, voice(1.3 * pitch, 0.8, 2 * level)])
        return Sentence(
            "",
            speaker=speaker,
            words=tuple(measured(samples, [(0, 0.4), (0.4, 0.8), (0.8, 1.2), (1.2, 1.6), (1.6, 2.4)])),
        )

    for normalized in normalize_prosody([sentence("low", 90, 0.01), sentence("high", 220, 0.2)]):
        stressed = normalized.words[-1].prosody
        assert (stressed.pitch_mean, stressed.energy_mean, stressed.duration) == pytest.approx((2, 2, 2), abs=0.05)
