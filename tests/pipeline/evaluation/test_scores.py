import json
import random

import numpy as np
import pytest
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer
from support import (
    lecsum,
    lectures,
    transcript,
)

import pipeline
from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import Reference
from summarize.retrieval.matching import plain_units


@pytest.mark.parametrize("seed", range(5))
def test_rouge_agrees_with_rouge_score(seed):
    texts = [sentence.text for sentence in lectures()[0].sentences]
    reference, summary = (" ".join(random.Random(seed + n).sample(texts, 9)) for n in (0, 99))
    for name, expected in RougeScorer(["rouge1", "rouge2", "rouge3", "rougeL"]).score(reference, summary).items():
        assert metrics.Rouge([plain_units(reference)]).of(plain_units(summary))[name[-1]] == approx(tuple(expected))


def test_rouge_in_chinese_with_two_references():
    rouge = metrics.Rouge([plain_units("訓練模型"), plain_units("训练")])
    assert rouge.of(plain_units("训练好"))["2"] == approx((2 / 4, 2 / 4, 0.5))


@pytest.mark.parametrize(("reference", "summary"), [([], ["a"]), (["a"], []), (["a", "b"], ["a"])])
def test_rouge_of_texts_shorter_than_the_ngrams(reference, summary):
    scores = metrics.Rouge([reference]).of(summary)
    assert scores["2"] == scores["3"] == (0, 0, 0)
    assert scores["1"] == scores["L"] == (approx((1, 1 / 2, 2 / 3)) if reference and summary else (0, 0, 0))


def test_error_rates_by_language_and_on_key_terms():
    rates = metrics.error_counts(
        reference=plain_units("我们用 loss function 训练 model"),
        hypothesis=plain_units("我门用 loss 训练 model 啊"),
        terms=["loss function", "models"],
    )
    assert (rates["mixed"], rates["mandarin"], rates["english"], rates["key_terms"]) == ((3, 8), (2, 5), (1, 3), (1, 2))
    assert rates["character"] == (10, 22)


def test_other_metrics_on_worked_examples():
    assert metrics.pk([4], [4], 8) == 0
    assert metrics.pk([4], [], 8) == approx(2 / 6)
    assert metrics.word_accuracy("abcd", "axcde") == 0.5
    assert metrics.retrieval_precision([[True, False, True], [False]]) == approx(((1 + 2 / 3) / 4, 0.1))
    assert metrics.term_overlap(["Hash Tables", "x"], ["hash table"]) == approx((1, 0.5, 2 / 3))
    confidence = np.array([0.95, 0.95, 0.45, 0.45])
    correct = np.array([True, True, True, False])
    assert metrics.auc(confidence, correct) == approx(2.5 / 3)
    assert metrics.calibration_error(confidence, correct) == approx(0.05)


def test_summaries_are_compared_by_aligned_words_when_boundaries_move():
    reference = Reference(transcript("a b c d", "e f g h"), extractive=[[1]])
    hypothesis = transcript("a b", "c d e x g", "h")
    # Sentence 1 spans the reference's "c d e f g", of which "e f g" lie in the picked sentence.
    assert Comparison(hypothesis, reference).hit([1], reference.extractive, None) == (3, 5)


def test_evaluate_scores_stored_notes(example_notes, tmp_path):
    sentences = [{"text": sentence.text} for sentence in lectures()[0].sentences]
    labels = {"extractive": [list(range(len(sentences)))], "keyterms": ["hash function", "zebra"], "boundaries": [20]}
    (tmp_path / "1-hash-tables.json").write_text(json.dumps({"sentences": sentences} | labels))
    (tmp_path / "1-hash-tables.summary.txt").write_text("A hash function turns a key into a number.")
    process = lecsum("evaluate", example_notes / "notes", tmp_path, "--json")
    scores = json.loads(process.stdout)["overall"]
    assert (scores["hit"], scores["key_terms_recall"]) == (1, 0.5)
    assert 0 < scores["word_error_rate"] < 0.08 < scores["rouge1_recall"]
    assert scores["confidence_auc"] > 0.6
    assert "2-search-trees.opus: no reference" in process.stderr
    (tmp_path / "1-hash-tables.json").write_text(json.dumps({"sentences": sentences, "extractive": [[999]]}))
    with pytest.raises(pipeline.UsageError, match="extractive"):
        pipeline.evaluate(example_notes / "notes", tmp_path)


@pytest.mark.parametrize("spans", [[[1]], [[0, 2, 1]], [0, 2], 3])
def test_labelled_spans_must_be_pairs(example_notes, tmp_path, spans):
    reference = {"sentences": [{"text": "One."}, {"text": "Two."}], "labelled_spans": spans}
    (tmp_path / "1-hash-tables.json").write_text(json.dumps(reference))
    with pytest.raises(pipeline.UsageError, match="must hold pairs"):
        pipeline.evaluate(example_notes / "notes", tmp_path)
