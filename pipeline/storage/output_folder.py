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
NO_OWNER = ""  # the owner of a file that belongs to no lecture or course
LARGE_FILE_BYTES = 1 << 26  # a file of this size or more is slow to hash


def _file_stamp(path: Path) -> str:
    """A file's size and times as a string, which changes when its content does.

    A large file's ctime is left out, so that a rename or a chmod doesn't cause it to be hashed again.
    """
    status = path.stat()
    ctime = f" {status.st_ctime_ns}" if status.st_size < LARGE_FILE_BYTES else ""
    return f"{status.st_size} {status.st_mtime_ns}{ctime}"


class OutputFolder:
    """An output folder, locked for one run; a second run waits for it. Names are relative to the folder.

    A file that we wrote is *intact*, and ours to replace or remove, until the user changes it. From then on it is
    theirs, even when we would write the same bytes. An editable file has a *baseline*: its content as we last knew it.
    An output's *owner* is the id of its lecture or course, and its *origin* is the key of what it was made from.
    """

    def __init__(self, out: Path, monitor: RunMonitor) -> None:
        self.out = out
        self.work = out / WORK_FOLDER
        self.results = ResultStore(self.work)
        self._say = monitor.say
        self._lock = FileLock(self.work / "lock")
        self._cleaned_folders: set[Path] = set()
        self._changed = False  # whether the ledger's backup is out of date
        try:
            self.work.mkdir(parents=True, exist_ok=True)
            self._acquire_lock(monitor)
            for folder in (self.work, *filter(Path.is_dir, self.work.iterdir())):
                self._remove_partials(folder)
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
        """Run a query, and return the first column of its rows."""
        return [row[0] for row in self._db.execute(query, values)]

    def _change(self, statement: str, *values: object) -> None:
        """Run a statement that changes a table which is backed up."""
        self._db.execute(statement, values)
        self._changed = True

    def digest(self, path: Path) -> str:
        """A file's SHA-256, which is cached for as long as its size and times are unchanged."""
        path_bytes = bytes(path.absolute())
        stamp = _file_stamp(path)
        if cached := self._column("SELECT digest FROM digests WHERE path = ? AND stamp = ?", path_bytes, stamp):
            return cached[0]
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self._db.execute("REPLACE INTO digests VALUES (?, ?, ?)", (path_bytes, stamp, digest))
        if path.stat().st_size >= LARGE_FILE_BYTES:
            self._db.commit()
        return digest

    def hashed_files(self) -> list[tuple[Path, str]]:
        """Every file that was ever hashed, with the digest that it last had, oldest first."""
        rows = self._db.execute("SELECT path, digest FROM digests ORDER BY rowid")
        return [(Path(os.fsdecode(path)), digest) for path, digest in rows]

    def _versions(self, name: str) -> dict[str, str]:
        """An output's recorded digests, each with its origin, oldest first. Only an interrupted `write` leaves two."""
        return dict(self._db.execute("SELECT digest, origin FROM written WHERE name = ? ORDER BY rowid", (name,)))

    def origin(self, name: str) -> str:
        """The key of what an output's latest version was made from."""
        return list(self._versions(name).values())[-1]

    def wrote(self, path: Path) -> bool:
        """Whether we ever wrote this path, edited since or not."""
        resolved = path.parent.resolve() / path.name
        if not resolved.is_relative_to(self._root):
            return False
        name = resolved.relative_to(self._root).as_posix().encode(errors="replace").decode()
        return bool(self._versions(name) or self._versions(fingerprint(name)))  # `forget` leaves only the hashed name

    def unchanged(self, name: str) -> bool:
        """Whether the file is as we last wrote it, or as it was when we last read the user's edits in it."""
        return (self.out / name).is_file() and self.digest(self.out / name) in self._versions(name)

    def intact(self, name: str) -> bool:
        """Whether the file is as we wrote it, and the user has never edited it."""
        return self.unchanged(name) and not self._column("SELECT 1 FROM owners WHERE name = ? AND edited", name)

    def current(self, name: str, origin: str) -> bool:
        """Whether this output is intact, and was made from `origin`."""
        return self.intact(name) and origin in self._versions(name).values()

    def owned(self, owner: str) -> list[str]:
        """The names of the owner's recorded outputs, including any that the user has edited or deleted."""
        return self._column("SELECT name FROM owners WHERE owner = ? ORDER BY name", owner)

    def orphans(self, known_owners: Collection[str]) -> dict[str, str | None]:
        """Map each output whose owner is unknown to that owner, oldest first. Version 0.1's have the owner None."""
        rows = self._db.execute("SELECT name, owner FROM written LEFT JOIN owners USING (name) ORDER BY written.rowid")
        return {name: owner for name, owner in rows if owner != NO_OWNER and owner not in known_owners}

    def assign(self, name: str, owner: str) -> None:
        """Set an output's owner, and copy its baselines to that owner's folder."""
        baselines = self.baselines(name)
        self._change(
            "INSERT INTO owners VALUES (?, ?, 0) ON CONFLICT (name) DO UPDATE SET owner = ?", name, owner, owner
        )
        for content in baselines if owner else ():
            self._save_baseline(owner, content)
        self._db.commit()

    def _owner(self, name: str) -> str:
        return next(iter(self._column("SELECT owner FROM owners WHERE name = ?", name)), NO_OWNER)

    def _baseline_path(self, owner: str, digest: str) -> Path:
        return self.work / "baselines" / owner / f"{digest}.gz"

    def _save_baseline(self, owner: str, content: bytes) -> None:
        if not (path := self._baseline_path(owner, hashlib.sha256(content).hexdigest())).exists():
            self._remove_partials(path.parent)
            write_atomically(path, gzip.compress(content, 1))

    def baselines(self, name: str) -> list[bytes]:
        """The stored baseline of each recorded version of an output. Missing or damaged ones are left out."""
        contents = []
        for digest in self._versions(name):
            with suppress(OSError, EOFError, zlib.error):
                contents.append(gzip.decompress(self._baseline_path(self._owner(name), digest).read_bytes()))
        return contents

    def drop_old_baselines(self, owner: str) -> None:
        """Delete the owner's baselines that none of its outputs refers to."""
        self._db.commit()
        used = self._column("SELECT digest FROM written JOIN owners USING (name) WHERE owner = ?", owner)
        for path in (self.work / "baselines" / owner).glob("*.gz"):
            if path.stem not in used:
                path.unlink()

    def accept(self, name: str, content: bytes) -> None:
        """Record that the user has edited this file, and that their edits up to this content have been read."""
        self._save_baseline(self._owner(name), content)
        origin = self.origin(name)
        self._change("DELETE FROM written WHERE name = ?", name)
        self._change("INSERT INTO written VALUES (?, ?, ?)", name, hashlib.sha256(content).hexdigest(), origin)
        self._change("UPDATE owners SET edited = 1 WHERE name = ?", name)
        self._db.commit()

    def record_rename(self, name: str, new_name: str) -> None:
        """If the user has renamed an output to `new_name`, move its records to that name."""
        if not os.path.lexists(self.out / name) and (self.out / new_name).is_file() and not self._versions(new_name):
            self._change("UPDATE written SET name = ? WHERE name = ?", new_name, name)
            self._change("UPDATE OR REPLACE owners SET name = ? WHERE name = ?", new_name, name)

    def place(self, name: str, digest: str | None = None) -> str:
        """The name to write an output under: the first of its `alternatives` that is unused, intact or has `digest`."""

        def is_available(candidate: str) -> bool:
            path = self.out / candidate
            return not os.path.lexists(path) or (
                path.is_file() and not path.is_symlink() and (self.intact(candidate) or self.digest(path) == digest)
            )

        return next(filter(is_available, alternatives(name)))

    def write(self, name: str, content: bytes, origin: str = "", owner: str = NO_OWNER, editable: bool = False) -> str:
        """Write an output, and return the name that `place` gave it. An `editable` one also gets a baseline."""
        digest = hashlib.sha256(content).hexdigest()
        actual_name = self.place(name, digest)
        path = self.out / actual_name
        if actual_name != name and not path.exists():
            self._say(f"{self.out / name} was edited or isn't lecsum's, so it stays; the new one is {path.name}")
        if path.exists() and self._versions(actual_name) and not self.intact(actual_name):
            return actual_name  # the user's file already has this content, and stays theirs
        if editable:
            self._save_baseline(owner, content)
        # Record the file before writing it, so that after a crash it isn't taken for the user's.
        self._change("REPLACE INTO written VALUES (?, ?, ?)", actual_name, digest, origin)
        self._change("REPLACE INTO owners VALUES (?, ?, 0)", actual_name, owner)
        if not path.exists() or self.digest(path) != digest:
            self._db.commit()
            self._remove_partials(path.parent)
            write_atomically(path, content)
            self._db.execute(
                "REPLACE INTO digests VALUES (?, ?, ?)", (bytes(path.absolute()), _file_stamp(path), digest)
            )
        self._change("DELETE FROM written WHERE name = ? AND digest != ?", actual_name, digest)
        return actual_name

    def remove(self, name: str) -> bool:
        """Delete an output, and the folders that this empties. If it isn't intact, keep it and return False."""
        path = self.out / name
        if os.path.lexists(path) and not self.intact(name):
            return False
        path.unlink(missing_ok=True)
        self._delete_records(name)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                self._remove_partials(self.out / folder)
                (self.out / folder).rmdir()
        return True

    def _delete_records(self, name: str) -> None:
        for table in ("written", "owners"):
            self._change(f"DELETE FROM {table} WHERE name = ?", name)

    def forget(self, owner: str) -> list[str]:
        """Remove an owner's outputs and all record of them. Returns the edited files, which stay."""
        kept = [name for name in self.owned(owner) if not self.remove(name)]
        for name in kept:  # only a hash of the name stays, so that the file is never taken for an input
            self._delete_records(name)
            self._change("REPLACE INTO written VALUES (?, '', '')", fingerprint(name))
            self._change("REPLACE INTO owners VALUES (?, ?, 1)", fingerprint(name), NO_OWNER)
        self._db.execute("DELETE FROM finished WHERE folder = ?", (owner,))
        self._db.commit()
        shutil.rmtree(self.work / "baselines" / owner, ignore_errors=True)
        return kept

    def compact(self, inputs: Iterable[Path]) -> None:
        """Purge the records of removed files. Of the files outside the folder, only `inputs` stay on record."""
        outputs = (self.out / name for name in self._column("SELECT name FROM written"))
        kept = {bytes(path.absolute()) for path in (*inputs, *outputs, *self.work.glob("*/*"))}
        gone = [(path,) for path in self._column("SELECT path FROM digests") if path not in kept]
        self._db.executemany("DELETE FROM digests WHERE path = ?", gone)
        self._db.execute("DELETE FROM finished WHERE folder NOT IN (SELECT owner FROM owners) OR folder = ''")
        self._db.commit()
        self._db.execute("VACUUM")

    def _remove_partials(self, folder: Path) -> None:
        """Remove the partly written files that a killed run left in a folder, once per folder and run."""
        if folder not in self._cleaned_folders:
            self._cleaned_folders.add(folder)
            remove_partials(folder)

    def finish(self, owner: str, key: str, names: Iterable[str], outcomes: Any) -> None:
        """Record that the owner's outputs, `names`, are complete for this key. `outcomes` is stored as JSON."""
        record = json.dumps({"key": key, "names": list(names), "outcomes": outcomes})
        self._db.execute("REPLACE INTO finished VALUES (?, ?)", (owner, record))
        self._db.commit()

    def finished(self, owner: str, key: str) -> Any:
        """The `outcomes` last given to `finish`, if the key is the same and the files are unchanged; otherwise None."""

        def is_up_to_date(name: str) -> bool:
            """An output under an alternative name must be written again once a preferred name is free."""
            preferred_names = itertools.takewhile(name.__ne__, alternatives(usual_name(name)))
            return self.unchanged(name) and all(os.path.lexists(self.out / other) for other in preferred_names)

        for record in map(json.loads, self._column("SELECT record FROM finished WHERE folder = ?", owner)):
            if record["key"] == key and all(map(is_up_to_date, record["names"])):
                return record["outcomes"]
        return None

    def finished_folders(self) -> list[str]:
        """The owners that have a `finish` record. In the notes of version 0.1, these are the courses' folders."""
        return self._column("SELECT folder FROM finished")
