"""Parsing the output files that users may edit: captions, chapter lists and the JSON notes."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asr.documents.cues import VOICE_TAG, srt_or_vtt_cues, stamp_seconds, strip_markup, unescaped
from asr.documents.textfile import REPLACEMENT_CHARACTER, decode_text
from asr.errors import InputError
from asr.text import join
from asr.transcript import Seconds, Transcript

EDITABLE = (".json", ".srt", ".vtt", ".chapters.txt", ".chapters.vtt")
# A line such as "1:02:30 Title" or "- (2:30) Title". The groups are hours, minutes, seconds and the title.
_CHAPTER_LINE = re.compile(
    r"[-*•\s]*[(\[]?(?:(\d+)[:：])?(\d+)[:：](\d\d)(?:[.,]\d+)?(?!\d)[)\]]?(?:\s*[-–—:|]\s)?\s*(.*)"
)
# A mistyped timing line, which the caption parser has taken for a cue's text.
_BROKEN_TIMING = re.compile(r"\d:\d+\S*\s*[-–—=]+>|[-–—=]+>\s*\d+:\d|^\d+:\d\d:\d\d\S*\W+\d+:\d\d:\d\d")


class Segment(NamedTuple):
    """A cue of a caption file, or a sentence of the JSON."""

    text: str
    start: Seconds | None
    end: Seconds | None
    speaker: str | None
    joined_words: str = ""  # in JSON, the text of its `words`, which the user may edit apart from `text`


class ListedChapter(NamedTuple):
    """A chapter as an output file gives it."""

    title: str
    start: Seconds | None
    sentence: int | None = None  # in JSON, the index of its first sentence


@dataclass(frozen=True)
class Export:
    """The editable content of an output file. A field is None if the file doesn't hold it."""

    segments: Sequence[Segment] | None = None
    chapters: Sequence[ListedChapter] | None = None
    is_captions: bool = False


def _parse_captions(text: str) -> list[Segment]:
    segments = []
    for cue in srt_or_vtt_cues(text):
        if broken := next(filter(_BROKEN_TIMING.search, cue.lines), None):
            raise InputError(f'"{broken}" is not a time line such as 00:00:01,000 --> 00:00:04,000')
        voice = VOICE_TAG.search(" ".join(cue.lines))
        speaker = unescaped(voice[1]).strip() if voice else ""
        cue_text = join(filter(None, (unescaped(strip_markup(VOICE_TAG.sub("", line))) for line in cue.lines)))
        segments.append(Segment(cue_text, cue.start, cue.end, speaker or None))
    return segments


def _parse_chapter_list(text: str) -> list[ListedChapter]:
    chapters = []
    for number, line in enumerate(text.splitlines(), 1):
        if match := _CHAPTER_LINE.fullmatch(line.strip()):
            hours, minutes, seconds, title = match.groups()
            chapters.append(ListedChapter(title, stamp_seconds(hours, minutes, seconds, None)))
        elif line.strip() and (chapters or re.match(r"\s*\d", line)):  # a heading above the list is allowed
            raise InputError(f"line {number} doesn't start with a time such as 12:30")
    return chapters


def _parse_notes(text: str) -> Export:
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
    """Parse an output file whose `suffix` is one of `EDITABLE`. Raises InputError if it is empty or malformed."""
    if not (text := decode_text(content).replace(REPLACEMENT_CHARACTER, "")).strip():
        raise InputError("the file is empty")
    match suffix:
        case ".json":
            return _parse_notes(text)
        case ".chapters.txt":
            return Export(chapters=_parse_chapter_list(text))
        case ".chapters.vtt":
            return Export(chapters=[ListedChapter(cue.text, cue.start) for cue in _parse_captions(text)])
    return Export(_parse_captions(text), is_captions=True)
