"""Assigning each input a course and a name in the library, given the lectures that are there already."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline.inputs.discover import InputCourse, natural_order, printable_name
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.matching import CourseInputs, match_lectures
from pipeline.transcripts.loader import InputState

_RESERVED_NAMES = ("course", "index", "report")  # a lecture of such a name would collide with the course's own files
# Where two lectures want the same name, the one with the lowest of these priorities gets it.
_PRIORITY_IN_FOLDER = 0  # it is named by its path in the course's input folder
_PRIORITY_UNCHANGED = 1  # it has that name already
_PRIORITY_LOOSE_FILE = 2  # it is a new or moved file outside any course's folder


@dataclass
class PlacedLecture:
    """A lecture of a course, with its input in this run."""

    lecture: StoredLecture
    entry: InputState | None = None  # None if it isn't among this run's inputs
    earlier_name: str | None = None  # its `Catalog.output_name` before this run; None for a new lecture


@dataclass
class PlacedCourse:
    """A course with all its lectures, in order."""

    course: StoredCourse
    members: list[PlacedLecture]

    @property
    def entries(self) -> list[InputState]:
        """This run's inputs that belong to the course."""
        return [member.entry for member in self.members if member.entry]


def _relative_name(path: Path, root: Path) -> str:
    return printable_name(path.relative_to(root).as_posix())


def _candidate_names(wanted: str, path: Path) -> Iterator[str]:
    """Names for a lecture, in order of preference: lecture.srt, week2/lecture.srt, lecture (2).srt and so on."""
    name = PurePosixPath(wanted)
    yield wanted
    if folders := path.parts[1 : -len(name.parts)]:
        yield f"{printable_name(folders[-1])}/{wanted}"
    yield from (str(name.with_name(f"{name.stem} ({number}){name.suffix}")) for number in itertools.count(2))


class _Placement:
    """Works out `courses` and `members`, by id, for `place_inputs`. It changes only copies of the catalog's records."""

    def __init__(self, catalog: Catalog, inputs: Sequence[CourseInputs], use_subfolders: bool) -> None:
        self.courses = {key: copy(course) for key, course in catalog.courses.items()}
        self.members = {
            key: PlacedLecture(copy(lecture), None, catalog.output_name(lecture))
            for key, lecture in catalog.lectures.items()
        }
        self._use_subfolders = use_subfolders
        self._matches = match_lectures(
            inputs,
            [member.lecture for member in self.members.values()],
            {key: course.path for key, course in self.courses.items()},
        )
        self._lecture_counts = Counter(lecture.course for lecture in catalog.lectures.values())
        # Of two courses with the same input path, one in a subfolder is preferred to the one at the top.
        self._by_path = {c.path: c for c in sorted(self.courses.values(), key=lambda c: bool(c.folder))}
        # The ids of the courses that one of this run's input folders has been matched to.
        self._claimed = {self._by_path[c.path].id for c, _ in inputs if c.is_folder and c.path in self._by_path}
        self._needing_folders: list[StoredCourse] = []  # courses whose output folders are still to be chosen
        self._name_priorities: dict[str, int] = {}  # by lecture id
        for course, entries in sorted(inputs, key=lambda pair: not pair[0].is_folder):  # folders first
            (self._add_folder if course.is_folder else self._add_files)(course, entries)
        self._choose_folders()
        self._make_names_unique()

    def _containing_course(self, path: Path) -> StoredCourse | None:
        """The course with the innermost input folder that contains this path."""
        return next((c for parent in path.parents if (c := self._by_path.get(parent)) and c.is_folder), None)

    def _moved_course(self, course: InputCourse, entries: Sequence[InputState]) -> StoredCourse | None:
        """The stored course that was moved to this input folder, or whose folder lies inside it.

        A course counts as moved if the folder has most of its lectures, or has some and the old folder is gone.
        """
        matched_counts = Counter(self._matches[id(entry)].course for entry in entries if id(entry) in self._matches)
        for key, count in matched_counts.most_common():
            path = self.courses[key].path
            has_most = 2 * count > self._lecture_counts[key]
            is_same_course = has_most or path.is_relative_to(course.path) or not os.path.lexists(path)
            if is_same_course and key not in self._claimed:
                return self.courses[key]
        return None

    def _new_course(self, course: InputCourse) -> StoredCourse:
        stored = StoredCourse(course.title, "", course.path, course.is_folder)
        self.courses[stored.id] = stored
        self._needing_folders.append(stored)
        return stored

    def _add_lecture(self, entry: InputState, course: StoredCourse, name: str, priority: int) -> None:
        """Put an input in a course under this name, as the stored lecture that it matches or else as a new one."""
        path = entry.lecture.path
        if lecture := self._matches.get(id(entry)):
            if lecture.path != path and lecture.path.parent != path.parent and not lecture.is_gone:
                lecture.copied_from = str(lecture.path)
            lecture.course, lecture.name, lecture.path = course.id, name, path
            self.members[lecture.id].entry = entry
            entry.earlier = lecture.ref
        else:
            lecture = StoredLecture(course.id, name, path, entry.digest, entry.lecture.is_recording)
            self.members[lecture.id] = PlacedLecture(lecture, entry)
        self._name_priorities[lecture.id] = priority

    def _add_folder(self, course: InputCourse, entries: Sequence[InputState]) -> None:
        """Place an input folder's lectures: in the course that contains its path, a moved course, or a new one."""
        stored = self._by_path.get(course.path) or (
            None if self._use_subfolders else self._containing_course(course.path)
        )
        if not stored and (stored := self._moved_course(course, entries)):
            self._by_path.pop(stored.path, None)
            stored.title, stored.path = course.title, course.path
            if stored.folder:
                self._needing_folders.append(stored)
        stored = stored or self._new_course(course)
        stored.is_folder = True
        self._by_path[stored.path] = stored
        self._claimed.add(stored.id)
        if self._use_subfolders and not stored.folder:
            self._needing_folders.append(stored)
        for entry in entries:
            self._add_lecture(entry, stored, _relative_name(entry.lecture.path, stored.path), _PRIORITY_IN_FOLDER)

    def _course_for_files(self, course: InputCourse) -> StoredCourse:
        """The course for new files that lie outside every course's input folder.

        That is the course at the top, or else one made of other directly named files, or else a new one.
        """
        top = (c for c in self.courses.values() if not c.folder and not self._use_subfolders)
        loose = (c for c in self.courses.values() if not c.is_folder)
        stored = next(itertools.chain(top, loose), None) or self._new_course(course)
        if not stored.is_folder and stored.path.anchor == course.path.anchor:
            stored.path = Path(os.path.commonpath([stored.path, course.path]))
            stored.title = printable_name(stored.path.name) or stored.title
        if self._use_subfolders and not stored.folder:
            self._needing_folders.append(stored)
        return stored

    def _add_files(self, course: InputCourse, entries: Sequence[InputState]) -> None:
        """Place the files that were named directly."""
        for entry in entries:
            path = entry.lecture.path
            known = self._matches.get(id(entry))
            if known and known.path == path:
                self._add_lecture(entry, self.courses[known.course], known.name, _PRIORITY_UNCHANGED)
            elif containing := self._containing_course(path):
                self._add_lecture(entry, containing, _relative_name(path, containing.path), _PRIORITY_IN_FOLDER)
            elif known:
                name = PurePosixPath(known.name).with_name(printable_name(path.name))
                self._add_lecture(entry, self.courses[known.course], str(name), _PRIORITY_LOOSE_FILE)
            else:
                self._add_lecture(entry, self._course_for_files(course), entry.lecture.source, _PRIORITY_LOOSE_FILE)

    def _choose_folders(self) -> None:
        """Give an output folder to each course that needs one.

        A library's only course goes at the top, unless the run asks for subfolders. Any other gets an unused subfolder.
        """
        pending = {course.id: course for course in self._needing_folders}
        nonempty = {member.lecture.course for member in self.members.values()}
        taken = {c.folder.casefold() for c in self.courses.values() if c.id in nonempty and c.id not in pending}
        for lecture in (member.lecture for member in self.members.values()):
            if lecture.course not in pending and not self.courses[lecture.course].folder:
                taken.add(lecture.name.split("/")[0].casefold())
        for course in pending.values():
            title = course.title.lstrip(".") or "course"
            names = itertools.chain([title], (f"{title}-{number}" for number in itertools.count(2)))
            alone = not self._use_subfolders and nonempty <= {course.id}
            course.folder = "" if alone else next(name for name in names if name.casefold() not in taken)
            taken.add(course.folder.casefold())

    def _make_names_unique(self) -> None:
        """Rename lectures whose output names would collide, ignoring case, with each other or with a reserved name."""
        taken = {course.name(name).casefold() for course in self.courses.values() for name in _RESERVED_NAMES}
        lectures = (member.lecture for member in self.members.values())
        for lecture in sorted(lectures, key=lambda lecture: self._name_priorities.get(lecture.id, _PRIORITY_UNCHANGED)):
            course = self.courses[lecture.course]
            if not lecture.digest:
                continue  # it can't be read, so it gets no files
            candidates = _candidate_names(lecture.name, lecture.path)
            lecture.name = next(name for name in candidates if course.name(name).casefold() not in taken)
            taken.add(course.name(lecture.name).casefold())


def _save_moves(catalog: Catalog, courses: dict[str, StoredCourse], members: Iterable[PlacedLecture]) -> None:
    """Store what has changed about known courses and lectures. New ones are stored once they have a transcript."""
    changed = [m.lecture for m in members if m.lecture.ref and m.lecture != catalog.lectures[m.lecture.id]]
    affected = {key for lecture in changed for key in (lecture.course, catalog.lectures[lecture.id].course)}
    for course in courses.values():
        if course.id in affected or course != catalog.courses.get(course.id, course):
            catalog.mark_stale(course)
    for lecture in changed:
        catalog.save(lecture)


def place_inputs(catalog: Catalog, inputs: Sequence[CourseInputs], use_subfolders: bool) -> list[PlacedCourse]:
    """Place this run's inputs in the library, save the moves, and return every course with its lectures.

    With `use_subfolders`, each course of the run gets a subfolder of the output folder.
    """
    placement = _Placement(catalog, inputs, use_subfolders)
    _save_moves(catalog, placement.courses, placement.members.values())
    members = defaultdict[str, list[PlacedLecture]](list)
    for member in sorted(placement.members.values(), key=lambda member: natural_order(member.lecture.name)):
        members[member.lecture.course].append(member)
    courses = sorted(placement.courses.values(), key=lambda course: natural_order(course.folder + "."))
    return [PlacedCourse(course, members[course.id]) for course in courses]
