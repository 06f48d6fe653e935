"""From the paths that a user names to courses of lectures."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from natsort import natsort_keygen, ns

from asr.documents.reader import CAPTIONS, DOCUMENTS
from asr.errors import UsageError, cause
from asr.language import writing_in
from pipeline.progress import Outcome
from pipeline.storage.names import WORK_FOLDER

MEDIA = frozenset(
    f".{extension}"
    for extension in """3g2 3ga 3gp aac ac3 aif aifc aiff amr ape asf au avi awb caf divx dss dts dv eac3 f4a
    f4v flac flv gsm m2t m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg mpg mpga
    mts mxf nut oga ogg ogm ogv oma opus qt ra rm rmvb spx ts tta vob voc w64 wav wave
    weba webm wma wmv wtv wv""".split()
)
_BOILERPLATE = re.compile(
    r"(?i:read[ _-]?me([._-][a-z-]{2,5})?"
    r"|(licen[cs]e|copying)([._-](mit|apache|l?gpl|bsd|cc|lesser)[\w.-]*)?|cmakelists"
    r"|(md5|sha\d+)sums?)|requirements([_-](dev|tests?|docs?))?|robots"
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information")
_OUR_JSON = re.compile(rb'\s*\{\s*"(format":\s*\d+,\s*"(source|title)|settings":\s*\{"models)"')
OURS = "lecsum's own output"
_natural = natsort_keygen(alg=ns.IGNORECASE)


@dataclass(frozen=True)
class Lecture:
    source: str  # its name in the course
    path: Path
    captions: Path | None = None  # captions or a script that go with a recording

    @property
    def is_recording(self) -> bool:
        return self.path.suffix.lower() not in DOCUMENTS


@dataclass(frozen=True)
class Course:
    title: str
    folder: str  # under the output folder; empty for a single course
    lectures: list[Lecture]
    path: Path  # its folder, or the common parent of files that were named directly
    is_folder: bool

    def name(self, own: str) -> str:
        """A file of this course, under the output folder."""
        return f"{self.folder}/{own}".lstrip("/")


def natural_order(name: str) -> Any:
    """A sort key that puts 2 before 10, in any language's numerals, and "talk" before "talk 2"."""
    stem, dot, _ = name.rpartition(".")
    return [_natural(writing_in(part).numerals_as_digits(part)) for part in (stem if dot else name).split("/")], name


def printable_name(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def absolute(path: Path) -> Path:
    """Without resolving links, which so keep their names."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def name_under(root: Path, path: Path) -> str:
    """Files whose only common folder is the top of the disk are named by their own folder, not by their whole path."""
    parts = path.relative_to(root).parts
    return "/".join(parts[-2:] if root == root.parent else parts)


def _head(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(1 << 16)
    except OSError:
        return None


def _why_no_lecture(path: Path) -> str | None:
    """For a file found in a folder. One that can't be opened counts as a lecture, and so gets its error."""
    suffix = path.suffix.lower()
    if path.name.startswith((".", "~$")):
        return "a hidden or temporary file"
    if suffix not in MEDIA and suffix not in DOCUMENTS:
        return "not a recording, captions or text, by its extension"
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (pathlib's raise without permission)
        return "not an ordinary file"
    if suffix == ".txt" and _BOILERPLATE.fullmatch(path.stem):
        return "named like a README, a licence or a program's file; name it directly to use it"
    if suffix not in (".ts", ".json") or (head := _head(path)) is None:
        return None
    if suffix == ".ts":
        return None if head[:377:188] == b"GGG" else "not an MPEG transport stream"
    return None if b'"sentences"' in head.replace(b"\0", b"") else 'JSON without "sentences"'


def _made_from(path: Path) -> str | None:
    """For a name like those of our outputs, such as talk.mp4.srt, the input's name."""
    made = re.fullmatch(r"(.+?(\.\w+))(\.chapters|\.summary|\.audio)?(\.lecsum\d*)?\.\w+", path.name)
    known = made and (made[2].lower() in MEDIA or made[2].lower() in DOCUMENTS)
    return made[1] if made and known and (made[3] or path.suffix in DOCUMENTS) else None


def _is_output(path: Path, in_notes: bool) -> bool:
    """Whether lecsum wrote this file, for another folder of notes than this run's."""
    if _made_from(path) and (in_notes or path.suffix not in DOCUMENTS):
        return True
    stem = re.sub(r"(\.chapters)?(\.lecsum\d*)?\.(json|srt|vtt|txt)$", "", path.name)
    return in_notes and stem != path.name and bool(_OUR_JSON.match(_head(path.with_name(stem + ".json")) or b""))


def _holds_notes(folder: Path) -> bool:
    report = _head(folder / "report.csv") or b""  # it is still there in a copy made without hidden files
    has_work = any(os.path.isdir(folder / WORK_FOLDER / name) for name in ("catalog", "rankings"))  # noqa: PTH112
    return has_work or report.startswith("input,status,note".encode("utf-8-sig"))


class _Walk:
    """The files under a folder that look like lectures. `passed_over` collects the others, each with its reason."""

    def __init__(self, ours: Callable[[Path], bool]) -> None:
        self._ours = ours
        self.passed_over: list[Outcome] = []

    def skip(self, path: Path, reason: str) -> None:
        self.passed_over.append(Outcome(path, "skipped", reason))

    def inputs(self, root: Path) -> list[Path]:
        """Notes count as inputs only where the named folder holds nothing else."""
        if _holds_notes(root) and not self._ours(root / "report.csv"):
            others = _Walk(self._ours)
            if files := list(others.files(root, set(), in_notes=True)):
                self.passed_over += others.passed_over
                return files
        return list(self.files(root, set()))

    def files(self, root: Path, seen: set[Path], in_notes: bool = False) -> Iterator[Path]:
        try:
            seen.add(root.resolve())
            entries = [(path, os.path.isdir(path)) for path in sorted(root.iterdir())]  # noqa: PTH112
        except OSError as error:
            self.passed_over.append(Outcome(root, "failed", f"this folder can't be read: {cause(error)}"))
            return
        for path, is_folder in entries:
            if path.name == WORK_FOLDER or (not is_folder and self._ours(path)):
                continue
            if not is_folder:
                is_course_file = path.name == "course.json" and _OUR_JSON.match(_head(path) or b"")
                if reason := OURS if is_course_file or _is_output(path, in_notes) else _why_no_lecture(path):
                    self.skip(path, reason)
                else:
                    yield path
            elif path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
                self.skip(path, "a hidden or system folder")
            elif path.resolve() in seen:
                self.skip(path, "a link to a folder that is read already")
            else:
                yield from self.files(path, seen, in_notes or _holds_notes(path))


def _lectures(paths: Sequence[Path], root: Path, skip: Callable[[Path, str], None]) -> list[Lecture]:
    """One lecture for each recording, with the captions of the same name, and one for each remaining document."""
    recordings = [path for path in paths if path.suffix.lower() not in DOCUMENTS]
    named = {p.with_name(name) for p in recordings for name in (p.stem, p.name)}
    companions: dict[Path, list[Path]] = defaultdict(list)
    given, alone = set(paths), []
    for path in sorted(
        given - set(recordings), key=lambda p: ((*CAPTIONS, ".json", ".txt").index(p.suffix.lower()), p)
    ):
        stems = path.with_suffix(""), path.with_name(re.sub(r"\.[a-z]{2,3}([-_]\w+)?$", "", path.stem))
        origin = path.with_name(_made_from(path) or path.name)
        if stem := next((stem for stem in stems if stem in named), None):
            companions[stem].append(path)
            skip(path, "captions or a script of the recording beside it; --captions uses them")
        elif origin == path or not {origin, origin.with_name(origin.name + ".json")} & given - {path}:
            alone.append(path)
        else:
            skip(path, "another format of notes that are here too")
    captions = {p: next(iter(companions[p.with_suffix("")] + companions[p]), None) for p in recordings}
    lectures = [Lecture(printable_name(name_under(root, p)), p, captions.get(p)) for p in recordings + alone]
    return sorted(lectures, key=lambda lecture: natural_order(lecture.source))


def find_courses(
    inputs: Sequence[Path], subfolders: bool, ours: Callable[[Path], bool]
) -> tuple[list[Course], list[Outcome]]:
    """The courses, and the files that are passed over or can't be reached.

    Each folder is a course, or with `subfolders` each folder in it; files named directly form one more.
    """
    found: list[tuple[Path, list[Path], bool]] = []
    paths, walk = list(dict.fromkeys(map(absolute, inputs))), _Walk(ours)
    seen: set[Path] = set()  # inputs may overlap
    for folder in (folders := list(filter(os.path.isdir, paths))):
        groups: dict[Path, list[Path]] = defaultdict(list)
        for file in (file for file in walk.inputs(folder) if file not in seen):
            seen.add(file)
            parts = file.relative_to(folder).parts
            groups[folder / parts[0] if subfolders and len(parts) > 1 else folder].append(file)
        found += [
            (root, groups[root], True) for root in sorted(groups, key=lambda root: natural_order(root.name + "."))
        ]
    if files := [path for path in paths if path not in folders and path not in seen]:
        found.append((Path(os.path.commonpath([file.parent for file in files])), files, False))
    courses, taken = [], set()
    for root, files, is_folder in found:
        title = folder_name = printable_name(root.name) or "course"
        for number in range(2, len(found) + 2):
            if folder_name.casefold() in taken:
                folder_name = f"{title}-{number}"
        taken.add(folder_name.casefold())
        lectures = _lectures(files, root, walk.skip)
        courses.append(Course(title, folder_name if len(found) > 1 else "", lectures, root, is_folder))
    return courses, walk.passed_over


def nothing_found(inputs: Sequence[Path], passed_over: Sequence[Outcome]) -> UsageError:
    reasons = "".join(f"; {outcome.input.name}: {outcome.note}" for outcome in passed_over[:3])
    return UsageError(f"no recordings, captions or transcripts in {', '.join(map(str, inputs))}{reasons}")
