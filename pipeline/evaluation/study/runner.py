"""Running a study: conditions x methods x ratios."""

import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from asr.documents.reader import read_document
from asr.errors import InputError, UsageError, cause
from asr.transcript import Json, Transcript
from pipeline.evaluation.comparison import MISMATCH, Comparison
from pipeline.evaluation.references import Reference, find_reference
from pipeline.evaluation.study import report
from pipeline.evaluation.study.conditions import Condition, Setting, conditions, shown_model
from pipeline.evaluation.study.design import Design
from pipeline.evaluation.study.rows import condition_rows
from pipeline.inputs.discover import Course
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.processes import ProcessPool
from pipeline.runtime.threads import thread_limit
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.results import STUDY_ROWS
from pipeline.transcripts.loader import open_inputs
from summarize.course import has_words

_SIDE_FILE = re.compile(r"\.(terms|summary[^./]*)\.txt$")  # references that lie among the inputs
_LIBRARIES = ("lecsum", "torch", "torchaudio", "openai-whisper", "librosa", "numpy", "numba", "silero-vad")


def _references(course: Course, folder: Path | None) -> list[Reference]:
    """Every document needs a clean transcript: its reference's, or the text that it is, or that lies beside it."""
    found, problems = [], []
    for lecture in course.lectures:
        reference = (
            find_reference(folder, lecture.source) if folder else find_reference(lecture.path.parent, lecture.path.name)
        ) or Reference()
        try:
            own = None if lecture.is_recording or reference.path == lecture.path else read_document(lecture.path)
        except (InputError, OSError) as error:
            raise UsageError(f"{lecture.path}: {cause(error)}") from None
        if folder and reference == Reference():
            problems.append(f"{lecture.source} has no reference in {folder}")
        elif not has_words([clean := reference.transcript or own or Transcript(())]):
            problems.append(f"{lecture.source} has no reference transcript")
        elif own and reference.transcript and Comparison(own, reference).error_rate > MISMATCH:
            problems.append(f"{lecture.source} and its reference have next to no words in common")
        else:
            found.append(reference if reference.transcript else replace(reference, transcript=clean))
    if problems:
        raise UsageError("; ".join(problems))
    return found


def _checked(condition: Condition, references: Sequence[Reference], course: Course) -> list[Transcript]:
    transcripts = condition.make()
    for transcript, reference, lecture in zip(transcripts, references, course.lectures):
        if Comparison(transcript, reference).error_rate > MISMATCH and has_words([transcript]):
            raise UsageError(
                f"{lecture.source}: its reference and its transcript by {condition.name} "
                "have next to no words in common"
            )
    return transcripts


def _rows(setting: Setting, references: Sequence[Reference]) -> Iterator[Json]:
    """Each condition's rows are stored, so a study carries on where it stopped."""
    course, design, output = setting.course, setting.design, setting.output
    planned = list(conditions(setting, [reference.transcript for reference in references if reference.transcript]))
    for condition in (c for c in planned if c.kind == "given"):
        _checked(condition, references, course)
    inputs = [(lecture.source, output.digest(lecture.path)) for lecture in course.lectures]
    labels = [(r.path and output.digest(r.path), replace(r, transcript=None, path=None)) for r in references]
    documents = fingerprint(inputs, labels)
    clean: list[Json] = []

    def make(number: int, condition: Condition) -> list[Json]:
        with nullcontext() if condition.kind == "recognized" else gc_paused():
            transcripts = _checked(condition, references, course) if condition.checks_references else condition.make()
        setting.monitor.stage(f"Condition {number} of {len(planned)}: {condition.name}")
        with gc_paused(), thread_limit(setting.recognition.threads):
            rows = []
            for row in condition_rows(transcripts, references, design, setting.recognition.device, clean):
                setting.monitor.check_cancelled()
                rows.append(row)
            return rows

    for number, condition in enumerate(planned, 1):
        key = STUDY_ROWS.key(documents, design.methods, design.ratios, condition.name, condition.identity)
        rows = output.results.get_or_make(STUDY_ROWS, key, partial(make, number, condition), list)
        if condition.kind == "clean":
            clean = rows
        for row in rows:
            shown = {name: value for name, value in row.items() if name not in ("chosen", "terms")}
            source = course.lectures[row["document"]].source
            yield {"condition": condition.name, "kind": condition.kind} | shown | {"document": source}


def run_study(
    inputs: Sequence[Path],
    out: Path,
    folder: Path | None,
    design: Design,
    recognition: Recognition,
    monitor: RunMonitor,
) -> Path:
    with (
        open_inputs(inputs, out, recognition, monitor) as (output, _, courses),
        closing(ProcessPool(1, monitor.check_cancelled)) as workers,
    ):
        lectures = [replace(x, source=c.name(x.source)) for c in courses for x in c.lectures]
        course = replace(courses[0], folder="", lectures=[x for x in lectures if not _SIDE_FILE.search(x.source)])
        with gc_paused():
            references = _references(course, folder)
        rows = list(_rows(Setting(output, course, design, recognition, monitor, workers), references))
        settings = asdict(design) | {
            "models": list(map(shown_model, design.models)),
            "transcripts": list(design.transcripts),
            "language": recognition.language,
            "documents": len(references),
        }
        versions = {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
        return out / report.write_report(output, rows, settings, versions)
