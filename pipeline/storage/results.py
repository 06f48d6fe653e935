"""The store of costly results: plain files under the work folder, which the workers of a cluster can share."""

import io
import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from asr.files import write_atomically
from pipeline.storage.fingerprints import code_version, fingerprint
from pipeline.storage.serialize import to_json

T = TypeVar("T")


def _dump_arrays(arrays: dict[str, Any]) -> bytes:
    import numpy as np

    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def _load_arrays(content: bytes) -> dict[str, Any]:
    import numpy as np

    try:
        with np.load(io.BytesIO(content)) as archive:
            return dict(archive)
    except (zipfile.BadZipFile, EOFError) as error:  # the archive has a checksum for each array
        raise ValueError(error) from None


@dataclass(frozen=True)
class Stage:
    """One kind of result."""

    name: str  # also its folder, unless `shares_folder` names another
    version: int | None = 1  # raise it to have all its results made again; None: on any change to the code
    suffix: str = ".json"
    durable: bool = False  # sync each result to disk, since the result is slow to make again after a power cut
    shares_folder: str | None = None
    dump: Callable[[Any], bytes] = to_json
    load: Callable[[bytes], Any] = json.loads  # raises ValueError on damage

    def key(self, digest: str, *options: object) -> str:
        """The key of this stage's result for the input with this digest, under these options.

        The stage's name is hashed only if it shares a folder, and its version only if that isn't 1. This keeps the
        keys in notes from earlier releases valid.
        """
        name = [self.name] if self.shares_folder else []
        version = [] if self.version == 1 else [{"version": self.version or code_version()}]
        return fingerprint(*name, digest, *options, *version)


TRANSCRIPTS = Stage("transcripts", durable=True)
SPEAKER_TURNS = Stage("turns", durable=True, shares_folder=TRANSCRIPTS.name)
DOCUMENT_COPIES = Stage("documents", suffix="")  # keyed by the digest alone, so that a copy can be checked against it
SENTENCE_VECTORS = Stage("vectors", suffix=".npz", dump=_dump_arrays, load=_load_arrays)
RANKINGS = Stage("rankings", version=None)
DEGRADED_AUDIO = Stage("degraded", suffix=".wav")
STUDY_ROWS = Stage("study", version=None)


class Journal:
    """The pieces of an unfinished result, one JSON value a line. A last line that was cut short is dropped."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.entries: list[Any] = []
        file.seek(0)
        intact_bytes = 0
        with suppress(ValueError):
            for line in file.read().split(b"\n")[:-1]:
                self.entries.append(json.loads(line))
                intact_bytes += len(line) + 1
        file.truncate(intact_bytes)

    def add(self, entry: Any) -> None:
        self._file.write(to_json(entry))


class ResultStore:
    """Results by `Stage` and key. Each is written whole or not at all."""

    def __init__(self, work: Path) -> None:
        self.root = work.absolute()

    def folder(self, stage: Stage) -> Path:
        return self.root / (stage.shares_folder or stage.name)

    def path(self, stage: Stage, key: str) -> Path:
        return self.folder(stage) / (key + stage.suffix)

    def _journal_path(self, stage: Stage, key: str) -> Path:
        return self.folder(stage) / f"{key}.journal"

    def has(self, stage: Stage, key: str) -> bool:
        return self.path(stage, key).exists()

    def stored_keys(self, stage: Stage) -> list[str]:
        return [path.name.removesuffix(stage.suffix) for path in self.folder(stage).glob("*" + stage.suffix)]

    def read(self, stage: Stage, key: str) -> Any:
        """Read a result. Raises FileNotFoundError if it is missing, and ValueError if it is damaged."""
        return stage.load(self.path(stage, key).read_bytes())

    def save(self, stage: Stage, key: str, result: Any) -> None:
        """Store a result, and drop its journal."""
        write_atomically(self.path(stage, key), stage.dump(result), stage.durable)
        self._journal_path(stage, key).unlink(missing_ok=True)

    def remove(self, stage: Stage, key: str) -> None:
        for path in (self.path(stage, key), self._journal_path(stage, key)):
            path.unlink(missing_ok=True)

    def remove_owned(self, stage: Stage, owner: str) -> None:
        """Remove what `get_or_make` stored for this owner."""
        for path in self.folder(stage).glob(f"{owner}.*"):
            path.unlink()

    def get_or_make(
        self, stage: Stage, key: str, make: Callable[[], Any], parse: Callable[[Any], T], owner: str | None = None
    ) -> T:
        """Parse a stored result, first making it if it is missing or damaged.

        An `owner`, such as a course, keeps only its latest result.
        """
        key = f"{owner}.{key}" if owner else key
        with suppress(OSError, ValueError, KeyError, TypeError):
            return parse(self.read(stage, key))
        result = make()
        if owner:
            self.remove_owned(stage, owner)
        self.save(stage, key, result)
        return parse(self.read(stage, key))

    @contextmanager
    def journal(self, stage: Stage, key: str) -> Iterator[Journal]:
        """Open the journal of an unfinished result, from which a later run can resume."""
        self.folder(stage).mkdir(parents=True, exist_ok=True)
        with self._journal_path(stage, key).open("a+b", buffering=0) as file:
            yield Journal(file)
