"""Bringing one course of the library up to date: its transcripts, the user's edits, and then its files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from asr.errors import InputError
from pipeline.courses.publish import CourseFiles, LectureFiles
from pipeline.courses.summarizer import Summarizer, check_size
from pipeline.edits.replay import Corrected
from pipeline.exports.document import Notes, PublishedNotes
from pipeline.exports.pages import Listing
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.corrections import Corrections, unplaced_note
from pipeline.library.placement import Member, Placed
from pipeline.library.prune import remove_summary
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.faults import contained
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.fingerprints import code_version, fingerprint
from pipeline.storage.names import formats_of, stem_of, suffix_of, usual_name
from pipeline.storage.output_folder import OutputFolder
from pipeline.transcripts.loader import TranscriptLoader
from summarize.notes import Line

LectureResults = dict[str, tuple[str | None, str]]  # by lecture: the name of its first output, and a note on it


@dataclass(frozen=True)
class RunContext:
    """What all courses of a run share."""

    output: OutputFolder
    catalog: Catalog
    loader: TranscriptLoader
    corrections: Corrections
    workers: ProcessPool
    recognition: Recognition
    formats: Sequence[str]
    summarizer: Summarizer | None  # None for `transcribe`
    monitor: RunMonitor


class Loaded(NamedTuple):
    member: Member
    lecture: StoredLecture  # as it will be stored
    corrected: Corrected


class _Written(NamedTuple):
    published: PublishedNotes
    names: list[str]  # of all its files, audio included
    results: LectureResults


class CourseUpdate:
    """`summarize` gives its options to each course that it names. Any other course keeps those that it had."""

    def __init__(self, job: RunContext, placed: Placed, others: Sequence[Listing]) -> None:
        self._job, self._output, self._course, self._others = job, job.output, placed.course, others
        self._members, self._entries = placed.members, placed.entries
        self._summarizer = job.summarizer if self._entries else None
        self._formats = {
            m.lecture.id: self._wanted(m.lecture.id, bool(m.entry or self._summarizer)) for m in placed.members
        }
        self._failed: set[str] = set()

    def _wanted(self, owner: str, asked: bool) -> list[str]:
        """The formats asked for, and those that are there already, so that no file is left out of date."""
        there = formats_of(name for name in self._output.owned(owner) if (self._output.out / name).exists())
        return sorted(there.union(self._job.formats if asked else ()))

    def _fail(self, member: Member, problem: str) -> None:
        self._failed.add(member.lecture.id)
        if member.entry:
            self._job.loader.fail(member.entry, problem)
        else:
            self._job.monitor.say(f"{member.lecture.path}: {problem}")

    def _collect_edits(self, member: Member) -> list[str]:
        name = self._course.name(member.lecture.name)
        for file in self._output.owned(member.lecture.id) if member.earlier_name != name else ():
            if stem_of(file) == member.earlier_name:
                self._output.follow(file, name + file.removeprefix(stem_of(file)))
        return list(self._job.corrections.collect(member.lecture))

    def _updated(self, member: Member) -> StoredLecture:
        """The lecture with what this run has made of its input."""
        lecture, entry = member.lecture, member.entry
        if entry and entry.ref:
            history = list(
                dict.fromkeys(filter(None, (*lecture.history, entry.digest, entry.ref.key, entry.ref.turns)))
            )
            lecture = replace(
                lecture, digest=entry.digest, is_recording=entry.lecture.is_recording, ref=entry.ref, history=history
            )
        return replace(lecture, summarized=lecture.summarized or bool(self._summarizer))

    def _text_key(self, lecture: StoredLecture) -> tuple[object, ...]:
        return lecture.name, lecture.ref, self._job.corrections.version(lecture.digest)

    def _files_key(self, members: Sequence[Member], *more: object) -> str:
        """Changes whenever these lectures' files would."""
        each = [
            (self._text_key(x), x.id, x.digest, x.path, x.is_gone, self._formats[x.id])
            for x in map(self._updated, members)
        ]
        return fingerprint(
            code_version(), self._course.title, self._course.folder, self._output.out.absolute(), each, more
        )

    def _load(self, member: Member) -> Loaded | None:
        """If the input's new content can't be used, the lecture stays as it was."""
        corrections, lecture = self._job.corrections, self._updated(member)
        with contained(partial(self._fail, member)):
            assert lecture.ref
            transcript = self._job.loader.load(lecture.ref)
            if lecture.digest != member.lecture.digest:
                corrections.carry_over(member.lecture, lecture.digest, transcript)
            return Loaded(member, lecture, corrections.apply(lecture.digest, lecture.ref, transcript))
        if not member.entry or not lecture.ref or lecture.ref == member.lecture.ref:
            return None
        member.entry.ref = None
        if (
            not any(lecture.ref.key in other.history for other in self._job.catalog.lectures.values())
            and lecture.ref.suffix
        ):
            self._job.loader.cache.remove(lecture.ref.key)
        return self._load(member) if member.lecture.ref else None

    def _write(self, loaded: Loaded, notes: Notes, front: str, reel: bool) -> _Written:
        """Store the lecture in the catalog, and write its files."""
        member, lecture, corrected = loaded
        if self._course.id not in self._job.catalog.courses:
            self._job.catalog.save(self._course)
        self._job.catalog.save(lecture)
        member.lecture = lecture
        files = LectureFiles(self._output, self._job.workers, self._course, lecture)
        with contained(partial(self._fail, member), "its notes could not all be written: "):
            files.write(notes, self._formats[lecture.id], front, reel)
        beside = {suffix: name for suffix, name in files.by_suffix.items() if name != usual_name(name)}
        if beside != lecture.beside:
            lecture.beside = beside
            self._job.catalog.save(lecture)
        if files.problem:
            self._fail(member, files.problem)
        if member.entry and lecture.ref and lecture.ref.suffix:
            member.entry.fresh = True
        warnings = filter(None, (*notes.transcript.warnings, unplaced_note(corrected.unplaced)))
        results: LectureResults = {lecture.id: (next(iter(files.by_suffix.values()), None), "; ".join(warnings))}
        return _Written(PublishedNotes(notes, files.by_suffix), files.written, results)

    def _transcript(self, member: Member) -> LectureResults:
        """Write a lecture that has no summary."""
        key, owner = self._files_key([member]), member.lecture.id
        if (results := self._output.finished(owner, key)) is not None:
            return results
        if not (loaded := self._load(member)):
            return {}
        written = self._write(loaded, Notes(loaded.lecture.name, loaded.corrected.transcript), "", False)
        if owner not in self._failed:
            self._output.finish(owner, key, written.names, written.results)
        return written.results

    def _earlier_summary(self, loaded: Loaded) -> Sequence[Line] | None:
        """The summary that the lecture has, if its sentences are the same and this run asks for no new one."""
        names = (name for name in self._output.owned(loaded.lecture.id) if suffix_of(name) == ".json")
        for name in filter(self._output.intact, () if self._summarizer else names):
            with suppress(InputError):
                earlier = Notes.read(self._output.out / name)
                if earlier.summary and earlier.transcript.sentences == loaded.corrected.transcript.sentences:
                    return earlier.summary
        return None

    def _summaries(self, members: Sequence[Member]) -> LectureResults:
        """Write the lectures that have summaries, which are ranked together, and the course's own files."""
        job, course = self._job, self._course
        summarizer = self._summarizer or Summarizer.remembered(course.options or {}, job.recognition, job.monitor.say)
        formats = self._wanted(course.id, bool(self._summarizer))
        asked = summarizer.identity, formats, self._others
        key = self._files_key(members, asked)
        if (results := self._output.finished(course.id, key)) is not None:
            return results
        job.monitor.stage(f"Reading {course.title}")
        if not (read := list(filter(None, map(self._load, members)))):
            return {}
        check_size(transcripts := [loaded.corrected.transcript for loaded in read])
        course.options = summarizer.options.to_json()
        job.catalog.mark_stale(course)
        files = CourseFiles(self._output, job.workers, course)
        lectures: list[PublishedNotes] = []
        names: list[str] = []
        results = {}
        texts = fingerprint([self._text_key(loaded.lecture) for loaded in read], code_version())
        with files.indexing(
            [(x.lecture.name, x.corrected.transcript) for x in read], texts, job.recognition.threads != 1
        ):
            outlines = [loaded.corrected.chapters for loaded in read]
            ranking = summarizer.rank(
                self._output.results, course.id, texts, transcripts, outlines, job.monitor.check_cancelled
            )
            job.monitor.stage(f"Writing notes for {course.title}")
            for loaded, lecture_ranking, summary in zip(
                read, ranking.lectures, summarizer.summaries(transcripts, ranking)
            ):
                summary_lines = self._earlier_summary(loaded) or summary
                notes = Notes(loaded.lecture.name, loaded.corrected.transcript, lecture_ranking, summary_lines)
                written = self._write(loaded, notes, files.front, summarizer.options.reel)
                lectures.append(written.published)
                names += written.names
                results |= written.results
                job.monitor.advance(len(lectures) / len(read))
        files.write(lectures, ranking, formats, self._others)
        if not self._failed & {member.lecture.id for member in members}:
            self._output.finish(course.id, self._files_key(members, asked), names + files.written, results)
        return results

    def run(self, last: bool) -> None:
        """Fills in each entry's result. After the `last` course that has inputs, the models are unloaded."""
        job = self._job
        job.loader.prepare(self._course.title, self._entries)
        if last:
            job.loader.close()
        unread = {member.lecture.id: self._collect_edits(member) for member in self._members}
        usable = [(member, self._updated(member)) for member in self._members]
        plain = [member for member, lecture in usable if lecture.ref and not lecture.summarized]
        summarized = [member for member, lecture in usable if lecture.ref and lecture.summarized]
        results: LectureResults = {}
        with gc_paused():
            job.monitor.stage(f"Reading {self._course.title}")
            for number, member in enumerate(plain, 1):
                results |= self._transcript(member)
                job.monitor.advance(number / len(plain))
            if summarized:
                results |= self._summaries(summarized)
        for member in self._members:
            result, note = results.get(member.lecture.id, (None, ""))
            if note := "; ".join(filter(None, (note if member.entry else "", *unread[member.lecture.id]))):
                job.monitor.say(f"{member.lecture.path}: {note}")
            if member.entry and member.entry.ref:
                member.entry.result, member.entry.note = result, note
        self._settle(self._course, [member.lecture for member in self._members if member.lecture.ref])

    def _settle(self, course: StoredCourse, lectures: Sequence[StoredLecture]) -> None:
        if not any(lecture.summarized for lecture in lectures):
            remove_summary(self._output, course)
        course.stale = False
        (self._job.catalog.save if lectures else self._job.catalog.remove)(course)
