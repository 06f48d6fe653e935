"""A lecture's definitions as a package of flashcards for Anki."""

import html
import io
import itertools
import json
import sqlite3
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from asr.transcript import Seconds, format_time
from pipeline.exports.document import Notes
from pipeline.storage.fingerprints import fingerprint

_NOTE_TYPE_ID = 1_804_113_257  # arbitrary; Anki recognizes the note type by it, so it must never change
_FIELDS = ("Term", "Definition", "Source", "Voice")
_BACK = "{{FrontSide}}<hr id=answer>{{Definition}}<p><small>{{Source}}</small></p>{{Voice}}"


class Card(NamedTuple):
    term: str
    definition: str
    span: tuple[Seconds, Seconds] | None  # of the definition in the recording


class Deck(NamedTuple):
    course: str
    lecture: str
    cards: Sequence[Card]

    @classmethod
    def of(cls, course: str, notes: Notes) -> "Deck":
        """A card for each of the lecture's defined terms, in spoken order."""
        sentences = notes.transcript.sentences
        cards = []
        terms = notes.ranking.key_terms if notes.ranking else ()
        for term, definition in sorted(
            ((term.term, term.definition) for term in terms if term.definition), key=lambda pair: pair[1].sentence
        ):
            start, end = sentences[definition.sentence].start, sentences[definition.last_sentence].end
            cards.append(Card(term, definition.text, None if start is None or end is None else (start, end)))
        return cls(course, notes.title, cards)


def _escape(text: str) -> str:
    """A field is HTML, in which Anki also acts on [sound:…] and [latex]."""
    return html.escape(text).replace("[", "&#91;")


def package(deck: Deck, voices: Mapping[tuple[Seconds, Seconds], bytes]) -> bytes:
    """The .apkg file. `voices` has an MP3 for each span that has one.

    A card's identity is its course, lecture and term, so importing a newer package updates it and keeps its progress.
    """
    import genanki

    templates = [{"name": "Definition", "qfmt": "{{Term}}", "afmt": _BACK}]
    note_type = genanki.Model(_NOTE_TYPE_ID, "lecsum", [{"name": name} for name in _FIELDS], templates)
    name = "::".join(part.replace("::", ":") for part in (deck.course, deck.lecture))  # "::" nests decks
    anki_deck = genanki.Deck(int(fingerprint(name)[:12], 16), name)
    media_names = {span: f"lecsum-{fingerprint(name, span)}.mp3" for span in voices}
    for term, definition, span in deck.cards:
        source = f"{deck.lecture} {format_time(span[0])}" if span else deck.lecture
        voice = f"[sound:{media_names[span]}]" if span in media_names else ""
        fields = [*map(_escape, (term, definition, source)), voice]
        anki_deck.add_note(genanki.Note(note_type, fields, guid=genanki.guid_for(name, term.casefold())))
    # genanki's `write_to_file` would leave a copy of the cards in the system's temporary folder.
    buffer, now = io.BytesIO(), time.time()
    with closing(sqlite3.connect(":memory:")) as database, zipfile.ZipFile(buffer, "w") as archive:
        genanki.Package(anki_deck).write_to_db(database.cursor(), now, itertools.count(int(now * 1000)))
        database.commit()
        archive.writestr("collection.anki2", database.serialize(), zipfile.ZIP_DEFLATED)
        archive.writestr("media", json.dumps(dict(enumerate(media_names.values()))))
        for number, mp3 in enumerate(voices.values()):
            archive.writestr(str(number), mp3)
    return buffer.getvalue()


def voiced_package(recording: Path, deck: Deck) -> Iterator[bytes | None]:
    """The package with each definition in the lecturer's voice. It runs in a worker, and yields heartbeats first."""
    from pipeline.exports.clips import separate_clips

    voices = yield from separate_clips(recording, [card.span for card in deck.cards if card.span])
    yield package(deck, voices)
