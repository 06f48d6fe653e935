import json
import random
import re
from dataclasses import replace
from itertools import chain, cycle

import numpy as np
import pytest
import torch
from support import MANDARIN, lectures, transcript

from asr.documents.reader import read_document
from asr.errors import UsageError
from asr.language import to_script
from asr.text import count_words
from asr.transcript import Sentence, Word
from pipeline.storage.serialize import to_json
from summarize.analysis import Analysis
from summarize.course import rank_course
from summarize.notes import CourseRanking
from summarize.options import METHODS, Length, RankingOptions
from summarize.ranking.scoring import LOGISTICS, LOGISTICS_FACTOR, prior_factors
from summarize.topics.model import topic_device


def summary(lecture, ratio=0.25, **method):
    """The texts of the summary's sentences, in spoken order. `method` has the fields of `RankingOptions`."""
    [ranking] = rank_course([lecture], RankingOptions(**method)).lectures
    return [lecture.sentences[i].text for i in sorted(Length(ratio).cut(lecture.sentences, ranking.passages))]


@pytest.fixture(scope="module")
def ranking():
    return rank_course(lectures())


def test_key_terms_are_the_lectures_phrases_in_one_spelling_each(ranking):
    assert {"hash table", "hash function", "linear probing", "load factor"} <= {
        t.term.lower() for t in ranking.lectures[0].key_terms[:8]
    }
    names = [term.term.lower() for term in ranking.key_terms]
    assert len({"bucket", "buckets"} & set(names)) == 1
    assert "probing" not in names
    lecture, sentence = ranking.key_terms[names.index("load factor")].explained
    assert "is called the load factor" in lectures()[lecture].sentences[sentence].text


def test_phrases_are_single_terms():
    analysis = Analysis(lectures())
    occurrences = zip(analysis.terms.token, analysis.terms.length)
    phrases = {
        analysis.tokens.surface(first, first + length - 1).lower() for first, length in occurrences if length > 1
    }
    assert {"hash table", "linear probing", "balanced tree"} <= phrases
    assert "good hash" not in phrases


def test_mandarin_terms_join_both_scripts_and_keep_english_whole(tmp_path):
    (tmp_path / "a.txt").write_text(f"{MANDARIN}\n\n{to_script(MANDARIN)}", encoding="utf-8")
    lecture = read_document(tmp_path / "a.txt")
    terms = {to_script(term.term): term for term in reversed(rank_course([lecture]).lectures[0].key_terms[:8])}
    assert {"learning rate", "梯度下降", "反向传播"} <= set(terms)
    assert {"傳播" in lecture.sentences[i].text for i in terms["反向传播"].sentences} == {True, False}


def test_a_language_without_its_own_module_gets_key_terms():
    lines = [
        "Die Zelle ist die kleinste Einheit.",
        "Jede Zelle hat eine Membran.",
        "Die Membran schützt die Zellen.",
        "Das ist so.",
    ]
    assert {term.term for term in rank_course([transcript(*lines, language="de")]).key_terms[:2]} & {"Zelle", "Membran"}


def test_the_same_input_gives_the_same_ranking_and_it_survives_storage(ranking):
    assert (
        to_json(rank_course(lectures()))
        == to_json(ranking)
        == to_json(CourseRanking.from_json(json.loads(to_json(ranking))))
    )


@pytest.mark.parametrize("name", METHODS)
def test_every_method_orders_every_sentence_and_keeps_to_the_ratio(name):
    for lecture, ranked in zip(lectures(), rank_course(lectures(), RankingOptions(name)).lectures):
        sizes = [count_words(sentence.text) for sentence in lecture.sentences]
        assert sorted(Length(1).cut(lecture.sentences, ranked.passages)) == list(range(len(sizes)))
        chosen = Length(0.3).cut(lecture.sentences, ranked.passages)
        assert sum(sizes[i] for i in chosen) / sum(sizes) == pytest.approx(0.3, abs=0.025)


def test_the_papers_systems_summarize_each_chapter_at_the_ratio():
    lecture = transcript(*lectures()[0].sentences, *lectures()[1].sentences)
    [ranked] = rank_course([lecture], RankingOptions("key-rw", chapters=2)).lectures
    chosen = Length(0.3).cut(lecture.sentences, ranked.passages)
    boundary = ranked.chapters[1].first_sentence
    sizes = np.array([count_words(sentence.text) for sentence in lecture.sentences])
    assert sizes[[i for i in chosen if i < boundary]].sum() / sizes[:boundary].sum() == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("name", ["default", "key-rw", "lexrank"])
@pytest.mark.parametrize(
    "texts",
    [[], [""], ["..."], ["Hello"], ["the the", "of"], ["好"], ["Yes."] * 40, ["", "A tree.", "!"], ["word " * 3000]],
)
def test_empty_and_degenerate_transcripts_are_ranked(name, texts):
    for course in (
        [transcript(*texts)],
        [transcript(), transcript(*texts), transcript("Trees have roots."), transcript()],
    ):
        for lecture, ranked in zip(course, rank_course(course, RankingOptions(name, chapters=3)).lectures):
            assert sorted(chain(*ranked.passages)) == list(range(len(lecture.sentences)))
            assert np.isfinite(ranked.importance).all()


ANNOUNCEMENTS = [
    "If you are still on the waiting list, please come and talk to me afterwards so that I can sign your form.",
    "Somebody left a green umbrella in this room on Monday, and I have it up here at the front.",
    "I will be away at a conference for most of next month, so a colleague of mine is going to stand in for me.",
    "We are moving to the larger hall across the street from Thursday onwards, because there are so many of you.",
    "I am sorry that I came in a little late, the bus was stuck in traffic for almost half an hour.",
    "Please put your phones away and try not to eat anything noisy while the rest of us are listening.",
    "Those of you who have not yet found a lab partner should write your names on this sheet of paper.",
    "My handwriting is really terrible, so do shout if you cannot read what I have put up there.",
]


def test_the_summary_omits_announcements_that_the_logistics_pattern_misses():
    assert not any(LOGISTICS.search(line.lower()) for line in ANNOUNCEMENTS)
    sentences = list(lectures()[0].sentences)
    for number, line in enumerate(ANNOUNCEMENTS):
        sentences.insert(2 + 6 * number, line)
    default, longest = (summary(transcript(*sentences), method=name) for name in ("default", "longest"))
    assert len(set(longest) & set(ANNOUNCEMENTS)) >= 4  # so a ranking by length alone would fail the next check
    assert len(set(default) & set(ANNOUNCEMENTS)) <= 1
    assert any("load factor" in line for line in default)


@pytest.mark.parametrize(
    ("line", "is_demoted"),
    [
        ("Remember that the homework is due on Friday.", True),
        ("下禮拜要交作業。", True),
        ("Remember that the library is open on Friday.", False),
        ("In the homework, linear probing raises the load factor of the hash table.", False),
    ],
)
def test_the_logistics_pattern_demotes_a_sentence_unless_it_is_about_the_subject(line, is_demoted):
    factor = prior_factors(Analysis([transcript(*lectures()[0].sentences, line)]))[-1]
    assert factor == pytest.approx(LOGISTICS_FACTOR if is_demoted else 1)


def test_the_summary_has_a_repeated_sentence_once_and_omits_a_low_confidence_one():
    lecture = lectures()[0]
    best = lecture.sentences[rank_course([lecture]).lectures[0].passages[0][0]]
    assert summary(transcript(*lecture.sentences, best, best, best)).count(best.text) == 1
    low_confidence = replace(best, words=tuple(Word(word, confidence=0.3) for word in best.text.split()))
    assert best.text not in summary(transcript(*(low_confidence if s is best else s for s in lecture.sentences)))


def test_focus_moves_the_summary_to_its_topic():
    unfocused, focused = (summary(lectures()[1], 0.15, focus=topic) for topic in (None, "rotations"))
    assert sum("rotation" in text for text in focused) >= max(2, 1 + sum("rotation" in text for text in unfocused))


def test_lengths_in_words_and_minutes():
    sentences = [Sentence("one two three four five", 10 * i, 10 * i + 6) for i in range(50)]
    singles = [[i] for i in range(50)]
    assert len(Length(words=21).cut(sentences, singles)) == 4
    assert len(Length(minutes=1).cut(sentences, singles)) == 10
    assert Length(0.001).cut(sentences, [[7], [3]]) == [7]
    for invalid in ({"ratio": 0}, {"ratio": 10}, {"ratio": float("nan")}, {"ratio": 0.1, "words": 5}):
        with pytest.raises(UsageError):
            Length(**invalid)


@pytest.mark.parametrize("seed", range(3))
def test_chapters_start_where_the_subject_changes_and_are_named_for_it(seed):
    rng = random.Random(seed)
    subjects = [
        "volcano magma crater eruption lava basalt plume mantle vent ash",
        "violin melody rhythm chord orchestra tempo sonata harmony cello scale",
        "inflation currency budget tariff banker pension mortgage dividend wage debt",
    ]
    template = "So the {} of this {} changes the {} that we saw in the {}."
    lecture = transcript(*(template.format(*rng.sample(subject.split(), 4)) for subject in subjects for _ in range(80)))
    chapters = rank_course([lecture]).lectures[0].chapters
    assert [chapter.first_sentence for chapter in chapters] == pytest.approx([0, 80, 160], abs=2)
    for chapter, subject in zip(chapters, subjects):
        assert set() < set(chapter.title.lower().split()) & set(" ".join(subjects).split()) <= set(subject.split())
    assert [len(rank_course([lecture], RankingOptions(chapters=n)).lectures[0].chapters) for n in (1, 7)] == [1, 7]


def test_small_courses_stay_on_the_cpu_even_if_there_is_a_gpu(monkeypatch):
    monkeypatch.setattr("summarize.topics.model.choose_device", lambda name: "cuda")
    assert [topic_device(None, size).type for size in (1000, 10**6)] == ["cpu", "cuda"]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("name", ["default", "key-rw"])
def test_cuda_and_the_cpu_give_the_same_ranking(name):
    assert rank_course(lectures(), RankingOptions(name, device="cuda")) == rank_course(
        lectures(), RankingOptions(name, device="cpu")
    )


def test_another_lecture_moves_no_chapter_and_changes_no_title():
    alone, together = (
        [(c.first_sentence, c.title) for c in rank_course(course, RankingOptions(chapters=3)).lectures[-1].chapters]
        for course in (lectures()[1:], [transcript(*MANDARIN.split()), *lectures()])
    )
    assert alone == together
    assert len({title for _, title in alone}) == 3


def test_a_term_has_a_definition_only_where_it_is_defined(ranking):
    definitions = {term.term.lower(): term.definition for term in ranking.lectures[0].key_terms}
    assert "is called the load factor" in definitions["load factor"].text
    assert sum(map(bool, definitions.values())) < len(definitions) / 2


def test_a_short_lecture_gets_five_lines_unless_a_length_is_given():
    sentences, singles = [Sentence("one two three")] * 10, [[i] for i in range(10)]
    assert [len(length.cut(sentences, singles)) for length in (Length(), Length(0.1))] == [5, 1]


def test_a_term_written_with_and_without_a_hyphen_or_space_is_listed_once():
    texts = [sentence.text for sentence in lectures()[0].sentences]
    spellings = cycle(["hash table", "hash-table", "hashtable"])
    varied = transcript(*(re.sub("hash table", lambda _: next(spellings), text) for text in texts * 2))
    terms = rank_course([varied]).lectures[0].key_terms
    [term] = [term for term in terms if re.fullmatch("hash.?tables?", term.term.lower())]
    listed = " ".join(varied.sentences[i].text for i in term.sentences)
    assert "hash table" in listed
    assert "hashtable" in listed
