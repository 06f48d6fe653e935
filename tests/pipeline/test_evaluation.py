import csv
import json
import random
import shutil

import numpy as np
import pytest
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer
from support import (
    EXAMPLES,
    MANDARIN,
    RECORDINGS,
    SAMPLE_RATE,
    SCRIPTS,
    error_rate,
    lecsum,
    lectures,
    speech,
    transcript,
    write_media,
)

import pipeline
from pipeline.evaluation import metrics, runner
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.degrade import degraded
from pipeline.evaluation.references import Reference
from pipeline.evaluation.simulate import corrupt, sound_alikes
from pipeline.evaluation.statistics import bootstrap, paired_test
from summarize.matching import plain_units, sound


@pytest.mark.parametrize("seed", range(5))
def test_rouge_agrees_with_rouge_score(seed):
    texts = [sentence.text for sentence in lectures()[0].sentences]
    reference, summary = (" ".join(random.Random(seed + n).sample(texts, 9)) for n in (0, 99))
    for name, theirs in RougeScorer(["rouge1", "rouge2", "rouge3", "rougeL"]).score(reference, summary).items():
        assert metrics.Rouge([plain_units(reference)]).of(plain_units(summary))[name[-1]] == approx(tuple(theirs))


def test_rouge_in_chinese_with_two_references():
    assert metrics.Rouge([plain_units("訓練模型"), plain_units("训练")]).of(plain_units("训练好"))["2"] == approx(
        (2 / 4, 2 / 4, 0.5)
    )


@pytest.mark.parametrize(("reference", "summary"), [([], ["a"]), (["a"], []), (["a", "b"], ["a"])])
def test_rouge_of_texts_shorter_than_its_runs(reference, summary):
    found = metrics.Rouge([reference]).of(summary)
    assert found["2"] == found["3"] == (0, 0, 0)
    assert found["1"] == found["L"] == (approx((1, 1 / 2, 2 / 3)) if reference and summary else (0, 0, 0))


def test_error_rates_by_language_and_on_key_terms():
    rates = metrics.error_rates(
        plain_units("我们用 loss function 训练 model"),
        plain_units("我门用 loss 训练 model 啊"),
        ["loss function", "models"],
    )
    assert (rates["mixed"], rates["mandarin"], rates["english"], rates["key_terms"]) == ((3, 8), (2, 5), (1, 3), (1, 2))
    assert rates["character"] == (10, 22)


def test_the_smaller_measures_on_worked_cases():
    assert metrics.pk([4], [4], 8) == 0
    assert metrics.pk([4], [], 8) == approx(2 / 6)
    assert metrics.word_accuracy("abcd", "axcde") == 0.5
    assert metrics.retrieval_precision([[True, False, True], [False]]) == approx(((1 + 2 / 3) / 4, 0.1))
    assert metrics.term_overlap(["Hash Tables", "x"], ["hash table"]) == approx((1, 0.5, 2 / 3))
    confidence, right = np.array([0.95, 0.95, 0.45, 0.45]), np.array([True, True, True, False])
    assert (metrics.auc(confidence, right), metrics.calibration_error(confidence, right)) == approx((2.5 / 3, 0.05))


def test_intervals_and_paired_tests():
    values = np.random.default_rng(0).normal(1, 1, 400)
    mean, low, high = bootstrap(values, np.ones(400), 0)
    assert (low, high) == approx((mean - 0.098, mean + 0.098), abs=0.015)
    assert paired_test(np.ones(3), 0) == approx(0.25, abs=0.03)
    assert paired_test(values, 0) < 0.001


def test_summaries_are_compared_by_aligned_words_when_boundaries_move():
    reference = Reference(transcript("a b c d", "e f g h"), [[1]])
    assert Comparison(transcript("a b", "c d e x g", "h"), reference).hit([1], reference.extractive, None) == (3, 5)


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


def test_evaluate_scores_stored_notes(example_notes, tmp_path):
    sentences = [{"text": sentence.text} for sentence in lectures()[0].sentences]
    labels = {"extractive": [list(range(len(sentences)))], "keyterms": ["hash function", "zebra"], "boundaries": [20]}
    (tmp_path / "1-hash-tables.json").write_text(json.dumps({"sentences": sentences} | labels))
    (tmp_path / "1-hash-tables.summary.txt").write_text("A hash function turns a key into a number.")
    done = lecsum("evaluate", example_notes / "notes", tmp_path, "--json")
    figures = json.loads(done.stdout)["overall"]
    assert (figures["hit"], figures["key_terms_recall"]) == (1, 0.5)
    assert 0 < figures["word_error_rate"] < 0.08 < figures["rouge1_recall"]
    assert figures["confidence_auc"] > 0.6
    assert "2-search-trees.opus: no reference" in done.stderr
    (tmp_path / "1-hash-tables.json").write_text(json.dumps({"sentences": sentences, "extractive": [[999]]}))
    with pytest.raises(pipeline.UsageError, match="extractive"):
        pipeline.evaluate(example_notes / "notes", tmp_path)


def test_a_study_of_audio_writes_its_report_and_resumes(workspace, monkeypatch):
    design = pipeline.Design(
        ["tiny"], snrs=[0], errors=[0.25], transcripts={"other": EXAMPLES / "scripts"}, ratios=[0.2]
    )
    out = workspace / "notes"
    report = pipeline.study(workspace / "course", out, references=EXAMPLES / "scripts", design=design)
    with (out / "results.csv").open(encoding="utf-8-sig") as file:
        rows = {row["condition"]: row for row in csv.DictReader(file) if row["method"] == "default"}
    errors = {condition: float(row["error_rate"]) for condition, row in rows.items()}
    assert errors["clean"] == errors["other"] == 0 < errors["tiny"] < errors["tiny, noise 0 dB"]
    assert float(rows["other"]["hit"]) == 1 > float(rows["simulated 25%"]["rouge2"])
    assert "summary of the clean transcript" in report.read_text()
    assert "torch" in json.loads((out / "study.json").read_bytes())["versions"]
    before = (out / "quality.svg").read_bytes(), (out / "systems.svg").read_bytes()
    monkeypatch.setattr(runner, "measure", lambda *_: pytest.fail("measured again"))
    pipeline.study(workspace / "course", out, references=EXAMPLES / "scripts", design=design)
    assert before == ((out / "quality.svg").read_bytes(), (out / "systems.svg").read_bytes())


def test_a_missing_or_mismatched_reference_is_named_first(tmp_path, deaf):
    shutil.copy(SCRIPTS[0], tmp_path)
    with pytest.raises(pipeline.UsageError, match=r"2-search-trees\.opus has no reference"):
        pipeline.study(RECORDINGS, tmp_path / "out", references=tmp_path)
    shutil.copy(SCRIPTS[0], tmp_path / SCRIPTS[1].name)
    with pytest.raises(pipeline.UsageError, match=r"2-search-trees\.txt and its reference"):
        pipeline.study(SCRIPTS, tmp_path / "out", references=tmp_path)
