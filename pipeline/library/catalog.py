"""The stored list of a notes folder's courses and lectures: a small JSON file for each.

The field names of `StoredCourse` and `StoredLecture` are the keys in those files.
"""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from asr.errors import UsageError
from asr.files import write_atomically
from asr.transcript import Json
from pipeline.inputs.discover import absolute
from pipeline.storage.names import WORK_FOLDER
from pipeline.transcripts.cache import TranscriptRef

CATALOG_FORMAT = 1


def _new_id() -> str:
    return uuid.uuid4().hex


@dataclass
class StoredCourse:
    """The catalog's record of a course."""

    title: str
    folder: str  # under the output folder; empty for the course at the top
    path: Path  # the input folder, or the common parent of files that were named directly
    is_folder: bool  # its input is a folder, not files that were named directly
    options: Json | None = None  # of its last `summarize`
    stale: bool = False  # its lectures have changed since its files were written
    id: str = field(default_factory=_new_id)

    def name(self, name_in_course: str) -> str:
        """The name of one of this course's files, relative to the output folder."""
        return f"{self.folder}/{name_in_course}".lstrip("/")


@dataclass
class StoredLecture:
    """The catalog's record of a lecture."""

    course: str  # the course's id
    name: str  # relative to the course's folder
    path: Path  # where its input was last seen
    digest: str  # of its input's content; its edit log is named by this
    is_recording: bool
    ref: TranscriptRef | None = None  # None until it has a transcript; the record isn't saved before that
    summarized: bool = False
    # By suffix, the outputs that were written under another name because a file of the user's has the usual one.
    beside: dict[str, str] = field(default_factory=dict)
    size: int = -1  # of its input, in bytes
    copied_from: str | None = None  # its input's earlier path, if `path` is in a copy of that folder
    history: list[str] = field(default_factory=list)  # each digest and transcript cache key it has had, for `--prune`
    id: str = field(default_factory=_new_id)

    @property
    def is_gone(self) -> bool:
        """Whether its input doesn't exist. False if it is merely inaccessible, as in a folder without permission."""
        try:
            self.path.stat()
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False


def _exists_with_size(path: Path, size: int) -> bool:
    with suppress(OSError):
        return path.stat().st_size == size
    return False


class Catalog:
    """The courses and lectures of a notes folder, by id. `damaged` lists the catalog files that couldn't be parsed."""

    def __init__(self, out: Path) -> None:
        self._out = absolute(out)
        self._folder = self._out / WORK_FOLDER / "catalog"
        self.exists = self._folder.is_dir()
        self.damaged: list[Path] = []
        self._moved_paths: dict[str, Path] = {}  # by id: where the input is if it was moved with the notes folder
        self.courses = {record.id: record for record in self._read("course") if isinstance(record, StoredCourse)}
        lectures = (record for record in self._read("lecture") if isinstance(record, StoredLecture))
        self.lectures = {lecture.id: lecture for lecture in lectures if lecture.course in self.courses}
        by_course = defaultdict[str, list[StoredLecture]](list)
        for lecture in self.lectures.values():
            by_course[lecture.course].append(lecture)
        for course in self.courses.values():
            self._follow_move(course, by_course[course.id])
        # If an input's folder was a copy and has been deleted, go back to the original.
        for lecture in self.lectures.values():
            original = lecture.copied_from and Path(lecture.copied_from)
            if original and not os.path.lexists(lecture.path.parent) and _exists_with_size(original, lecture.size):
                lecture.path, lecture.copied_from = original, None

    def _follow_move(self, course: StoredCourse, lectures: Sequence[StoredLecture]) -> None:
        """Update the course's input paths, if the notes folder was moved and the inputs with it.

        They count as moved if at least half are at their new paths, or none is at its old path.
        """
        moved = [lecture for lecture in lectures if lecture.id in self._moved_paths]
        at_new_path = sum(_exists_with_size(self._moved_paths[lecture.id], lecture.size) for lecture in moved)
        if 2 * at_new_path >= len(moved) or all(lecture.is_gone for lecture in moved):
            course.path = self._moved_paths.get(course.id, course.path)
            for lecture in moved:
                lecture.path = self._moved_paths[lecture.id]

    def _read(self, kind: str) -> Iterator[StoredCourse | StoredLecture]:
        """The records of one kind, "course" or "lecture". Also fills in `damaged` and `_moved_paths`."""
        for file in sorted(self._folder.glob(f"*.{kind}")):
            try:
                data = json.loads(file.read_bytes())
                if data.pop("format") > CATALOG_FORMAT:
                    raise UsageError(f"{self._out} was written by a newer lecsum; upgrade to use it")
                data["path"] = Path(data["path"])
                saved_out = data.pop("notes")  # where the notes folder was when the record was saved
                if saved_out != str(self._out) and Path(saved_out).anchor == data["path"].anchor:
                    self._moved_paths[data["id"]] = absolute(self._out / os.path.relpath(data["path"], saved_out))
                yield (
                    StoredCourse(**data)
                    if kind == "course"
                    else StoredLecture(**data | {"ref": TranscriptRef(**data["ref"])})
                )
            except (ValueError, KeyError, TypeError, AttributeError):
                self.damaged.append(file)

    def _file(self, record: StoredCourse | StoredLecture) -> Path:
        return self._folder / f"{record.id}.{'course' if isinstance(record, StoredCourse) else 'lecture'}"

    def save(self, record: StoredCourse | StoredLecture) -> None:
        """Add or update a record, with a lecture's `size` refreshed. Its file is written only if it changes."""
        if isinstance(record, StoredLecture):
            with suppress(OSError):
                record.size = record.path.stat().st_size
        data = {"format": CATALOG_FORMAT, "notes": self._out} | asdict(record)
        content = json.dumps(data, default=str).encode()
        file = self._file(record)
        if not file.exists() or file.read_bytes() != content:
            write_atomically(file, content)
        if isinstance(record, StoredCourse):
            self.courses[record.id] = record
        else:
            self.lectures[record.id] = record

    def remove(self, record: StoredCourse | StoredLecture) -> None:
        self._file(record).unlink(missing_ok=True)
        self.courses.pop(record.id, None)
        self.lectures.pop(record.id, None)

    def mark_stale(self, course: StoredCourse) -> None:
        """Record that the course's files must be rewritten. Call it before a change, in case the run is interrupted."""
        course.stale = True
        self.save(course)

    def output_name(self, lecture: StoredLecture) -> str:
        """The name of the lecture's output files without their suffixes, relative to the output folder."""
        return self.courses[lecture.course].name(lecture.name)

    def output(self, lecture: StoredLecture, suffix: str) -> Path:
        """The path of the lecture's up-to-date output with this suffix. An edited file may have the usual name."""
        return self._out / lecture.beside.get(suffix, self.output_name(lecture) + suffix)
