"""Stored transcripts, keyed by a recording's content and by the settings that shape them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from asr.atomic import write_atomically
from asr.transcript import Transcript
from asr.whisper.checkpoint import ALIASES
from pipeline.fingerprints import fingerprint
from pipeline.formats import to_json
from pipeline.options import Recognition

DEFAULT_MODELS = {"cuda": "large-v3-turbo", "cpu": "small"}
# With no --model, a transcript from any of these serves, so notes made on one machine are quick to redo on another.
AS_GOOD_AS_DEFAULT = ("large-v3", "large-v3-turbo", "large-v2", "medium", "small")


def model_identity(model: str) -> Any:
    folder = Path(model).expanduser()
    if (folder / "config.json").is_file():
        return sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.glob("*.*"))
    return ALIASES.get(model) or model.removeprefix("openai/whisper-")


def transcript_key(digest: str, model: str, options: Recognition) -> str:
    return fingerprint(digest, model_identity(model), options.language, options.glossary)


def turns_key(digest: str, options: Recognition) -> str:
    return fingerprint("turns", digest, options.speaker_model, options.min_speakers, options.max_speakers)


class Store:
    """Plain files, so that the workers of a cluster can share them."""

    def __init__(self, work: Path) -> None:
        self.folder = work.absolute() / "transcripts"

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def find(self, digest: str, options: Recognition) -> str | None:
        models = [options.model] if options.model else AS_GOOD_AS_DEFAULT
        return next(filter(self.has, (transcript_key(digest, model, options) for model in models)), None)

    def read(self, key: str) -> Any:
        """What is stored. A damaged file is removed, so that the next run does its work again."""
        try:
            return json.loads(self._path(key).read_bytes())
        except ValueError:
            self._path(key).unlink()
            raise OSError("its stored transcript was damaged and has been dropped; run the command again") from None

    def transcript(self, key: str) -> Transcript:
        return Transcript.from_json(self.read(key))

    def save(self, key: str, data: Any) -> None:
        write_atomically(self._path(key), to_json(data), durable=True)
        self._path(key).with_suffix(".journal").unlink(missing_ok=True)

    @contextmanager
    def journal(self, key: str) -> Iterator["Journal"]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._path(key).with_suffix(".journal").open("a+b", buffering=0) as file:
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
