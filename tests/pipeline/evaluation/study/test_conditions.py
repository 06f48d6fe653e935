import numpy as np
import pytest
from pytest import approx
from support import (
    MANDARIN,
    SAMPLE_RATE,
    error_rate,
    lectures,
    speech,
    transcript,
    write_media,
)

from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import Reference
from pipeline.evaluation.study.degrade import degraded
from pipeline.evaluation.study.simulate import corrupt, sound_alikes
from summarize.retrieval.matching import sound


@pytest.mark.parametrize("rate", [0.1, 0.25, 0.5])
@pytest.mark.parametrize("chinese", [False, True])
def test_simulated_errors_reach_their_rate_with_confidences_that_overlap(rate, chinese):
    clean = transcript(*MANDARIN.split() * 4, language="zh") if chinese else lectures()[0]
    noisy = corrupt(clean, rate, seed=1)
    assert noisy == corrupt(clean, rate, seed=1) != corrupt(clean, rate, seed=2)
    assert error_rate(*(" ".join(s.text for s in t.sentences) for t in (clean, noisy))) == approx(rate, rel=0.1)
    assert 0.65 < metrics.auc(*Comparison(noisy, Reference(clean)).confidences()) < 0.95


def test_substitutes_sound_alike():
    assert {"ride", "riot"} <= set(sound_alikes("right", "en"))
    assert {sound(character) for character in sound_alikes("度", "zh")} == {"du"}


def test_degradations_have_their_stated_strength(tmp_path):
    def through(samples, *how):
        return np.concatenate(list(degraded(write_media(tmp_path / "a.wav", samples), *how, seed=0)))

    noise = through(speech(0, 30), "snr", 10) - speech(0, 30)
    assert 10 * np.log10(np.var(speech(0, 30)) / np.var(noise)) == approx(10, abs=0.3)
    tail = through(0.9 * np.eye(1, SAMPLE_RATE)[0], "reverb", 0.6)
    assert 10 * np.log10(np.var(tail[800:2400]) / np.var(tail[5600:7200])) == approx(30, abs=2)
    spectrum = np.abs(np.fft.rfft(through(np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE), "telephone", 0)))
    assert spectrum[500:3000].mean() > 10 * max(spectrum[:60].mean(), spectrum[4300:].mean())
