import numpy as np
import pytest
from support import SAMPLE_RATE

from pipeline.exports.clips import cut_reel


def test_the_reel_holds_the_spans_and_no_click():
    tone = np.sin(np.arange(60 * SAMPLE_RATE) / 50).astype(np.float32)
    level = np.repeat(np.arange(60, dtype=np.float32) // 10 + 1, SAMPLE_RATE) / 6
    reel = np.concatenate(list(cut_reel(np.array_split(tone * level, 17), [(42, 45), (2, 4), (4.1, 6), (59, 70)])))
    assert len(reel) / SAMPLE_RATE == pytest.approx(8.9, abs=1.1)
    assert np.abs(np.diff(reel)).max() < 0.025  # the tone's own steepest step is 0.02
    assert [round(6 * np.abs(reel[t * SAMPLE_RATE :][:999]).max()) for t in (1, 6)] == [1, 5]
