"""The suffixes of a lecture's outputs, and the names of a course's."""

import itertools
import re
from collections.abc import Iterable, Iterator

WORK_FOLDER = ".lecsum"
REEL = ".summary.mp3"  # the summary's sentences, cut from the recording
AUDIO_COPY = ".audio.mp3"  # for the page of a recording that browsers can't play
FLASHCARDS = ".anki.apkg"
SEARCH_INDEX = ".lecsum-search"
COURSE_FILES = ("course.json", "course.md", "index.html", SEARCH_INDEX)
_ALTERNATIVE = re.compile(r"\.lecsum(?:[2-9]|[1-9]\d+)?(?=\.\w+$)")
_OUTPUT_SUFFIX = re.compile(r"\.(chapters\.(txt|vtt)|(summary|audio)\.mp3|anki\.apkg|json|md|html|srt|vtt)$")

# For recognizing outputs among the inputs, where there is no record of them. These accept more than lecsum writes:
# any number after ".lecsum", and more extensions, such as that of talk.mp4.txt.
_ANY_ALTERNATIVE = r"(\.lecsum\d*)?"
OUTPUT_LIKE_NAME = re.compile(
    rf"(?P<input>.+?(?P<input_suffix>\.\w+))(?P<kind>\.chapters|\.summary|\.audio|\.anki)?{_ANY_ALTERNATIVE}\.\w+"
)
TEXT_OUTPUT_LIKE_SUFFIX = re.compile(rf"(\.chapters)?{_ANY_ALTERNATIVE}\.(json|srt|vtt|txt)$")


def alternatives(name: str) -> Iterator[str]:
    """The names that an output may take, in order of preference: talk.md, talk.lecsum.md, talk.lecsum2.md..."""
    stem, _, extension = name.rpartition(".")
    numbered = (f"{stem}.lecsum{number}.{extension}" for number in itertools.count(2))
    return itertools.chain([name, f"{stem}.lecsum.{extension}"], numbered)


def usual_name(name: str) -> str:
    """The first of an output's `alternatives`: talk.md for talk.lecsum2.md."""
    return _ALTERNATIVE.sub("", name)


def suffix_of(name: str) -> str:
    """An output's suffix, such as ".chapters.txt" for talk.mp4.chapters.lecsum.txt; empty if it has no known one."""
    return match[0] if (match := _OUTPUT_SUFFIX.search(usual_name(name))) else ""


def stem_of(name: str) -> str:
    """The name of the lecture that an output belongs to: talk.mp4 for talk.mp4.lecsum.srt."""
    return usual_name(name).removesuffix(suffix_of(name))


def formats_of(names: Iterable[str]) -> set[str]:
    """The formats of these outputs, such as "json" or "chapters". Audio doesn't count."""
    return {suffix.split(".")[1] for suffix in map(suffix_of, names) if suffix not in ("", REEL, AUDIO_COPY)}
