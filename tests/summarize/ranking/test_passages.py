from itertools import chain

import numpy as np
import pytest

from summarize.models.sequence import MAX_SPAN_ROWS
from summarize.ranking.passages import (
    OVERVIEW_WORDS,
    LectureSentences,
    contained_sums,
    overview_sentences,
    summary_passages,
)
from summarize.ranking.predictions import Predictions

COUNT = 20


@pytest.fixture
def sentences():
    """Unrelated sentences of ten words, in one chapter."""
    vectors = np.eye(COUNT, dtype=np.float32)
    return LectureSentences(np.full(COUNT, 10.0), vectors, np.zeros(COUNT, int), np.ones(COUNT), np.ones(COUNT, bool))


@pytest.fixture
def predictions():
    """Sentence 5 states a point, and sentence 12 may."""
    predictions = Predictions(*np.zeros((6, COUNT)), *np.zeros((3, COUNT, MAX_SPAN_ROWS)))
    predictions.point[[5, 12], 0] = 0.9, 0.3
    return predictions


def test_a_span_sums_the_spans_within_it():
    values = np.zeros((3, MAX_SPAN_ROWS))
    values[0, 0], values[1, 0], values[1, 1] = 1, 10, 100
    assert contained_sums(values)[:, :3].tolist() == [[1, 11, 111], [10, 110, 110], [0, 0, 0]]


def test_sentences_that_stand_alone_are_taken_alone(sentences, predictions):
    assert summary_passages(sentences, predictions)[:2] == [range(5, 6), range(12, 13)]


def test_a_sentence_that_needs_the_one_before_comes_with_it(sentences, predictions):
    predictions.needs_context[5] = 0.9
    assert summary_passages(sentences, predictions)[0] == range(4, 6)


def test_a_question_comes_with_its_answer(sentences, predictions):
    sentences.can_end[5] = False
    assert summary_passages(sentences, predictions)[0] == range(5, 7)


def test_chatter_loses_to_a_weaker_point(sentences, predictions):
    predictions.chatter[4:7] = 0.95
    assert summary_passages(sentences, predictions)[0] == range(12, 13)


def test_a_point_that_was_made_already_loses_to_a_weaker_one(sentences, predictions):
    predictions.point[17, 0] = 0.8
    assert summary_passages(sentences, predictions)[1] == range(17, 18)
    sentences.vectors[16:19] = sentences.vectors[5]
    assert summary_passages(sentences, predictions)[1] == range(12, 13)


@pytest.mark.parametrize("seed", range(5))
def test_passages_hold_each_sentence_once_within_chapters_and_the_overview_fits(sentences, seed):
    rng = np.random.default_rng(seed)
    words = rng.integers(0, 60, COUNT)
    sentences = sentences._replace(words=words.astype(float), chapter=np.sort(rng.integers(0, 4, COUNT)))
    predictions = Predictions(*rng.random((6, COUNT)), *rng.random((3, COUNT, MAX_SPAN_ROWS)))
    passages = summary_passages(sentences, predictions)
    assert sorted(chain(*passages)) == list(range(COUNT))
    assert all(len(set(sentences.chapter[passage])) == 1 for passage in passages)
    assert (
        0
        < words[overview_sentences(sentences, predictions, ["word " * count for count in words])].sum()
        <= OVERVIEW_WORDS
    )


def test_a_listeners_claim_is_not_carried_along_inside_a_passage(sentences, predictions):
    predictions.point[7, 0] = 0.9
    predictions.needs_context[7] = 0.9
    assert 6 in chain(*summary_passages(sentences, predictions)[:3])
    sentences.factors[6] = 0.02
    assert 6 not in chain(*summary_passages(sentences, predictions)[:3])


def test_one_passage_does_not_fill_a_short_lectures_summary(sentences, predictions):
    predictions.point[:] = 0
    predictions.point[3, 5], predictions.point[15, 0] = 0.9, 0.1
    assert summary_passages(sentences, predictions)[0] == range(15, 16)


def test_a_span_stands_alone_if_it_opens_goes_on_and_ends_well(predictions):
    predictions.needs_context[:3] = 0.5, 0.9, 0.9
    predictions.obscure[:3] = 0.9, 0.2, 0
    predictions.unfinished[:3] = 0.9, 0.5, 0
    assert predictions.stands_alone()[0, :3] == pytest.approx([0.5 * 0.1, 0.5 * 0.8 * 0.5, 0.5 * 0.8])


def test_a_caption_line_that_breaks_off_comes_with_the_next(sentences, predictions):
    predictions.unfinished[5] = 0.9
    assert summary_passages(sentences, predictions)[0] == range(5, 7)


def test_the_overview_prefers_a_passage_with_new_words(sentences, predictions):
    predictions.abstract_share[:] = 0.5
    predictions.overview[[2, 6, 9], 0] = 0.9, 0.8, 0.4
    texts = ["volcano " * 40] * COUNT
    texts[9] = "glacier " * 40
    assert overview_sentences(sentences, predictions, texts) == [2, 9]


def test_a_word_or_two_are_no_passage(sentences, predictions):
    sentences.words[5] = 2
    assert len(summary_passages(sentences, predictions)[0]) > 1
