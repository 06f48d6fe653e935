"""The output folder: its lock, and the record of which files in it are ours."""

import gzip
import hashlib
import itertools
import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any

from filelock import FileLock, Timeout

from asr.errors import bad_option, cause
from asr.files import remove_partials, write_atomically
from pipeline.progress import RunMonitor
from pipeline.storage.database import open_database, save_backup
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.names import WORK_FOLDER, alternatives, usual_name
from pipeline.storage.results import ResultStore

_LOCK_POLL_SECONDS = 0.1
NOBODY = ""  # the owner of a file that belongs to no lecture or course
LARGE_FILE_BYTES = 1 << 26  # bytes from which a file is slow to hash


def _stamp(path: Path) -> str:
    """Changes when the file does. A large file's leaves out the time that a rename or a chmod also changes."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}" + (
        f" {status.st_ctime_ns}" if status.st_size < LARGE_FILE_BYTES else ""
    )


class OutputFolder:
    """One run's hold on an output folder. A second run waits for it. Names are relative to the folder.

    A file that we wrote is *intact*, and ours to replace or remove, until the user changes it. From then on it is
    theirs, even when we would write the same bytes. An editable file has a *baseline*: its content as we last knew it.
    """

    def __init__(self, out: Path, monitor: RunMonitor) -> None:
        self.out = out
        self.work = out / WORK_FOLDER
        self.results = ResultStore(self.work)
        self._say = monitor.say
        self._lock = FileLock(self.work / "lock")
        self._swept: set[Path] = set()
        self._changed = False
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            self._acquire_lock(monitor)
            for folder in filter(Path.is_dir, self.work.iterdir()):
                self.sweep(folder)
            self._db = open_database(self.work, monitor.say)
        except (OSError, sqlite3.Error) as error:
            self._lock.release()
            raise bad_option("out", out, f"can't write there: {cause(error)}") from None
        self._root = out.resolve()

    def _acquire_lock(self, monitor: RunMonitor) -> None:
        for attempt in itertools.count():
            with suppress(Timeout):
                self._lock.acquire(timeout=_LOCK_POLL_SECONDS)
                return
            if not attempt:
                monitor.say(f"Waiting for another lecsum that is writing to {self.out}")
            monitor.check_cancelled()

    def __enter__(self) -> "OutputFolder":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self._db.commit()
            if self._changed:
                with suppress(OSError):  # as on a full disk, which has been reported
                    save_backup(self._db, self.work)
        finally:
            self._db.close()
            self._lock.release()

    def _column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self._db.execute(query, values)]

    def _change(self, statement: str, *values: object) -> None:
        self._db.execute(statement, values)
        self._changed = True

    def digest(self, path: Path) -> str:
        """A file's content hash, remembered for as long as its size and times stay."""
        place, stamp = bytes(path.absolute()), _stamp(path)
        if known := self._column("SELECT digest FROM digests WHERE path = ? AND stamp = ?", place, stamp):
            return known[0]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._db.execute("REPLACE INTO digests VALUES (?, ?, ?)", (place, stamp, digest))
        if path.stat().st_size >= LARGE_FILE_BYTES:
            self._db.commit()
        return digest

    def hashed_files(self) -> list[tuple[Path, str]]:
        """Every file that was ever hashed, with its digest then, oldest first."""
        rows = self._db.execute("SELECT path, digest FROM digests ORDER BY rowid")
        return [(Path(os.fsdecode(path)), digest) for path, digest in rows]

    def _versions(self, name: str) -> dict[str, str]:
        """Digests and origins. There are two only after a kill in the middle of `write`."""
        return dict(self._db.execute("SELECT digest, origin FROM written WHERE name = ? ORDER BY rowid", (name,)))

    def origin(self, name: str) -> str:
        """What an output was made from."""
        return list(self._versions(name).values())[-1]

    def wrote(self, path: Path) -> bool:
        """Whether we ever wrote this path, edited since or not."""
        place = path.parent.resolve() / path.name
        if not place.is_relative_to(self._root):
            return False
        name = place.relative_to(self._root).as_posix().encode(errors="replace").decode()
        return bool(self._versions(name) or self._versions(fingerprint(name)))

    def unchanged(self, name: str) -> bool:
        """Whether the file is as we last knew it."""
        return (self.out / name).is_file() and self.digest(self.out / name) in self._versions(name)

    def intact(self, name: str) -> bool:
        return self.unchanged(name) and not self._column("SELECT 1 FROM owners WHERE name = ? AND edited", name)

    def current(self, name: str, origin: str) -> bool:
        """Whether this output stands as it was made from `origin`."""
        return self.intact(name) and origin in self._versions(name).values()

    def owned(self, owner: str) -> list[str]:
        return self._column("SELECT name FROM owners WHERE owner = ? ORDER BY name", owner)

    def orphans(self, known: Collection[str]) -> dict[str, str | None]:
        """The outputs, oldest first, whose owners are none of these. Version 0.1 recorded no owners."""
        rows = self._db.execute("SELECT name, owner FROM written LEFT JOIN owners USING (name) ORDER BY written.rowid")
        return {name: owner for name, owner in rows if owner != NOBODY and owner not in known}

    def assign(self, name: str, owner: str) -> None:
        baselines = self.baselines(name)
        self._change(
            "INSERT INTO owners VALUES (?, ?, 0) ON CONFLICT (name) DO UPDATE SET owner = ?", name, owner, owner
        )
        for content in baselines if owner else ():
            self._keep_baseline(owner, content)
        self._db.commit()

    def _owner(self, name: str) -> str:
        return next(iter(self._column("SELECT owner FROM owners WHERE name = ?", name)), NOBODY)

    def _baseline(self, owner: str, digest: str) -> Path:
        return self.work / "baselines" / owner / f"{digest}.gz"

    def _keep_baseline(self, owner: str, content: bytes) -> None:
        if not (path := self._baseline(owner, hashlib.sha256(content).hexdigest())).exists():
            self.sweep(path.parent)
            write_atomically(path, gzip.compress(content, 1))

    def baselines(self, name: str) -> list[bytes]:
        found = []
        for digest in self._versions(name):
            with suppress(OSError, EOFError, zlib.error):
                found.append(gzip.decompress(self._baseline(self._owner(name), digest).read_bytes()))
        return found

    def drop_old_baselines(self, owner: str) -> None:
        self._db.commit()
        used = self._column("SELECT digest FROM written JOIN owners USING (name) WHERE owner = ?", owner)
        for path in (self.work / "baselines" / owner).glob("*.gz"):
            if path.stem not in used:
                path.unlink()

    def accept(self, name: str, content: bytes) -> None:
        """Note that the user has edited this file, and that their edits up to this content have been read."""
        self._keep_baseline(self._owner(name), content)
        origin = self.origin(name)
        self._change("DELETE FROM written WHERE name = ?", name)
        self._change("INSERT INTO written VALUES (?, ?, ?)", name, hashlib.sha256(content).hexdigest(), origin)
        self._change("UPDATE owners SET edited = 1 WHERE name = ?", name)
        self._db.commit()

    def follow(self, name: str, moved: str) -> None:
        """If the user has given an output this other name, note that."""
        if not os.path.lexists(self.out / name) and (self.out / moved).is_file() and not self._versions(moved):
            self._change("UPDATE written SET name = ? WHERE name = ?", moved, name)
            self._change("UPDATE OR REPLACE owners SET name = ? WHERE name = ?", moved, name)

    def place(self, name: str, digest: str | None = None) -> str:
        """Where an output goes: under its name, or beside a file there that isn't ours to overwrite."""

        def free(name: str) -> bool:
            path = self.out / name
            return not os.path.lexists(path) or (
                path.is_file() and not path.is_symlink() and (self.intact(name) or self.digest(path) == digest)
            )

        return next(filter(free, alternatives(name)))

    def write(self, name: str, content: bytes, origin: str = "", owner: str = NOBODY, editable: bool = False) -> str:
        """Write an output, and give the name that it got."""
        digest = hashlib.sha256(content).hexdigest()
        placed = self.place(name, digest)
        path = self.out / placed
        if placed != name and not path.exists():
            self._say(f"{self.out / name} was edited or isn't lecsum's, so it stays; the new one is {path.name}")
        if path.exists() and self._versions(placed) and not self.intact(placed):
            return placed  # the user's file says the same as ours would, and stays theirs
        if editable:
            self._keep_baseline(owner, content)
        # Record the file before writing it, so that after a crash it isn't taken for the user's.
        self._change("REPLACE INTO written VALUES (?, ?, ?)", placed, digest, origin)
        self._change("REPLACE INTO owners VALUES (?, ?, 0)", placed, owner)
        if not path.exists() or self.digest(path) != digest:
            self._db.commit()
            self.sweep(path.parent)
            write_atomically(path, content)
            self._db.execute("REPLACE INTO digests VALUES (?, ?, ?)", (bytes(path.absolute()), _stamp(path), digest))
        self._change("DELETE FROM written WHERE name = ? AND digest != ?", placed, digest)
        return placed

    def remove(self, name: str) -> bool:
        """Delete an output, and the folders that this empties. False if it is the user's now, and so stays."""
        path = self.out / name
        if os.path.lexists(path) and not self.intact(name):
            return False
        path.unlink(missing_ok=True)
        self._unlist(name)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                self.sweep(self.out / folder)
                (self.out / folder).rmdir()
        return True

    def _unlist(self, name: str) -> None:
        for table in ("written", "owners"):
            self._change(f"DELETE FROM {table} WHERE name = ?", name)

    def forget(self, owner: str) -> list[str]:
        """Remove an owner's outputs and all record of them. Gives the files that stay because the user edited them."""
        kept = [name for name in self.owned(owner) if not self.remove(name)]
        for name in kept:  # only a hash of the name stays, so that the file is never taken for an input
            self._unlist(name)
            self._change("REPLACE INTO written VALUES (?, '', '')", fingerprint(name))
            self._change("REPLACE INTO owners VALUES (?, ?, 1)", fingerprint(name), NOBODY)
        self._db.execute("DELETE FROM finished WHERE folder = ?", (owner,))
        self._db.commit()
        shutil.rmtree(self.work / "baselines" / owner, ignore_errors=True)
        return kept

    def compact(self, inputs: Iterable[Path]) -> None:
        """Leave no trace of what was removed. Of the files outside the folder, only `inputs` stay on record."""
        ours = (self.out / name for name in self._column("SELECT name FROM written"))
        kept = {bytes(path.absolute()) for path in (*inputs, *ours, *self.work.glob("*/*"))}
        gone = [(path,) for path in self._column("SELECT path FROM digests") if path not in kept]
        self._db.executemany("DELETE FROM digests WHERE path = ?", gone)
        self._db.execute("DELETE FROM finished WHERE folder NOT IN (SELECT owner FROM owners) OR folder = ''")
        self._db.commit()
        self._db.execute("VACUUM")

    def sweep(self, folder: Path) -> None:
        """Remove, once a run, what a killed one left half written."""
        if folder not in self._swept:
            self._swept.add(folder)
            remove_partials(folder)

    def finish(self, owner: str, key: str, names: Iterable[str], outcomes: Any) -> None:
        record = json.dumps({"key": key, "names": list(names), "outcomes": outcomes})
        self._db.execute("REPLACE INTO finished VALUES (?, ?)", (owner, record))
        self._db.commit()

    def finished(self, owner: str, key: str) -> Any:
        """The outcomes of the last run for this owner, if it had the same key and its files are as it left them."""

        def stands(name: str) -> bool:
            in_the_way = itertools.takewhile(name.__ne__, alternatives(usual_name(name)))
            return self.unchanged(name) and all(os.path.lexists(self.out / other) for other in in_the_way)

        for record in map(json.loads, self._column("SELECT record FROM finished WHERE folder = ?", owner)):
            if record["key"] == key and all(map(stands, record["names"])):
                return record["outcomes"]
        return None

    def finished_folders(self) -> list[str]:
        """Version 0.1 kept these records by the course's folder."""
        return self._column("SELECT folder FROM finished")
