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
from pipeline.evaluation.study.degrade import Degradation, degraded_blocks
from pipeline.evaluation.study.simulate import simulate_errors, sound_alikes
from summarize.retrieval.matching import sound


@pytest.mark.parametrize("rate", [0.1, 0.25, 0.5])
@pytest.mark.parametrize("chinese", [False, True])
def test_simulated_errors_reach_their_rate_with_confidences_that_overlap(rate, chinese):
    clean = transcript(*MANDARIN.split() * 4, language="zh") if chinese else lectures()[0]
    noisy = simulate_errors(clean, rate, seed=1)
    assert noisy == simulate_errors(clean, rate, seed=1) != simulate_errors(clean, rate, seed=2)
    reference = " ".join(sentence.text for sentence in clean.sentences)
    hypothesis = " ".join(sentence.text for sentence in noisy.sentences)
    assert error_rate(reference, hypothesis) == approx(rate, rel=0.1)
    assert 0.65 < metrics.auc(*Comparison(noisy, Reference(clean)).confidences()) < 0.95


def test_substitutes_sound_alike():
    assert {"ride", "riot"} <= set(sound_alikes("right", "en"))
    assert {sound(character) for character in sound_alikes("度", "zh")} == {"du"}


def test_degradations_have_their_stated_strength(tmp_path):
    def degrade(samples, kind, amount):
        path = write_media(tmp_path / "a.wav", samples)
        return np.concatenate(list(degraded_blocks(path, Degradation(kind, amount), seed=0)))

    noise = degrade(speech(0, 30), "snr", 10) - speech(0, 30)
    assert 10 * np.log10(np.var(speech(0, 30)) / np.var(noise)) == approx(10, abs=0.3)

    impulse = 0.9 * np.eye(1, SAMPLE_RATE)[0]
    response = degrade(impulse, "reverb", 0.6)
    # The two windows are 0.3 s apart: half the RT60, and so half of 60 dB.
    assert 10 * np.log10(np.var(response[800:2400]) / np.var(response[5600:7200])) == approx(30, abs=2)

    white_noise = np.random.default_rng(0).normal(0, 0.1, SAMPLE_RATE)
    spectrum = np.abs(np.fft.rfft(degrade(white_noise, "telephone", 0)))  # one second, so each bin is 1 Hz
    assert spectrum[500:3000].mean() > 10 * max(spectrum[:60].mean(), spectrum[4300:].mean())
