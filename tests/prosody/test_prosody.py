"""Pitch tracking and word prosody, on synthetic voices."""

import numpy as np
import pytest

from asr.transcript import SAMPLE_RATE, Sentence, Word
from prosody.contour import track_contour
from prosody.features import HOP_SECONDS, measure_prosody, normalize_prosody


def voice(pitch, seconds=0.4, level=0.1):
    """A steady tone of eight harmonics, with `pitch` in Hz."""
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    return (level * sum(np.sin(2 * np.pi * pitch * n * time) / n for n in range(1, 9))).astype(np.float32)


def measured(samples, spans):
    """A word with raw prosody for each (start, end) in `spans`."""
    contour = track_contour(samples)
    return measure_prosody([Word("la", a, b) for a, b in spans], contour, HOP_SECONDS * np.arange(len(contour.energy)))


@pytest.mark.parametrize("pitch", [70, 110, 165, 240, 380])
def test_pitch_is_found_across_the_range_of_voices(pitch):
    assert track_contour(voice(pitch)).pitch[3:-3] == pytest.approx(pitch, rel=0.02)


def test_noise_and_silence_have_no_pitch():
    noise = np.random.default_rng(0).standard_normal(SAMPLE_RATE, np.float32)
    assert np.isnan(track_contour(noise).pitch).mean() > 0.97
    assert np.isnan(track_contour(0 * noise).pitch).all()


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
