"""Writing a course's outputs."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from asr.errors import InputError
from asr.transcript import Transcript
from pipeline.edits.exports import EDITABLE
from pipeline.exports import captions, markdown, pages
from pipeline.exports.document import Notes, PublishedNotes, course_json
from pipeline.library.catalog import StoredCourse, StoredLecture
from pipeline.retrieval.index import build_index, search_passages
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import AUDIO_COPY, REEL, SEARCH_INDEX, stem_of, suffix_of
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.serialize import to_json
from summarize.notes import CourseRanking


class LectureFiles:
    """One lecture's outputs as they are written. `problem` says if its page had to do without a player."""

    def __init__(
        self, output: OutputFolder, workers: ProcessPool, course: StoredCourse, lecture: StoredLecture
    ) -> None:
        self._output, self._workers, self._course, self._lecture = output, workers, course, lecture
        self._name = course.name(lecture.name)
        self._readable = lecture.is_recording and os.access(lecture.path, os.R_OK)
        self.written: list[str] = []
        self.by_suffix: dict[str, str] = {}  # the names of those that hold text
        self.problem: str | None = None

    def _write(self, suffix: str, content: bytes, origin: str) -> str:
        self.written.append(
            self._output.write(self._name + suffix, content, origin, self._lecture.id, suffix in EDITABLE)
        )
        return self.written[-1]

    def _leave_earlier_name(self) -> None:
        """Remove the files under another name than the lecture has now. Audio is slow to make, and so is moved."""
        output = self._output
        for name in output.owned(self._lecture.id):
            if stem_of(name) != self._name:
                moves = suffix_of(name) in (REEL, AUDIO_COPY) and output.intact(name)
                audio = ((output.out / name).read_bytes(), output.origin(name)) if moves else None
                output.remove(name)
                if audio:
                    output.write(self._name + suffix_of(name), *audio, self._lecture.id)

    def _audio(self, suffix: str, origin: str | None, function: Any = None, *args: Any) -> str | None:
        """The name of an audio file, made if it is out of date and can be. Without `origin`, any one serves."""
        name = self._output.place(self._name + suffix)
        if origin and self._readable and not self._output.current(name, origin):
            return self._write(suffix, b"".join(self._workers.stream(function, self._lecture.path, *args)), origin)
        if name not in self._output.owned(self._lecture.id) or not self._output.intact(name):
            return None
        self.written.append(name)
        return name

    def _address(self) -> str | None:
        """The recording as seen from the lecture's files. On another drive it has no relative address."""
        with suppress(ValueError):
            relative = os.path.relpath(self._lecture.path, (self._output.out / self._name).parent)
            return quote(os.fsencode(Path(relative).as_posix()))
        return None

    def _player(self, notes: Notes) -> tuple[pages.Player | None, Sequence[bytes | None]]:
        if not self._lecture.is_recording or all(sentence.start is None for sentence in notes.transcript.sentences):
            return None, ()
        from pipeline.exports import clips
        from pipeline.exports.media import inspect

        address, stills = self._address(), list[bytes | None]()
        if self._readable:
            spans = [(cue.start, cue.end) for cue in captions.chapter_captions(notes)]
            [media] = self._workers.stream(inspect, self._lecture.path, [a + min(10, (b - a) / 2) for a, b in spans])
            stills = media.stills if len(spans) == len(notes.chapters) else []
            if media.playable and address:
                return pages.Player(address, media.shows_video), stills
        if copy := self._audio(AUDIO_COPY, self._lecture.digest, clips.audio_copy):
            address = markdown.link(self._name, copy)
        return pages.Player(address) if address else None, stills

    def _texts(self, notes: Notes, formats: Collection[str], front: str) -> Iterator[tuple[str, str | bytes]]:
        if "json" in formats:
            yield ".json", to_json(notes.to_json())
        if {"srt", "vtt"} & set(formats) and (cues := captions.make_captions(notes.transcript)):
            yield from (
                (f".{name}", write(cues))
                for name, write in (("srt", captions.srt), ("vtt", captions.vtt))
                if name in formats
            )
        if "chapters" in formats and (cues := captions.chapter_captions(notes)):
            yield from ((".chapters.vtt", captions.vtt(cues)), (".chapters.txt", captions.youtube_list(cues)))
        if "html" in formats and notes.ranking:
            try:
                player, stills = self._player(notes)
            except InputError as error:  # only with --captions is a recording unread until here
                self.problem = f"the page has no player: {error}"
                player, stills = None, ()
            yield ".html", pages.lecture_page(notes, self._name + ".html", (self._course.title, front), player, stills)
        if "md" in formats:
            yield (
                ".md",
                markdown.lecture_markdown(
                    notes,
                    self._name + ".md",
                    self.by_suffix.get(".html"),
                    self._address() if self._lecture.is_recording else None,
                ),
            )

    def write(self, notes: Notes, formats: Collection[str], front: str, reel: bool) -> None:
        """Write the files, and remove ours that they replace. `front` is the course page."""
        ref = self._lecture.ref
        assert ref
        self._leave_earlier_name()
        for suffix, content in self._texts(notes, formats, front):
            self.by_suffix[suffix] = self._write(
                suffix, content.encode() if isinstance(content, str) else content, ref.origin
            )
        said = [notes.transcript.sentences[line.sentence] for line in notes.summary]
        if reel and (spans := [(s.start, s.end) for s in said if s.start is not None]):
            from pipeline.exports import clips

            self._audio(REEL, fingerprint(self._lecture.digest, spans), clips.reel, spans)
        else:
            self._audio(REEL, None)
        for name in set(self._output.owned(self._lecture.id)) - set(self.written):
            self._output.remove(name)
        self._output.drop_old_baselines(self._lecture.id)


class CourseFiles:
    """A course's own outputs as they are written."""

    def __init__(self, output: OutputFolder, workers: ProcessPool, course: StoredCourse) -> None:
        self._output, self._workers, self._course = output, workers, course
        self.written: list[str] = []
        self.front = output.place(course.name("index.html"))

    def _write(self, name: str, content: bytes, origin: str = "") -> None:
        self.written.append(self._output.write(self._course.name(name), content, origin, self._course.id))

    @contextmanager
    def indexing(self, lectures: Sequence[tuple[str, Transcript]], origin: str, at_once: bool) -> Iterator[None]:
        """Make the search index: on another core while the block runs, or else after it."""
        name = self._course.name(SEARCH_INDEX)
        if self._output.current(name, origin) and name in self._output.owned(self._course.id):
            self.written.append(name)
            yield
            return
        if not at_once:
            yield
        with closing(self._workers.stream(build_index, search_passages(lectures))) as pieces:
            if at_once:
                yield
            content = b"".join(pieces)
        if not self._output.intact(name):  # nobody edits an index, so it is damaged
            (self._output.out / name).unlink(missing_ok=True)
        self._write(SEARCH_INDEX, content, origin)

    def write(
        self,
        lectures: Sequence[PublishedNotes],
        ranking: CourseRanking,
        formats: Collection[str],
        others: Sequence[pages.Listing],
    ) -> None:
        title = self._course.title
        if "json" in formats:
            self._write("course.json", to_json(course_json(title, [notes for notes, _ in lectures], ranking)))
        if "md" in formats:
            self._write(
                "course.md", markdown.course_markdown(title, lectures, ranking, self._course.name("course.md")).encode()
            )
        if "html" in formats:
            self._write("index.html", pages.course_page(title, lectures, ranking, self.front, others).encode())
        for name in set(self._output.owned(self._course.id)) - set(self.written):
            self._output.remove(name)
