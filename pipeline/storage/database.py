"""The ledger: the SQLite file in which an `OutputFolder` keeps its records. A damaged one is rebuilt from a backup.

| Table | Holds |
| --- | --- |
| digests | A cache of files' content hashes, each with the size and times that the file had |
| written | Each output's digest as last known, and its origin: the key of what it was made from |
| owners | The lecture or course that each output belongs to, and whether the user has edited it |
| finished | Each owner's last completed update. The owner's id is in the column `folder`. |
"""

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
_BACKED_UP_TABLES = ("written", "owners")  # the other tables are only caches
_LEDGER_FILE = "ledger.sqlite"
_BACKUP_FILE = "ledger.backup"
LEDGER_LOST_MESSAGE = (
    "the record of which files lecsum wrote is lost, so all count as yours, and edits that it hasn't stored are not "
    "read. Delete the outputs, but not .lecsum, and run again; stored transcripts and corrections are kept"
)
_DAMAGE_ERROR_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _connect(path: Path) -> sqlite3.Connection | None:
    """Open the database and create any missing tables; None if the file is damaged."""
    database = sqlite3.connect(path)
    try:
        database.executescript(_SCHEMA)
        if database.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
            return database
    except (sqlite3.DatabaseError, UnicodeError) as error:
        primary_code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if primary_code not in _DAMAGE_ERROR_CODES:
            database.close()
            raise
    database.close()
    return None


def open_database(work: Path, say: Callable[[str], None]) -> sqlite3.Connection:
    """Open the ledger in the work folder. A damaged one is replaced, and an empty one is filled from the backup."""
    if not (database := _connect(work / _LEDGER_FILE)):
        remedy = "it is rebuilt" if (work / _BACKUP_FILE).exists() else LEDGER_LOST_MESSAGE
        say(f"{work / _LEDGER_FILE} was damaged: {remedy}")
        for file in work.glob(_LEDGER_FILE + "*"):
            file.unlink()
        database = sqlite3.connect(work / _LEDGER_FILE)
        database.executescript(_SCHEMA)
    if not database.execute("SELECT 1 FROM written").fetchone():
        with suppress(OSError, ValueError, KeyError, TypeError), database:
            backup = json.loads((work / _BACKUP_FILE).read_bytes())
            for table in _BACKED_UP_TABLES:
                database.executemany(f"REPLACE INTO {table} VALUES (?, ?, ?)", backup[table])
    return database


def save_backup(database: sqlite3.Connection, work: Path) -> None:
    """Write the tables that can't be computed again to a JSON file."""
    tables = {
        table: database.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall() for table in _BACKED_UP_TABLES
    }
    write_atomically(work / _BACKUP_FILE, to_json(tables))
