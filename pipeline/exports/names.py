"""The suffixes of a lecture's outputs, and the names of a course's."""

import re
from collections.abc import Iterable

from pipeline.ledger import usual_name

REEL, AUDIO_COPY = ".summary.mp3", ".audio.mp3"
INDEX = ".lecsum-search"
COURSE_FILES = {"course.json": "json", "course.md": "md", "index.html": "html"}  # with their formats
_SUFFIX = re.compile(r"\.(chapters\.(txt|vtt)|(summary|audio)\.mp3|json|md|html|srt|vtt)$")


def suffix_of(name: str) -> str:
    """Such as ".chapters.txt", also for talk.mp4.chapters.lecsum.txt. Empty for what is no lecture's output."""
    return found[0] if (found := _SUFFIX.search(usual_name(name))) else ""


def stem_of(name: str) -> str:
    """The lecture's name in that of its output."""
    return usual_name(name).removesuffix(suffix_of(name))


def formats_of(names: Iterable[str]) -> set[str]:
    return {suffix.split(".")[1] for suffix in map(suffix_of, names) if suffix not in ("", REEL, AUDIO_COPY)}
