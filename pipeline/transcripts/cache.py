"""Stored transcripts, keyed by a recording's content and by the settings that shape them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from asr.errors import InputError, RunError
from asr.language import DEFAULT_SCRIPT
from asr.transcript import Transcript, Turn
from asr.whisper.checkpoint.hub import MODEL_ALIASES, MODEL_SIZES
from pipeline.options import Recognition
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.results import DOCUMENT_COPIES, SPEAKER_TURNS, TRANSCRIPTS, ResultStore

# If no model is named, a stored transcript by any of these is reused, so notes are quick to redo on another machine.
_REUSABLE_MODELS = ("large-v3", "large-v3-turbo", "large-v2", "medium", "small")
_DAMAGED_MESSAGE = "its stored transcript is damaged or missing; name it as an input again"


def model_identity(model: str) -> Any:
    """What identifies a model in a key: its canonical name, or for a folder its files' names, sizes and times."""
    folder = Path(model).expanduser()
    if (folder / "config.json").is_file():
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.glob("*.*"))
    return MODEL_ALIASES.get(model) or model.removeprefix("openai/whisper-")


def model_name(model: str) -> str:
    """The model's name for the notes, which is never a path on this machine."""
    folder = Path(model).expanduser()
    return folder.resolve().name if (folder / "config.json").is_file() else model_identity(model)


def transcript_key(digest: str, model: str, options: Recognition) -> str:
    return TRANSCRIPTS.key(digest, model_identity(model), options.language, options.glossary)


def candidate_keys(digest: str, options: Recognition) -> dict[str, str]:
    """Map the key of each transcript that these options accept to its model's name, best first."""
    models = [options.model] if options.model else _REUSABLE_MODELS
    return {transcript_key(digest, model, options): model_name(model) for model in models}


@cache
def likely_keys(digest: str, language: str | None, options: Recognition) -> dict[str, str]:
    """Guess the keys of a recording's transcripts, whose options are unknown, and map each to its model's name."""
    keys: dict[str, str] = {}
    for model, code, glossary in product({*MODEL_SIZES, options.model}, {None, language}, {(), options.glossary}):
        keys |= candidate_keys(digest, Recognition(model, code, glossary=glossary))
    return keys


def turns_key(digest: str, options: Recognition) -> str:
    return SPEAKER_TURNS.key(digest, options.speaker_model, options.min_speakers, options.max_speakers)


class TranscriptCache:
    """The part of the `ResultStore` that transcripts are loaded from. A damaged entry is a `RunError`."""

    def __init__(self, results: ResultStore) -> None:
        self._results = results

    def document(self, digest: str) -> Path:
        """The path of the stored copy of a caption or text file."""
        return self._results.path(DOCUMENT_COPIES, digest)

    def transcript(self, key: str) -> Transcript:
        try:
            return Transcript.from_json(self._results.read(TRANSCRIPTS, key))
        except (FileNotFoundError, ValueError, InputError):
            raise RunError(_DAMAGED_MESSAGE) from None

    def turns(self, key: str) -> list[Turn]:
        try:
            return [Turn(*turn) for turn in self._results.read(SPEAKER_TURNS, key)]
        except (FileNotFoundError, ValueError, TypeError):
            raise RunError(_DAMAGED_MESSAGE) from None

    def has_transcript(self, key: str) -> bool:
        """Whether it is stored and undamaged."""
        return _succeeds(self.transcript, key)

    def has_turns(self, key: str) -> bool:
        """Whether they are stored and undamaged."""
        return _succeeds(self.turns, key)

    def remove(self, key: str) -> None:
        """Remove the transcript, the speaker turns or the document copy that is stored under this key."""
        for stage in (TRANSCRIPTS, SPEAKER_TURNS, DOCUMENT_COPIES):
            self._results.remove(stage, key)


def _succeeds(read: Callable[[str], object], key: str) -> bool:
    with suppress(RunError):
        read(key)
        return True
    return False


@dataclass(frozen=True)
class TranscriptRef:
    """All that is needed to load a lecture's transcript again without its input."""

    key: str  # in the store: of a recognized transcript, or the digest of a document's copy
    checksum: str  # the stored file's digest, since recognizing again changes the content under the same key
    suffix: str | None = None  # a document's format; None for a recognized transcript
    language: str | None = None  # of a document, if one was given
    script: str = DEFAULT_SCRIPT  # for recognized Chinese
    turns: str | None = None  # the key of its speaker turns
    model: str | None = None  # the name of the model that recognized it

    @property
    def origin(self) -> str:
        """The key that `OutputFolder` records for outputs that are made from this transcript."""
        return fingerprint(self.key, self.language if self.suffix else self.script)
