import numpy as np
import pytest
from support import MANDARIN, SCRIPTS, result, srt

import pipeline
from pipeline.retrieval.query import NEIGHBOUR_HIT_FACTOR, _best_apart
from summarize.retrieval.index import LatentSpace


@pytest.fixture(scope="module", params=[pipeline.summarize, pipeline.transcribe])
def notes(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("search")
    (root / "zh.srt").write_text(srt(MANDARIN.split()), encoding="utf-8")
    (root / "graphs.srt").write_text(
        srt(["We begin here.", "The shortest path is found by Dikstra.", "Take the eigen vector."])
    )
    request.param([*root.iterdir(), *SCRIPTS], root / "out")
    return root / "out"


@pytest.mark.parametrize(
    ("query", "lecture", "words"),
    [
        ("load factors", "hash-tables.txt", "load factor"),
        ("rotashun", "search-trees.txt", "rotation"),
        ("Dykstra", "graphs.srt", "Dikstra"),
        ("eigenvector", "graphs.srt", "eigen vector"),
        ("反向传播", "zh.srt", "反向傳播"),
        ("剃度下将", "zh.srt", "梯度下降"),
    ],
)
def test_search_finds_inflections_misspellings_homophones_and_the_other_script(notes, query, lecture, words):
    hit = pipeline.search(notes, query)[0]
    assert hit.lecture.endswith(lecture)
    assert words in result(notes, hit.lecture)["sentences"][hit.sentence]["text"]


def test_search_gives_the_time_and_may_find_nothing(notes, tmp_path):
    assert pipeline.search(notes, "shortest path")[0].start == 4
    assert pipeline.search(notes, "xylophonist") == []
    with pytest.raises(pipeline.UsageError, match="no notes"):
        pipeline.search(tmp_path, "tree")


@pytest.fixture(scope="module")
def summarized(tmp_path_factory):
    root = tmp_path_factory.mktemp("meaning")
    (root / "zh.srt").write_text(srt(MANDARIN.split()), encoding="utf-8")
    (root / "sea.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:05.000\n<v Ada>Whales are the largest animals.\n")
    pipeline.summarize([*root.iterdir(), *SCRIPTS], root / "out")
    return root / "out"


@pytest.mark.parametrize(
    ("query", "lecture"),
    [("huge ocean mammal", "sea.vtt"), ("optimizing a deep model by its derivatives", "zh.srt")],
)
def test_search_finds_a_passage_by_its_meaning(summarized, query, lecture):
    assert pipeline.search(summarized, query)[0].lecture.endswith(lecture)


def test_a_term_finds_its_definition_first_whether_or_not_it_is_asked_as_a_question(summarized):
    for query in ("load factor", "What is the load factor?"):
        hit = pipeline.search(summarized, query)[0]
        assert "is called the load factor" in result(summarized, hit.lecture)["sentences"][hit.sentence]["text"]


def test_search_names_the_speaker_and_can_keep_to_one_lecture(summarized):
    assert pipeline.search(summarized, "whales")[0].speaker == "Ada"
    for lecture in ("hash", "trees"):
        hits = pipeline.search(summarized, "key", lecture=lecture.upper())
        assert hits
        assert all(lecture in hit.lecture for hit in hits)
    with pytest.raises(pipeline.UsageError, match="no lecture"):
        pipeline.search(summarized, "key", lecture="geology")


def test_a_hit_beside_a_better_one_is_marked_down():
    scores = np.array([0.78, 0.8, 0.1, 0.75, 0.9])
    order = list(_best_apart(scores, np.array([True, True, True, True, False])))
    assert [passage for passage, _ in order] == [1, 3, 0, 2]
    assert order[2][1] == pytest.approx(0.78 * NEIGHBOUR_HIT_FACTOR)


def test_a_word_in_the_next_passage_counts_in_part():
    space = LatentSpace.of([["a"], ["b"], ["c"], ["d"]], dimensions=0)
    assert space.matches(["a", "b"], neighbour_share=0.5) == pytest.approx(0.35 * np.array([1.5, 1.5, 0.5, 0]))
