import itertools
import math
import re
from collections import Counter

import numpy as np
import pytest
from support import lectures, transcript

from asr.text import count_words, units
from asr.transcript import Sentence, Word
from summarize.compress.compressor import Compressor
from summarize.compress.guards import STRONG_EVIDENCE, likely_gaps
from summarize.compress.search import allocate_lengths, best_subsequences
from summarize.compress.significance import Article, Significance
from summarize.course import rank_course
from summarize.models.tables import shipped
from summarize.retrieval.index import LatentSpace, term_weight


def compress(texts, keep, preset="default", **fields):
    course = [transcript(*texts, **fields)]
    return Compressor(course, rank_course(course)).compress(0, range(len(texts)), keep, preset)


@pytest.mark.parametrize("seed", range(25))
def test_dynamic_programming_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    count = 7
    word_scores = rng.random(count)
    pair_scores = rng.random((count + 1,) * 2)
    trigram_scores = rng.random((count + 1,) * 3)
    allowed = (rng.random((count + 1,) * 2) < 0.7) | np.eye(count + 1, dtype=bool)
    sizes = rng.integers(1, 3, count)

    def score(kept):
        words = [0, 0, *(np.flatnonzero(kept) + 1)]
        if not all(allowed[a, b - 1] for a, b in zip(words[1:], [*words[2:], count + 1])):
            return -math.inf
        return sum(
            word_scores[c - 1] + pair_scores[b, c] + trigram_scores[a, b, c]
            for a, b, c in zip(words, words[1:], words[2:])
        )

    scores, choices = best_subsequences(word_scores, pair_scores, trigram_scores, allowed, sizes)
    for length, (search_score, choice) in enumerate(zip(scores, choices)):
        best = max(
            (score(kept) for kept in itertools.product((0, 1), repeat=count) if sizes @ kept == length),
            default=-math.inf,
        )
        assert search_score == pytest.approx(best)
        assert best == -math.inf or (score(choice), sizes @ choice) == (pytest.approx(best), length)


def test_the_word_budget_goes_to_the_sentence_that_gains_most():
    assert allocate_lengths([np.array([-np.inf, 1, 1.1, 1.2]), np.array([-np.inf, 1, -np.inf, 3])], 4) == [1, 3]


def test_equations_3_and_4():
    assert term_weight(0.5, np.array([math.e]), np.array([3.0])) == pytest.approx([3])
    space = LatentSpace.of([["a", "b"], ["a", "b", "b"], ["c"]])
    matrix = np.array([[1, 1, 0], [1, 1 + math.log(2), 0], [0, 0, 2]]) * math.log(2)
    vectors = space.term_vectors(space.find("abc"))
    assert vectors @ vectors.T == pytest.approx(matrix @ matrix.T, abs=1e-4)
    assert space.cosines(["c"]) == pytest.approx([0, 0, 1], abs=1e-4)


ARTICLES = [
    Article("Volcanoes", "Magma rises in volcanoes and lava flows."),
    Article("Violins", "The bow and strings of violins give melody and flows."),
    Article("梯度下降", "梯度下降用来训练模型"),
]


def test_equations_5_to_7_retrieve_by_word_sound_and_confidence():
    corpus = Significance(ARTICLES)
    assert corpus.related(["magma", "melody"], [1, 0.1]) == 0
    assert corpus.related(["magma", "melody"], [0.1, 1]) == 1
    assert corpus.related(["剃度", "夏将"], [1, 1]) == 2
    magma, lava, melody = corpus.of(["magma", "lava", "melody"], [1, 1, 1])
    assert (magma, lava, melody) == pytest.approx((math.log(4), math.log(4), 0), abs=1e-3)


def test_without_a_related_article_significance_is_equation_3():
    assert Significance(ARTICLES).of(["zebra", "zebra"], [0.5, 1]) == pytest.approx(
        np.array([0.5, 1]) * (1 + math.log(2)) * math.log(4)
    )


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("keep", [0.2, 0.6, 0.75])
def test_compression_only_deletes_words_and_keeps_key_phrases_whole(keep, preset):
    sentences = lectures()[0].sentences
    lines = compress(sentences, keep, preset)
    for line, sentence in zip(lines, sentences):
        assert not Counter(units(line.text)) - Counter(units(sentence.text))
        assert re.fullmatch(r"[A-Z].*[\w)][.?]", line.text)
        assert not re.search(r" [,.]|,,|  ", line.text)
        assert "load" not in line.text or "load factor" in line.text
    if keep > 0.5:
        assert sum(count_words(x.text) for x in lines) / sum(count_words(s.text) for s in sentences) == pytest.approx(
            keep, abs=0.03
        )


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    ("text", "kept", "deleted"),
    [
        (
            "The new compiler really does not accept these very old programs.",
            ["compiler", "not accept", "programs"],
            ["new", "really", "very"],
        ),
        ("The table really does not keep its keys in order.", ["not keep its keys", "order"], ["really"]),
        ("Luckily, our students never needed the tables.", ["students never needed"], ["luckily"]),
        (
            "The small probe travelled about 300 kilometres over the frozen sea.",
            ["probe", "travelled", "300 kilometres"],
            ["frozen sea"],
        ),
        ("Frankly, I don't think that the simple method will work.", ["don't think", "method will work"], ["frankly"]),
        ("那其實這個模型不會收斂。", ["模型不會收斂"], ["其實"]),
        (
            "其實如果資料太少，模型就沒有辦法學到三百個類別。",
            ["如果資料太少，模型就沒有辦法學到三百個類別"],
            ["其實"],
        ),
    ],
)
def test_the_strongest_compression_deletes_modifiers_and_keeps_the_meaning(text, kept, deleted, preset):
    shortened = compress([text], 0.05, preset)[0].text.lower()
    assert all(words in shortened for words in kept), shortened
    assert not any(words in shortened for words in deleted), shortened


@pytest.mark.parametrize(
    ("disfluent", "fluent"),
    [
        ("Um, the the tree has, you know, a a root.", "The tree has a root."),
        ("We take the-- we use the list.", "We use the list."),
        ("The rec- recursion stops here, right?", "The recursion stops here."),
        ("嗯，我們我們來訓練模型。", "我們來訓練模型。"),
    ],
)
def test_fillers_repeats_and_false_starts_are_deleted_first(disfluent, fluent):
    assert compress([disfluent], 0.99)[0].text == fluent


def test_a_keeping_model_replaces_the_shipped_one_for_that_call_only():
    course = lectures()[:1]
    compressor = Compressor(course, rank_course(course))
    sentences = range(len(course[0].sentences))
    inverted = shipped("keeping") | {"out": -shipped("keeping")["out"]}
    expected = compressor.compress(0, sentences, 0.75)
    assert compressor.compress(0, sentences, 0.75, keeping_model=inverted) != expected
    assert compressor.compress(0, sentences, 0.75) == expected


def test_kept_words_keep_their_times_and_keeping_all_is_verbatim():
    words = tuple(Word(word, i, i + 1, 0.9) for i, word in enumerate(["Um,", "the", "tree", "grows."]))
    sentence = Sentence("Um, the tree grows.", 0, 4, words=words)
    assert compress([sentence], 0.8)[0].words == list(words[1:])
    assert compress([sentence], 1)[0].text == sentence.text


def test_auto_stays_in_its_range_and_a_300_word_sentence_is_cut_into_spans():
    long_sentence = " ".join(units(" ".join(sentence.text for sentence in lectures()[1].sentences))[:300])
    assert 0.2 <= count_words(compress([long_sentence], None)[0].text) / 300 <= 0.8


def test_sentences_without_content_are_unchanged_and_german_keeps_its_negation():
    assert [line.text for line in compress(["", "...", "Um.", "Trees grow."], 0.5)] == ["", "...", "Um.", "Trees grow."]
    assert "nicht" in compress(["Das Verfahren funktioniert hier leider nicht."], 0.3, language="de")[0].text


@pytest.mark.parametrize(
    ("text", "is_likely"),
    [
        ("We then see [on the whole] that trees grow.", True),
        ("We then see [not at all] that trees grow.", False),
        ("We then see [in 1990] that trees grow.", False),
        ("We then see [if we look] that trees grow.", False),
        ("We then see that it is not very [accurate] today.", False),
        ("We then see if [you heat it] trees grow.", False),
        ("We then see [near x] that trees grow.", False),
        ("We then see a [very] old tree.", False),
    ],
)
def test_a_run_that_people_would_delete_may_go_whatever_the_parse_unless_the_meaning_needs_it(text, is_likely):
    course = [transcript(re.sub(r"[][]", "", text))]
    [scored] = Compressor(course, rank_course(course)).prepare(0, [0])
    a, b = (len(units(text.partition(mark)[0])) for mark in "[]")
    keep_probs = np.full(len(scored.span.words), 0.9)
    assert not likely_gaps(scored.span, scored.guards, keep_probs, STRONG_EVIDENCE).any()
    keep_probs[a:b] = 0.2
    likely = likely_gaps(scored.span, scored.guards, keep_probs, STRONG_EVIDENCE)
    assert np.argwhere(likely).tolist() == [[a, b]] * is_likely


@pytest.mark.parametrize("keep", [0.5, 0.65, 0.8])
def test_a_division_stays_or_goes_whole(keep):
    text = compress(["The number of items divided by the number of buckets is called the load factor."], keep)[0].text
    assert ("divided" in text) == ("divided by the number" in text)
