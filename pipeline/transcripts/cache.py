"""Stored transcripts, keyed by a recording's content and by the settings that shape them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from asr.errors import InputError, RunError
from asr.files import write_atomically
from asr.transcript import Transcript
from asr.whisper.checkpoint.hub import MODEL_ALIASES, MODEL_SIZES
from pipeline.options import Recognition
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.serialize import to_json

# With no --model, a transcript from any of these serves, so notes made on one machine are quick to redo on another.
AS_GOOD_AS_DEFAULT = ("large-v3", "large-v3-turbo", "large-v2", "medium", "small")
_DAMAGED = "its stored transcript is damaged or missing; name it as an input again"


def model_identity(model: str) -> Any:
    folder = Path(model).expanduser()
    if (folder / "config.json").is_file():
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.glob("*.*"))
    return MODEL_ALIASES.get(model) or model.removeprefix("openai/whisper-")


def model_name(model: str) -> str:
    """A model as the notes name it: never by a path on this machine."""
    folder = Path(model).expanduser()
    return folder.resolve().name if (folder / "config.json").is_file() else model_identity(model)


def transcript_key(digest: str, model: str, options: Recognition) -> str:
    return fingerprint(digest, model_identity(model), options.language, options.glossary)


def candidate_keys(digest: str, options: Recognition) -> dict[str, str]:
    """The keys of the transcripts that would serve, best first, with their models' names."""
    models = [options.model] if options.model else AS_GOOD_AS_DEFAULT
    return {transcript_key(digest, model, options): model_name(model) for model in models}


@cache
def likely_keys(digest: str, language: str | None, options: Recognition) -> dict[str, str]:
    """The keys that a recording's transcript is likely to have, with their models."""
    keys: dict[str, str] = {}
    for model, code, glossary in product({*MODEL_SIZES, options.model}, {None, language}, {(), options.glossary}):
        keys |= candidate_keys(digest, Recognition(model, code, glossary=glossary))
    return keys


def turns_key(digest: str, options: Recognition) -> str:
    return fingerprint("turns", digest, options.speaker_model, options.min_speakers, options.max_speakers)


class TranscriptCache:
    """Plain files, so that the workers of a cluster can share them."""

    def __init__(self, work: Path) -> None:
        self.folder = work.absolute() / "transcripts"

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def document(self, digest: str) -> Path:
        """The copy of a caption or text file."""
        return self.folder.with_name("documents") / digest

    def has(self, key: str) -> bool:
        return self.path(key).exists()

    def stored_keys(self) -> list[str]:
        return [path.stem for path in self.folder.glob("*.json")]

    def read(self, key: str) -> Any:
        try:
            return json.loads(self.path(key).read_bytes())
        except (FileNotFoundError, ValueError):
            raise RunError(_DAMAGED) from None

    def transcript(self, key: str) -> Transcript:
        try:
            return Transcript.from_json(self.read(key))
        except InputError:
            raise RunError(_DAMAGED) from None

    def is_sound(self, key: str) -> bool:
        """Whether a transcript, or a list of turns, is there and can be read."""
        with suppress(RunError, InputError):
            return isinstance(data := self.read(key), list) or bool(Transcript.from_json(data))
        return False

    def remove(self, key: str) -> None:
        for path in (self.path(key), self.path(key).with_suffix(".journal"), self.document(key)):
            path.unlink(missing_ok=True)

    def save(self, key: str, data: Any) -> None:
        write_atomically(self.path(key), to_json(data), durable=True)
        self.path(key).with_suffix(".journal").unlink(missing_ok=True)

    @contextmanager
    def journal(self, key: str) -> Iterator["Journal"]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path(key).with_suffix(".journal").open("a+b", buffering=0) as file:
            yield Journal(file)


class Journal:
    """An unfinished recording's windows, one a line. A line that a kill or a full disk cut short is dropped."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.entries: list[Any] = []
        file.seek(0)
        whole = 0
        with suppress(ValueError):
            for line in file.read().split(b"\n")[:-1]:
                self.entries.append(json.loads(line))
                whole += len(line) + 1
        file.truncate(whole)

    def add(self, entry: Any) -> None:
        self._file.write(to_json(entry))


@dataclass(frozen=True)
class TranscriptRef:
    """All that is needed to load a lecture's transcript again without its input."""

    key: str  # in the store: of a recognized transcript, or the digest of a document's copy
    checksum: str  # of that file, since `--redo` gives a key new content
    suffix: str | None = None  # a document's format
    language: str | None = None  # given for a document
    script: str = "simplified"  # for recognized Chinese
    turns: str | None = None  # the key of its speakers' turns
    model: str | None = None

    @property
    def origin(self) -> str:
        return fingerprint(self.key, self.language if self.suffix else self.script)
