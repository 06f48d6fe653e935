"""Removing lectures from the library."""

import os
from collections.abc import Callable, Sequence

from asr.documents import DOCUMENTS
from pipeline.discover import MEDIA
from pipeline.edits.records import EditLog
from pipeline.fingerprints import fingerprint
from pipeline.ledger import Ledger
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.options import Recognition
from pipeline.store import Store, likely_keys

INPUTS = MEDIA.union(DOCUMENTS) - {".json"}  # most JSON on record is our own


def prune(ledger: Ledger, catalog: Catalog, lectures: Sequence[StoredLecture], say: Callable[[str], None]) -> None:
    """Remove the lectures' files, transcripts and edits, but for what another lecture shares or the user edited."""
    leaving, store = {lecture.id for lecture in lectures}, Store(ledger.work)
    shared = {key for x in catalog.lectures.values() if x.id not in leaving for key in x.history}
    for lecture in lectures:
        course = catalog.courses[lecture.course]
        catalog.mark_stale(course)
        kept = ledger.forget(lecture.id)
        for key in set(lecture.history) - shared:
            store.remove(key)
            EditLog(ledger.work, key).path.unlink(missing_ok=True)
        _remove_rankings(ledger, course)
        catalog.remove(lecture)
        say(
            f"{lecture.path}: removed from the notes"
            + (f", but for what you edited: {', '.join(kept)}" if kept else "")
        )


def _remove_rankings(ledger: Ledger, course: StoredCourse) -> None:
    for name in (course.id, fingerprint(course.folder)):  # version 0.1 named it after the folder
        (ledger.work / "rankings" / f"{name}.json").unlink(missing_ok=True)


def remove_summary(ledger: Ledger, course: StoredCourse) -> None:
    """Remove a course's own files, once none of its lectures has a summary."""
    ledger.forget(course.id)
    _remove_rankings(ledger, course)


def prune_unfinished(ledger: Ledger, catalog: Catalog, options: Recognition) -> None:
    """Remove what an interrupted run stored of recordings that are gone, and that never became lectures."""
    files, store = ledger.hashed_files(), Store(ledger.work)
    wanted = {key for lecture in catalog.lectures.values() for key in lecture.history}
    wanted |= {digest for path, digest in files if os.path.lexists(path) and path.parent.name != "documents"}
    for digest in {digest for path, digest in files if path.suffix.lower() in INPUTS} - wanted:
        for key in {digest, *likely_keys(digest, options.language, options)} - wanted:
            store.remove(key)
