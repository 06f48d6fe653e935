"""Running a study: conditions x methods x ratios."""

import platform
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from asr.documents.reader import read_document
from asr.errors import InputError, UsageError, cause
from asr.transcript import Json, Transcript
from pipeline.evaluation.comparison import MISMATCH_ERROR_RATE, Comparison
from pipeline.evaluation.references import Reference, find_reference
from pipeline.evaluation.study import report
from pipeline.evaluation.study.conditions import Condition, StudyContext, model_label, plan_conditions
from pipeline.evaluation.study.design import Design
from pipeline.evaluation.study.rows import condition_rows
from pipeline.inputs.discover import InputCourse
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.processes import ProcessPool
from pipeline.runtime.threads import thread_limit
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.results import STUDY_ROWS
from pipeline.transcripts.loader import open_inputs
from summarize.course import has_words

_LABEL_FILE_NAME = re.compile(r"\.(terms|summary[^./]*)\.txt$")  # references, which may lie among the inputs
_REPORTED_PACKAGES = ("lecsum", "torch", "torchaudio", "openai-whisper", "librosa", "numpy", "numba", "silero-vad")


def _load_references(course: InputCourse, folder: Path | None) -> list[Reference]:
    """Read each lecture's reference from `folder`, or else from beside the lecture. Each result has a transcript.

    If a text input has no reference transcript, the text itself is used. One UsageError names all the references that
    are missing or don't match their text input.
    """
    references, problems = [], []
    for lecture in course.lectures:
        reference = (
            find_reference(folder, lecture.source) if folder else find_reference(lecture.path.parent, lecture.path.name)
        ) or Reference()
        try:
            input_text = None if lecture.is_recording or reference.path == lecture.path else read_document(lecture.path)
        except (InputError, OSError) as error:
            raise UsageError(f"{lecture.path}: {cause(error)}") from None
        clean = reference.transcript or input_text or Transcript(())
        if folder and reference == Reference():
            problems.append(f"{lecture.source} has no reference in {folder}")
        elif not has_words([clean]):
            problems.append(f"{lecture.source} has no reference transcript")
        elif input_text and reference.transcript and Comparison(input_text, reference).error_rate > MISMATCH_ERROR_RATE:
            problems.append(f"{lecture.source} and its reference have next to no words in common")
        else:
            references.append(reference if reference.transcript else replace(reference, transcript=clean))
    if problems:
        raise UsageError("; ".join(problems))
    return references


def _checked_transcripts(
    condition: Condition, references: Sequence[Reference], course: InputCourse
) -> list[Transcript]:
    """Make a condition's transcripts, and raise UsageError if one has words but doesn't match its reference."""
    transcripts = condition.make_transcripts()
    for transcript, reference, lecture in zip(transcripts, references, course.lectures):
        if Comparison(transcript, reference).error_rate > MISMATCH_ERROR_RATE and has_words([transcript]):
            raise UsageError(
                f"{lecture.source}: its reference and its transcript by {condition.name} "
                "have next to no words in common"
            )
    return transcripts


def _result_rows(context: StudyContext, references: Sequence[Reference]) -> Iterator[Json]:
    """Yield the rows of results.csv. Each condition's rows are stored, so that an interrupted study can resume."""
    course, design, output = context.course, context.design, context.output
    clean_transcripts = [reference.transcript for reference in references if reference.transcript]
    conditions = list(plan_conditions(context, clean_transcripts))
    [(name, uses)] = Counter(condition.name for condition in conditions).most_common(1)
    if uses > 1:
        raise UsageError(f"two conditions are named {name}; rename or drop one")
    for condition in conditions:
        if condition.kind == "given":  # these are already read, so check them before any slow work
            _checked_transcripts(condition, references, course)
    inputs = [(lecture.source, output.digest(lecture.path)) for lecture in course.lectures]
    labels = [
        (reference.path and output.digest(reference.path), replace(reference, transcript=None, path=None))
        for reference in references
    ]
    documents_digest = fingerprint(inputs, labels)

    def score_condition(condition: Condition, clean_rows: Sequence[Json]) -> list[Json]:
        with nullcontext() if condition.kind == "recognized" else gc_paused():
            if condition.checks_references:
                transcripts = _checked_transcripts(condition, references, course)
            else:
                transcripts = condition.make_transcripts()
        number = conditions.index(condition) + 1
        context.monitor.stage(f"Condition {number} of {len(conditions)}: {condition.name}")
        with gc_paused(), thread_limit(context.recognition.threads):
            rows = []
            for row in condition_rows(transcripts, references, design, context.recognition.device, clean_rows):
                context.monitor.check_cancelled()
                rows.append(row)
            return rows

    def stored_rows(condition: Condition, clean_rows: Sequence[Json]) -> list[Json]:
        key = STUDY_ROWS.key(documents_digest, design.methods, design.ratios, condition.name, condition.cache_key)
        return output.results.get_or_make(STUDY_ROWS, key, partial(score_condition, condition, clean_rows), list)

    [clean] = (condition for condition in conditions if condition.kind == "clean")
    clean_rows = stored_rows(clean, ())
    for condition in conditions:
        for row in clean_rows if condition is clean else stored_rows(condition, clean_rows):
            reported = {name: value for name, value in row.items() if name not in ("chosen", "terms")}
            source = course.lectures[row["document"]].source
            yield {"condition": condition.name, "kind": condition.kind} | reported | {"document": source}


def _merge_courses(courses: Sequence[InputCourse]) -> InputCourse:
    """One course with the lectures of all, less the files of reference terms and summaries."""
    lectures = [
        replace(lecture, source=course.name(lecture.source)) for course in courses for lecture in course.lectures
    ]
    documents = [lecture for lecture in lectures if not _LABEL_FILE_NAME.search(lecture.source)]
    return replace(courses[0], folder="", lectures=documents)


def run_study(
    inputs: Sequence[Path],
    out: Path,
    reference_folder: Path | None,
    design: Design,
    recognition: Recognition,
    monitor: RunMonitor,
) -> Path:
    """Run a study and return the path of its HTML report. `pipeline.study` describes the arguments."""
    with (
        open_inputs(inputs, out, recognition, monitor) as (output, _, courses),
        closing(ProcessPool(1, monitor.check_cancelled)) as workers,
    ):
        course = _merge_courses(courses)
        with gc_paused():
            references = _load_references(course, reference_folder)
        rows = list(_result_rows(StudyContext(output, course, design, recognition, monitor, workers), references))
        settings = asdict(design) | {
            "models": list(map(model_label, design.models)),
            "transcripts": list(design.transcripts),
            "language": recognition.language,
            "documents": len(references),
        }
        versions = {"python": platform.python_version()} | {name: version(name) for name in _REPORTED_PACKAGES}
        return out / report.write_report(output, rows, settings, versions)
