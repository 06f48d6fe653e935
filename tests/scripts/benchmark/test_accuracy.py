"""The accuracy benchmarks' scoring, on worked cases."""

import numpy as np
import pytest
from pytest import approx
from support import RECORDINGS, TINY, transcript

import pipeline
from asr.transcript import Sentence, Word
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import Reference
from scripts.benchmark.accuracy.normalize import normalized_units
from scripts.benchmark.accuracy.pitch import relative_errors
from scripts.benchmark.accuracy.recognition import edge_errors, pooled_errors
from scripts.benchmark.accuracy.simulator import error_profile
from scripts.benchmark.accuracy.terms import course_precision
from scripts.benchmark.accuracy.unmerged import without_merging


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("十一倍", "11倍"),
        ("三千零五十", "3050"),
        ("两百零六", "206"),
        ("二零一五年", "2015年"),
        ("百分之八十", "80%"),
        ("一点五倍", "1.5倍"),
        ("八十万", "80萬"),
    ],
)
def test_chinese_numbers_match_however_they_are_written(spoken, written):
    assert normalized_units(spoken, chinese=True) == normalized_units(written, chinese=True)


def test_english_errors_are_pooled_over_words_after_normalizing():
    pairs = [("MISTER GREY HAS TWENTY ONE COLOURS", "Um, Mr. Grey has 21 colors."), ("a red cat", "a bed")]
    assert pooled_errors(pairs)["word"] == (2, 8)


def test_mixed_errors_count_han_characters_and_english_words():
    assert pooled_errors([("我用 python 写", "我用 pylon 寫。")]) == {"mixed": (1, 4), "character": (2, 9)}


def test_word_edges_are_scored_only_for_correct_words_by_the_worse_edge():
    reference = [Word("she", 0, 0.5), Word("had", 0.5, 1), Word("your", 1, 1.5), Word("suit", 1.5, 2)]
    hypothesis = [Word("Oh", 0, 0), Word("she", 0.05, 0.5), Word("had", 0.5, 1.3), Word("-", 1.3, 1.3)]
    hypothesis += [Word("a", 1.3, 1.5), Word("Suit.", 1.3, 2.1)]
    assert edge_errors(reference, hypothesis) == approx([0.05, 0.3, 0.2])


def test_pitch_is_compared_at_the_same_time_though_the_hops_differ():
    reference = np.zeros(40)
    reference[[1, 20, 33, 39]] = 100  # at 15, 300, 495 and 585 ms
    pitch = np.full(32, np.nan)
    pitch[[0, 18, 31]] = 110, 200, 50  # the hops that start at 0, 288 and 496 ms
    assert relative_errors(reference, pitch) == approx([0.1, 1, np.nan, 0.5], nan_ok=True)


def test_a_course_term_counts_once_and_only_in_the_top_fifty():
    ranked = ["Streams", "stream", "data abstraction", *(f"filler{i}" for i in range(47)), "lambda"]
    assert course_precision(["stream", "data abstraction", "lambda"], ranked) == 2 / 50


def test_the_error_profile_of_a_worked_case():
    reference = "we see their big house and the quokka is in a tree"
    hypothesis = "we see there lemon house and the is in a tall tree"
    words = tuple(Word(word, confidence=0.9 if word in reference.split() else 0.5) for word in hypothesis.split())
    comparison = Comparison(transcript(Sentence(hypothesis, words=words)), Reference(transcript(reference)))
    assert error_profile([comparison]) == approx(
        {
            "Error rate": 4 / 12,
            "Substitutions": 2 / 4,
            "Deletions": 1 / 4,
            "Insertions": 1 / 4,
            "Errors right after another": 1 / 4,
            "Rare words that are wrong": 1,
            "Substitutes within one letter of the sound code": 1 / 2,
            "Mean confidence of right words": 0.9,
            "Mean confidence of wrong words": 0.5,
            "AUC of confidence": 1,
        }
    )


def test_switching_frame_merging_off_reaches_the_engine(tmp_path):
    def confidences(name):
        [outcome] = pipeline.transcribe(RECORDINGS[0], tmp_path / name, recognition=TINY).outcomes
        return [word.confidence for s in pipeline.read_notes(outcome.result).transcript.sentences for word in s.words]

    with without_merging:
        unmerged = confidences("unmerged")
    assert unmerged != confidences("merged")
