"""The Python API. Each function loads what it needs when it is called."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from asr.errors import UsageError
from asr.transcript import Json
from pipeline.evaluation.study.design import Design
from pipeline.options import FORMATS, TRANSCRIPT_FORMATS, Recognition
from pipeline.progress import Progress, Report

if TYPE_CHECKING:
    from pipeline.exports.document import Notes
    from pipeline.retrieval.query import Hit

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _full_name(path: AnyPath) -> str:
    return str(Path(path).absolute())


def _formats(formats: Sequence[str]) -> list[str]:
    names = [
        name.strip().lower()
        for part in ([formats] if isinstance(formats, str) else formats)
        for name in part.split(",")
    ]
    if unknown := [name for name in names if name not in FORMATS] or ([] if names else ["(none)"]):
        raise UsageError(f"--format {unknown[0]}: choose among {', '.join(FORMATS)}")
    return sorted(set(names))


def summarize(
    inputs: Paths,
    out: AnyPath,
    *,
    ratio: float | None = None,
    words: int | None = None,
    minutes: float | None = None,
    method: str = "default",
    chapters: int | None = None,
    focus: str | None = None,
    compress: float | Literal["auto"] | None = None,
    preset: str = "default",
    corpus: AnyPath | None = None,
    ranker: AnyPath | None = None,
    grammar: Paths = (),
    formats: Sequence[str] = FORMATS,
    reel: bool = False,
    courses: bool = False,
    prune: bool = False,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write notes for recordings, captions, transcripts or folders of them, as `lecsum summarize` does.

    A wrong call raises `UsageError`. An input that fails is in the report, and the others are processed.
    """
    from pipeline import job
    from pipeline.courses.summarizer import Summarizer, SummaryOptions

    recognition, wanted = recognition or Recognition(), _formats(formats)
    options = SummaryOptions(
        ratio=ratio, words=words, minutes=minutes, method=method, chapters=chapters, focus=focus, compress=compress,
        preset=preset, corpus=_full_name(corpus) if corpus else None, ranker=_full_name(ranker) if ranker else None,
        grammars=list(map(_full_name, _paths(grammar))), reel=reel,
    )  # fmt: skip
    summarizer = Summarizer(options, recognition)
    return job.run(_paths(inputs), Path(out), courses, prune, recognition, wanted, summarizer, progress or Progress())


def transcribe(
    inputs: Paths,
    out: AnyPath,
    *,
    formats: Sequence[str] = TRANSCRIPT_FORMATS,
    courses: bool = False,
    prune: bool = False,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write transcripts only. `summarize` into the same folder reuses them, and summaries that are there stay."""
    from pipeline import job

    if {"html", "chapters"} & set(wanted := _formats(formats)):
        raise UsageError("--format: html and chapters come from summarize")
    return job.run(
        _paths(inputs), Path(out), courses, prune, recognition or Recognition(), wanted, None, progress or Progress()
    )


def read_notes(path: AnyPath) -> "Notes":
    """A lecture's JSON as records. Raises `InputError` if it isn't one."""
    from pipeline.exports.document import Notes

    return Notes.read(Path(path))


def search(notes: AnyPath, query: str, limit: int = 10) -> list["Hit"]:
    """The passages in a folder of notes that best match the query's words or sounds."""
    from pipeline.retrieval.query import search as search_notes

    return search_notes(Path(notes), query, limit)


def train_ranker(
    inputs: Paths,
    terms: AnyPath,
    out: AnyPath,
    *,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
) -> Path:
    """Fit a key-term ranker to a list of the inputs' key terms, for `summarize(ranker=...)`."""
    from pipeline import training

    return training.train_ranker(
        _paths(inputs), Path(terms), Path(out), recognition or Recognition(), progress or Progress()
    )


def train_grammar(
    treebanks: Paths,
    out: AnyPath,
    *,
    hypernyms: AnyPath | None = None,
    language: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Build a language's tagger, trigrams and grammar from treebanks, for `summarize(grammar=...)`."""
    from pipeline import training

    table = Path(hypernyms) if hypernyms else None
    return training.train_grammar(
        _paths(treebanks), table, Path(out), Recognition(language=language).language, progress or Progress()
    )


def evaluate(notes: AnyPath, references: AnyPath) -> Json:
    """Score a folder of notes against references: the figures for each lecture, and overall."""
    from pipeline.evaluation import scores

    return scores.evaluate(Path(notes), Path(references))


def study(
    inputs: Paths,
    out: AnyPath,
    *,
    references: AnyPath | None = None,
    design: Design | None = None,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
) -> Path:
    """Measure what recognition errors do to summaries, and give the path of the report."""
    from pipeline.evaluation.study import runner

    folder = Path(references) if references else None
    return runner.study(
        _paths(inputs), Path(out), folder, design or Design(), recognition or Recognition(), progress or Progress()
    )
