"""From the paths that a user names to courses of lectures."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from natsort import natsort_keygen, ns

from asr.documents import CAPTIONS, DOCUMENTS
from asr.transcript import UsageError

WORK = ".lecsum"
MEDIA = frozenset(
    f".{extension}"
    for extension in """3g2 3ga 3gp aac ac3 aif aifc aiff amr ape asf au avi awb caf divx dss dts dv eac3 f4a
    f4v flac flv gsm m2t m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg mpg mpga
    mts mxf nut oga ogg ogm ogv oma opus qt ra rm rmvb spx ts tta vob voc w64 wav wave
    weba webm wma wmv wtv wv""".split()
)
_BOILERPLATE = re.compile(
    r"(readme|licen[cs]e|copying|requirements|cmakelists|robots|(md5|sha\d+)sums?)\b", re.IGNORECASE
)
_DIGITS = dict(zip("零〇一二两兩三四五六七八九", (0, 0, 1, 2, 2, 2, 3, 4, 5, 6, 7, 8, 9)))
_POWERS = {"十": 10, "百": 100, "千": 1000}
_NUMERAL = re.compile(f"[{''.join(_DIGITS)}十百千]+")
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

    def name(self, own: str) -> str:
        """A file of this course, under the output folder."""
        return f"{self.folder}/{own}".lstrip("/")


def _arabic(numeral: re.Match[str]) -> str:
    total = digits = 0
    for character in numeral.group():
        if character in _POWERS:
            total, digits = total + (digits or 1) * _POWERS[character], 0
        else:
            digits = 10 * digits + _DIGITS[character]
    return str(total + digits)


def natural_order(name: str) -> Any:
    """2 before 10, 第五講 before 第十講, and "talk" before "talk 2"."""
    stem, dot, _ = name.rpartition(".")
    return [_natural(_NUMERAL.sub(_arabic, part)) for part in (stem if dot else name).split("/")], name


def _printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _is_input(path: Path) -> bool:
    """Whether a file found in a folder looks like a lecture. One that can't be opened does, and so gets its error."""
    suffix = path.suffix.lower()
    if (suffix not in MEDIA and suffix not in DOCUMENTS) or path.name.startswith((".", "~$")):
        return False
    if (path.exists() and not path.is_file()) or (suffix == ".txt" and _BOILERPLATE.match(path.name)):
        return False
    if suffix not in (".ts", ".json"):
        return True
    try:
        with path.open("rb") as file:
            head = file.read(1 << 16)
    except OSError:
        return True
    return head[:377:188] == b"GGG" if suffix == ".ts" else b'"sentences"' in head.replace(b"\0", b"")


def _made_from(path: Path) -> str | None:
    """For a name like those of our outputs, such as talk.mp4.srt, the input's name."""
    made = re.fullmatch(r"(.+?(\.\w+))(\.chapters|\.summary|\.audio)?(\.lecsum\d*)?\.\w+", path.name)
    known = made and (made[2].lower() in MEDIA or made[2].lower() in DOCUMENTS)
    return made[1] if made and known and (made[3] or path.suffix in DOCUMENTS) else None


def _walk(root: Path, ours: Callable[[Path], bool], seen: set[Path], in_notes: bool = False) -> Iterator[Path]:
    seen.add(root.resolve())
    try:
        entries = sorted(root.iterdir())
    except OSError:
        yield root  # it fails as an input, with the cause
        return
    for path in entries:
        if not path.is_dir():
            derived = _made_from(path) and (in_notes or path.suffix not in DOCUMENTS)
            if not derived and not ours(path) and _is_input(path):
                yield path
        elif not path.name.startswith(".") and path.name not in ("__MACOSX", "@eaDir") and path.resolve() not in seen:
            yield from _walk(path, ours, seen, in_notes or (path / WORK).is_dir())


def _lectures(paths: Sequence[Path], root: Path) -> list[Lecture]:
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
        elif origin == path or not {origin, origin.with_name(origin.name + ".json")} & given - {path}:
            alone.append(path)  # else it is another format of notes that are here too
    captions = {p: next(iter(companions[p.with_suffix("")] + companions[p]), None) for p in recordings}
    lectures = [Lecture(_printable(p.relative_to(root).as_posix()), p, captions.get(p)) for p in recordings + alone]
    return sorted(lectures, key=lambda lecture: natural_order(lecture.source))


def find_courses(inputs: Sequence[Path], subfolders: bool, ours: Callable[[Path], bool]) -> list[Course]:
    """Each folder is a course, or with `subfolders` each folder in it; files named directly form one more."""
    found: list[tuple[Path, list[Path]]] = []
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in inputs))  # noqa: PTH100 (links keep their names)
    for folder in filter(Path.is_dir, paths):
        groups: dict[Path, list[Path]] = defaultdict(list)
        for file in _walk(folder, ours, set()):
            parts = file.relative_to(folder).parts
            groups[folder / parts[0] if subfolders and len(parts) > 1 else folder].append(file)
        found += sorted(groups.items(), key=lambda group: natural_order(group[0].name + "."))
    if files := [path for path in paths if not path.is_dir()]:
        found.append((Path(os.path.commonpath([file.parent for file in files])), files))
    if not found:
        raise UsageError(f"no recordings, captions or transcripts in {', '.join(map(str, inputs))}")
    courses, taken = [], set()
    for root, files in found:
        title = folder_name = _printable(root.name) or "course"
        for number in range(2, len(found) + 2):
            if folder_name.casefold() in taken:
                folder_name = f"{title}-{number}"
        taken.add(folder_name.casefold())
        courses.append(Course(title, folder_name if subfolders or len(found) > 1 else "", _lectures(files, root)))
    return courses
