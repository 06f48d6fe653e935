"""One run of `summarize` or `transcribe`: its inputs join the library, and each course that changes is updated."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path, PurePosixPath

from pipeline.courses.summarizer import Summarizer
from pipeline.courses.update import CourseUpdate, RunContext
from pipeline.courses.vectors import VectorLoader
from pipeline.exports import pages
from pipeline.exports.report import report_csv
from pipeline.inputs.discover import absolute, find_courses, nothing_found, require_inputs
from pipeline.library.catalog import Catalog
from pipeline.library.corrections import Corrections
from pipeline.library.matching import CourseInputs, find_duplicates
from pipeline.library.placement import PlacedCourse, place_inputs
from pipeline.library.prune import prune, prune_unfinished
from pipeline.library.recover import RecoverySources, recover
from pipeline.options import RunRequest
from pipeline.progress import Outcome, Report, RunMonitor, Status
from pipeline.runtime.faults import catch_input_errors
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.names import WORK_FOLDER, suffix_of, usual_name
from pipeline.storage.output_folder import NO_OWNER, OutputFolder
from pipeline.storage.results import SENTENCE_VECTORS
from pipeline.transcripts.loader import InputState, TranscriptLoader

TOP_PAGE = "index.html"
MAX_GONE_SHOWN = 10  # lectures whose missing inputs get a message; report.csv lists them all
_EXPORT_PROCESSES = 2  # one builds the search index while the other reads recordings


def _identify_inputs(
    context: RunContext, inputs: Sequence[Path], subfolders: bool, pruning: bool
) -> tuple[list[CourseInputs], list[Outcome]]:
    """Find the run's courses and hash their inputs. Also returns the files that are passed over."""

    def is_known(path: Path) -> bool:
        full_path = absolute(path)
        has_lectures = any(lecture.path.is_relative_to(full_path) for lecture in context.catalog.lectures.values())
        # A run that stopped while pruning has removed the lectures, and left their course stale.
        return has_lectures or (pruning and any(course.stale for course in context.catalog.courses.values()))

    # When pruning, it is no error to name a known input that has been deleted.
    paths = [path for path in inputs if not (pruning and not path.exists() and is_known(path))]
    if paths:
        require_inputs(paths)
    courses, passed_over = find_courses(paths, subfolders, context.output.wrote)
    if not courses and not any(map(is_known, inputs)):
        raise nothing_found(inputs, passed_over)
    for outcome in (outcome for outcome in passed_over if outcome.status == "failed"):
        context.monitor.say(f"{outcome.input}: {outcome.note}")
    context.monitor.stage("Looking at the inputs")
    course_inputs = []
    for course in courses:
        course_inputs.append((course, list(map(context.loader.identify, course.lectures))))
        context.monitor.advance(len(course_inputs) / len(courses))
    return course_inputs, passed_over


def _merge_duplicates(context: RunContext, library: Sequence[PlacedCourse]) -> None:
    """Remove each lecture that is only an earlier name of another, which inherits its edited files and its history."""
    matched = [member.lecture for placed in library for member in placed.members if member.entry and member.lecture.ref]
    courses = {placed.course.id: placed.course for placed in library}
    for duplicate, kept in find_duplicates(context.catalog.lectures.values(), matched):
        for course_id in (duplicate.course, kept.course):
            context.catalog.mark_stale(courses[course_id])
        for name in context.output.owned(duplicate.id):
            if not context.output.remove(name):
                context.output.assign(name, kept.id)
        context.output.forget(duplicate.id)
        context.output.results.remove_owned(SENTENCE_VECTORS, duplicate.id)
        kept.history = list(dict.fromkeys(kept.history + duplicate.history))
        context.catalog.remove(duplicate)


def _prune_or_report_gone(context: RunContext, library: Sequence[PlacedCourse], pruning: bool) -> list[Outcome]:
    """Prune the lectures whose inputs are gone, or else report them and return an outcome for each."""
    lectures = [lecture for lecture in context.catalog.lectures.values() if lecture.is_gone]
    if pruning:
        prune(context.output, context.catalog, lectures, context.monitor.say)
        prune_unfinished(context.output, context.catalog, context.recognition)
        # `prune` marked the catalog's courses as stale; copy that mark to this run's copies of them.
        for placed in library:
            placed.course.stale |= context.catalog.courses.get(placed.course.id, placed.course).stale
        return []
    note = "its input is gone; its notes stay until --prune removes them"
    gone = sorted((Outcome(lecture.path, "gone", note) for lecture in lectures), key=lambda outcome: outcome.input)
    for outcome in gone[:MAX_GONE_SHOWN]:
        context.monitor.say(f"{outcome.input}: {note}")
    return gone


def _intact_page(output: OutputFolder, owner: str) -> str | None:
    """The name of the owner's HTML page, if it has one that the user hasn't changed."""
    return next((name for name in output.owned(owner) if suffix_of(name) == ".html" and output.intact(name)), None)


def _course_listings(context: RunContext, library: Sequence[PlacedCourse]) -> list[pages.CourseListing]:
    """A listing for each course that is in a subfolder and has a page."""
    listings = []
    for placed in library:
        if placed.course.folder and (page := _intact_page(context.output, placed.course.id)):
            titles = [PurePosixPath(member.lecture.name).stem for member in placed.members if member.lecture.ref]
            listings.append(pages.CourseListing(placed.course.title, page, titles))
    return listings


def _update_courses(context: RunContext, library: Sequence[PlacedCourse]) -> Iterator[Outcome]:
    """Update each course that is stale or has inputs. The course at the top comes last, as its page lists the others.

    A course that fails doesn't stop the others. Its inputs are marked as failed; if the run names none of them, a
    failed outcome is yielded for the course itself.
    """
    changing = [placed for placed in library if placed.course.stale or placed.entries]
    order = [placed for placed in changing if placed.course.folder]
    order += [placed for placed in library if not placed.course.folder and changing]
    last_with_inputs = next((placed for placed in reversed(order) if placed.entries), None)
    for placed in order:
        problems: list[str] = []
        with catch_input_errors(problems.append):
            other_courses = [] if placed.course.folder else _course_listings(context, library)
            CourseUpdate(context, placed, other_courses).run(unload_models=placed is last_with_inputs)
        for problem in problems:
            context.loader.close()
            context.monitor.say(f"{placed.course.title}: {problem}")
            for entry in placed.entries:
                entry.problem = entry.problem or f"its course failed: {problem}"
            if not placed.entries:
                yield Outcome(placed.course.path, "failed", problem)


def _update_top_page(context: RunContext, library: Sequence[PlacedCourse]) -> str | None:
    """Return the name of the notes' top page: that of the course at the top, or else a list of courses, written here.

    A list of courses from an earlier run is removed if none is needed.
    """
    top_pages = (
        _intact_page(context.output, course.id) for course in context.catalog.courses.values() if not course.folder
    )
    page = next(filter(None, top_pages), None)
    if not page and (listings := _course_listings(context, library)):
        return context.output.write(TOP_PAGE, pages.library_page(listings).encode())
    for name in context.output.owned(NO_OWNER):
        if usual_name(name) == TOP_PAGE:
            context.output.remove(name)
    return page


def _outcome(entry: InputState, out: Path) -> Outcome:
    status: Status = "failed" if entry.problem else "done" if entry.fresh else "reused"
    first_output = out / entry.result if entry.result else None
    return Outcome(entry.lecture.path, status, entry.problem or entry.note, first_output)


def run(request: RunRequest, summarizer: Summarizer | None, monitor: RunMonitor) -> Report:
    """Add the inputs to the notes, and update every course that changes. Without a `summarizer`, only transcribe."""
    inputs, out = request.inputs, request.out
    options = request.recognition
    if not (inputs and request.prune and (out / WORK_FOLDER).is_dir()):  # the inputs to prune may all be gone
        require_inputs(inputs)
    with (
        OutputFolder(out, monitor) as output,
        closing(TranscriptLoader(output, options, monitor)) as loader,
        closing(ProcessPool(_EXPORT_PROCESSES, monitor.check_cancelled)) as workers,
    ):
        catalog = Catalog(out)
        corrections = Corrections(output, loader, monitor.say)
        vectors = VectorLoader(output.results, options.local_device, options.threads, monitor)
        context = RunContext(
            output, catalog, loader, corrections, vectors, workers, options, request.formats, summarizer, monitor
        )
        sources = RecoverySources(
            output, catalog, loader, corrections, lambda: _input_digests(context, inputs), options
        )
        for message in recover(sources):
            monitor.say(message)
        course_inputs, passed_over = _identify_inputs(context, inputs, request.courses, request.prune)
        library = place_inputs(catalog, course_inputs, use_subfolders=request.courses or len(course_inputs) > 1)
        _merge_duplicates(context, library)
        gone = _prune_or_report_gone(context, library, request.prune)
        for placed in library:  # leave out the lectures that were merged or pruned
            placed.members = [m for m in placed.members if m.entry or m.lecture.id in catalog.lectures]
        failed_courses = list(_update_courses(context, library))
        top_page = _update_top_page(context, library)
        outcomes = [_outcome(entry, out) for _, entries in course_inputs for entry in entries]
        outcomes += [outcome for outcome in passed_over if outcome.status == "failed"] + failed_courses
        named_courses = [placed.course for placed in library if placed.entries]
        front_page = _intact_page(output, named_courses[0].id) if len(named_courses) == 1 else top_page
        skipped = [outcome for outcome in passed_over if outcome.status == "skipped"]
        report = Report(out, outcomes, out / front_page if front_page and summarizer else None, skipped, gone)
        output.write("report.csv", report_csv(report, inputs))
        if request.prune:
            lecture_paths = [lecture.path for lecture in catalog.lectures.values()]
            output.compact(lecture_paths + [outcome.input for outcome in outcomes])
    return report


def _input_digests(context: RunContext, inputs: Sequence[Path]) -> dict[Path, str]:
    """The digests of the inputs and their captions, by which recovery recognizes files that have moved."""
    courses, _ = find_courses(inputs, False, context.output.wrote)
    paths = (path for course in courses for lecture in course.lectures for path in (lecture.path, lecture.captions))
    return {path: context.output.digest(path) for path in paths if path and os.access(path, os.R_OK) and path.is_file()}
