"""Bringing one course of the library up to date: its transcripts, the user's edits, and then its files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from asr.errors import InputError
from pipeline.courses.publish import CourseFiles, LectureFiles
from pipeline.courses.summarizer import Summarizer, check_course_size
from pipeline.courses.vectors import VectorLoader
from pipeline.edits.replay import Corrected
from pipeline.exports.document import Notes, PublishedNotes
from pipeline.exports.pages import CourseListing
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.corrections import Corrections, unplaced_note
from pipeline.library.placement import PlacedCourse, PlacedLecture
from pipeline.library.prune import remove_summary
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.retrieval.index import IndexedLecture
from pipeline.runtime.faults import catch_input_errors
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.fingerprints import code_version, fingerprint
from pipeline.storage.names import formats_of, stem_of, suffix_of, usual_name
from pipeline.storage.output_folder import OutputFolder
from pipeline.transcripts.loader import TranscriptLoader
from summarize.notes import Line


@dataclass(frozen=True)
class RunContext:
    """What all courses of a run share."""

    output: OutputFolder
    catalog: Catalog
    loader: TranscriptLoader
    corrections: Corrections
    vectors: VectorLoader
    workers: ProcessPool
    recognition: Recognition
    formats: Sequence[str]
    summarizer: Summarizer | None  # None for `transcribe`
    monitor: RunMonitor


class _LectureResult(NamedTuple):
    """What the report says of a lecture. `OutputFolder.finish` stores it as a JSON array, so the order is fixed."""

    first_output: str | None = None  # the file's name
    note: str = ""  # the transcript's warnings, and the edits that could not be applied


class _LoadedLecture(NamedTuple):
    """A lecture with its transcript read and the user's edits applied."""

    member: PlacedLecture
    lecture: StoredLecture  # as it will be stored
    corrected: Corrected


class _WrittenLecture(NamedTuple):
    published: PublishedNotes
    names: list[str]  # of all its files, audio included
    result: _LectureResult


class CourseUpdate:
    """Updates one course: with the options of a `summarize` that names it, or else with its stored options."""

    def __init__(self, context: RunContext, placed: PlacedCourse, other_courses: Sequence[CourseListing]) -> None:
        self._context = context
        self._output = context.output
        self._course, self._members, self._entries = placed.course, placed.members, placed.entries
        self._other_courses = other_courses  # for the course's page to list
        self._summarizer = context.summarizer if self._entries else None
        self._formats = {
            member.lecture.id: self._formats_to_write(
                member.lecture.id, add_requested=bool(member.entry or self._summarizer)
            )
            for member in placed.members
        }
        self._failed_ids: set[str] = set()

    def _formats_to_write(self, owner: str, add_requested: bool) -> list[str]:
        """The formats that the owner has already, so that no file goes out of date, and optionally the run's."""
        existing = formats_of(name for name in self._output.owned(owner) if (self._output.out / name).exists())
        return sorted(existing.union(self._context.formats if add_requested else ()))

    def _fail(self, member: PlacedLecture, problem: str) -> None:
        self._failed_ids.add(member.lecture.id)
        if member.entry:
            self._context.loader.fail(member.entry, problem)
        else:
            self._context.monitor.say(f"{member.lecture.path}: {problem}")

    def _collect_edits(self, member: PlacedLecture) -> list[str]:
        """Store the edits in the lecture's outputs, and return a note for each file that can't be used."""
        stem = self._course.name(member.lecture.name)
        if member.earlier_name != stem:  # the user may have renamed the outputs along with the input
            for name in self._output.owned(member.lecture.id):
                if stem_of(name) == member.earlier_name:
                    self._output.record_rename(name, stem + name.removeprefix(stem_of(name)))
        return list(self._context.corrections.collect(member.lecture))

    def _updated_record(self, member: PlacedLecture) -> StoredLecture:
        """A copy of the lecture's record with this run's digest and transcript, if its input gave one."""
        lecture, entry = member.lecture, member.entry
        if entry and entry.ref:
            keys = (*lecture.history, entry.digest, entry.ref.key, entry.ref.turns)
            history = list(dict.fromkeys(filter(None, keys)))
            lecture = replace(
                lecture, digest=entry.digest, is_recording=entry.lecture.is_recording, ref=entry.ref, history=history
            )
        return replace(lecture, summarized=lecture.summarized or bool(self._summarizer))

    def _text_key(self, lecture: StoredLecture) -> tuple[object, ...]:
        """Values that change whenever the lecture's name or its corrected transcript does."""
        return lecture.name, lecture.ref, self._context.corrections.version(lecture.digest)

    def _files_key(self, members: Sequence[PlacedLecture], *settings: object) -> str:
        """A key that changes whenever these lectures' outputs would."""
        lecture_keys = [
            (
                self._text_key(lecture),
                lecture.id,
                lecture.digest,
                lecture.path,
                lecture.is_gone,
                self._formats[lecture.id],
            )
            for lecture in map(self._updated_record, members)
        ]
        return fingerprint(
            code_version(), self._course.title, self._course.folder, self._output.out.absolute(), lecture_keys, settings
        )

    def _load(self, member: PlacedLecture) -> _LoadedLecture | None:
        """Read the lecture's transcript and apply the user's edits; None if that fails.

        If the input's new content can't be used, the lecture's earlier transcript is loaded instead.
        """
        corrections = self._context.corrections
        lecture = self._updated_record(member)
        with catch_input_errors(partial(self._fail, member)):
            assert lecture.ref
            transcript = self._context.loader.load(lecture.ref)
            if lecture.digest != member.lecture.digest:
                corrections.carry_over(member.lecture, lecture.digest, transcript)
            return _LoadedLecture(member, lecture, corrections.apply(lecture.digest, lecture.ref, transcript))
        if not member.entry or not lecture.ref or lecture.ref == member.lecture.ref:
            return None
        member.entry.ref = None
        is_in_use = any(lecture.ref.key in other.history for other in self._context.catalog.lectures.values())
        if lecture.ref.suffix and not is_in_use:  # the stored copy of a document that can't be read
            self._context.loader.cache.remove(lecture.ref.key)
        return self._load(member) if member.lecture.ref else None

    def _write_lecture(self, loaded: _LoadedLecture, notes: Notes, course_page: str, reel: bool) -> _WrittenLecture:
        """Store the lecture in the catalog, and write its files."""
        member, lecture, corrected = loaded
        if self._course.id not in self._context.catalog.courses:
            self._context.catalog.save(self._course)
        self._context.catalog.save(lecture)
        member.lecture = lecture
        files = LectureFiles(self._output, self._context.workers, self._course, lecture)
        with catch_input_errors(partial(self._fail, member), "its notes could not all be written: "):
            files.write(notes, self._formats[lecture.id], course_page, reel)
        beside = {suffix: name for suffix, name in files.by_suffix.items() if name != usual_name(name)}
        if beside != lecture.beside:
            lecture.beside = beside
            self._context.catalog.save(lecture)
        if files.problem:
            self._fail(member, files.problem)
        if member.entry and lecture.ref and lecture.ref.suffix:
            member.entry.fresh = True
        warnings = filter(None, (*notes.transcript.warnings, unplaced_note(corrected.unplaced)))
        result = _LectureResult(next(iter(files.by_suffix.values()), None), "; ".join(warnings))
        return _WrittenLecture(PublishedNotes(notes, files.by_suffix), files.written, result)

    def _stored_results(self, owner: str, key: str) -> dict[str, _LectureResult] | None:
        """An earlier run's results by lecture id, if the owner's outputs are still up to date."""
        if (stored := self._output.finished(owner, key)) is None:
            return None
        return {lecture_id: _LectureResult(*fields) for lecture_id, fields in stored.items()}

    def _write_unsummarized(self, member: PlacedLecture) -> dict[str, _LectureResult]:
        """Write the outputs of a lecture that has no summary, and return its result under its id."""
        owner = member.lecture.id
        key = self._files_key([member])
        if (results := self._stored_results(owner, key)) is not None:
            return results
        if not (loaded := self._load(member)):
            return {}
        notes = Notes(loaded.lecture.name, loaded.corrected.transcript)
        written = self._write_lecture(loaded, notes, course_page="", reel=False)
        results = {owner: written.result}
        if owner not in self._failed_ids:
            self._output.finish(owner, key, written.names, results)
        return results

    def _earlier_summary(self, loaded: _LoadedLecture) -> Sequence[Line] | None:
        """The summary in the lecture's JSON, if its sentences are unchanged and this run asks for no new one."""
        if self._summarizer:
            return None
        names = (name for name in self._output.owned(loaded.lecture.id) if suffix_of(name) == ".json")
        for name in filter(self._output.intact, names):
            with suppress(InputError):
                earlier = Notes.read(self._output.out / name)
                if earlier.summary and earlier.transcript.sentences == loaded.corrected.transcript.sentences:
                    return earlier.summary
        return None

    def _write_summarized(self, members: Sequence[PlacedLecture]) -> dict[str, _LectureResult]:
        """Rank these lectures together, write their outputs and the course's, and return the results by lecture id."""
        context, course = self._context, self._course
        summarizer = self._summarizer or Summarizer.from_stored(
            course.options or {}, context.recognition, context.monitor.say
        )
        formats = self._formats_to_write(course.id, add_requested=bool(self._summarizer))
        settings = summarizer.settings_key, formats, self._other_courses
        if (results := self._stored_results(course.id, self._files_key(members, settings))) is not None:
            return results
        context.monitor.stage(f"Reading {course.title}")
        if not (lectures := list(filter(None, map(self._load, members)))):
            return {}
        transcripts = [loaded.corrected.transcript for loaded in lectures]
        check_course_size(transcripts)
        course.options = summarizer.options.to_json()
        context.catalog.mark_stale(course)
        files = CourseFiles(self._output, context.workers, course)
        published: list[PublishedNotes] = []
        names: list[str] = []
        results = {}
        texts_key = fingerprint([self._text_key(loaded.lecture) for loaded in lectures], code_version())
        context.monitor.stage(f"Finding the meaning of {course.title}")
        encoded = context.vectors.load({loaded.lecture.id: loaded.corrected.transcript for loaded in lectures})
        context.monitor.stage(f"Ranking {course.title}")
        outlines = [loaded.corrected.chapters for loaded in lectures]
        ranking = summarizer.rank(
            self._output.results, course.id, texts_key, transcripts, outlines, encoded, context.monitor.check_cancelled
        )
        names_in_course = [loaded.lecture.name for loaded in lectures]
        indexed = list(
            map(IndexedLecture, names_in_course, transcripts, encoded, (r.key_terms for r in ranking.lectures))
        )
        index_key = fingerprint(texts_key, [lecture.definitions() for lecture in indexed])
        with files.indexing(indexed, index_key, in_parallel=context.recognition.threads != 1):
            context.monitor.stage(f"Writing notes for {course.title}")
            for loaded, lecture_ranking, lines in zip(
                lectures, ranking.lectures, summarizer.lines(transcripts, ranking)
            ):
                summary = self._earlier_summary(loaded) or lines.summary
                notes = Notes(
                    loaded.lecture.name, loaded.corrected.transcript, lecture_ranking, summary, lines.overview
                )
                written = self._write_lecture(loaded, notes, files.page, summarizer.options.reel)
                published.append(written.published)
                names += written.names
                results[loaded.lecture.id] = written.result
                context.monitor.advance(len(published) / len(lectures))
        files.write(published, ranking, formats, self._other_courses)
        if not self._failed_ids & {member.lecture.id for member in members}:
            # The key is computed again, since loading may have carried edits over to an input's new content.
            self._output.finish(course.id, self._files_key(members, settings), names + files.written, results)
        return results

    def run(self, unload_models: bool) -> None:
        """Transcribe the course's inputs, write its outputs, and fill in each entry's `result` and `note`.

        With `unload_models`, the speech models are freed as soon as the inputs are transcribed.
        """
        context = self._context
        context.loader.prepare(self._course.title, self._entries)
        if unload_models:
            context.loader.close()
        edit_problems = {member.lecture.id: self._collect_edits(member) for member in self._members}
        updated = [(member, self._updated_record(member)) for member in self._members]
        unsummarized = [member for member, lecture in updated if lecture.ref and not lecture.summarized]
        summarized = [member for member, lecture in updated if lecture.ref and lecture.summarized]
        results: dict[str, _LectureResult] = {}
        with gc_paused():
            context.monitor.stage(f"Reading {self._course.title}")
            for number, member in enumerate(unsummarized, 1):
                results |= self._write_unsummarized(member)
                context.monitor.advance(number / len(unsummarized))
            if summarized:
                results |= self._write_summarized(summarized)
        for member in self._members:
            result = results.get(member.lecture.id, _LectureResult())
            messages = (result.note if member.entry else "", *edit_problems[member.lecture.id])
            if note := "; ".join(filter(None, messages)):
                context.monitor.say(f"{member.lecture.path}: {note}")
            if member.entry and member.entry.ref:
                member.entry.result = result.first_output
                member.entry.note = note
        self._store_course(self._course, [member.lecture for member in self._members if member.lecture.ref])

    def _store_course(self, course: StoredCourse, lectures: Sequence[StoredLecture]) -> None:
        """Store the course as up to date, or remove it from the catalog if it has no lectures."""
        if not any(lecture.summarized for lecture in lectures):
            remove_summary(self._output, course)
        course.stale = False
        if lectures:
            self._context.catalog.save(course)
        else:
            self._context.catalog.remove(course)
