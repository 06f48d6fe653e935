"""Telling which of a run's inputs the library has already, under whatever name."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePosixPath

from pipeline.discover import Course
from pipeline.library.catalog import StoredLecture
from pipeline.loader import Entry

Found = tuple[Course, list[Entry]]


def match_lectures(found: Sequence[Found], stored: Iterable[StoredLecture]) -> dict[int, StoredLecture]:
    """The stored lecture of each entry that has one, by the entry's `id()`. Content counts before the path."""
    by_digest, by_path = defaultdict[str, list[StoredLecture]](list), defaultdict[object, list[StoredLecture]](list)
    for lecture in stored:
        by_digest[lecture.digest].append(lecture)
        by_path[lecture.path].append(lecture)
    now = {entry.lecture.path: entry.digest for _, entries in found for entry in entries if entry.digest}

    def unchanged(course: Course, entry: Entry) -> Iterable[StoredLecture]:
        return (x for x in by_path[entry.lecture.path] if x.digest == entry.digest)

    def relocated(course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """The same file in another copy of its folder."""
        tail = PurePosixPath(entry.lecture.source).parts
        tail = (course.path.name, *tail) if course.is_folder else tail[-1:]
        return (x for x in by_digest[entry.digest] if x.path.parts[-len(tail) :] == tail and x.path not in now)

    def renamed(course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """The same content, whose old path no longer holds it or lies in a folder that this run has replaced."""
        same = by_digest[entry.digest]
        return (x for x in same if now.get(x.path, x.digest) != x.digest or x.path.parent in left or x.is_gone)

    def replaced(course: Course, entry: Entry) -> Iterable[StoredLecture]:
        """New content at a known path, or a recording that has joined its captions."""
        return (*by_path[entry.lecture.path], *by_path[entry.lecture.captions])

    matches: dict[int, StoredLecture] = {}
    left: set[Path] = set()  # the folders that lectures were relocated from
    claimed: set[str] = set()
    rule: Callable[[Course, Entry], Iterable[StoredLecture]]
    for rule in (unchanged, relocated, renamed, replaced):
        for course, entries in found:
            for entry in (entry for entry in entries if id(entry) not in matches):
                if match := next((x for x in rule(course, entry) if x.id not in claimed), None):
                    matches[id(entry)] = match
                    claimed.add(match.id)
                    left |= {match.path.parent} if rule is relocated and course.is_folder else set()
    return matches


def duplicates(
    stored: Iterable[StoredLecture], matched: Iterable[StoredLecture]
) -> list[tuple[StoredLecture, StoredLecture]]:
    """Each lecture that is only an earlier name of one in this run, with that one."""
    ids, by_digest, by_path = set(), {}, {}
    for lecture in matched:
        ids.add(lecture.id)
        by_digest[lecture.digest] = by_path[lecture.digest, lecture.path] = lecture
    others = (x for x in stored if x.id not in ids and x.digest in by_digest)
    twins = ((x, by_digest[x.digest] if x.is_gone else by_path.get((x.digest, x.path))) for x in others)
    return [(lecture, twin) for lecture, twin in twins if twin]
