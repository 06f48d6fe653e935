"""One run of `summarize` or `transcribe`: its inputs join the library, and each course that changes is updated."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath

from pipeline.courses.summarizer import Summarizer
from pipeline.courses.update import CourseUpdate, RunContext
from pipeline.exports import pages
from pipeline.exports.report import report_csv
from pipeline.inputs.discover import absolute, find_courses, nothing_found
from pipeline.library.catalog import Catalog
from pipeline.library.corrections import Corrections
from pipeline.library.matching import CourseInputs, duplicates
from pipeline.library.placement import Placed, place
from pipeline.library.prune import prune, prune_unfinished
from pipeline.library.recover import Sources, recover
from pipeline.options import RunRequest
from pipeline.progress import Outcome, Report, RunMonitor, Status
from pipeline.runtime.faults import contained
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.names import WORK_FOLDER, suffix_of, usual_name
from pipeline.storage.output_folder import NOBODY, OutputFolder
from pipeline.transcripts.loader import Entry, TranscriptLoader, require_inputs

TOP_PAGE = "index.html"
MAX_GONE_SHOWN = 10  # lectures whose inputs are gone; report.csv has them all


def _identify(
    job: RunContext, inputs: Sequence[Path], subfolders: bool, pruning: bool
) -> tuple[list[CourseInputs], list[Outcome]]:
    """The run's courses with their inputs hashed, and the files that are passed over."""

    def is_known(path: Path) -> bool:
        place = absolute(path)
        return any(lecture.path.is_relative_to(place) for lecture in job.catalog.lectures.values())

    named = [path for path in inputs if not (pruning and not path.exists() and is_known(path))]
    if named:
        require_inputs(named)
    courses, passed_over = find_courses(named, subfolders, job.output.wrote)
    if not courses and not any(map(is_known, inputs)):
        raise nothing_found(inputs, passed_over)
    for outcome in (outcome for outcome in passed_over if outcome.status == "failed"):
        job.monitor.say(f"{outcome.input}: {outcome.note}")
    job.monitor.stage("Looking at the inputs")
    found = []
    for course in courses:
        found.append((course, list(map(job.loader.identify, course.lectures))))
        job.monitor.advance(len(found) / len(courses))
    return found, passed_over


def _merge_duplicates(job: RunContext, library: Sequence[Placed]) -> None:
    """Drop each lecture that is only an earlier name of another. That one takes over its files and edits."""
    named = [member.lecture for placed in library for member in placed.members if member.entry and member.lecture.ref]
    courses = {placed.course.id: placed.course for placed in library}
    for lecture, twin in duplicates(job.catalog.lectures.values(), named):
        for course in (lecture.course, twin.course):
            job.catalog.mark_stale(courses[course])
        for name in job.output.owned(lecture.id):
            if not job.output.remove(name):
                job.output.assign(name, twin.id)
        job.output.forget(lecture.id)
        twin.history = list(dict.fromkeys(twin.history + lecture.history))
        job.catalog.remove(lecture)


def _gone(job: RunContext, library: Sequence[Placed], pruning: bool) -> list[Outcome]:
    """Prune or report the lectures whose inputs are gone."""
    lectures = [x for x in job.catalog.lectures.values() if x.is_gone]
    if pruning:
        prune(job.output, job.catalog, lectures, job.monitor.say)
        prune_unfinished(job.output, job.catalog, job.recognition)
        for placed in library:
            placed.course.stale |= job.catalog.courses.get(placed.course.id, placed.course).stale
        return []
    note = "its input is gone; its notes stay until --prune removes them"
    gone = sorted((Outcome(lecture.path, "gone", note) for lecture in lectures), key=lambda outcome: outcome.input)
    for outcome in gone[:MAX_GONE_SHOWN]:
        job.monitor.say(f"{outcome.input}: {note}")
    return gone


def _page(output: OutputFolder, owner: str) -> str | None:
    return next((name for name in output.owned(owner) if suffix_of(name) == ".html" and output.intact(name)), None)


def _listings(job: RunContext, library: Sequence[Placed]) -> list[pages.Listing]:
    """The courses in folders of their own that have pages."""
    return [
        pages.Listing(
            placed.course.title, page, [PurePosixPath(m.lecture.name).stem for m in placed.members if m.lecture.ref]
        )
        for placed in library
        if placed.course.folder and (page := _page(job.output, placed.course.id))
    ]


def _update(job: RunContext, library: Sequence[Placed]) -> Iterator[Outcome]:
    """The course at the top comes last, since its page lists the others.

    A course that fails does so alone. Its inputs fail with it, or if the run names none, it is given as an outcome.
    """
    changing = [placed for placed in library if placed.course.stale or placed.entries]
    order = [placed for placed in changing if placed.course.folder]
    order += [placed for placed in library if not placed.course.folder and changing]
    last = next((placed for placed in reversed(order) if placed.entries), None)
    for placed in order:
        problems: list[str] = []
        with contained(problems.append):
            CourseUpdate(job, placed, [] if placed.course.folder else _listings(job, library)).run(placed is last)
        for problem in problems:
            job.loader.close()
            job.monitor.say(f"{placed.course.title}: {problem}")
            for entry in placed.entries:
                entry.problem = entry.problem or f"its course failed: {problem}"
            if not placed.entries:
                yield Outcome(placed.course.path, "failed", problem)


def _top_page(job: RunContext, library: Sequence[Placed]) -> str | None:
    """The page of the course at the top, or else a list of the courses."""
    page = next(
        (page for c in job.catalog.courses.values() if not c.folder and (page := _page(job.output, c.id))), None
    )
    if not page and (listings := _listings(job, library)):
        return job.output.write(TOP_PAGE, pages.library_page(listings).encode())
    for name in job.output.owned(NOBODY):
        if usual_name(name) == TOP_PAGE:
            job.output.remove(name)
    return page


def _outcome(entry: Entry, out: Path) -> Outcome:
    status: Status = "failed" if entry.problem else "done" if entry.fresh else "reused"
    return Outcome(
        entry.lecture.path, status, entry.problem or entry.note, out / entry.result if entry.result else None
    )


def run(request: RunRequest, summarizer: Summarizer | None, monitor: RunMonitor) -> Report:
    """Add the inputs to the notes, and update every course that changes. Without a `summarizer`, only transcribe."""
    inputs, out, options = request.inputs, request.out, request.recognition
    subfolders, pruning = request.courses, request.prune
    if not (inputs and pruning and (out / WORK_FOLDER).is_dir()):
        require_inputs(inputs)
    with (
        OutputFolder(out, monitor) as output,
        closing(TranscriptLoader(output, options, monitor)) as loader,
        closing(
            ProcessPool(2, monitor.check_cancelled)
        ) as workers,  # one makes the index while the other looks at recordings
    ):
        catalog, corrections = Catalog(out), Corrections(output, loader, monitor.say)
        job = RunContext(output, catalog, loader, corrections, workers, options, request.formats, summarizer, monitor)
        for message in recover(Sources(output, catalog, loader, corrections, lambda: _hashed(job, inputs), options)):
            monitor.say(message)
        found, passed_over = _identify(job, inputs, subfolders, pruning)
        library = place(catalog, found, own_folders=subfolders or len(found) > 1)
        _merge_duplicates(job, library)
        gone = _gone(job, library, pruning)
        for placed in library:
            placed.members = [m for m in placed.members if m.entry or m.lecture.id in catalog.lectures]
        failed_courses = list(_update(job, library))
        top = _top_page(job, library)
        outcomes = [_outcome(entry, out) for _, entries in found for entry in entries]
        outcomes += [outcome for outcome in passed_over if outcome.status == "failed"] + failed_courses
        named = [placed.course for placed in library if placed.entries]
        front = _page(output, named[0].id) if len(named) == 1 else top
        skipped = [outcome for outcome in passed_over if outcome.status == "skipped"]
        report = Report(out, outcomes, out / front if front and summarizer else None, skipped, gone)
        output.write("report.csv", report_csv(report, inputs))
        if pruning:
            output.compact([*(x.path for x in catalog.lectures.values()), *(outcome.input for outcome in outcomes)])
    return report


def _hashed(job: RunContext, inputs: Sequence[Path]) -> dict[Path, str]:
    """The digests of the inputs and their captions, for finding them again after a move."""
    lectures = (x for course in find_courses(inputs, False, job.output.wrote)[0] for x in course.lectures)
    paths = (path for x in lectures for path in (x.path, x.captions) if path and os.access(path, os.R_OK))
    return {path: job.output.digest(path) for path in paths if path.is_file()}
