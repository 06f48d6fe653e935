"""One run of `summarize` or `transcribe`, course by course."""

import errno
import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from asr.text import count_words
from asr.transcript import InputError, Transcript, UsageError, cause
from pipeline import lookup
from pipeline.discover import Course, find_courses
from pipeline.exports.document import Notes
from pipeline.files import to_csv, to_json, write_atomically
from pipeline.ledger import Ledger, fingerprint
from pipeline.library import Entry, Library
from pipeline.memory import without_cycle_search
from pipeline.options import Recognition
from pipeline.progress import Outcome, Progress, Report
from pipeline.publish import Publisher
from pipeline.worker import Workers
from summarize.notes import CourseRanking, Length, Line, Method

MAX_COURSE_WORDS = 10_000_000  # about 1,000 hours


@dataclass(frozen=True)
class Summarizing:
    method: Method
    length: Length
    compress: float | str | None = None
    preset: str = "default"
    corpus: Sequence[Any] = ()  # of `Article`
    reel: bool = False
    trained: list[str] = field(default_factory=list)  # digests of the user's models in `method`

    @property
    def ranked_by(self) -> tuple[object, ...]:
        return program(), self.method.name, self.method.chapters, self.method.focus, self.trained


@cache
def program() -> str:
    """Changes whenever the code or its tables do, so that stored rankings and outputs are never stale."""
    root = Path(__file__).parents[1]
    files = [
        p
        for name in ("asr", "prosody", "summarize", "pipeline")
        for p in (root / name).rglob("*.*")
        if p.parent.name != "__pycache__"
    ]
    return fingerprint(sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files))


class Job:
    def __init__(
        self, ledger: Ledger, library: Library, formats: Sequence[str], plan: Summarizing | None, progress: Progress
    ) -> None:
        self._ledger, self._library, self._formats, self._plan, self._progress = (
            ledger,
            library,
            formats,
            plan,
            progress,
        )
        self._workers = Workers(1)

    def close(self) -> None:
        self._workers.close()

    def _rank(
        self, course: Course, content: str, transcripts: Sequence[Transcript], plan: Summarizing
    ) -> CourseRanking:
        """The ranking is stored, so another length needs neither torch nor any analysis."""
        path, key = (
            self._ledger.work / "rankings" / f"{fingerprint(course.folder)}.json",
            fingerprint(content, plan.ranked_by),
        )
        with suppress(OSError, ValueError):
            if (stored := json.loads(path.read_bytes()))["key"] == key:
                return CourseRanking.from_json(stored["ranking"])
        from summarize.course import rank_course

        ranking = rank_course(transcripts, plan.method)
        self._ledger.sweep(path.parent)
        write_atomically(path, to_json({"key": key, "ranking": ranking}))
        return ranking

    def _summaries(
        self, transcripts: Sequence[Transcript], ranking: CourseRanking, plan: Summarizing
    ) -> Iterator[list[Line]]:
        compressor = None
        if plan.compress is not None and any(lecture.chapters for lecture in ranking.lectures):
            from summarize.compress.compressor import Compressor

            compressor = Compressor(transcripts, ranking, plan.corpus, plan.method)
        for number, (transcript, lecture) in enumerate(zip(transcripts, ranking.lectures)):
            chosen = sorted(plan.length.cut(transcript.sentences, lecture.order))
            if compressor:
                yield compressor.compress(
                    number, chosen, None if isinstance(plan.compress, str) else plan.compress, plan.preset
                )
            else:
                yield [Line(i, transcript.sentences[i].text) for i in chosen]

    def _write(self, publisher: Publisher, entry: Entry, notes: Notes) -> None:
        problem = entry.problem
        try:
            publisher.lecture(entry, notes, bool(self._plan and self._plan.reel))
        except (OSError, InputError) as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            entry.problem = f"its notes could not all be written: {cause(error)}"
        if entry.problem and entry.problem != problem:
            self._library.fail(entry, entry.problem)

    def _summarize(
        self, course: Course, entries: Sequence[Entry], publisher: Publisher, plan: Summarizing
    ) -> Iterator[tuple[Entry, Notes]]:
        read = [(entry, transcript) for entry in entries if (transcript := self._library.transcript(entry))]
        transcripts = [transcript for _, transcript in read]
        texts = [sentence.text for transcript in transcripts for sentence in transcript.sentences]
        if sum(map(len, texts)) > MAX_COURSE_WORDS and sum(map(count_words, texts)) > MAX_COURSE_WORDS:
            raise UsageError(
                f"{course.title}: over the limit of {MAX_COURSE_WORDS:,} words a course; divide it, with --courses"
            )
        if not read:
            return
        content, index = fingerprint([entry.identity for entry, _ in read]), publisher.in_course(lookup.INDEX)
        indexing, indexed = None, fingerprint(content, program())
        if not publisher.made(index, indexed):  # on another core, meanwhile
            indexing = self._workers.stream(lookup.build_index, lookup.passages((e.lecture.source, t) for e, t in read))
        ranking = self._rank(course, content, transcripts, plan)
        if indexing:
            publisher.write(index, b"".join(indexing), indexed)
        self._progress.stage(f"Writing notes for {course.title}")
        lectures = []
        for (entry, transcript), own, summary in zip(
            read, ranking.lectures, self._summaries(transcripts, ranking, plan)
        ):
            lectures.append(Notes(entry.lecture.source, transcript, own, summary))
            self._write(publisher, entry, lectures[-1])
            yield entry, lectures[-1]
        publisher.course(lectures, ranking)

    def _transcribe(self, entries: Sequence[Entry], publisher: Publisher) -> Iterator[tuple[Entry, Notes]]:
        for entry in entries:
            if transcript := self._library.transcript(entry):
                self._write(publisher, entry, notes := Notes(entry.lecture.source, transcript))
                yield entry, notes

    def run(self, course: Course, last: bool) -> tuple[list[Outcome], str]:
        """The course's outcomes, and the name of its page."""
        entries, plan = self._library.gather(course), self._plan
        if last:
            self._library.close()
        publisher = Publisher(self._ledger, course, self._formats, self._workers)
        asked = plan and (plan.ranked_by, asdict(plan.length), plan.compress, plan.preset, plan.corpus, plan.reel)
        inputs = [(entry.identity, entry.digest, entry.lecture.path) for entry in entries]
        key = fingerprint(program(), course.title, self._ledger.out.absolute(), inputs, self._formats, asked)
        if (results := self._ledger.finished(course.folder, key)) is None:
            self._progress.stage(f"Reading {course.title}")
            results = {}
            with without_cycle_search():
                for entry, notes in (
                    self._summarize(course, entries, publisher, plan) if plan else self._transcribe(entries, publisher)
                ):
                    entry.fresh |= bool(entry.document)
                    results[entry.name] = next(iter(notes.files.values()), None), "; ".join(notes.transcript.warnings)
                    self._progress.advance(len(results) / len(entries))
            if all((entry.name in results and not entry.problem) or not entry.key for entry in entries):
                self._ledger.finish(course.folder, key, publisher.written, results)
        return [self._outcome(entry, *results.get(entry.name, (None, ""))) for entry in entries], publisher.front

    def _outcome(self, entry: Entry, result: str | None, warning: str) -> Outcome:
        if warning:
            self._progress.say(f"{entry.lecture.path}: {warning}")
        path = self._ledger.out / result if result else None
        return Outcome(
            entry.lecture.path,
            "failed" if entry.problem else "done" if entry.fresh else "reused",
            entry.problem or warning,
            path,
        )


@contextmanager
def open_library(
    inputs: Sequence[Path], out: Path, subfolders: bool, options: Recognition, progress: Progress
) -> Iterator[tuple[Ledger, Library, list[Course]]]:
    if not inputs:
        raise UsageError("name at least one recording, caption file or folder")
    if not any(path.exists() for path in inputs):
        raise UsageError(f"{', '.join(map(str, inputs))}: no such file or folder")
    with Ledger(out, progress.say) as ledger, closing(Library(ledger, options, progress)) as library:
        yield ledger, library, find_courses(inputs, subfolders, ledger.wrote)


def run(
    inputs: Sequence[Path],
    out: Path,
    subfolders: bool,
    options: Recognition,
    formats: Sequence[str],
    plan: Summarizing | None,
    progress: Progress,
) -> Report:
    with ExitStack() as stack:
        ledger, library, courses = stack.enter_context(open_library(inputs, out, subfolders, options, progress))
        job = stack.enter_context(closing(Job(ledger, library, formats, plan, progress)))
        results = [job.run(course, course is courses[-1]) for course in courses]
        outcomes = [outcome for own, _ in results for outcome in own]
        rows = [
            {
                "input": str(o.input),
                "status": o.status,
                "note": o.note,
                "result": o.result and o.result.relative_to(out).as_posix(),
            }
            for o in outcomes
        ]
        ledger.write("report.csv", to_csv(rows))
        front = out / results[0][1]
        return Report(
            out, outcomes, front if len(results) == 1 and plan and "html" in formats and front.exists() else None
        )
