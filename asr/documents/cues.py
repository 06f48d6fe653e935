"""Parsing caption files: their cues, and the markup inside the cues."""

import html
import re
from html.entities import html5
from itertools import pairwise
from typing import NamedTuple

from asr.errors import InputError
from asr.language import CHARACTERS_BY_WRITING, DEFAULT_WRITING, writing_in
from asr.transcript import Seconds

MIN_BILINGUAL_CUES = 4  # a file with fewer is never treated as bilingual
_TIMESTAMP = r"(?:(\d+):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
TIMING_LINE = re.compile(rf"^[ \t]*{_TIMESTAMP}[ \t]*-+>[ \t]*{_TIMESTAMP}.*$", re.MULTILINE)
INNER_STAMP = re.compile(rf"<{_TIMESTAMP}>")  # WebVTT's timestamp inside a cue
VOICE_TAG = re.compile(r"<v(?:\.[^\s>]+)?[ \t]+([^>]*)>")  # WebVTT's <v Name> tag; captures the speaker's name
# Ruby annotations, formatting tags, and SubStation overrides such as {\an8}.
MARKUP = re.compile(
    r"<rt>.*?</rt>|</?(?:[ibusv]|c|ruby|span|font|lang)(?:\.[^\s<>]+)?>|<(?:font|span)\s+\w+=[^<>]*>|<lang [\w-]+>"
    r"|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_OPENING_TAG = re.compile(r"<([ibusvc]|ruby|span|font|lang)>", re.IGNORECASE)
_LESS_THAN_V = re.compile(r"[^\s>-][ \t]*<(?=v\b)")  # code such as "i<v"; in SRT, a real voice tag starts its line
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\\S+")  # in which \N is not a line break
_CHARACTER_REFERENCE = re.compile(r"&(?:#\d+|#[xX][0-9a-fA-F]+|(\w+));")
# The "&" of a named reference other than the ones that caption programs write, which are those listed and the accented
# letters. In SRT, any other, such as "&copy;", is more likely code.
_SRT_LITERAL_AMPERSAND = re.compile(
    r"&(?!(?:amp|lt|gt|quot|apos|nbsp|lrm|rlm|[lr][sd]quo|[lr]aquo|[mn]dash|hellip|deg|szlig|iexcl|iquest"
    r"|[A-Za-z]{1,2}(?:acute|grave|circ|uml|tilde|cedil|ring|slash|caron|lig));)(?=\w+;)"
)
# This invisible character is put inside text that looks like markup, here and in the captions that we export, so that
# it isn't parsed as markup. It must therefore be removed only after the markup has been.
_WORD_JOINER = "\u2060"


class Cue(NamedTuple):
    """One caption, and when it is shown."""

    start: Seconds
    end: Seconds
    lines: list[str]  # may still contain markup


def stamp_seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    """Convert the fields of a timestamp to seconds. `fraction` is the digits after the decimal point."""
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _escape_code(body: str, next_body: str, webvtt: bool) -> str:
    """Insert `_WORD_JOINER` into the text of a cue that only looks like markup, such as `Map<U>` or a Windows path.

    An opening tag is real markup if it is closed in this cue or the next, or if it starts its line and is in lower
    case or is `<I>`.
    """

    def escape_tag(tag: re.Match[str]) -> str:
        name = tag[1]
        closing = f"</{name.lower()}>"
        next_text = next_body.lower()
        closed_in_this_cue = closing in body[tag.end() :].lower()
        closed_in_next_cue = closing in next_text and tag[0].lower() not in next_text.split(closing)[0]
        line_so_far = body[: tag.start()].rpartition("\n")[2]
        opens_line = (name.islower() or name == "I") and not MARKUP.sub("", line_so_far).strip("-> \t")
        is_markup = closed_in_this_cue or closed_in_next_cue or opens_line
        return tag[0] if is_markup else f"<{_WORD_JOINER}{tag[0][1:]}"

    body = _OPENING_TAG.sub(escape_tag, body) if "<" in body else body
    body = _WINDOWS_PATH.sub(lambda path: path[0].replace("\\", "\\" + _WORD_JOINER), body) if "\\" in body else body
    if webvtt:
        return body
    body = _LESS_THAN_V.sub("\\g<0>" + _WORD_JOINER, body) if "<v" in body else body
    return _SRT_LITERAL_AMPERSAND.sub("&" + _WORD_JOINER, body) if "&" in body else body


def srt_or_vtt_cues(text: str) -> list[Cue]:
    """Parse SRT or WebVTT. pysubs2 would drop voice tags, inner timestamps and text such as "a<b and c>d"."""
    timings = list(TIMING_LINE.finditer(text))
    webvtt = text.lstrip().startswith("WEBVTT")
    bodies = [text[a.end() : b and b.start()] for a, b in zip(timings, [*timings[1:], None])]
    cues = []
    for timing, body, next_body in zip(timings, bodies, [*bodies[1:], None]):
        if next_body is not None:  # remove the next cue's number or name, which precedes its timing line
            body = re.sub(r"\n[ \t]*\n[^\n]+\n\Z" if webvtt else r"\n[ \t]*\d+[ \t]*\n+\Z", "\n", body)
        if webvtt:
            body = re.split(r"\n\n(?:NOTE|STYLE|REGION)\b", body)[0]
        start = stamp_seconds(*timing.groups()[:4])
        end = stamp_seconds(*timing.groups()[4:])
        lines = re.split(r"\n|<br ?/?>|\\N", _escape_code(body, next_body or "", webvtt))
        cues.append(Cue(start, max(start, end), [line.strip() for line in lines if line.strip()]))
    return cues


def substation_cues(text: str) -> list[Cue]:
    """Parse SubStation Alpha captions (.ass and .ssa)."""
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text).get_text_events()
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"not readable as SubStation captions: {error}") from None
    return [Cue(event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in events]


def _decode_reference(reference: re.Match[str]) -> str:
    return html5.get(reference[0][1:], reference[0]) if reference[1] else html.unescape(reference[0])


def unescaped(text: str) -> str:
    """Decode HTML character references, and remove word joiners.

    Only references that end in ";" are decoded: `html.unescape` alone would also change `&notes` and `&copy=2`.
    """
    return _CHARACTER_REFERENCE.sub(_decode_reference, text).replace(_WORD_JOINER, "")


def strip_markup(line: str) -> str:
    """The line without formatting markup, inner timestamps or extra white space."""
    return " ".join(MARKUP.sub("", INNER_STAMP.sub("", line)).split())


def without_rolling_repeats(cues: list[Cue]) -> list[Cue]:
    """Keep only the first showing of each line of rolling captions, which show a line again above the next one.

    Captions count as rolling if at least a third of the cues repeat lines, and some cue has both repeated and new
    lines. Otherwise nothing is removed, since the speaker may really have said a line twice.
    """
    plain_lines = [list(filter(None, map(strip_markup, cue.lines))) for cue in cues]
    # For each cue, how many of its first lines are the last lines of the cue before.
    overlaps = [0] + [
        next((n for n in range(min(len(a), len(b)), 0, -1) if a[-n:] == b[:n]), 0) for a, b in pairwise(plain_lines)
    ]
    often_repeats = 3 * sum(map(bool, overlaps)) >= len(cues)
    if not often_repeats or not any(0 < n < len(lines) for n, lines in zip(overlaps, plain_lines)):
        return cues
    return [
        cue._replace(lines=[line for line in cue.lines if strip_markup(line)][n:]) for cue, n in zip(cues, overlaps)
    ]


def split_bilingual(cues: list[Cue]) -> list[list[Cue]]:
    """Split bilingual captions, where most cues hold lines in two writing systems, into one list of cues for each."""
    line_writings = [list(map(writing_in, cue.lines)) for cue in cues]
    bilingual_cues = sum(len(set(writings)) == 2 for writings in line_writings)
    if len(cues) < MIN_BILINGUAL_CUES or 2 * bilingual_cues <= len(cues):
        return [cues]
    return [
        [
            cue._replace(lines=[line for line, writing in zip(cue.lines, writings) if writing is wanted])
            for cue, writings in zip(cues, line_writings)
        ]
        for wanted in (*CHARACTERS_BY_WRITING, DEFAULT_WRITING)
    ]
