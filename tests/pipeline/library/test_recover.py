"""Notes that version 0.1 made. tests/data/make_format_1.py says what is in them."""

import shutil
import sqlite3
import tarfile
from contextlib import closing

import pytest
from safetensors.numpy import load_file
from support import EXAMPLES, RECORDINGS, ROOT, TINY, full_text, newest, result

import pipeline
from pipeline.retrieval.index import IndexContent, build_index, read_passage
from pipeline.storage.names import SEARCH_INDEX

HASHING, TREES = (path.name for path in RECORDINGS)
CORRECTED = {
    HASHING: ["birthday problem"],
    TREES: ["pirouette", "proclamation", "Saturday"],
    "3-code.srt": ["the value", "&notes", "A[HASH]"],
    "4-梯度.srt": ["太大！", "。 然后每一步"],
    "5-deleted.srt": ["Its height"],
    "6-ру.srt": ["элемент", "R and D"],
}


@pytest.fixture(params=["in place", "moved"])
def released(request, tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "format-1.tar.gz") as archive:
        for file in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / file.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file.name).write_bytes(archive.extractfile(file).read())
    shutil.copytree(EXAMPLES / "course", tmp_path / "course", dirs_exist_ok=True)
    if request.param == "in place":
        with closing(sqlite3.connect(tmp_path / "notes" / ".lecsum" / "ledger.sqlite")) as ledger, ledger:
            for (path,) in ledger.execute("SELECT path FROM digests").fetchall():
                if path.startswith(b"/"):
                    here = bytes(tmp_path) + path[path.rindex(b"/course/") :]
                    ledger.execute("UPDATE digests SET path = ? WHERE path = ?", (here, path))
    return tmp_path


def notes_of(root, source):
    return pipeline.read_notes(newest(root / "notes", source + ".json"))


def assert_whole(root, sources=CORRECTED):
    for source, wanted in sources.items():
        text = " ".join(sentence.text for sentence in notes_of(root, source).transcript.sentences)
        assert [words for words in wanted if text.count(words) != 1] == []
        assert notes_of(root, source).summary
    assert pipeline.search(root / "notes", "trie")[0].lecture == "5-deleted.srt"


def test_they_are_read_and_searched_as_they_are(released):
    assert_whole(released, {HASHING: CORRECTED[HASHING]})
    assert pipeline.search(released / "notes", "pirouette")[0].lecture == TREES


def test_an_index_of_other_stems_finds_what_a_new_one_does(released):
    queries = "rotations", "balanced binary trees", "every collision"
    found = [pipeline.search(released / "notes", query) for query in queries]
    index = released / "notes" / SEARCH_INDEX
    tables = load_file(index)
    passages = [read_passage(tables, i) for i in range(len(tables["offsets"]) - 1)]
    index.write_bytes(b"".join(build_index(IndexContent(passages, [], None))))
    assert all(found)
    assert [pipeline.search(released / "notes", query) for query in queries] == found


def test_they_open_with_their_corrections_and_nothing_is_recognized(released, forbid_recognition):
    out = released / "notes"
    mine = {name: (out / name).read_bytes() for name in (f"{TREES}.json", "3-code.srt.srt", f"{HASHING}.chapters.txt")}
    before = result(out, HASHING)
    for _ in range(3):
        report = pipeline.summarize(released / "course", out, ratio=0.3, recognition=TINY)
        assert [(outcome.status != "failed", outcome.note) for outcome in report.outcomes] == [(True, "")] * 5
        assert [outcome.input.name for outcome in report.gone] == ["5-deleted.srt"]
        assert_whole(released)
    after = result(out, HASHING)
    assert after["sentences"] == before["sentences"]
    assert after["recognizer"] == {"model": "tiny", "version": 1}
    assert [chapter["title"] for chapter in after["chapters"]] == ["Hello", "Collisions"]
    assert [lecture["source"] for lecture in result(out, "course")["lectures"]] == list(CORRECTED)
    assert {name: (out / name).read_bytes() for name in mine} == mine


def test_a_renamed_input_takes_its_corrections_along(released, forbid_recognition):
    (released / "course" / HASHING).rename(released / "course" / "new.opus")
    pipeline.summarize(released / "course", released / "notes", recognition=TINY)
    assert "birthday problem" in full_text(result(released / "notes", "new.opus"))
    assert len(result(released / "notes", "course")["lectures"]) == 6


def test_one_more_file_joins_them_and_transcribe_keeps_their_summaries(released, forbid_recognition):
    (extra := released / "7-heaps.txt").write_text("A heap keeps its smallest key on top.")
    summary = result(released / "notes", HASHING)["summary"]
    pipeline.transcribe(extra, released / "notes")
    assert result(released / "notes", HASHING)["summary"] == summary
    pipeline.summarize(extra, released / "notes")
    assert len(result(released / "notes", "course")["lectures"]) == 7
    assert_whole(
        released, CORRECTED | {"3-code.srt": ["the value"], "4-梯度.srt": ["太大！", "然后"]}
    )  # as they were read then
