import numpy as np
import pytest
from support import voice

from asr.transcript import SAMPLE_RATE
from prosody.contour import track_contour


@pytest.mark.parametrize("pitch", [70, 110, 165, 240, 380])
def test_pitch_is_found_across_the_range_of_voices(pitch):
    assert track_contour(voice(pitch)).pitch[3:-3] == pytest.approx(pitch, rel=0.02)


def test_noise_and_silence_have_no_pitch():
    noise = np.random.default_rng(0).standard_normal(SAMPLE_RATE, np.float32)
    assert np.isnan(track_contour(noise).pitch).mean() > 0.97
    assert np.isnan(track_contour(0 * noise).pitch).all()
