"""The output folder: its lock, and the record of which files in it are ours."""

import hashlib
import itertools
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from filelock import FileLock, Timeout

from asr.atomic import remove_partials, write_atomically
from asr.transcript import UsageError, cause
from pipeline.discover import WORK
from pipeline.formats import to_json

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS written (name TEXT, digest TEXT, origin TEXT, PRIMARY KEY (name, digest));
CREATE TABLE IF NOT EXISTS finished (folder TEXT PRIMARY KEY, record TEXT);
"""


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _alternatives(name: str) -> Iterator[str]:
    """talk.md, then talk.lecsum.md, talk.lecsum2.md..."""
    stem, _, extension = name.rpartition(".")
    return itertools.chain(
        [name], (f"{stem}.lecsum{number or ''}.{extension}" for number in itertools.chain([0], itertools.count(2)))
    )


class Ledger:
    """One run's hold on an output folder. A second run waits for it. Names are relative to the folder."""

    def __init__(self, out: Path, say: Callable[[str], None]) -> None:
        self.out, self.work, self._say = out, out / WORK, say
        self._lock = FileLock(self.work / "lock")
        self._swept: set[Path] = set()
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                say(f"Waiting for another lecsum that is writing to {out}")
                self._lock.acquire()
            self._db = sqlite3.connect(self.work / "ledger.sqlite")
            self._db.executescript(_SCHEMA)
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise UsageError(f"--out {out}: can't write there: {cause(error)}") from None
        self._root = out.resolve()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self._db.commit()
        finally:
            self._db.close()
            self._lock.release()

    def digest(self, path: Path) -> str:
        """A file's content hash, remembered for as long as its size and modification time stay."""
        stamp = _stamp(path)
        row = self._db.execute(
            "SELECT digest FROM digests WHERE path = ? AND stamp = ?", (bytes(path), stamp)
        ).fetchone()
        if row:
            return row[0]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._db.execute("REPLACE INTO digests VALUES (?, ?, ?)", (bytes(path), stamp, digest))
        if path.stat().st_size > 1 << 26:
            self._db.commit()
        return digest

    def _versions(self, name: str) -> dict[str, str]:
        return dict(self._db.execute("SELECT digest, origin FROM written WHERE name = ? ORDER BY rowid", (name,)))

    def wrote(self, path: Path) -> bool:
        """Whether we ever wrote this path, edited since or not."""
        place = path.parent.resolve() / path.name
        if not place.is_relative_to(self._root):
            return False
        return bool(self._versions(place.relative_to(self._root).as_posix().encode(errors="replace").decode()))

    def intact(self, name: str) -> bool:
        return (self.out / name).is_file() and self.digest(self.out / name) in self._versions(name)

    def edited(self, name: str) -> Iterator[tuple[str, str]]:
        """The files of this output that the user has edited, each with what it was made from."""
        for taken in itertools.takewhile(lambda other: os.path.lexists(self.out / other), _alternatives(name)):
            if (versions := self._versions(taken)) and (self.out / taken).is_file() and not self.intact(taken):
                yield taken, list(versions.values())[-1]

    def current(self, name: str, origin: str) -> bool:
        """Whether this output stands as it was made from `origin`."""
        return self.intact(name) and origin in self._versions(name).values()

    def place(self, name: str, digest: str | None = None) -> str:
        """Where an output goes: under its name, or beside a file there that isn't ours to overwrite."""

        def free(name: str) -> bool:
            path = self.out / name
            return not os.path.lexists(path) or (
                path.is_file() and not path.is_symlink() and (self.intact(name) or self.digest(path) == digest)
            )

        return next(filter(free, _alternatives(name)))

    def write(self, name: str, content: bytes, origin: str = "") -> str:
        """Write an output, and give the name that it got. It is on record first, so no kill leaves a stranger."""
        digest = hashlib.sha256(content).hexdigest()
        placed = self.place(name, digest)
        path = self.out / placed
        if placed != name:
            self._say(f"{self.out / name} was edited or isn't lecsum's, so it stays; the new one is {path.name}")
        self._db.execute("REPLACE INTO written VALUES (?, ?, ?)", (placed, digest, origin))
        if not path.exists() or self.digest(path) != digest:
            self._db.commit()
            self.sweep(path.parent)
            write_atomically(path, content)
            self._db.execute("REPLACE INTO digests VALUES (?, ?, ?)", (bytes(path), _stamp(path), digest))
        self._db.execute("DELETE FROM written WHERE name = ? AND digest != ?", (placed, digest))
        return placed

    def sweep(self, folder: Path) -> None:
        """Remove, once a run, what a killed one left half written."""
        if folder not in self._swept:
            self._swept.add(folder)
            remove_partials(folder)

    def remembered(self, name: str, key: str, make: Callable[[], Any]) -> Any:
        """The JSON of what `make` gives, which a working file keeps for as long as the key stays."""
        path = self.work / f"{name}.json"
        with suppress(OSError, ValueError):
            if (stored := json.loads(path.read_bytes()))["key"] == key:
                return stored["value"]
        content = to_json({"key": key, "value": make()})
        self.sweep(path.parent)
        write_atomically(path, content)
        return json.loads(content)["value"]

    def finish(self, folder: str, key: str, names: Iterable[str], outcomes: Any) -> None:
        record = json.dumps({"key": key, "names": list(names), "outcomes": outcomes})
        self._db.execute("REPLACE INTO finished VALUES (?, ?)", (folder, record))
        self._db.commit()

    def finished(self, folder: str, key: str) -> Any:
        """The outcomes of the last run on this course, if it had the same key and all its files are as it left them."""
        row = self._db.execute("SELECT record FROM finished WHERE folder = ?", (folder,)).fetchone()
        record: Any = json.loads(row[0]) if row else {"key": None}
        return record["outcomes"] if record["key"] == key and all(map(self.intact, record["names"])) else None
