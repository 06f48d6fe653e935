"""The ledger's SQLite file, and rebuilding it when it is damaged."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from asr.files import write_atomically
from pipeline.storage.serialize import to_json

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS digests (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT);
CREATE TABLE IF NOT EXISTS written (name TEXT, digest TEXT, origin TEXT, PRIMARY KEY (name, digest));
CREATE TABLE IF NOT EXISTS owners (name TEXT PRIMARY KEY, owner TEXT, edited INTEGER);
CREATE INDEX IF NOT EXISTS by_owner ON owners (owner);
CREATE TABLE IF NOT EXISTS finished (folder TEXT PRIMARY KEY, record TEXT);
"""
_BACKED_UP = ("written", "owners")  # the other tables only save time
_FILE, _BACKUP = "ledger.sqlite", "ledger.backup"
LEDGER_LOST = (
    "the record of which files lecsum wrote is lost, so all count as yours, and edits that it hasn't stored are not "
    "read. Delete the outputs, but not .lecsum, and run again; stored transcripts and corrections are kept"
)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _connect(path: Path) -> sqlite3.Connection | None:
    """None if the file is damaged."""
    database = sqlite3.connect(path)
    try:
        database.executescript(_SCHEMA)
        if database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
            return database
    except (sqlite3.DatabaseError, UnicodeError) as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE:
            database.close()
            raise
    database.close()
    return None


def open_database(work: Path, say: Callable[[str], None]) -> sqlite3.Connection:
    if not (database := _connect(work / _FILE)):
        remedy = "it is rebuilt" if (work / _BACKUP).exists() else LEDGER_LOST
        say(f"{work / _FILE} was damaged: {remedy}")
        for file in work.glob(_FILE + "*"):
            file.unlink()
        database = sqlite3.connect(work / _FILE)
        database.executescript(_SCHEMA)
    if not database.execute("SELECT 1 FROM written").fetchone():
        with suppress(OSError, ValueError, KeyError, TypeError), database:
            backup = json.loads((work / _BACKUP).read_bytes())
            for table in _BACKED_UP:
                database.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", backup[table])
    return database


def save_backup(database: sqlite3.Connection, work: Path) -> None:
    tables = {table: database.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall() for table in _BACKED_UP}
    write_atomically(work / _BACKUP, to_json(tables))
