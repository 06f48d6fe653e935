"""Writing a course's outputs."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from asr.errors import InputError
from pipeline.edits.readback import EDITABLE
from pipeline.exports import anki, captions, markdown, pages
from pipeline.exports.document import Notes, PublishedNotes, course_json
from pipeline.library.catalog import StoredCourse, StoredLecture
from pipeline.retrieval.index import IndexedLecture, build_index, index_content
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import AUDIO_COPY, FLASHCARDS, REEL, SEARCH_INDEX, stem_of, suffix_of
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.serialize import to_json
from summarize.notes import CourseRanking

_MAX_STILL_OFFSET_SECONDS = 10  # a chapter's still is taken this long after its start, or at its middle if sooner


class LectureFiles:
    """Writes one lecture's outputs, and records their names."""

    def __init__(
        self, output: OutputFolder, workers: ProcessPool, course: StoredCourse, lecture: StoredLecture
    ) -> None:
        self._output, self._workers, self._course, self._lecture = output, workers, course, lecture
        self._stem = course.name(lecture.name)  # of its outputs' names
        self._can_read_recording = lecture.is_recording and os.access(lecture.path, os.R_OK)
        self.written: list[str] = []
        self.by_suffix: dict[str, str] = {}  # the names of the text outputs
        self.problem: str | None = None  # why its page has no player, if reading the recording failed

    def _write(self, suffix: str, content: bytes, origin: str) -> str:
        name = self._output.write(self._stem + suffix, content, origin, self._lecture.id, editable=suffix in EDITABLE)
        self.written.append(name)
        return name

    def _clear_earlier_name(self) -> None:
        """Remove the outputs that have an earlier name of the lecture. Audio is slow to make, so it is renamed."""
        output = self._output
        for name in output.owned(self._lecture.id):
            if stem_of(name) != self._stem:
                if suffix_of(name) in (REEL, AUDIO_COPY, FLASHCARDS) and output.intact(name):
                    audio = (output.out / name).read_bytes()
                    origin = output.origin(name)
                    output.remove(name)
                    output.write(self._stem + suffix_of(name), audio, origin, self._lecture.id)
                else:
                    output.remove(name)

    def _update_audio(self, suffix: str, origin: str | None, encode: Any = None, *args: Any) -> str | None:
        """Make or keep an audio output, and return its name; None if there is none.

        If it wasn't made from `origin` and the recording can be read, a worker runs `encode(path, *args)` to make it.
        Otherwise, or without `origin`, an intact file from an earlier run is kept.
        """
        name = self._output.place(self._stem + suffix)
        if origin and self._can_read_recording and not self._output.current(name, origin):
            return self._write(suffix, b"".join(self._workers.stream(encode, self._lecture.path, *args)), origin)
        if name not in self._output.owned(self._lecture.id) or not self._output.intact(name):
            return None
        self.written.append(name)
        return name

    def _recording_url(self) -> str | None:
        """The recording's URL relative to the lecture's files; None if it is on another drive."""
        with suppress(ValueError):
            relative = os.path.relpath(self._lecture.path, (self._output.out / self._stem).parent)
            return quote(os.fsencode(Path(relative).as_posix()))
        return None

    def _player(self, notes: Notes) -> tuple[pages.Player | None, Sequence[bytes | None]]:
        """The page's player, and a still for each chapter. A recording that browsers can't play gets an MP3 copy."""
        if not self._lecture.is_recording or all(sentence.start is None for sentence in notes.transcript.sentences):
            return None, ()
        from pipeline.exports import clips
        from pipeline.exports.media import probe_media

        url = self._recording_url()
        stills: list[bytes | None] = []
        if self._can_read_recording:
            spans = [(cue.start, cue.end) for cue in captions.chapter_captions(notes)]
            still_times = [start + min(_MAX_STILL_OFFSET_SECONDS, (end - start) / 2) for start, end in spans]
            [media] = self._workers.stream(probe_media, self._lecture.path, still_times)
            stills = media.stills if len(spans) == len(notes.chapters) else []
            if media.playable and url:
                return pages.Player(url, media.shows_video), stills
        if copy := self._update_audio(AUDIO_COPY, self._lecture.digest, clips.audio_copy):
            url = markdown.link(self._stem, copy)
        return pages.Player(url) if url else None, stills

    def _write_text_outputs(self, notes: Notes, formats: Collection[str], course_page: str, origin: str) -> None:
        def write(suffix: str, content: str | bytes) -> None:
            encoded = content.encode() if isinstance(content, str) else content
            self.by_suffix[suffix] = self._write(suffix, encoded, origin)

        if "json" in formats:
            write(".json", to_json(notes.to_json()))
        if {"srt", "vtt"} & set(formats) and (cues := captions.make_captions(notes.transcript)):
            if "srt" in formats:
                write(".srt", captions.srt(cues))
            if "vtt" in formats:
                write(".vtt", captions.vtt(cues))
        if "chapters" in formats and (cues := captions.chapter_captions(notes)):
            write(".chapters.vtt", captions.vtt(cues))
            write(".chapters.txt", captions.youtube_list(cues))
        if "html" in formats and notes.ranking:
            try:
                player, stills = self._player(notes)
            except InputError as error:  # if captions stood in for it, the recording is first opened here
                self.problem = f"the page has no player: {error}"
                player, stills = None, ()
            course_link = self._course.title, course_page
            write(".html", pages.lecture_page(notes, self._stem + ".html", course_link, player, stills))
        if "md" in formats:
            url = self._recording_url() if self._lecture.is_recording else None
            write(".md", markdown.lecture_markdown(notes, self._stem + ".md", self.by_suffix.get(".html"), url))

    def _write_flashcards(self, notes: Notes) -> None:
        """While a recording is gone, its earlier cards are kept, since new ones would have no voice."""
        if not (deck := anki.Deck.of(self._course.title, notes)).cards:
            return
        origin = fingerprint(self._lecture.digest, deck)
        if self._lecture.is_recording and self._update_audio(FLASHCARDS, origin, anki.voiced_package, deck):
            return
        name, origin = self._output.place(self._stem + FLASHCARDS), fingerprint(deck)
        if self._output.current(name, origin):
            self.written.append(name)
        else:
            self._write(FLASHCARDS, anki.package(deck, {}), origin)

    def write(self, notes: Notes, formats: Collection[str], course_page: str, reel: bool) -> None:
        """Write the lecture's outputs, and remove any others of it that the user hasn't edited."""
        ref = self._lecture.ref
        assert ref
        self._clear_earlier_name()
        self._write_text_outputs(notes, formats, course_page, ref.origin)
        if "anki" in formats:
            self._write_flashcards(notes)
        summary_sentences = [notes.transcript.sentences[line.sentence] for line in notes.summary]
        if reel and (spans := [(s.start, s.end) for s in summary_sentences if s.start is not None]):
            from pipeline.exports import clips

            self._update_audio(REEL, fingerprint(self._lecture.digest, spans), clips.reel, spans)
        else:
            self._update_audio(REEL, None)  # keep a reel from an earlier run
        for name in set(self._output.owned(self._lecture.id)) - set(self.written):
            self._output.remove(name)
        self._output.drop_old_baselines(self._lecture.id)


class CourseFiles:
    """Writes the outputs that belong to a course as a whole, and records their names."""

    def __init__(self, output: OutputFolder, workers: ProcessPool, course: StoredCourse) -> None:
        self._output, self._workers, self._course = output, workers, course
        self.written: list[str] = []
        self.page = output.place(course.name("index.html"))

    def _write(self, name: str, content: bytes, origin: str = "") -> None:
        self.written.append(self._output.write(self._course.name(name), content, origin, self._course.id))

    @contextmanager
    def indexing(self, lectures: Sequence[IndexedLecture], origin: str, in_parallel: bool) -> Iterator[None]:
        """Build the search index unless it is up to date: while the block runs if `in_parallel`, or else after it."""
        name = self._course.name(SEARCH_INDEX)
        if self._output.current(name, origin) and name in self._output.owned(self._course.id):
            self.written.append(name)
            yield
            return
        if not in_parallel:
            yield
        with closing(self._workers.stream(build_index, index_content(lectures))) as pieces:
            if in_parallel:
                yield
            content = b"".join(pieces)
        if not self._output.intact(name):  # a changed index is damaged, not edited, so it may be replaced
            (self._output.out / name).unlink(missing_ok=True)
        self._write(SEARCH_INDEX, content, origin)

    def write(
        self,
        lectures: Sequence[PublishedNotes],
        ranking: CourseRanking,
        formats: Collection[str],
        other_courses: Sequence[pages.CourseListing],
    ) -> None:
        """Write the course's JSON, Markdown and page, and remove any others of its outputs that are unedited."""
        title = self._course.title
        if "json" in formats:
            self._write("course.json", to_json(course_json(title, [notes for notes, _ in lectures], ranking)))
        if "md" in formats:
            text = markdown.course_markdown(title, lectures, ranking, self._course.name("course.md"))
            self._write("course.md", text.encode())
        if "html" in formats:
            self._write("index.html", pages.course_page(title, lectures, ranking, self.page, other_courses).encode())
        for name in set(self._output.owned(self._course.id)) - set(self.written):
            self._output.remove(name)
