"""Giving each input its course and its name in the library, beside the lectures that are there already."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline.inputs.discover import Course, natural_order, printable_name
from pipeline.library.catalog import Catalog, StoredCourse, StoredLecture
from pipeline.library.matching import CourseInputs, match_lectures
from pipeline.transcripts.loader import Entry

_RESERVED = ("course", "index", "report")  # a lecture of such a name would collide with the course's own files


@dataclass
class Member:
    lecture: StoredLecture
    entry: Entry | None = None  # None if this run doesn't name it
    earlier_name: str | None = None  # under the output folder, if it had one


@dataclass
class Placed:
    """A course with all its lectures, in order."""

    course: StoredCourse
    members: list[Member]

    @property
    def entries(self) -> list[Entry]:
        """The inputs that this run names."""
        return [member.entry for member in self.members if member.entry]


def _relative(path: Path, root: Path) -> str:
    return printable_name(path.relative_to(root).as_posix())


def _names(wanted: str, path: Path) -> Iterator[str]:
    """lecture.srt, then week2/lecture.srt, then lecture (2).srt..."""
    name = PurePosixPath(wanted)
    yield wanted
    if folders := path.parts[1 : -len(name.parts)]:
        yield f"{printable_name(folders[-1])}/{wanted}"
    yield from (str(name.with_name(f"{name.stem} ({number}){name.suffix}")) for number in itertools.count(2))


class _Placement:
    """Works on copies of the catalog's records."""

    def __init__(self, catalog: Catalog, found: Sequence[CourseInputs], own_folders: bool) -> None:
        self.courses = {key: copy(course) for key, course in catalog.courses.items()}
        self.members = {key: Member(copy(x), None, catalog.output_name(x)) for key, x in catalog.lectures.items()}
        self._own_folders = own_folders
        self._matches = match_lectures(
            found,
            [member.lecture for member in self.members.values()],
            {key: c.path for key, c in self.courses.items()},
        )
        self._sizes = Counter(x.course for x in catalog.lectures.values())
        self._by_path = {c.path: c for c in sorted(self.courses.values(), key=lambda c: bool(c.folder))}
        self._claimed = {self._by_path[c.path].id for c, _ in found if c.is_folder and c.path in self._by_path}
        self._unsettled: list[StoredCourse] = []  # their folders are still to be chosen
        self._priority: dict[str, int] = {}  # where two want one name, the lower number gets it
        for course, entries in sorted(found, key=lambda pair: not pair[0].is_folder):
            (self._add_folder if course.is_folder else self._add_files)(course, entries)
        self._choose_folders()
        self._keep_names_apart()

    def _containing(self, path: Path) -> StoredCourse | None:
        return next((c for parent in path.parents if (c := self._by_path.get(parent)) and c.is_folder), None)

    def _moved_here(self, course: Course, entries: Sequence[Entry]) -> StoredCourse | None:
        """The stored course that this folder is, under a new name, or that it now takes in."""
        known = Counter(self._matches[id(entry)].course for entry in entries if id(entry) in self._matches)
        for key, count in known.most_common():
            path = self.courses[key].path
            follows = 2 * count > self._sizes[key] or path.is_relative_to(course.path) or not os.path.lexists(path)
            if follows and key not in self._claimed:
                return self.courses[key]
        return None

    def _new_course(self, course: Course) -> StoredCourse:
        stored = StoredCourse(course.title, "", course.path, course.is_folder)
        self.courses[stored.id] = stored
        self._unsettled.append(stored)
        return stored

    def _join(self, entry: Entry, course: StoredCourse, name: str, priority: int) -> None:
        path, recording = entry.lecture.path, entry.lecture.is_recording
        if lecture := self._matches.get(id(entry)):
            if lecture.path != path and lecture.path.parent != path.parent and not lecture.is_gone:
                lecture.copied_from = str(lecture.path)
            lecture.course, lecture.name, lecture.path = course.id, name, path
            self.members[lecture.id].entry, entry.earlier = entry, lecture.ref
        else:
            lecture = StoredLecture(course.id, name, path, entry.digest, recording)
            self.members[lecture.id] = Member(lecture, entry)
        self._priority[lecture.id] = priority

    def _add_folder(self, course: Course, entries: Sequence[Entry]) -> None:
        stored = self._by_path.get(course.path) or (None if self._own_folders else self._containing(course.path))
        if not stored and (stored := self._moved_here(course, entries)):
            self._by_path.pop(stored.path, None)
            stored.title, stored.path = course.title, course.path
            self._unsettled += [stored] if stored.folder else []
        stored = stored or self._new_course(course)
        stored.is_folder, self._by_path[stored.path] = True, stored
        self._claimed.add(stored.id)
        self._unsettled += [stored] if self._own_folders and not stored.folder else []
        for entry in entries:
            self._join(entry, stored, _relative(entry.lecture.path, stored.path), priority=0)

    def _course_for_files(self, course: Course) -> StoredCourse:
        """A file that is new to the library joins the course at the top, or else the one of other such files."""
        top = (c for c in self.courses.values() if not c.folder and not self._own_folders)
        loose = (c for c in self.courses.values() if not c.is_folder)
        stored = next(itertools.chain(top, loose), None) or self._new_course(course)
        if not stored.is_folder and stored.path.anchor == course.path.anchor:
            stored.path = Path(os.path.commonpath([stored.path, course.path]))
            stored.title = printable_name(stored.path.name) or stored.title
        self._unsettled += [stored] if self._own_folders and not stored.folder else []
        return stored

    def _add_files(self, course: Course, entries: Sequence[Entry]) -> None:
        for entry in entries:
            path, known = entry.lecture.path, self._matches.get(id(entry))
            if known and known.path == path:
                self._join(entry, self.courses[known.course], known.name, priority=1)
            elif around := self._containing(path):
                self._join(entry, around, _relative(path, around.path), priority=0)
            elif known:
                name = PurePosixPath(known.name).with_name(printable_name(path.name))
                self._join(entry, self.courses[known.course], str(name), priority=2)
            else:
                self._join(entry, self._course_for_files(course), entry.lecture.source, priority=2)

    def _choose_folders(self) -> None:
        """A library's only course is at the top, unless the run asks for folders. A later one gets its own."""
        unsettled = {course.id: course for course in self._unsettled}
        used = {member.lecture.course for member in self.members.values()}
        taken = {c.folder.casefold() for c in self.courses.values() if c.id in used and c.id not in unsettled}
        for lecture in (member.lecture for member in self.members.values()):
            if lecture.course not in unsettled and not self.courses[lecture.course].folder:
                taken.add(lecture.name.split("/")[0].casefold())
        for course in unsettled.values():
            title = course.title.lstrip(".") or "course"
            names = itertools.chain([title], (f"{title}-{number}" for number in itertools.count(2)))
            alone = not self._own_folders and used <= {course.id}
            course.folder = "" if alone else next(name for name in names if name.casefold() not in taken)
            taken.add(course.folder.casefold())

    def _keep_names_apart(self) -> None:
        taken = {course.name(name).casefold() for course in self.courses.values() for name in _RESERVED}
        for lecture in sorted((m.lecture for m in self.members.values()), key=lambda x: self._priority.get(x.id, 1)):
            course = self.courses[lecture.course]
            if not lecture.digest:
                continue  # it can't be read, so it gets no files
            lecture.name = next(n for n in _names(lecture.name, lecture.path) if course.name(n).casefold() not in taken)
            taken.add(course.name(lecture.name).casefold())


def _save_moves(catalog: Catalog, courses: dict[str, StoredCourse], members: Iterable[Member]) -> None:
    """Store what has changed about known courses and lectures. New ones are stored once they have a transcript."""
    changed = [m.lecture for m in members if m.lecture.ref and m.lecture != catalog.lectures[m.lecture.id]]
    touched = {key for x in changed for key in (x.course, catalog.lectures[x.id].course)}
    for course in courses.values():
        if course.id in touched or course != catalog.courses.get(course.id, course):
            catalog.mark_stale(course)
    for lecture in changed:
        catalog.save(lecture)


def place(catalog: Catalog, found: Sequence[CourseInputs], own_folders: bool) -> list[Placed]:
    """Every course of the library, with this run's inputs among its lectures."""
    placement = _Placement(catalog, found, own_folders)
    _save_moves(catalog, placement.courses, placement.members.values())
    members = defaultdict[str, list[Member]](list)
    for member in sorted(placement.members.values(), key=lambda member: natural_order(member.lecture.name)):
        members[member.lecture.course].append(member)
    courses = sorted(placement.courses.values(), key=lambda course: natural_order(course.folder + "."))
    return [Placed(course, members[course.id]) for course in courses]
