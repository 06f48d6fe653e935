import numpy as np
import pytest
from support import SAMPLE_RATE, speech

from asr.audio.decode import Block
from asr.audio.frames import VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window
from asr.audio.windows import cut_windows


def test_windows_are_full_cut_in_pauses_and_lose_no_speech():
    samples = speech()
    found = [
        w
        for w in cut_windows(Block(at / SAMPLE_RATE, samples[at : at + 77777]) for at in range(0, len(samples), 77777))
        if len(w)
    ]
    assert all(22 < window.seconds <= 30 for window in found[:-1])
    assert all(np.abs(window.samples[:160]).max() < 0.05 for window in found)
    assert sum(np.square(window.samples).sum() for window in found) > 0.999 * np.square(samples).sum()
    assert np.all(np.diff(np.concatenate([window.clock for window in found])) > 0)


def test_a_long_pause_is_left_out_and_times_step_over_it():
    [window] = [
        w
        for w in cut_windows([Block(0, np.concatenate([speech(0, 9), np.zeros(60 * SAMPLE_RATE, "f"), speech(9, 15)]))])
        if len(w)
    ]
    assert window.seconds < 15
    assert window.on_clock(window.seconds) == pytest.approx(75, abs=0.5)


def test_a_word_that_the_alignment_stretches_over_a_flicker_in_music_lies_in_the_speech():
    clock, sure = np.r_[0:60, 1000:1100] * VAD_FRAME_SECONDS, np.r_[[0.95] * 8, [0.3] * 52, [0.99] * 100]
    window = Window(np.zeros(160 * VAD_FRAME_SAMPLES, "f"), clock, sure)
    assert window.span(0, 70 * VAD_FRAME_SECONDS) == pytest.approx((32, 32.32), abs=0.002)
