"""Removing lectures from the library."""

import os
from collections.abc import Callable, Sequence

from asr.documents.reader import DOCUMENTS
from pipeline.edits.records import EditLog
from pipeline.inputs.discover import MEDIA
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.options import Recognition
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.results import RANKINGS
from pipeline.transcripts.cache import TranscriptCache, likely_keys

INPUTS = MEDIA.union(DOCUMENTS) - {".json"}  # most JSON on record is our own


def prune(
    output: OutputFolder, catalog: Catalog, lectures: Sequence[StoredLecture], say: Callable[[str], None]
) -> None:
    """Remove the lectures' files, transcripts and edits, but for what another lecture shares or the user edited."""
    leaving, cache = {lecture.id for lecture in lectures}, TranscriptCache(output.results)
    shared = {key for x in catalog.lectures.values() if x.id not in leaving for key in x.history}
    for lecture in lectures:
        course = catalog.courses[lecture.course]
        catalog.mark_stale(course)
        kept = output.forget(lecture.id)
        for key in set(lecture.history) - shared:
            cache.remove(key)
            EditLog(output.work, key).path.unlink(missing_ok=True)
        _remove_rankings(output, course)
        catalog.remove(lecture)
        say(
            f"{lecture.path}: removed from the notes"
            + (f", but for what you edited: {', '.join(kept)}" if kept else "")
        )


def _remove_rankings(output: OutputFolder, course: StoredCourse) -> None:
    for name in (course.id, fingerprint(course.folder)):  # version 0.1 named it after the folder
        output.results.remove_owned(RANKINGS, name)


def remove_summary(output: OutputFolder, course: StoredCourse) -> None:
    """Remove a course's own files, once none of its lectures has a summary."""
    output.forget(course.id)
    _remove_rankings(output, course)


def prune_unfinished(output: OutputFolder, catalog: Catalog, options: Recognition) -> None:
    """Remove what an interrupted run stored of recordings that are gone, and that never became lectures."""
    files, cache = output.hashed_files(), TranscriptCache(output.results)
    wanted = {key for lecture in catalog.lectures.values() for key in lecture.history}
    wanted |= {digest for path, digest in files if os.path.lexists(path) and path.parent.name != "documents"}
    for digest in {digest for path, digest in files if path.suffix.lower() in INPUTS} - wanted:
        for key in {digest, *likely_keys(digest, options.language, options)} - wanted:
            cache.remove(key)
