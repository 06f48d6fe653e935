"""Matching a run's inputs to the lectures that the library has already, even if they were renamed or moved."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pipeline.inputs.discover import InputCourse
from pipeline.library.catalog import StoredLecture
from pipeline.transcripts.loader import InputState

CourseInputs = tuple[
    InputCourse, list[InputState]
]  # a course as found among the inputs, with an entry for each of its lectures


class _Matching:
    """Works out `matches` for `match_lectures`. No stored lecture is matched twice.

    Each rule gives the stored lectures that an input may be. A rule is tried on all inputs before the next one, and
    those that compare content come before those that compare paths.
    """

    def __init__(self, inputs: Sequence[CourseInputs], stored: Iterable[StoredLecture], roots: dict[str, Path]) -> None:
        self._by_digest = defaultdict[str, list[StoredLecture]](list)
        self._by_path = defaultdict[Path | None, list[StoredLecture]](list)
        self._by_course = defaultdict[str, list[StoredLecture]](list)
        for lecture in stored:
            self._by_digest[lecture.digest].append(lecture)
            self._by_path[lecture.path].append(lecture)
            self._by_course[lecture.course].append(lecture)
        self._roots = roots
        self._input_digests = {e.lecture.path: e.digest for _, entries in inputs for e in entries if e.digest}
        # By input folder, the ids of the stored courses that it is a copy of, and of those that it has lectures of.
        self._copy_of = {course.path: self._copied_courses(course, entries) for course, entries in inputs}
        self._matched_courses = defaultdict[Path, set[str]](set)
        self.matches: dict[int, StoredLecture] = {}
        claimed: set[str] = set()
        for rule in (self._unchanged, self._renamed, self._replaced, self._revised_and_moved):
            for course, entries in inputs:
                for entry in (entry for entry in entries if id(entry) not in self.matches):
                    name = entry.lecture.source
                    same_name_first = sorted(rule(course, entry), key=lambda lecture: lecture.name != name)
                    if match := next((lecture for lecture in same_name_first if lecture.id not in claimed), None):
                        self.matches[id(entry)] = match
                        claimed.add(match.id)
                        self._matched_courses[course.path].add(match.course)

    def _copied_courses(self, course: InputCourse, entries: Sequence[InputState]) -> set[str]:
        """The ids of the stored courses of which these inputs are a whole copy, with the same name or via a link."""
        digests = {entry.digest for entry in entries}
        names = {entry.lecture.path.name for entry in entries}

        def is_copy(course_id: str) -> bool:
            present = [lecture for lecture in self._by_course[course_id] if not lecture.is_gone]
            root = self._roots[course_id]
            if course.is_folder:
                same_name = root.name == course.path.name
            else:
                same_name = all(lecture.path.name in names for lecture in present)
            all_copied = all(x.digest in digests and x.path not in self._input_digests for x in present)
            return all_copied and (same_name or root.resolve() == course.path.resolve())

        same_content = (lecture for digest in digests for lecture in self._by_digest[digest])
        candidates = {lecture.course for lecture in same_content if lecture.path not in self._input_digests}
        return set(filter(is_copy, candidates))

    def _unchanged(self, course: InputCourse, entry: InputState) -> Iterable[StoredLecture]:
        """The same content at the same path."""
        return (lecture for lecture in self._by_path[entry.lecture.path] if lecture.digest == entry.digest)

    def _renamed(self, course: InputCourse, entry: InputState) -> Iterable[StoredLecture]:
        """Lectures with this content whose old path is gone, holds other content, or is in a course that was copied."""
        for lecture in self._by_digest[entry.digest]:
            overwritten = self._input_digests.get(lecture.path, lecture.digest) != lecture.digest
            if overwritten or lecture.course in self._copy_of[course.path] or lecture.is_gone:
                yield lecture

    def _replaced(self, course: InputCourse, entry: InputState) -> Iterable[StoredLecture]:
        """New content at a known path, or a new recording whose caption file was a lecture by itself."""
        return (*self._by_path[entry.lecture.path], *self._by_path[entry.lecture.captions])

    def _revised_and_moved(self, course: InputCourse, entry: InputState) -> Iterable[StoredLecture]:
        """New content under a known name, in a folder that its course's other lectures have moved to."""
        for course_id in self._matched_courses[course.path]:
            if course.is_folder and self._roots[course_id] != course.path:
                yield from (x for x in self._by_course[course_id] if x.name == entry.lecture.source and x.is_gone)


def match_lectures(
    inputs: Sequence[CourseInputs], stored: Iterable[StoredLecture], roots: dict[str, Path]
) -> dict[int, StoredLecture]:
    """The stored lecture of each entry that has one, by the entry's `id()`. `roots` has the course paths, by id."""
    return _Matching(inputs, stored, roots).matches


def find_duplicates(
    stored: Iterable[StoredLecture], matched: Collection[StoredLecture]
) -> list[tuple[StoredLecture, StoredLecture]]:
    """Pairs of a redundant stored lecture and the lecture of this run that it duplicates.

    A lecture is redundant if it has the content of a `matched` one, and its input is gone or is the same file.
    """
    matched_ids = {lecture.id for lecture in matched}
    by_digest = {lecture.digest: lecture for lecture in matched}
    by_digest_and_path = {(lecture.digest, lecture.path): lecture for lecture in matched}
    others = (lecture for lecture in stored if lecture.id not in matched_ids and lecture.digest in by_digest)
    pairs = ((x, by_digest[x.digest] if x.is_gone else by_digest_and_path.get((x.digest, x.path))) for x in others)
    return [(redundant, kept) for redundant, kept in pairs if kept]
