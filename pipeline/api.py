"""The Python API. Each function imports what it needs when it is called, so that `import pipeline` is quick."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from threading import Event
from typing import Literal

from asr.errors import Option, UsageError, bad_option
from asr.transcript import Json
from pipeline.evaluation.study.design import Design
from pipeline.exports.document import Notes
from pipeline.options import DEFAULT_FORMATS, FORMATS, TRANSCRIPT_FORMATS, Recognition, RunRequest, SummaryOptions
from pipeline.progress import Progress, Report, RunMonitor
from pipeline.retrieval.hit import Hit
from pipeline.runtime.memory import gc_paused
from pipeline.runtime.settings import openmp_environment

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def _full_name(path: AnyPath) -> str:
    return str(Path(path).absolute())


def _formats(formats: Sequence[str]) -> list[str]:
    items = [formats] if isinstance(formats, str) else formats
    names = [name.strip().lower() for item in items for name in item.split(",")]
    if unknown := [name for name in names if name not in FORMATS] or ([] if names else ["(none)"]):
        raise bad_option("formats", unknown[0], f"choose among {', '.join(FORMATS)}")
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
    formats: Sequence[str] = DEFAULT_FORMATS,
    reel: bool = False,
    courses: bool = False,
    prune: bool = False,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Report:
    """Write a transcript, key terms, chapters and a summary for each lecture.

    Args:
        inputs: Recordings, captions, text or JSON, or folders of them. Each folder is a course.
        out: The notes folder. A later call adds to it, and reuses its transcripts.
        ratio: The share of each lecture's words that its summary holds; 0.1 unless `words` or `minutes` is given.
        words: The summary's length in words, in place of `ratio`.
        minutes: The summary's length in minutes of speech, in place of `ratio`.
        method: How to rank sentences: "default"; "lte", "lte-rw", "key" or "key-rw" of Chen et al. 2011; or one of
            the baselines "lead", "longest", "random" and "lexrank".
        chapters: The number of chapters in each lecture; by default, as many as are found.
        focus: A topic, in words, whose sentences the summary favours.
        compress: The share of the summary's words to keep when shortening its sentences, or "auto".
        preset: The weights for `compress`: "default", or "paper" for those of Hsieh et al. 2004.
        corpus: A folder of slides and readings that tell `compress` which words matter.
        ranker: A file from `train_ranker`.
        grammar: Files from `train_grammar`, each replacing the shipped tables for its language.
        formats: The outputs, among "json", "md", "html", "srt", "vtt", "chapters" and "anki".
        reel: Whether to write each recording's summary as an MP3 too.
        courses: Whether each subfolder of an input is a course of its own.
        prune: Whether to remove from the notes the lectures whose inputs are gone.
        recognition: How recordings become transcripts.
        progress: Receives messages and progress. By default nothing is shown.
        cancel: An event that any thread may set to stop the run.

    Returns:
        What became of each input. One that fails is in `Report.failed`, and doesn't stop the others.

    Raises:
        UsageError: The call is wrong, so nothing could be done.
        Cancelled: `cancel` was set.
    """
    from pipeline import job
    from pipeline.courses.summarizer import Summarizer

    request = RunRequest(_paths(inputs), Path(out), _formats(formats), recognition or Recognition(), courses, prune)
    options = SummaryOptions(
        ratio=ratio,
        words=words,
        minutes=minutes,
        method=method,
        chapters=chapters,
        focus=focus,
        compress=compress,
        preset=preset,
        corpus=_full_name(corpus) if corpus else None,
        ranker=_full_name(ranker) if ranker else None,
        grammars=list(map(_full_name, _paths(grammar))),
        reel=reel,
    )
    with openmp_environment():
        return job.run(request, Summarizer(options, request.recognition), RunMonitor(progress, cancel))


def transcribe(
    inputs: Paths,
    out: AnyPath,
    *,
    formats: Sequence[str] = TRANSCRIPT_FORMATS,
    courses: bool = False,
    prune: bool = False,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Report:
    """Write only transcripts and captions.

    Args:
        inputs: Recordings, captions, text or JSON, or folders of them.
        out: The notes folder. `summarize` into it reuses the transcripts, and summaries that are there stay.
        formats: The outputs, among "json", "srt", "vtt" and "md".
        courses: Whether each subfolder of an input is a course of its own.
        prune: Whether to remove from the notes the lectures whose inputs are gone.
        recognition: How recordings become transcripts.
        progress: Receives messages and progress.
        cancel: An event that any thread may set to stop the run.

    Returns:
        What became of each input.

    Raises:
        UsageError: The call is wrong, so nothing could be done.
        Cancelled: `cancel` was set.
    """
    from pipeline import job

    request = RunRequest(_paths(inputs), Path(out), _formats(formats), recognition or Recognition(), courses, prune)
    if {"html", "chapters"} & set(request.formats):
        raise UsageError(Option("formats"), ": html and chapters come from summarize")
    with openmp_environment():
        return job.run(request, None, RunMonitor(progress, cancel))


def read_notes(path: AnyPath) -> Notes:
    """Read a lecture's JSON as records.

    Args:
        path: The file, such as an `Outcome.result`.

    Raises:
        InputError: It isn't a lecture's JSON.
    """
    return Notes.read(Path(path))


def search(notes: AnyPath, query: str, limit: int = 10, *, lecture: str | None = None) -> list[Hit]:
    """Find the passages that best match a query, by its meaning, its words and their sounds.

    Args:
        notes: A folder that `summarize` or `transcribe` wrote.
        query: Words or a question.
        limit: The most passages to return.
        lecture: A part of a name, in any case, to search only the lectures that have it.

    Returns:
        The passages, best first.

    Raises:
        UsageError: The folder has no notes, or the query no words.
    """
    from pipeline.retrieval.query import search_notes

    return search_notes(Path(notes), query, limit, lecture)


def train_ranker(
    inputs: Paths,
    terms: AnyPath,
    out: AnyPath,
    *,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Path:
    """Fit a key-term ranker to your own list of terms, for `summarize(ranker=...)`.

    Args:
        inputs: Lectures, or their notes.
        terms: A text file of their key terms, one a line. At least three must be said in the inputs.
        out: The file to write.
        recognition: How recordings become transcripts.
        progress: Receives messages and progress.
        cancel: An event that any thread may set to stop the run.

    Returns:
        The file written: `out`, or another name beside it if that file is yours.

    Raises:
        UsageError: The call is wrong.
        InputError: An input gave no transcript.
        Cancelled: `cancel` was set.
    """
    from pipeline.training import write_ranker

    monitor = RunMonitor(progress, cancel)
    with openmp_environment():
        return write_ranker(_paths(inputs), Path(terms), Path(out), recognition or Recognition(), monitor)


def train_grammar(
    treebanks: Paths,
    out: AnyPath,
    *,
    hypernyms: AnyPath | None = None,
    language: str | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Path:
    """Build a language's tagger, trigrams and parser, for `summarize(grammar=...)`.

    Args:
        treebanks: Files in CoNLL-U or in Sinica's brackets, gzipped or not.
        out: The file to write.
        hypernyms: A text file whose lines hold a word, a tab and the word's class.
        language: The trees' language code; by default it is guessed from their words.
        progress: Receives messages and progress, and the accuracy on held-out trees.
        cancel: An event that any thread may set to stop the run.

    Returns:
        The file written: `out`, or another name beside it if that file is yours.

    Raises:
        UsageError: The call is wrong, or a file can't be read.
        Cancelled: `cancel` was set.
    """
    from pipeline.training import write_grammar

    table = Path(hypernyms) if hypernyms else None
    code = Recognition(language=language).language
    with openmp_environment():
        return write_grammar(_paths(treebanks), table, Path(out), code, RunMonitor(progress, cancel))


def evaluate(notes: AnyPath, references: AnyPath) -> Json:
    """Score stored notes against references.

    Args:
        notes: A folder that `summarize` or `transcribe` wrote.
        references: A folder of references, named after the lectures as docs/research.md describes.

    Returns:
        A dict of "overall" (each figure by name, as a fraction), "lectures" (the same for each lecture) and
        "without_reference" (the lectures that were left out).

    Raises:
        UsageError: There are no notes, or none has a reference.
    """
    from pipeline.evaluation.scores import evaluate_notes

    with gc_paused():
        return evaluate_notes(Path(notes), Path(references))


def study(
    inputs: Paths,
    out: AnyPath,
    *,
    references: AnyPath | None = None,
    design: Design | None = None,
    recognition: Recognition | None = None,
    progress: Progress | None = None,
    cancel: Event | None = None,
) -> Path:
    """Measure what recognition errors do to summaries.

    Args:
        inputs: Recordings, captions, text or JSON, or folders of them.
        out: The folder for the report and its tables. A later call carries on from the conditions stored there.
        references: A folder of true transcripts and labels; by default they are sought beside the inputs.
        design: The conditions, methods and ratios to compare.
        recognition: How recordings become transcripts, except that the models are the design's.
        progress: Receives messages and progress.
        cancel: An event that any thread may set to stop the run.

    Returns:
        The path of the HTML report.

    Raises:
        UsageError: The call is wrong, or a reference is missing or mismatched.
        InputError: An input gave no transcript.
        Cancelled: `cancel` was set.
    """
    from pipeline.evaluation.study.runner import run_study

    folder = Path(references) if references else None
    monitor = RunMonitor(progress, cancel)
    with openmp_environment():
        return run_study(_paths(inputs), Path(out), folder, design or Design(), recognition or Recognition(), monitor)
