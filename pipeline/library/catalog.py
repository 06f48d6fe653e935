"""The stored list of a notes folder's courses and lectures: a small JSON file for each."""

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
    title: str
    folder: str  # under the output folder; empty for the course at the top
    path: Path  # the input folder, or the common parent of files that were named directly
    is_folder: bool
    options: Json | None = None  # of its last `summarize`
    stale: bool = False  # its lectures have changed since its files were written
    id: str = field(default_factory=_new_id)

    def name(self, own: str) -> str:
        """A file of this course, under the output folder."""
        return f"{self.folder}/{own}".lstrip("/")


@dataclass
class StoredLecture:
    course: str
    name: str  # in the course
    path: Path  # where its input was last seen
    digest: str  # of its input, to which its edits are tied
    is_recording: bool
    ref: TranscriptRef | None = None  # None until it has a transcript, and it is stored only then
    summarized: bool = False
    beside: dict[str, str] = field(default_factory=dict)  # by suffix, our outputs whose usual names the user has
    size: int = -1  # of its input, in bytes
    copied_from: str | None = None  # its path before a copy of its folder took over
    history: list[str] = field(default_factory=list)  # every digest and store key that it has had, for `--prune`
    id: str = field(default_factory=_new_id)

    @property
    def is_gone(self) -> bool:
        """False for an input that only can't be reached, as in a folder without permission."""
        try:
            self.path.stat()
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False


def _is_there(path: Path, size: int) -> bool:
    with suppress(OSError):
        return path.stat().st_size == size
    return False


class Catalog:
    """`damaged` has the files that couldn't be read."""

    def __init__(self, out: Path) -> None:
        self._out = absolute(out)
        self._folder = self._out / WORK_FOLDER / "catalog"
        self.exists = self._folder.is_dir()
        self.damaged: list[Path] = []
        self._moved: dict[str, Path] = {}  # by id: where the input would be, had it moved with the notes
        self.courses = {c.id: c for c in self._read("course") if isinstance(c, StoredCourse)}
        lectures = (x for x in self._read("lecture") if isinstance(x, StoredLecture))
        self.lectures = {x.id: x for x in lectures if x.course in self.courses}
        by_course = defaultdict[str, list[StoredLecture]](list)
        for lecture in self.lectures.values():
            by_course[lecture.course].append(lecture)
        for course in self.courses.values():
            self._follow_move(course, by_course[course.id])
        for lecture in self.lectures.values():
            original = lecture.copied_from and Path(lecture.copied_from)
            if original and not os.path.lexists(lecture.path.parent) and _is_there(original, lecture.size):
                lecture.path, lecture.copied_from = original, None

    def _follow_move(self, course: StoredCourse, lectures: Sequence[StoredLecture]) -> None:
        """If the notes have moved, decide whether this course's inputs came along."""
        moved = [x for x in lectures if x.id in self._moved]
        came = sum(_is_there(self._moved[x.id], x.size) for x in moved)
        if 2 * came >= len(moved) or all(lecture.is_gone for lecture in moved):
            course.path = self._moved.get(course.id, course.path)
            for lecture in moved:
                lecture.path = self._moved[lecture.id]

    def _read(self, kind: str) -> Iterator[StoredCourse | StoredLecture]:
        for file in sorted(self._folder.glob(f"*.{kind}")):
            try:
                data = json.loads(file.read_bytes())
                if data.pop("format") > CATALOG_FORMAT:
                    raise UsageError(f"{self._out} was written by a newer lecsum; upgrade to use it")
                data["path"] = Path(data["path"])
                if (notes := data.pop("notes")) != str(self._out) and Path(notes).anchor == data["path"].anchor:
                    self._moved[data["id"]] = absolute(self._out / os.path.relpath(data["path"], notes))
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
        if isinstance(record, StoredLecture):
            with suppress(OSError):
                record.size = record.path.stat().st_size
        data = {"format": CATALOG_FORMAT, "notes": self._out} | asdict(record)
        content, file = json.dumps(data, default=str).encode(), self._file(record)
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
        """Done before a change, so that whichever run comes next writes the course's files again."""
        course.stale = True
        self.save(course)

    def output_name(self, lecture: StoredLecture) -> str:
        """What its files are called under the output folder, before their suffixes."""
        return self.courses[lecture.course].name(lecture.name)

    def output(self, lecture: StoredLecture, suffix: str) -> Path:
        """The file of this kind that is up to date. Files that the user has edited may stand around it."""
        return self._out / lecture.beside.get(suffix, self.output_name(lecture) + suffix)
