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


def test_summaries_are_compared_by_aligned_words_when_boundaries_move():
    reference = Reference(transcript("a b c d", "e f g h"), [[1]])
    assert Comparison(transcript("a b", "c d e x g", "h"), reference).hit([1], reference.extractive, None) == (3, 5)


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
