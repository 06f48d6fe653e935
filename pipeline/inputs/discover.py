"""Finding the lectures among the paths that a user names, and grouping them into courses."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from natsort import natsort_keygen, ns

from asr.documents.reader import CAPTION_SUFFIXES, DOCUMENT_SUFFIXES
from asr.errors import UsageError, cause
from asr.language import writing_in
from pipeline.progress import Outcome
from pipeline.storage.names import OUTPUT_LIKE_NAME, TEXT_OUTPUT_LIKE_SUFFIX, WORK_FOLDER

MEDIA_SUFFIXES = frozenset(
    f".{extension}"
    for extension in """3g2 3ga 3gp aac ac3 aif aifc aiff amr ape asf au avi awb caf divx dss dts dv eac3 f4a
    f4v flac flv gsm m2t m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg mpg mpga
    mts mxf nut oga ogg ogm ogv oma opus qt ra rm rmvb spx ts tta vob voc w64 wav wave
    weba webm wma wmv wtv wv""".split()
)
_BOILERPLATE_STEM = re.compile(
    r"(?i:read[ _-]?me([._-][a-z-]{2,5})?"
    r"|(licen[cs]e|copying)([._-](mit|apache|l?gpl|bsd|cc|lesser)[\w.-]*)?|cmakelists"
    r"|(md5|sha\d+)sums?)|requirements([_-](dev|tests?|docs?))?|robots"
)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "lost+found", "$RECYCLE.BIN", "System Volume Information")
_OUR_JSON_START = re.compile(rb'\s*\{\s*"(format":\s*\d+,\s*"(source|title)|settings":\s*\{"models)"')
_LANGUAGE_TAG_SUFFIX = re.compile(r"\.[a-z]{2,3}([-_]\w+)?$")  # as in talk.en or talk.zh-TW
_DOCUMENT_PREFERENCE = (*CAPTION_SUFFIXES, ".json", ".txt")  # for a recording that has several beside it
_HEAD_BYTES = 1 << 16  # how much of a file is read to tell its kind
_TS_PACKET_BYTES = 188  # each packet of an MPEG transport stream starts with the sync byte "G"
_MAX_REASONS_SHOWN = 3
_natural_key = natsort_keygen(alg=ns.IGNORECASE)


@dataclass(frozen=True)
class InputLecture:
    """An input file: a recording, captions, text or JSON."""

    source: str  # its name in the course
    path: Path
    captions: Path | None = None  # captions or a script that go with a recording

    @property
    def is_recording(self) -> bool:
        return self.path.suffix.lower() not in DOCUMENT_SUFFIXES


@dataclass(frozen=True)
class InputCourse:
    """The lectures of one input folder, or the files that were named directly."""

    title: str
    folder: str  # under the output folder; empty for a single course
    lectures: list[InputLecture]
    path: Path  # its folder, or the common parent of files that were named directly
    is_folder: bool  # False for files that were named directly

    def name(self, name_in_course: str) -> str:
        """The name of one of this course's files, relative to the output folder."""
        return f"{self.folder}/{name_in_course}".lstrip("/")


def natural_order(name: str) -> Any:
    """A sort key that puts 2 before 10, in any language's numerals, and "talk" before "talk 2"."""
    stem, dot, _ = name.rpartition(".")
    return [
        _natural_key(writing_in(part).numerals_as_digits(part)) for part in (stem if dot else name).split("/")
    ], name


def printable_name(name: str) -> str:
    """Replace the bytes of a file name that aren't valid UTF-8 by backslash escapes."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def absolute(path: Path) -> Path:
    """Make a path absolute and normalize it, without resolving symbolic links, so that they keep their names."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def name_under(root: Path, path: Path) -> str:
    """The path relative to `root`. If `root` is the top of the file system, only the file's folder and name."""
    parts = path.relative_to(root).parts
    return "/".join(parts[-2:] if root == root.parent else parts)


def _read_head(path: Path) -> bytes | None:
    """The start of a file; None if it can't be read."""
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return None


def _reason_to_skip(path: Path) -> str | None:
    """The reason to skip a file that was found in a folder; None if it looks like a lecture.

    A file that can't be opened counts as a lecture, so that its error is reported.
    """
    suffix = path.suffix.lower()
    if path.name.startswith((".", "~$")):
        return "a hidden or temporary file"
    if suffix not in MEDIA_SUFFIXES and suffix not in DOCUMENT_SUFFIXES:
        return "not a recording, captions or text, by its extension"
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113 (pathlib's raise without permission)
        return "not an ordinary file"
    if suffix == ".txt" and _BOILERPLATE_STEM.fullmatch(path.stem):
        return "named like a README, a licence or a program's file; name it directly to use it"
    if suffix not in (".ts", ".json") or (head := _read_head(path)) is None:
        return None
    if suffix == ".ts":
        sync_bytes = head[::_TS_PACKET_BYTES]
        return None if sync_bytes.startswith(b"GGG") else "not an MPEG transport stream"
    ascii_head = head.replace(b"\0", b"")  # in case it is UTF-16
    return None if b'"sentences"' in ascii_head else 'JSON without "sentences"'


def _implied_input_name(path: Path) -> str | None:
    """If the file is named like one of our outputs, the name of its input: talk.mp4 for talk.mp4.srt."""
    if not (match := OUTPUT_LIKE_NAME.fullmatch(path.name)):
        return None
    input_suffix = match["input_suffix"].lower()
    names_an_input = input_suffix in MEDIA_SUFFIXES or input_suffix in DOCUMENT_SUFFIXES
    return match["input"] if names_an_input and (match["kind"] or path.suffix in DOCUMENT_SUFFIXES) else None


def _is_output(path: Path, in_notes: bool) -> bool:
    """Whether the file looks like lecsum's output for another notes folder. `in_notes` says that it lies in one."""
    if _implied_input_name(path) and (in_notes or path.suffix not in DOCUMENT_SUFFIXES):
        return True
    stem = TEXT_OUTPUT_LIKE_SUFFIX.sub("", path.name)
    return in_notes and stem != path.name and _is_our_json(path.with_name(stem + ".json"))


def _is_our_json(path: Path) -> bool:
    """Whether the file starts like lecsum's JSON for a lecture, a course or a study."""
    return bool(_OUR_JSON_START.match(_read_head(path) or b""))


def _holds_notes(folder: Path) -> bool:
    """Whether this is a notes folder, judged by its work folder or, in a copy without hidden files, by its report."""
    report = _read_head(folder / "report.csv") or b""
    has_work = any(os.path.isdir(folder / WORK_FOLDER / name) for name in ("catalog", "rankings"))  # noqa: PTH112
    return has_work or report.startswith("input,status,note".encode("utf-8-sig"))


class _FolderWalk:
    """Finds the files under folders that look like lectures. `passed_over` collects the others, with the reasons."""

    def __init__(self, is_ours: Callable[[Path], bool]) -> None:
        self._is_ours = is_ours
        self.passed_over: list[Outcome] = []

    def skip(self, path: Path, reason: str) -> None:
        self.passed_over.append(Outcome(path, "skipped", reason))

    def inputs(self, root: Path) -> list[Path]:
        """The lecture files under a named folder. If it holds only notes, those are the inputs."""
        if _holds_notes(root) and not self._is_ours(root / "report.csv"):
            trial = _FolderWalk(self._is_ours)
            if files := list(trial.files(root, set(), in_notes=True)):
                self.passed_over += trial.passed_over
                return files
        return list(self.files(root, set()))

    def files(self, root: Path, visited: set[Path], in_notes: bool = False) -> Iterator[Path]:
        """Yield the lecture files under `root`, recursively. `visited` has the resolved folders read so far."""
        try:
            visited.add(root.resolve())
            entries = [(path, os.path.isdir(path)) for path in sorted(root.iterdir())]  # noqa: PTH112
        except OSError as error:
            self.passed_over.append(Outcome(root, "failed", f"this folder can't be read: {cause(error)}"))
            return
        for path, is_folder in entries:
            if path.name == WORK_FOLDER or (not is_folder and self._is_ours(path)):
                continue
            if not is_folder:
                is_course_file = path.name == "course.json" and _is_our_json(path)
                if is_course_file or _is_output(path, in_notes):
                    self.skip(path, "lecsum's own output")
                elif reason := _reason_to_skip(path):
                    self.skip(path, reason)
                else:
                    yield path
            elif path.name.startswith(".") or path.name in _SYSTEM_FOLDERS:
                self.skip(path, "a hidden or system folder")
            elif path.resolve() in visited:
                self.skip(path, "a link to a folder that is read already")
            else:
                yield from self.files(path, visited, in_notes or _holds_notes(path))


def _lectures(paths: Sequence[Path], root: Path, skip: Callable[[Path, str], None]) -> list[InputLecture]:
    """One lecture for each recording, with the captions of the same name, and one for each remaining document."""
    recordings = [path for path in paths if path.suffix.lower() not in DOCUMENT_SUFFIXES]
    recording_stems = {path.with_name(name) for path in recordings for name in (path.stem, path.name)}
    all_paths = set(paths)
    documents = sorted(all_paths - set(recordings), key=lambda p: (_DOCUMENT_PREFERENCE.index(p.suffix.lower()), p))
    companions: dict[Path, list[Path]] = defaultdict(list)  # by a recording's path, with or without its suffix
    standalone = []
    for path in documents:
        stems = path.with_suffix(""), path.with_name(_LANGUAGE_TAG_SUFFIX.sub("", path.stem))
        input_path = path.with_name(_implied_input_name(path) or path.name)
        # For a file named like an output, its input or the JSON of the same notes is read instead.
        better_sources = {input_path, input_path.with_name(input_path.name + ".json")} - {path}
        if stem := next((stem for stem in stems if stem in recording_stems), None):
            companions[stem].append(path)
            skip(path, "captions or a script of the recording beside it; --captions uses them")
        elif input_path == path or not better_sources & all_paths:
            standalone.append(path)
        else:
            skip(path, "another format of notes that are here too")
    captions = {path: next(iter(companions[path.with_suffix("")] + companions[path]), None) for path in recordings}
    lectures = [
        InputLecture(printable_name(name_under(root, path)), path, captions.get(path))
        for path in recordings + standalone
    ]
    return sorted(lectures, key=lambda lecture: natural_order(lecture.source))


class _CourseGroup(NamedTuple):
    """The files that will form one `InputCourse`."""

    root: Path
    files: list[Path]
    is_folder: bool


def find_courses(
    inputs: Sequence[Path], subfolders: bool, is_ours: Callable[[Path], bool]
) -> tuple[list[InputCourse], list[Outcome]]:
    """Return the courses, and the files that are passed over or can't be reached.

    Each folder is a course, or with `subfolders` each folder in it; files named directly form one more.
    `is_ours` tells the outputs in this run's notes folder, which a folder's walk leaves out without a report.
    """
    paths = list(dict.fromkeys(map(absolute, inputs)))
    folders = list(filter(os.path.isdir, paths))
    walk = _FolderWalk(is_ours)
    groups: list[_CourseGroup] = []
    seen: set[Path] = set()  # inputs may overlap
    for folder in folders:
        by_root: dict[Path, list[Path]] = defaultdict(list)
        for file in (file for file in walk.inputs(folder) if file not in seen):
            seen.add(file)
            parts = file.relative_to(folder).parts
            by_root[folder / parts[0] if subfolders and len(parts) > 1 else folder].append(file)
        # The added dot keeps `natural_order` from taking the end of a folder's name for an extension.
        roots = sorted(by_root, key=lambda root: natural_order(root.name + "."))
        groups += [_CourseGroup(root, by_root[root], is_folder=True) for root in roots]
    if files := [path for path in paths if path not in folders and path not in seen]:
        common_parent = Path(os.path.commonpath([file.parent for file in files]))
        groups.append(_CourseGroup(common_parent, files, is_folder=False))
    courses = []
    taken_names = set()
    for root, files, is_folder in groups:
        title = folder_name = printable_name(root.name) or "course"
        for number in range(2, len(groups) + 2):
            if folder_name.casefold() in taken_names:
                folder_name = f"{title}-{number}"
        taken_names.add(folder_name.casefold())
        lectures = _lectures(files, root, walk.skip)
        courses.append(InputCourse(title, folder_name if len(groups) > 1 else "", lectures, root, is_folder))
    return courses, walk.passed_over


def nothing_found(inputs: Sequence[Path], passed_over: Sequence[Outcome]) -> UsageError:
    """The error for inputs that hold no lecture, with the reasons why the first few files were passed over."""
    reasons = "".join(f"; {outcome.input.name}: {outcome.note}" for outcome in passed_over[:_MAX_REASONS_SHOWN])
    return UsageError(f"no recordings, captions or transcripts in {', '.join(map(str, inputs))}{reasons}")


def require_inputs(inputs: Sequence[Path]) -> None:
    """Raise `UsageError` unless at least one of the inputs exists."""
    if not inputs:
        raise UsageError("name at least one recording, caption file or folder")
    if not any(path.exists() for path in inputs):
        raise UsageError(f"{', '.join(map(str, inputs))}: no such file or folder")
