"""Removing lectures from the library."""

import os
import shutil
from collections.abc import Callable, Sequence

from asr.documents.reader import DOCUMENT_SUFFIXES
from pipeline.edits.records import EditLog
from pipeline.inputs.discover import MEDIA_SUFFIXES
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.options import Recognition
from pipeline.storage.fingerprints import fingerprint
from pipeline.storage.output_folder import OutputFolder
from pipeline.storage.results import DEGRADED_AUDIO, DOCUMENT_COPIES, RANKINGS, SENTENCE_VECTORS, STUDY_ROWS
from pipeline.transcripts.cache import TranscriptCache, likely_keys

_INPUT_SUFFIXES = MEDIA_SUFFIXES.union(DOCUMENT_SUFFIXES) - {".json"}  # most JSON files that were hashed are lecsum's


def prune(
    output: OutputFolder, catalog: Catalog, lectures: Sequence[StoredLecture], say: Callable[[str], None]
) -> None:
    """Remove the lectures' files, transcripts and edits, except what another lecture shares or the user edited."""
    cache = TranscriptCache(output.results)
    pruned_ids = {lecture.id for lecture in lectures}
    keys_in_use = {key for other in catalog.lectures.values() if other.id not in pruned_ids for key in other.history}
    for stage in (STUDY_ROWS, DEGRADED_AUDIO) if lectures else ():  # of a study in this folder; it can make them again
        shutil.rmtree(output.results.folder(stage), ignore_errors=True)
    for lecture in lectures:
        course = catalog.courses[lecture.course]
        catalog.mark_stale(course)
        edited_files = output.forget(lecture.id)
        for key in set(lecture.history) - keys_in_use:
            cache.remove(key)
            EditLog(output.work, key).path.unlink(missing_ok=True)
        output.results.remove_owned(SENTENCE_VECTORS, lecture.id)
        _remove_rankings(output, course)
        catalog.remove(lecture)
        exceptions = f", but for what you edited: {', '.join(edited_files)}" if edited_files else ""
        say(f"{lecture.path}: removed from the notes{exceptions}")


def _remove_rankings(output: OutputFolder, course: StoredCourse) -> None:
    for owner in (course.id, fingerprint(course.folder)):  # version 0.1 stored a ranking under the folder's hash
        output.results.remove_owned(RANKINGS, owner)


def remove_summary(output: OutputFolder, course: StoredCourse) -> None:
    """Remove the outputs of a course as a whole, and its ranking, once none of its lectures has a summary."""
    output.forget(course.id)
    _remove_rankings(output, course)


def prune_unfinished(output: OutputFolder, catalog: Catalog, options: Recognition) -> None:
    """Remove what an interrupted run stored of recordings that are gone, and that never became lectures."""
    cache = TranscriptCache(output.results)
    files = output.hashed_files()
    keys_in_use = {key for lecture in catalog.lectures.values() for key in lecture.history}
    # A file that still exists is in use, unless it is only the store's copy of a document.
    keys_in_use |= {
        digest for path, digest in files if os.path.lexists(path) and path.parent.name != DOCUMENT_COPIES.name
    }
    for digest in {digest for path, digest in files if path.suffix.lower() in _INPUT_SUFFIXES} - keys_in_use:
        for key in {digest, *likely_keys(digest, options.language, options)} - keys_in_use:
            cache.remove(key)
