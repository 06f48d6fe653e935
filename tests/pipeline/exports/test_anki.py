import io
import json
import re
import sqlite3
import zipfile
from contextlib import closing

import av
import pytest
from support import RECORDINGS, SCRIPTS, TINY, result

import pipeline
from pipeline.exports.anki import Card, Deck, package


def read_package(content):
    """Each card's fields by its identity, and each sound by its name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive, closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(archive.read("collection.anki2"))
        cards = {guid: fields.split("\x1f") for guid, fields in database.execute("select guid, flds from notes")}
        return cards, {name: archive.read(number) for number, name in json.loads(archive.read("media")).items()}


def test_each_definition_is_a_card_with_its_own_clip_and_stays_when_the_recording_goes(workspace):
    course, out, name = workspace / "course", workspace / "notes", RECORDINGS[0].name
    assert not pipeline.summarize(course, out, formats=["anki"], recognition=TINY).failed
    content = (out / f"{name}.anki.apkg").read_bytes()
    cards, sounds = read_package(content)
    notes = result(out, name)
    definitions = {term["term"]: term["definition"] for term in notes["key_terms"] if term.get("definition")}
    assert len(cards) == len(definitions) > 0
    for term, _, _, voice in cards.values():
        first, last = (notes["sentences"][definitions[term][key]] for key in ("sentence", "last_sentence"))
        with av.open(io.BytesIO(sounds[re.fullmatch(r"\[sound:(.+)\]", voice)[1]])) as clip:
            assert clip.duration / av.time_base == pytest.approx(last["end"] - first["start"] + 0.25, abs=0.4)
    (course / name).unlink()
    assert not pipeline.summarize(course, out, ratio=0.5, recognition=TINY).failed
    assert (out / f"{name}.anki.apkg").read_bytes() == content


def test_text_gives_silent_cards_only_on_request_and_they_are_not_rewritten(tmp_path):
    path = tmp_path / f"{SCRIPTS[0].name}.anki.apkg"
    pipeline.summarize(SCRIPTS[0], tmp_path)
    assert not path.exists()
    pipeline.summarize(SCRIPTS[0], tmp_path, formats=["anki"])
    cards, sounds = read_package(content := path.read_bytes())
    assert "load factor" in [term for term, *_ in cards.values()]
    assert not sounds
    pipeline.summarize(SCRIPTS[0], tmp_path, ratio=0.5)
    assert path.read_bytes() == content


def test_a_cards_text_stays_text_and_its_identity_survives_a_new_definition():
    before, after = (
        read_package(package(Deck("CS", "Week 1", [Card("tag", text, None)]), {}))[0]
        for text in ("It marks text.", "<b> or [sound:x.mp3]")
    )
    assert after == {guid: ["tag", "&lt;b&gt; or &#91;sound:x.mp3]", "Week 1", ""] for guid in before}
