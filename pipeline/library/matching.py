"""Telling which of a run's inputs the library has already, under whatever name."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pipeline.inputs.discover import Course
from pipeline.library.catalog import StoredLecture
from pipeline.transcripts.loader import Entry

CourseInputs = tuple[Course, list[Entry]]


class _Matching:
    """Each rule gives the stored lectures that an input may be. They are tried in order: content counts before path."""

    def __init__(self, found: Sequence[CourseInputs], stored: Iterable[StoredLecture], roots: dict[str, Path]) -> None:
        self._by_digest = defaultdict[str, list[StoredLecture]](list)
        self._by_path = defaultdict[Path | None, list[StoredLecture]](list)
        self._by_course = defaultdict[str, list[StoredLecture]](list)
        for lecture in stored:
            self._by_digest[lecture.digest].append(lecture)
            self._by_path[lecture.path].append(lecture)
            self._by_course[lecture.course].append(lecture)
        self._roots = roots
        self._now = {entry.lecture.path: entry.digest for _, entries in found for entry in entries if entry.digest}
        self._copied = {course.path: self._copied_courses(course, entries) for course, entries in found}
        self._came_from = defaultdict[Path, set[str]](set)  # for each input folder, its matched lectures' courses
        self.matches: dict[int, StoredLecture] = {}
        claimed: set[str] = set()
        for rule in (self._unchanged, self._renamed, self._replaced, self._revised_and_moved):
            for course, entries in found:
                for entry in (entry for entry in entries if id(entry) not in self.matches):
                    same_name_first = sorted(rule(course, entry), key=lambda x, e=entry: x.name != e.lecture.source)  # type: ignore[misc]
                    if match := next((x for x in same_name_first if x.id not in claimed), None):
                        self.matches[id(entry)] = match
                        claimed.add(match.id)
                        self._came_from[course.path].add(match.course)

    def _copied_courses(self, course: Course, entries: Sequence[Entry]) -> set[str]:
        """The stored courses of which these inputs are a whole copy, under the same name or through a link."""
        digests, names = {entry.digest for entry in entries}, {entry.lecture.path.name for entry in entries}

        def is_copy(key: str) -> bool:
            present = [x for x in self._by_course[key] if not x.is_gone]
            root = self._roots[key]
            alike = root.name == course.path.name if course.is_folder else all(x.path.name in names for x in present)
            whole = all(x.digest in digests and x.path not in self._now for x in present)
            return whole and (alike or root.resolve() == course.path.resolve())

        sharing = {x.course for digest in digests for x in self._by_digest[digest] if x.path not in self._now}
        return set(filter(is_copy, sharing))

    def _unchanged(self, course: Course, entry: Entry) -> Iterable[StoredLecture]:
        return (x for x in self._by_path[entry.lecture.path] if x.digest == entry.digest)

    def _renamed(self, course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """The same content, whose old path no longer holds it or lies in a course that this one is a copy of."""
        copied = self._copied[course.path]
        same = self._by_digest[entry.digest]
        return (x for x in same if self._now.get(x.path, x.digest) != x.digest or x.course in copied or x.is_gone)

    def _replaced(self, course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """New content at a known path, or a recording that has joined its captions."""
        return (*self._by_path[entry.lecture.path], *self._by_path[entry.lecture.captions])

    def _revised_and_moved(self, course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """New content under a known name, in a folder that its course's other lectures have moved to."""
        moved = (key for key in self._came_from[course.path] if course.is_folder and self._roots[key] != course.path)
        return (x for key in moved for x in self._by_course[key] if x.name == entry.lecture.source and x.is_gone)


def match_lectures(
    found: Sequence[CourseInputs], stored: Iterable[StoredLecture], roots: dict[str, Path]
) -> dict[int, StoredLecture]:
    """The stored lecture of each entry that has one, by the entry's `id()`. `roots` has each stored course's path."""
    return _Matching(found, stored, roots).matches


def duplicates(
    stored: Iterable[StoredLecture], matched: Collection[StoredLecture]
) -> list[tuple[StoredLecture, StoredLecture]]:
    """Each lecture that is only an earlier name of one in this run, with that one."""
    ids = {lecture.id for lecture in matched}
    by_digest, by_path = {x.digest: x for x in matched}, {(x.digest, x.path): x for x in matched}
    others = (x for x in stored if x.id not in ids and x.digest in by_digest)
    twins = ((x, by_digest[x.digest] if x.is_gone else by_path.get((x.digest, x.path))) for x in others)
    return [(lecture, twin) for lecture, twin in twins if twin]
