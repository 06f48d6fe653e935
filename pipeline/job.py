"""One run of `summarize` or `transcribe`, course by course."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from asr.transcript import InputError, cause
from pipeline.discover import Course
from pipeline.exports.document import Notes
from pipeline.fingerprints import fingerprint, program
from pipeline.formats import to_csv
from pipeline.ledger import Ledger
from pipeline.library import Entry, Library, open_library
from pipeline.memory import without_cycle_search
from pipeline.options import Recognition
from pipeline.progress import Outcome, Progress, Report, Status
from pipeline.publish import Publisher
from pipeline.summarizing import Summarizing, check_size
from pipeline.worker import Workers


@dataclass(frozen=True)
class Job:
    ledger: Ledger
    library: Library
    workers: Workers
    formats: Sequence[str]
    plan: Summarizing | None  # None for `transcribe`
    progress: Progress

    def _write(self, publisher: Publisher, entry: Entry, notes: Notes) -> None:
        problem = entry.problem
        try:
            publisher.lecture(entry, notes, bool(self.plan and self.plan.reel))
        except (OSError, InputError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            entry.problem = f"its notes could not all be written: {cause(error)}"
        if entry.problem and entry.problem != problem:
            self.library.fail(entry, entry.problem)

    def _notes(self, course: Course, entries: Sequence[Entry], publisher: Publisher) -> Iterator[tuple[Entry, Notes]]:
        """Each lecture's notes, to be written before the next are asked for. The course's own files come last."""
        readable = ((entry, transcript) for entry in entries if (transcript := self.library.transcript(entry)))
        if not self.plan:
            yield from ((entry, Notes(entry.lecture.source, transcript)) for entry, transcript in readable)
        elif read := list(readable):
            transcripts, lectures = [transcript for _, transcript in read], []
            check_size(course, transcripts)
            with publisher.indexing(read):
                ranking = self.plan.rank(self.ledger, course, read)
                self.progress.stage(f"Writing notes for {course.title}")
                summaries = self.plan.summaries(transcripts, ranking)
                for (entry, transcript), own, summary in zip(read, ranking.lectures, summaries):
                    lectures.append(Notes(entry.lecture.source, transcript, own, summary))
                    yield entry, lectures[-1]
            publisher.course(lectures, ranking)

    def run(self, course: Course, last: bool) -> tuple[list[Outcome], str]:
        """The course's outcomes, and the name of its page."""
        entries = self.library.gather(course)
        if last:
            self.library.close()
        publisher = Publisher(self.ledger, course, self.formats, self.workers)
        inputs = [(entry.identity, entry.digest, entry.lecture.path) for entry in entries]
        asked = self.formats, self.plan and self.plan.identity
        key = fingerprint(program(), course.title, self.ledger.out.absolute(), inputs, asked)
        if (results := self.ledger.finished(course.folder, key)) is None:
            self.progress.stage(f"Reading {course.title}")
            results = {}
            with without_cycle_search():
                for entry, notes in self._notes(course, entries, publisher):
                    self._write(publisher, entry, notes)
                    entry.fresh |= bool(entry.document)
                    results[entry.name] = next(iter(notes.files.values()), None), "; ".join(notes.transcript.warnings)
                    self.progress.advance(len(results) / len(entries))
            if all((entry.name in results and not entry.problem) or not entry.key for entry in entries):
                self.ledger.finish(course.folder, key, publisher.written, results)
        return [self._outcome(entry, *results.get(entry.name, (None, ""))) for entry in entries], publisher.front

    def _outcome(self, entry: Entry, result: str | None, warning: str) -> Outcome:
        if warning:
            self.progress.say(f"{entry.lecture.path}: {warning}")
        status: Status = "failed" if entry.problem else "done" if entry.fresh else "reused"
        path = self.ledger.out / result if result else None
        return Outcome(entry.lecture.path, status, entry.problem or warning, path)


def _row(outcome: Outcome, out: Path) -> dict[str, str | None]:
    result = outcome.result.relative_to(out).as_posix() if outcome.result else None
    return {"input": str(outcome.input), "status": outcome.status, "note": outcome.note, "result": result}


def run(
    inputs: Sequence[Path],
    out: Path,
    subfolders: bool,
    options: Recognition,
    formats: Sequence[str],
    plan: Summarizing | None,
    progress: Progress,
) -> Report:
    with (
        open_library(inputs, out, subfolders, options, progress) as (ledger, library, courses),
        closing(Workers(2)) as workers,  # one makes the index while the other looks at recordings
    ):
        job = Job(ledger, library, workers, formats, plan, progress)
        results = [job.run(course, course is courses[-1]) for course in courses]
        outcomes = [outcome for own, _ in results for outcome in own]
        ledger.write("report.csv", to_csv([_row(outcome, out) for outcome in outcomes]))
    front = out / results[0][1]
    return Report(out, outcomes, front if len(results) == 1 and plan and "html" in formats and front.exists() else None)
