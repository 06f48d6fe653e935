"""The suffixes of a lecture's outputs, and the names of a course's."""

import itertools
import re
from collections.abc import Iterable, Iterator

REEL, AUDIO_COPY = ".summary.mp3", ".audio.mp3"
SEARCH_INDEX = ".lecsum-search"
COURSE_FILES = ("course.json", "course.md", "index.html", SEARCH_INDEX)
_ALTERNATIVE = re.compile(r"\.lecsum(?:[2-9]|[1-9]\d+)?(?=\.\w+$)")
_OUTPUT_SUFFIX = re.compile(r"\.(chapters\.(txt|vtt)|(summary|audio)\.mp3|json|md|html|srt|vtt)$")


def alternatives(name: str) -> Iterator[str]:
    """talk.md, then talk.lecsum.md, talk.lecsum2.md..."""
    stem, _, extension = name.rpartition(".")
    return itertools.chain(
        [name], (f"{stem}.lecsum{number or ''}.{extension}" for number in itertools.chain([0], itertools.count(2)))
    )


def usual_name(name: str) -> str:
    """talk.md, for any of its `alternatives`."""
    return _ALTERNATIVE.sub("", name)


def suffix_of(name: str) -> str:
    """Such as ".chapters.txt", also for talk.mp4.chapters.lecsum.txt. Empty for what is no lecture's output."""
    return found[0] if (found := _OUTPUT_SUFFIX.search(usual_name(name))) else ""


def stem_of(name: str) -> str:
    """The lecture's name in that of its output."""
    return usual_name(name).removesuffix(suffix_of(name))


def formats_of(names: Iterable[str]) -> set[str]:
    return {suffix.split(".")[1] for suffix in map(suffix_of, names) if suffix not in ("", REEL, AUDIO_COPY)}


WORK_FOLDER = ".lecsum"
