"""Writing a course's outputs."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from asr.transcript import InputError, Transcript
from pipeline import lookup
from pipeline.discover import Course
from pipeline.exports import captions, markdown, pages
from pipeline.exports.document import Notes, course_json
from pipeline.fingerprints import fingerprint, program
from pipeline.formats import to_json
from pipeline.ledger import Ledger
from pipeline.library import Entry
from pipeline.worker import Workers
from summarize.notes import CourseRanking


class Publisher:
    """`written` collects the names of the course's files."""

    def __init__(self, ledger: Ledger, course: Course, formats: Collection[str], workers: Workers) -> None:
        self._ledger, self._course, self._formats, self._workers = ledger, course, formats, workers
        self.written: list[str] = []
        self.front = ledger.place(self._course.name("index.html"))

    def _write(self, name: str, content: str | bytes, origin: str = "") -> str:
        self.written.append(self._ledger.write(name, content.encode() if isinstance(content, str) else content, origin))
        return self.written[-1]

    def _made(self, name: str, origin: str) -> str | None:
        """The name of an output that is slow to make, if it is there already."""
        if not self._ledger.current(name := self._ledger.place(name), origin):
            return None
        self.written.append(name)
        return name

    def _audio(self, name: str, origin: str, function: Any, *args: Any) -> str:
        return self._made(name, origin) or self._write(name, b"".join(self._workers.stream(function, *args)), origin)

    def _address(self, page: str, recording: Path) -> str:
        try:
            return quote(os.fsencode(Path(os.path.relpath(recording, (self._ledger.out / page).parent)).as_posix()))
        except ValueError:  # on another drive
            return recording.as_uri()

    def _player(self, entry: Entry, notes: Notes, page: str) -> tuple[pages.Player | None, Sequence[bytes | None]]:
        from pipeline.exports import clips
        from pipeline.exports.media import inspect

        if not entry.lecture.is_recording or all(sentence.start is None for sentence in notes.transcript.sentences):
            return None, ()
        spans = [(cue.start, cue.end) for cue in captions.chapter_cues(notes)]
        [media] = self._workers.stream(inspect, entry.lecture.path, [a + min(10, (b - a) / 2) for a, b in spans])
        stills = media.stills if len(spans) == len(notes.chapters) else ()
        if media.playable:
            return pages.Player(self._address(page, entry.lecture.path), media.shows_video), stills
        copy = self._audio(entry.name + ".audio.mp3", entry.digest, clips.audio_copy, entry.lecture.path)
        return pages.Player(markdown.link(page, copy)), stills

    def _texts(self, entry: Entry, notes: Notes) -> Iterator[tuple[str, str | bytes]]:
        formats = self._formats
        if "json" in formats:
            yield ".json", to_json(notes.to_json())
        if {"srt", "vtt"} & set(formats) and (cues := captions.make_cues(notes.transcript)):
            yield from (
                (f".{name}", write(cues))
                for name, write in (("srt", captions.srt), ("vtt", captions.vtt))
                if name in formats
            )
        if "chapters" in formats and (cues := captions.chapter_cues(notes)):
            yield from ((".chapters.vtt", captions.vtt(cues)), (".chapters.txt", captions.youtube_list(cues)))
        if "html" in formats and notes.ranking:
            page = entry.name + ".html"
            try:
                player, stills = self._player(entry, notes, page)
            except InputError as error:  # only with --captions is a recording unread until here
                entry.problem = f"the page has no player: {error}"
                player = None
                stills = ()
            yield ".html", pages.lecture(notes, page, (self._course.title, self.front), player, stills)
        if "md" in formats:
            recording = self._address(entry.name, entry.lecture.path) if entry.lecture.is_recording else None
            yield ".md", markdown.lecture(notes, entry.name + ".md", recording)

    @contextmanager
    def indexing(self, lectures: Sequence[tuple[Entry, Transcript]]) -> Iterator[None]:
        """Make the search index, on another core, while the block runs."""
        name = self._course.name(lookup.INDEX)
        origin = fingerprint([entry.identity for entry, _ in lectures], program())
        if self._made(name, origin):
            yield
            return
        passages = lookup.passages((entry.lecture.source, transcript) for entry, transcript in lectures)
        pieces = self._workers.stream(lookup.build_index, passages)
        yield
        self._write(name, b"".join(pieces), origin)

    def lecture(self, entry: Entry, notes: Notes, reel: bool) -> None:
        for suffix, content in self._texts(entry, notes):
            notes.files[suffix] = self._write(entry.name + suffix, content, entry.origin)
        said = [notes.transcript.sentences[line.sentence] for line in notes.summary]
        if reel and entry.lecture.is_recording and (spans := [(s.start, s.end) for s in said if s.start is not None]):
            from pipeline.exports import clips

            self._audio(
                entry.name + ".summary.mp3", fingerprint(entry.digest, spans), clips.reel, entry.lecture.path, spans
            )

    def course(self, lectures: Sequence[Notes], ranking: CourseRanking) -> None:
        title = self._course.title
        if "json" in self._formats:
            self._write(self._course.name("course.json"), to_json(course_json(title, lectures, ranking)))
        if "md" in self._formats:
            self._write(name := self._course.name("course.md"), markdown.course(title, lectures, ranking, name))
        if "html" in self._formats:
            self._write(self._course.name("index.html"), pages.course(title, lectures, ranking, self.front))
