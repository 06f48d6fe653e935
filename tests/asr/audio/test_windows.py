import numpy as np
import pytest
from support import SAMPLE_RATE, speech

from asr.audio.decode import Block
from asr.audio.frames import VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window
from asr.audio.windows import cut_windows


def test_windows_are_full_cut_in_pauses_and_lose_no_speech():
    samples = speech()
    blocks = (Block(start / SAMPLE_RATE, samples[start : start + 77777]) for start in range(0, len(samples), 77777))
    windows = [window for window in cut_windows(blocks) if len(window)]
    assert all(22 < window.seconds <= 30 for window in windows[:-1])
    assert all(np.abs(window.samples[:160]).max() < 0.05 for window in windows)
    assert sum(np.square(window.samples).sum() for window in windows) > 0.999 * np.square(samples).sum()
    assert np.all(np.diff(np.concatenate([window.frame_times for window in windows])) > 0)


def test_a_long_pause_is_left_out_and_times_step_over_it():
    samples = np.concatenate([speech(0, 9), np.zeros(60 * SAMPLE_RATE, "f"), speech(9, 15)])
    [window] = [window for window in cut_windows([Block(0, samples)]) if len(window)]
    assert window.seconds < 15
    assert window.playback_time(window.seconds) == pytest.approx(75, abs=0.5)


def test_a_word_aligned_across_a_vad_false_alarm_is_clipped_to_the_speech():
    clock = np.r_[0:60, 1000:1100] * VAD_FRAME_SECONDS
    speech_probs = np.r_[[0.95] * 8, [0.3] * 52, [0.99] * 100]  # a brief false alarm, music, and then speech
    window = Window(np.zeros(160 * VAD_FRAME_SAMPLES, "f"), clock, speech_probs)
    assert window.span(0, 70 * VAD_FRAME_SECONDS) == pytest.approx((32, 32.32), abs=0.002)
