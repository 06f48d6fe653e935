"""Reading back the exports that people edit."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asr.documents.cues import VOICE, plain, stamp_seconds, timed_cues, unescaped
from asr.documents.textfile import REPLACEMENT_CHARACTER, decode_text
from asr.errors import InputError
from asr.text import join
from asr.transcript import Seconds, Transcript

EDITABLE = (".json", ".srt", ".vtt", ".chapters.txt", ".chapters.vtt")
_CHAPTER_LINE = re.compile(
    r"[-*•\s]*[(\[]?(?:(\d+)[:：])?(\d+)[:：](\d\d)(?:[.,]\d+)?(?!\d)[)\]]?(?:\s*[-–—:|]\s)?\s*(.*)"
)
_BROKEN_TIMING = re.compile(r"\d:\d+\S*\s*[-–—=]+>|[-–—=]+>\s*\d+:\d|^\d+:\d\d:\d\d\S*\W+\d+:\d\d:\d\d")


class Segment(NamedTuple):
    """A cue of a caption file, or a sentence of the JSON."""

    text: str
    start: Seconds | None
    end: Seconds | None
    speaker: str | None
    spelled: str = ""  # in JSON, what its words spell


class ListedChapter(NamedTuple):
    title: str
    start: Seconds | None
    sentence: int | None = None  # in JSON


@dataclass(frozen=True)
class Export:
    """What an export says. None stands for what its format doesn't hold."""

    segments: Sequence[Segment] | None = None
    chapters: Sequence[ListedChapter] | None = None
    is_captions: bool = False


def _cues(text: str) -> list[Segment]:
    segments = []
    for cue in timed_cues(text):
        if broken := next(filter(_BROKEN_TIMING.search, cue.lines), None):
            raise InputError(f'"{broken}" is not a time line such as 00:00:01,000 --> 00:00:04,000')
        voice = VOICE.search(" ".join(cue.lines))
        said = join(filter(None, (unescaped(plain(VOICE.sub("", line))) for line in cue.lines)))
        segments.append(Segment(said, cue.start, cue.end, unescaped(voice[1]).strip() or None if voice else None))
    return segments


def _chapter_list(text: str) -> list[ListedChapter]:
    chapters = []
    for number, line in enumerate(text.splitlines(), 1):
        if found := _CHAPTER_LINE.fullmatch(line.strip()):
            chapters.append(ListedChapter(found[4], stamp_seconds(found[1], found[2], found[3], None)))
        elif line.strip() and (chapters or re.match(r"\s*\d", line)):  # a heading may stand above the list
            raise InputError(f"line {number} doesn't start with a time such as 12:30")
    return chapters


def _notes(text: str) -> Export:
    try:
        data = json.loads(text)
        sentences = Transcript.from_json(data).sentences
        chapters = [
            ListedChapter(str(c.get("title") or ""), None if c.get("start") is None else float(c["start"]), first)
            for c in data.get("chapters", ())
            for first in [None if c.get("first_sentence") is None else int(c["first_sentence"])]
        ]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"not valid notes: {error}") from None
    segments = [Segment(s.text, s.start, s.end, s.speaker, join(word.text for word in s.words)) for s in sentences]
    return Export(segments, chapters if "chapters" in data else None)


def read_export(content: bytes, suffix: str) -> Export:
    """`suffix` is one of `EDITABLE`."""
    if not (text := decode_text(content).replace(REPLACEMENT_CHARACTER, "")).strip():
        raise InputError("the file is empty")
    match suffix:
        case ".json":
            return _notes(text)
        case ".chapters.txt":
            return Export(chapters=_chapter_list(text))
        case ".chapters.vtt":
            return Export(chapters=[ListedChapter(cue.text, cue.start) for cue in _cues(text)])
    return Export(_cues(text), is_captions=True)
