"""The options that several commands share, and how errors spell options on the command line."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from asr.errors import bad_option
from pipeline.inputs.termlist import read_terms
from pipeline.options import SPEAKER_MODEL, Recognition

Command = Callable[..., None]
# The flags that aren't just the Python name with hyphens.
_FLAGS = {"formats": "format", "models": "model", "snrs": "snr", "reverbs": "reverb"}

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=Path)
notes_argument = click.argument("notes", type=Path)
out_option = click.option("--out", metavar="DIR", type=Path, required=True, help="The folder to write to.")
courses_option = click.option("--courses", is_flag=True, help="Treat each subfolder as a course.")
prune_option = click.option("--prune", is_flag=True, help="Remove from the notes the lectures whose inputs are gone.")
language_option = click.option("--language", metavar="CODE", help="Such as en or zh. Default: detected.")
device_option = click.option("--device", help="cpu, cuda or cuda:N. Default: a GPU if there is one.")
threads_option = click.option(
    "--threads", metavar="N", type=int, help="The most cores to use. Default: all that it may."
)
_RECOGNITION_OPTIONS = (
    click.option(
        "--model",
        metavar="NAME",
        help="A Whisper size, hub name or folder. Default: small, or large-v3-turbo on a GPU.",
    ),
    language_option,
    device_option,
    click.option("--glossary", metavar="FILE", type=Path, help="Terms whose spelling recognition should follow."),
    click.option("--script", help="simplified or traditional, for recognized Chinese. Default: as --language implies."),
    click.option("--captions", is_flag=True, help="Use a recording's captions or script in place of recognition."),
    click.option("--speakers", is_flag=True, help="Tell speakers apart (needs the speakers extra)."),
    click.option(
        "--speaker-model", metavar="NAME", default=SPEAKER_MODEL, help="A pyannote pipeline's hub name or folder."
    ),
    click.option("--min-speakers", metavar="N", type=int, help="At least so many speakers."),
    click.option("--max-speakers", metavar="N", type=int, help="At most so many speakers."),
    click.option("--ray", metavar="ADDRESS", help="Recognize on a Ray cluster; local starts one."),
    click.option("--redo", is_flag=True, help="Recognize again, even where a transcript is stored."),
    threads_option,
)


def recognition_options(command: Command) -> Command:
    """Add an option for each field of `Recognition`, and pass them to the command as one, named `recognition`."""

    @functools.wraps(command)
    def with_recognition(*args: Any, **options: Any) -> None:
        values = {field.name: options.pop(field.name) for field in fields(Recognition)}
        values["glossary"] = read_terms(values["glossary"]) if values["glossary"] else ()
        command(*args, recognition=Recognition(**values), **options)

    for option in reversed(_RECOGNITION_OPTIONS):
        option(with_recognition)
    return with_recognition


def list_option(*names: str, help: str) -> Callable[[Command], Command]:
    """An option that may be repeated, and whose values may be parted by commas."""
    return click.option(*names, metavar="LIST", multiple=True, help=help)


def split_list(values: Iterable[str]) -> list[str]:
    """The distinct items of a `list_option`."""
    return list(dict.fromkeys(item.strip() for value in values for item in value.split(",") if item.strip()))


def parse_number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise bad_option(option, text, "not a number") from None


def as_flag(option: str) -> str:
    """The flag for an option of the Python API."""
    return "--" + _FLAGS.get(option, option).replace("_", "-")
