"""The commands. They only turn options into calls of `pipeline.api`, and import little, so that help is instant."""

import functools
import gc
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asr.errors import UsageError
from asr.transcript import format_time
from pipeline import api
from pipeline.cli.options import (
    Command,
    courses_option,
    device_option,
    inputs_argument,
    language_option,
    list_option,
    notes_argument,
    out_option,
    parse_number,
    prune_option,
    recognition_options,
    split_list,
    threads_option,
)
from pipeline.evaluation.study.design import Design
from pipeline.options import DEFAULT_FORMATS, FORMATS, TRANSCRIPT_FORMATS, Recognition
from pipeline.progress import INTERRUPTED
from summarize.options import METHODS

if TYPE_CHECKING:
    from pipeline.cli.terminal import Terminal


class _InDefinedOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InDefinedOrder, context_settings={"show_default": True})
def lecsum() -> None:
    """Notes from lecture recordings: a transcript, key terms, chapters and a summary that plays."""


def command(function: Command) -> click.Command:
    """Register a command. It is given the `Terminal` first, and what it raises becomes a message and an exit status."""

    @functools.wraps(function)
    def run(verbose: bool, **options: Any) -> None:
        from pipeline.cli.terminal import open_terminal

        with open_terminal(verbose) as terminal:
            function(terminal, **options)

    verbose = click.option(
        "--verbose", is_flag=True, help="Show the log, with tracebacks and what child processes print."
    )
    return verbose(lecsum.command()(run))


@command
@inputs_argument
@out_option
@click.option("--ratio", type=float, help="The share of each lecture's words in its summary. Default: 0.1.")
@click.option("--words", type=int, help="Or so many words.")
@click.option("--minutes", type=float, help="Or so many minutes of speech.")
@click.option("--method", metavar="NAME", default="default", help=", ".join(METHODS) + ".")
@click.option("--chapters", metavar="N", type=int, help="Chapters in each lecture. Default: as found.")
@click.option("--focus", metavar="TOPIC", help="Favour sentences about this topic.")
@click.option("--compress", metavar="KEEP|auto", help="Shorten the sentences to this share of their words.")
@click.option("--preset", default="default", help="The weights for --compress: default or paper.")
@click.option("--corpus", metavar="DIR", type=Path, help="Slides and readings that guide --compress.")
@click.option("--ranker", metavar="FILE", type=Path, help="A key-term ranker from train.")
@click.option("--grammar", metavar="FILE", type=Path, multiple=True, help="A language's tables from train.")
@list_option("--format", "formats", help=f"Among {', '.join(FORMATS)}. Default: all but anki.")
@click.option("--reel", is_flag=True, help="Also write each summary as an MP3.")
@courses_option
@prune_option
@recognition_options
def summarize(terminal: "Terminal", compress: str | None, formats: tuple[str, ...], **options: Any) -> None:
    """Write a transcript, key terms, chapters and a summary for each lecture.

    Each INPUT is a recording, captions, text or JSON, or a folder of them, which is a course.
    """
    keep: Any = compress if compress is None or compress == "auto" else parse_number("compress", compress)
    terminal.finish(
        api.summarize(compress=keep, formats=formats or DEFAULT_FORMATS, progress=terminal, **options), "notes"
    )


@command
@inputs_argument
@out_option
@list_option("--format", "formats", help="Among json, srt, vtt, md.")
@courses_option
@prune_option
@recognition_options
def transcribe(terminal: "Terminal", formats: tuple[str, ...], **options: Any) -> None:
    """Write only transcripts and captions.

    Each INPUT is a recording, captions, text or JSON, or a folder of them.
    """
    terminal.finish(api.transcribe(formats=formats or TRANSCRIPT_FORMATS, progress=terminal, **options), "transcripts")


@command
@notes_argument
@click.argument("query")
@click.option("--limit", metavar="N", default=10, help="The most passages to show.")
@click.option("--lecture", metavar="NAME", help="Search only the lectures whose names hold this.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def search(terminal: "Terminal", notes: Path, query: str, limit: int, lecture: str | None, as_json: bool) -> None:
    """Find passages by their meaning, their words or how they sound.

    NOTES is a folder that summarize wrote.
    """
    from pipeline.cli.terminal import printable

    hits = api.search(notes, query, limit, lecture=lecture)
    if as_json:
        return terminal.print(json.dumps([vars(hit) for hit in hits], ensure_ascii=False, indent=1))
    for hit in hits:
        place = f"sentence {hit.sentence}" if hit.start is None else format_time(hit.start)
        heading = "  ".join(filter(None, (hit.lecture, place, hit.speaker)))
        terminal.print(f"{printable(heading)}\n  {printable(hit.text)}\n")
    if not hits:
        terminal.say("Nothing matches.")


@command
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=Path)
@click.option("--out", metavar="FILE", type=Path, required=True, help="The model to write.")
@click.option("--terms", metavar="FILE", type=Path, help="The inputs' key terms, one a line.")
@click.option("--treebank", metavar="FILE", type=Path, multiple=True, help="CoNLL-U or Sinica trees.")
@click.option("--hypernyms", metavar="FILE", type=Path, help="Lines of word, tab, hypernym.")
@recognition_options
def train(
    terminal: "Terminal",
    inputs: tuple[Path, ...],
    out: Path,
    terms: Path | None,
    treebank: tuple[Path, ...],
    hypernyms: Path | None,
    recognition: Recognition,
) -> None:
    """Fit a key-term ranker to a term list, or a grammar to a treebank.

    With --terms, each INPUT is a lecture, a folder of lectures, or their notes.
    """
    if terms and inputs and not treebank and not hypernyms:
        path = api.train_ranker(inputs, terms, out, recognition=recognition, progress=terminal)
        terminal.say(f"Use it with --ranker {path}")
    elif treebank and not terms and not inputs:
        path = api.train_grammar(treebank, out, hypernyms=hypernyms, language=recognition.language, progress=terminal)
        terminal.say(f"Use it with --grammar {path}")
    else:
        raise UsageError("give either INPUT... with --terms, or --treebank with or without --hypernyms")


@command
@notes_argument
@click.argument("references", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each lecture's figures.")
def evaluate(terminal: "Terminal", notes: Path, references: Path, as_json: bool) -> None:
    """Score stored notes against references.

    NOTES is a folder that summarize wrote, and REFERENCES a folder of references, named as the lectures are.
    """
    result = api.evaluate(notes, references)
    for source in result["without_reference"]:
        terminal.say(f"{source}: no reference, so it is left out")
    table = "\n".join(f"{name:28}{100 * value:6.1f}" for name, value in result["overall"].items())
    terminal.print(json.dumps(result, ensure_ascii=False, indent=1) if as_json else table)


@command
@inputs_argument
@out_option
@click.option("--references", metavar="DIR", type=Path, help="People's transcripts, summaries and terms.")
@list_option("--model", help="Whisper models; the first also hears the degraded audio.")
@list_option("--snr", help="Add noise at these ratios, in dB.")
@list_option("--reverb", help="Add reverberation of these RT60s, in seconds.")
@click.option("--telephone", is_flag=True, help="Add telephone bandwidth.")
@list_option("--errors", help="Simulate these error rates, such as 0.1,0.25.")
@click.option("--transcripts", metavar="NAME=DIR", multiple=True, help="Another recognizer's transcripts.")
@list_option("--method", help=f"Default: {','.join(Design.methods)}.")
@list_option("--ratio", help="Default: 0.1,0.2,0.3.")
@click.option("--seed", default=0, help="For the noise, the simulated errors and the bootstrap.")
@language_option
@device_option
@threads_option
def study(terminal: "Terminal", inputs: tuple[Path, ...], out: Path, references: Path | None, **options: Any) -> None:
    """Measure what recognition errors do to summaries.

    Each INPUT is a recording, captions, text or JSON, or a folder of them.
    """

    def numbers(option: str) -> list[float]:
        return [parse_number(option, item) for item in split_list(options[option])]

    design = Design(
        models=split_list(options["model"]),
        snrs=numbers("snr"),
        reverbs=numbers("reverb"),
        telephone=options["telephone"],
        errors=numbers("errors"),
        transcripts=dict(map(_named_folder, options["transcripts"])),
        methods=split_list(options["method"]) or Design.methods,
        ratios=numbers("ratio") or Design.ratios,
        seed=options["seed"],
    )
    recognition = Recognition(language=options["language"], device=options["device"], threads=options["threads"])
    path = api.study(inputs, out, references=references, design=design, recognition=recognition, progress=terminal)
    terminal.say(f"The report is {path}")


def _named_folder(text: str) -> tuple[str, Path]:
    """Parse NAME=DIR. A folder alone goes by its own name."""
    name, equals, folder = text.partition("=")
    return (name, Path(folder)) if equals else (Path(text).name, Path(text))


def main() -> None:
    """The `lecsum` program."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        lecsum(prog_name="lecsum")
    except SystemExit as ending:
        if ending.code == INTERRUPTED:  # don't wait for a thread that is downloading, importing or compiling
            sys.stdout.flush()
            os._exit(INTERRUPTED)
        raise
    finally:
        gc.freeze()  # skips the search for cycles at exit, which takes half a second once torch is loaded
