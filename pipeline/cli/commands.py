"""The command line. It only turns options into calls of `pipeline.api`, and imports little, so help is instant."""

import functools
import gc
import inspect
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from asr.errors import UsageError
from asr.transcript import format_time
from pipeline import api
from pipeline.evaluation.study.design import Design
from pipeline.inputs.termlist import read_terms
from pipeline.options import FORMATS, SPEAKER_MODEL, TRANSCRIPT_FORMATS, Recognition
from pipeline.progress import INTERRUPTED
from summarize.notes import METHODS

app = typer.Typer(
    help="Notes from lecture recordings: a transcript, key terms, chapters and a summary that plays.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
Inputs = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Recordings, captions, text or JSON; a folder is a course.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to write to.")]
Courses = Annotated[bool, Option("--courses", help="Treat each subfolder as a course.")]
Prune = Annotated[bool, Option("--prune", help="Remove from the notes the lectures whose inputs are gone.")]
Threads = Annotated[int | None, Option(metavar="N", help="The most cores to use. Default: all that it may.")]
Verbose = Annotated[bool, Option("--verbose", help="Show the log, with tracebacks and what child processes print.")]
Language = Annotated[str | None, Option(metavar="CODE", help="Such as en or zh. Default: detected.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: a GPU if there is one.")]
NotesFolder = Annotated[Path, Argument(metavar="NOTES", help="A folder that summarize wrote.")]


def _recognition(
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A Whisper size, hub name or folder. Default: small, or large-v3-turbo on a GPU."),
    ] = None,
    language: Language = None,
    device: Device = None,
    glossary: Annotated[
        Path | None, Option(metavar="FILE", help="Terms whose spelling recognition should follow.")
    ] = None,
    script: Annotated[
        str | None, Option(help="simplified or traditional, for recognized Chinese. Default: as --language implies.")
    ] = None,
    captions: Annotated[
        bool, Option("--captions", help="Use a recording's captions or script in place of recognition.")
    ] = False,
    speakers: Annotated[bool, Option("--speakers", help="Tell speakers apart (needs the speakers extra).")] = False,
    speaker_model: Annotated[
        str, Option(metavar="NAME", help="A pyannote pipeline's hub name or folder.")
    ] = SPEAKER_MODEL,
    min_speakers: Annotated[int | None, Option(metavar="N", help="At least so many speakers.")] = None,
    max_speakers: Annotated[int | None, Option(metavar="N", help="At most so many speakers.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Recognize on a Ray cluster; local starts one.")] = None,
    redo: Annotated[bool, Option("--redo", help="Recognize again, even where a transcript is stored.")] = False,
    threads: Threads = None,
) -> Recognition:
    terms = read_terms(glossary) if glossary else ()
    return Recognition(
        model,
        language,
        device,
        terms,
        script,
        captions,
        speakers,
        speaker_model,
        min_speakers,
        max_speakers,
        ray,
        redo,
        threads,
    )


def command(function: Callable[..., None]) -> None:
    """Register a command. Its `shown` is the terminal, and its `recognition` stands for all the options above."""
    own = inspect.signature(function).parameters
    shared = inspect.signature(_recognition).parameters if "recognition" in own else {}

    @functools.wraps(function)
    def run(**options: Any) -> None:
        from pipeline.cli.terminal import terminal

        with terminal(options.pop("verbose")) as shown:
            if shared:
                options["recognition"] = _recognition(**{name: options.pop(name) for name in shared})
            function(shown, **options)

    parameters = [
        p.replace(kind=p.KEYWORD_ONLY)
        for p in (*own.values(), *shared.values())
        if p.name not in ("shown", "recognition")
    ]
    parameters.append(inspect.Parameter("verbose", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Verbose))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command()(run)


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{option} {text}: not a number") from None


def _split(values: list[str] | None) -> list[str]:
    return list(dict.fromkeys(part.strip() for value in values or () for part in value.split(",") if part.strip()))


@command
def summarize(
    shown: Any,
    recognition: Recognition,
    inputs: Inputs,
    out: Out,
    ratio: Annotated[
        float | None, Option(help="The share of each lecture's words in its summary. Default: 0.1.")
    ] = None,
    words: Annotated[int | None, Option(help="Or so many words.")] = None,
    minutes: Annotated[float | None, Option(help="Or so many minutes of speech.")] = None,
    method: Annotated[str, Option(metavar="NAME", help=", ".join(METHODS) + ".")] = "default",
    chapters: Annotated[int | None, Option(metavar="N", help="Chapters in each lecture. Default: as found.")] = None,
    focus: Annotated[str | None, Option(metavar="TOPIC", help="Favour sentences about this topic.")] = None,
    compress: Annotated[
        str | None, Option(metavar="KEEP|auto", help="Shorten the sentences to this share of their words.")
    ] = None,
    preset: Annotated[str, Option(help="The weights for --compress: default or paper.")] = "default",
    corpus: Annotated[Path | None, Option(metavar="DIR", help="Slides and readings that guide --compress.")] = None,
    ranker: Annotated[Path | None, Option(metavar="FILE", help="A key-term ranker from train.")] = None,
    grammar: Annotated[list[Path] | None, Option(metavar="FILE", help="A language's tables from train.")] = None,
    formats: Annotated[
        list[str] | None, Option("--format", metavar="LIST", help=f"Among {', '.join(FORMATS)}. Default: all.")
    ] = None,
    reel: Annotated[bool, Option("--reel", help="Also write each summary as an MP3.")] = False,
    courses: Courses = False,
    prune: Prune = False,
) -> None:
    """Write a transcript, key terms, chapters and a summary for each lecture."""
    keep: Any = compress if compress in (None, "auto") else _number("--compress", str(compress))
    report = api.summarize(
        inputs, out, ratio=ratio, words=words, minutes=minutes, method=method, chapters=chapters, focus=focus,
        compress=keep, preset=preset, corpus=corpus, ranker=ranker, grammar=grammar or (), formats=formats or FORMATS,
        reel=reel, courses=courses, prune=prune, recognition=recognition, progress=shown,
    )  # fmt: skip
    shown.close(report, "notes")


@command
def transcribe(
    shown: Any,
    recognition: Recognition,
    inputs: Inputs,
    out: Out,
    formats: Annotated[list[str] | None, Option("--format", metavar="LIST", help="Among json, srt, vtt, md.")] = None,
    courses: Courses = False,
    prune: Prune = False,
) -> None:
    """Write only transcripts and captions."""
    wanted = formats or TRANSCRIPT_FORMATS
    report = api.transcribe(
        inputs, out, formats=wanted, courses=courses, prune=prune, recognition=recognition, progress=shown
    )
    shown.close(report, "transcripts")


@command
def search(
    shown: Any,
    notes: NotesFolder,
    query: Annotated[str, Argument(metavar="QUERY")],
    limit: Annotated[int, Option(metavar="N", help="The most passages to show.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find passages by their words or by how they sound."""
    from pipeline.cli.terminal import printable

    hits = api.search(notes, query, limit)
    if as_json:
        return shown.print(json.dumps([vars(hit) for hit in hits], ensure_ascii=False, indent=1))
    for hit in hits:
        place = f"sentence {hit.sentence}" if hit.start is None else format_time(hit.start)
        shown.print(f"{printable(hit.lecture)}  {place}\n  {printable(hit.text)}\n")
    if not hits:
        shown.say("Nothing matches.")


@command
def train(
    shown: Any,
    recognition: Recognition,
    out: Annotated[Path, Option(metavar="FILE", help="The model to write.")],
    inputs: Annotated[
        list[Path] | None, Argument(metavar="[INPUT]...", help="With --terms: the lectures, or their notes.")
    ] = None,
    terms: Annotated[Path | None, Option(metavar="FILE", help="Their key terms, one a line.")] = None,
    treebank: Annotated[list[Path] | None, Option(metavar="FILE", help="CoNLL-U or Sinica trees.")] = None,
    hypernyms: Annotated[Path | None, Option(metavar="FILE", help="Lines of word, tab, hypernym.")] = None,
) -> None:
    """Fit a key-term ranker to a term list, or a grammar to a treebank."""
    if terms and inputs and not treebank and not hypernyms:
        path = api.train_ranker(inputs, terms, out, recognition=recognition, progress=shown)
        shown.say(f"Use it with --ranker {path}")
    elif treebank and not terms and not inputs:
        path = api.train_grammar(treebank, out, hypernyms=hypernyms, language=recognition.language, progress=shown)
        shown.say(f"Use it with --grammar {path}")
    else:
        raise UsageError("give either INPUT... with --terms, or --treebank with or without --hypernyms")


@command
def evaluate(
    shown: Any,
    notes: NotesFolder,
    references: Annotated[
        Path, Argument(metavar="REFERENCES", help="A folder of references, named as the lectures are.")
    ],
    as_json: Annotated[bool, Option("--json", help="Print JSON, with each lecture's figures.")] = False,
) -> None:
    """Score stored notes against references."""
    result = api.evaluate(notes, references)
    for source in result["without_reference"]:
        shown.say(f"{source}: no reference, so it is left out")
    table = "\n".join(f"{name:28}{100 * value:6.1f}" for name, value in result["overall"].items())
    shown.print(json.dumps(result, ensure_ascii=False, indent=1) if as_json else table)


@command
def study(
    shown: Any,
    inputs: Inputs,
    out: Out,
    references: Annotated[Path | None, Option(metavar="DIR", help="People's transcripts, summaries and terms.")] = None,
    model: Annotated[
        list[str] | None, Option(metavar="LIST", help="Whisper models; the first also hears the degraded audio.")
    ] = None,
    snr: Annotated[list[str] | None, Option(metavar="LIST", help="Add noise at these ratios, in dB.")] = None,
    reverb: Annotated[
        list[str] | None, Option(metavar="LIST", help="Add reverberation of these RT60s, in seconds.")
    ] = None,
    telephone: Annotated[bool, Option("--telephone", help="Add telephone bandwidth.")] = False,
    errors: Annotated[
        list[str] | None, Option(metavar="LIST", help="Simulate these error rates, such as 0.1,0.25.")
    ] = None,
    transcripts: Annotated[
        list[str] | None, Option(metavar="NAME=DIR", help="Another recognizer's transcripts.")
    ] = None,
    method: Annotated[list[str] | None, Option(metavar="LIST", help=f"Default: {','.join(Design.methods)}.")] = None,
    ratio: Annotated[list[str] | None, Option(metavar="LIST", help="Default: 0.1,0.2,0.3.")] = None,
    seed: Annotated[int, Option(help="For the noise, the simulated errors and the bootstrap.")] = 0,
    language: Language = None,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Measure what recognition errors do to summaries."""
    lists = {"--snr": snr, "--reverb": reverb, "--errors": errors, "--ratio": ratio}
    snrs, reverbs, rates, ratios = (
        [_number(name, value) for value in _split(values)] for name, values in lists.items()
    )
    others = {
        text.split("=")[0] if "=" in text else Path(text).name: Path(text.split("=", 1)[-1])
        for text in transcripts or ()
    }
    design = Design(
        _split(model),
        snrs,
        reverbs,
        telephone,
        rates,
        others,
        _split(method) or Design.methods,
        ratios or Design.ratios,
        seed,
    )
    recognition = Recognition(language=language, device=device, threads=threads)
    path = api.study(inputs, out, references=references, design=design, recognition=recognition, progress=shown)
    shown.say(f"The report is {path}")


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="lecsum")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:  # a thread may be in the middle of a download, an import or a compilation
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
    finally:
        gc.freeze()  # spares the search for cycles at exit, half a second once torch is loaded
