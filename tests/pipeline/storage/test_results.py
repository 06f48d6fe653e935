from dataclasses import replace

import pytest

from pipeline import Recognition
from pipeline.storage.results import RANKINGS, ResultStore, Stage
from pipeline.transcripts.cache import transcript_key, turns_key

VECTORS = Stage("vectors")


def test_a_result_is_made_again_only_for_another_stage_version_input_or_option(tmp_path):
    store, made = ResultStore(tmp_path), []

    def get(stage, digest, *options):
        return store.get_or_make(stage, stage.key(digest, *options), lambda: made.append(1) or len(made), int)

    calls = [(VECTORS, "a", 1), (Stage("slides"), "a", 1), (replace(VECTORS, version=2), "a", 1)]
    calls += [(VECTORS, "b", 1), (VECTORS, "a", 2), (Stage("other", shares_folder="vectors"), "a", 1)]
    assert [get(*call) for call in calls * 2] == [1, 2, 3, 4, 5, 6] * 2


def test_a_stage_without_a_version_follows_the_code(monkeypatch):
    before = RANKINGS.key("a"), VECTORS.key("a")
    monkeypatch.setattr("pipeline.storage.results.code_version", lambda: "another")
    assert RANKINGS.key("a") != before[0]
    assert VECTORS.key("a") == before[1]


@pytest.mark.parametrize("damage", ["", '{"size"', "[]", "{}"])
def test_a_damaged_result_is_made_again(tmp_path, damage):
    store = ResultStore(tmp_path)
    store.save(VECTORS, "key", {"size": 1})
    store.path(VECTORS, "key").write_text(damage)
    assert store.get_or_make(VECTORS, "key", lambda: {"size": 2}, lambda data: data["size"]) == 2


def test_an_owner_keeps_only_its_latest_result(tmp_path):
    store = ResultStore(tmp_path)
    for owner, key in (("maths", "old"), ("maths2", "old"), ("maths", "new")):
        store.get_or_make(VECTORS, key, list, list, owner)
    assert sorted(store.stored_keys(VECTORS)) == ["maths.new", "maths2.old"]


def test_keys_are_those_under_which_release_0_1_stored_its_results():
    options = Recognition(language="en", glossary=("Dijkstra",), speakers=True, max_speakers=3)
    assert transcript_key("0" * 64, "small", options) == "99ded2b2ae5340462631af822a01dc99"
    assert turns_key("0" * 64, options) == "4ed89ae530f782ab026e2eeed7ce5998"
