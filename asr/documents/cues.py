"""The syntax of caption files: their cues, and the markup in those."""

import html
import re
from html.entities import html5
from itertools import pairwise
from typing import NamedTuple

from asr.errors import InputError
from asr.language import DEFAULT_WRITING, KNOWN_BY_CHARACTERS, writing_in
from asr.transcript import Seconds

MIN_BILINGUAL_CUES = 4
_STAMP = r"(?:(\d+):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
TIMING = re.compile(rf"^[ \t]*{_STAMP}[ \t]*-+>[ \t]*{_STAMP}.*$", re.MULTILINE)
INNER_STAMP = re.compile(rf"<{_STAMP}>")
VOICE = re.compile(r"<v(?:\.[^\s>]+)?[ \t]+([^>]*)>")
MARKUP = re.compile(
    r"<rt>.*?</rt>|</?(?:[ibusv]|c|ruby|span|font|lang)(?:\.[^\s<>]+)?>|<(?:font|span)\s+\w+=[^<>]*>|<lang [\w-]+>"
    r"|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_OPENING_TAG = re.compile(r"<([ibusvc]|ruby|span|font|lang)>", re.IGNORECASE)
_LESS_THAN_V = re.compile(r"[^\s>-][ \t]*<(?=v\b)")  # in SRT, a voice opens its line
_PATH = re.compile(r"\b[A-Za-z]:\\\S+")  # where \N is no line break
_REFERENCE = re.compile(r"&(?:#\d+|#[xX][0-9a-fA-F]+|(\w+));")
# Beside accented letters, these are the references that caption programs write. In SRT, "&copy;" is more likely code.
_SRT_REFERENCE = re.compile(
    r"&(?!(?:amp|lt|gt|quot|apos|nbsp|lrm|rlm|[lr][sd]quo|[lr]aquo|[mn]dash|hellip|deg|szlig|iexcl|iquest"
    r"|[A-Za-z]{1,2}(?:acute|grave|circ|uml|tilde|cedil|ring|slash|caron|lig));)(?=\w+;)"
)
_JOINER = "\u2060"  # keeps our own captions' text from being markup, so it goes only after the markup has


class Cue(NamedTuple):
    start: Seconds
    end: Seconds
    lines: list[str]


def stamp_seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _keep_code(body: str, following: str, webvtt: bool) -> str:
    """Mark as text what only looks like markup, such as `Map<U>`: a tag inside a line that is never closed."""

    def tag(found: re.Match[str]) -> str:
        closing, rest = f"</{found[1].lower()}>", following.lower()
        closed_next = closing in rest and found[0].lower() not in rest.split(closing)[0]
        opens_line = (found[1].islower() or found[1] == "I") and not MARKUP.sub(
            "", body[: found.start()].rpartition("\n")[2]
        ).strip("-> \t")
        is_markup = closing in body[found.end() :].lower() or closed_next or opens_line
        return found[0] if is_markup else f"<{_JOINER}{found[0][1:]}"

    body = _OPENING_TAG.sub(tag, body) if "<" in body else body
    body = _PATH.sub(lambda path: path[0].replace("\\", "\\" + _JOINER), body) if "\\" in body else body
    if webvtt:
        return body
    body = _LESS_THAN_V.sub("\\g<0>" + _JOINER, body) if "<v" in body else body
    return _SRT_REFERENCE.sub("&" + _JOINER, body) if "&" in body else body


def timed_cues(text: str) -> list[Cue]:
    """SRT and WebVTT. pysubs2 would drop the voices, the times inside a cue and text such as "a<b and c>d"."""
    timings, cues = list(TIMING.finditer(text)), []
    webvtt = text.lstrip().startswith("WEBVTT")
    bodies = [text[a.end() : b and b.start()] for a, b in zip(timings, [*timings[1:], None])]
    for timing, body, following in zip(timings, bodies, [*bodies[1:], None]):
        if following is not None:  # the next cue's number or name
            body = re.sub(r"\n[ \t]*\n[^\n]+\n\Z" if webvtt else r"\n[ \t]*\d+[ \t]*\n+\Z", "\n", body)
        if webvtt:
            body = re.split(r"\n\n(?:NOTE|STYLE|REGION)\b", body)[0]
        start = stamp_seconds(*timing.groups()[:4])
        end = stamp_seconds(*timing.groups()[4:])
        lines = re.split(r"\n|<br ?/?>|\\N", _keep_code(body, following or "", webvtt))
        cues.append(Cue(start, max(start, end), [line.strip() for line in lines if line.strip()]))
    return cues


def styled_cues(text: str) -> list[Cue]:
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text).get_text_events()
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"not readable as SubStation captions: {error}") from None
    return [Cue(event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in events]


def _character(reference: re.Match[str]) -> str:
    return html5.get(reference[0][1:], reference[0]) if reference[1] else html.unescape(reference[0])


def unescaped(text: str) -> str:
    """Only whole references count: `html.unescape` alone would also change `&notes` and `&copy=2`."""
    return _REFERENCE.sub(_character, text).replace(_JOINER, "")


def plain(line: str) -> str:
    return " ".join(MARKUP.sub("", INNER_STAMP.sub("", line)).split())


def unrolled(cues: list[Cue]) -> list[Cue]:
    """Rolling captions show each line again above the next; keep its first showing. People's repeats stay."""
    shown = [list(filter(None, map(plain, cue.lines))) for cue in cues]
    overlaps = [0] + [
        next((n for n in range(min(len(a), len(b)), 0, -1) if a[-n:] == b[:n]), 0) for a, b in pairwise(shown)
    ]
    if 3 * sum(map(bool, overlaps)) < len(cues) or not any(0 < n < len(lines) for n, lines in zip(overlaps, shown)):
        return cues
    return [cue._replace(lines=[line for line in cue.lines if plain(line)][n:]) for cue, n in zip(cues, overlaps)]


def by_language(cues: list[Cue]) -> list[list[Cue]]:
    """Split bilingual captions, where most cues hold lines in two writing systems, into one run of cues for each."""
    writings = [list(map(writing_in, cue.lines)) for cue in cues]
    if len(cues) < MIN_BILINGUAL_CUES or 2 * sum(len(set(row)) == 2 for row in writings) <= len(cues):
        return [cues]
    return [
        [cue._replace(lines=[x for x, w in zip(cue.lines, row) if w is writing]) for cue, row in zip(cues, writings)]
        for writing in (*KNOWN_BY_CHARACTERS, DEFAULT_WRITING)
    ]
