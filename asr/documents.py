"""Captions, plain text and our JSON as transcripts, without recognition."""

import html
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise, repeat
from pathlib import Path
from typing import NamedTuple

from asr.sentences import make_sentences
from asr.text import HAN, guess_language, is_word, word_spans
from asr.transcript import InputError, Seconds, Sentence, Transcript, Word

CAPTIONS = (".srt", ".vtt", ".ass", ".ssa")
DOCUMENTS = (*CAPTIONS, ".txt", ".json")
MAX_BYTES = 500_000_000
ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 gb18030 big5 cp932 cp949 cp1250 cp1251 cp1252"

_STAMP = r"(?:(\d+):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,3}))?"
_TIMING = re.compile(rf"^[ \t]*{_STAMP}[ \t]*-+>[ \t]*{_STAMP}.*$", re.MULTILINE)
_INNER_STAMP = re.compile(rf"<{_STAMP}>")
_VOICE = re.compile(r"<v(?:\.[^\s>]+)?[ \t]+([^>]*)>")
_MARKUP = re.compile(
    r"<rt>.*?</rt>|</?(?:[ibusv]|c|ruby|span|font|lang)(?:\.[^\s<>]+)?>|<(?:font|span)\s+\w+=[^<>]*>|<lang [\w-]+>"
    r"|\{\\[^{}]*\}",
    re.IGNORECASE,
)
_LABEL = re.compile(r"(?:>>|-)?\s*([^\W\d][\w.' -]{1,30})(?::(?:\s+|$)|：)")
_ROLE = re.compile(
    r"(?i)(?:professor|audience|student|instructor|lecturer|teacher|speaker)[\w ]{0,8}|老[师師]|[学學]生"
)
_TURN = re.compile(r"^(?:>>+|-(?=\s))\s*")
_SOUND = re.compile(
    r"\[(?:[A-Z][A-Z ,\"'.-]{3,}|(?i:music|applause|laughter|inaudible)|音[乐樂]|掌[声聲]|笑[声聲])\]|♪"
)
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_JOINER = "\u2060"  # keeps our own captions' text from being markup, so it goes only after the markup has


class Cue(NamedTuple):
    start: Seconds
    end: Seconds
    lines: list[str]


class Said(NamedTuple):
    word: Word
    speaker: str | None
    ends_phrase: bool


def read_text(path: Path) -> str:
    """A text file in any of the encodings that people save."""
    import chardet

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"larger than the limit of {MAX_BYTES // 10**6} MB for text")
    data = path.read_bytes()
    encoding = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS.split())["encoding"]
    if encoding is None:
        raise InputError("not text in a known encoding; save it as UTF-8")
    return unicodedata.normalize(
        "NFC", _INVISIBLE.sub("", re.sub("\r\n?", "\n", data.decode(encoding).replace("\xa0", " ")))
    )


def caption_text(path: Path) -> str:
    """The words of SRT or WebVTT captions, exactly as they stand."""
    return " ".join(_spoken(_plain(_VOICE.sub("", line))) for cue in _cues(read_text(path)) for line in cue.lines)


def read_document(path: Path, language: str | None = None) -> Transcript:
    text, suffix = read_text(path), path.suffix.lower()
    if not text.strip():
        raise InputError("the file is empty")
    if suffix == ".json":
        try:
            transcript = Transcript.from_json(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None
    elif suffix in CAPTIONS or _TIMING.search(text):
        cues = _styled_cues(text) if suffix in (".ass", ".ssa") else _cues(text)
        if not cues and not text.lstrip().startswith("WEBVTT"):
            raise InputError("no captions found: a caption needs a line such as 00:00:01,000 --> 00:00:04,000")
        cues.sort(key=lambda cue: cue.start)
        sentences = [s for run in _by_language(_unrolled(cues)) for s in _sentences(_said(run))]
        transcript = Transcript(tuple(sorted(sentences, key=lambda sentence: sentence.start or 0.0)))
    else:
        transcript = Transcript(tuple(s for paragraph in re.split(r"\n\s*\n", text) for s in _untimed(paragraph)))
    language = language or transcript.language or guess_language(" ".join(s.text for s in transcript.sentences))
    return replace(transcript, language=language)


def _seconds(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> Seconds:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def _cues(text: str) -> list[Cue]:
    """SRT and WebVTT. pysubs2 would drop the voices, the times inside a cue and text such as "a<b and c>d"."""
    timings, cues = list(_TIMING.finditer(text)), []
    webvtt = text.lstrip().startswith("WEBVTT")
    for timing, following in zip(timings, [*timings[1:], None]):
        body = text[timing.end() : following.start() if following else None]
        if following:  # the next cue's number or name
            body = re.sub(r"\n[ \t]*\n[^\n]+\n\Z" if webvtt else r"\n[ \t]*\d+[ \t]*\n+\Z", "\n", body)
        if webvtt:
            body = re.split(r"\n\n(?:NOTE|STYLE|REGION)\b", body)[0]
        start, end = _seconds(*timing.groups()[:4]), _seconds(*timing.groups()[4:])
        lines = re.split(r"\n|<br ?/?>|\\N", body)
        cues.append(Cue(start, max(start, end), [line.strip() for line in lines if line.strip()]))
    return cues


def _styled_cues(text: str) -> list[Cue]:
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text).get_text_events()
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise InputError(f"not readable as SubStation captions: {error}") from None
    return [Cue(event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in events]


def _spoken(text: str) -> str:
    return html.unescape(text).replace(_JOINER, "")


def _plain(line: str) -> str:
    return " ".join(_MARKUP.sub("", _INNER_STAMP.sub("", line)).split())


def _unrolled(cues: list[Cue]) -> list[Cue]:
    """Rolling captions show each line again above the next; keep its first showing. People's repeats stay."""
    shown = [[plain for line in cue.lines if (plain := _plain(line))] for cue in cues]
    overlaps = [0] + [
        next((n for n in range(min(len(a), len(b)), 0, -1) if a[-n:] == b[:n]), 0) for a, b in pairwise(shown)
    ]
    if 3 * sum(map(bool, overlaps)) < len(cues) or not any(0 < n < len(lines) for n, lines in zip(overlaps, shown)):
        return cues
    return [cue._replace(lines=[line for line in cue.lines if _plain(line)][n:]) for cue, n in zip(cues, overlaps)]


def _by_language(cues: list[Cue]) -> list[list[Cue]]:
    """Where most cues pair a Chinese line with its translation, each language is a run of cues of its own."""
    kinds = [[bool(HAN.search(line)) for line in cue.lines] for cue in cues]
    if len(cues) < 4 or 2 * sum(len(set(kind)) == 2 for kind in kinds) <= len(cues):
        return [cues]
    return [
        [cue._replace(lines=[x for x, han in zip(cue.lines, kind) if han == chinese]) for cue, kind in zip(cues, kinds)]
        for chinese in (True, False)
    ]


def _phrase_words(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, and whether a space after it marks the end of a Chinese phrase."""
    if text.isascii():
        yield from zip(text.split(), repeat(False))
        return
    for a, b in word_spans(text):
        yield text[a:b], text[b : b + 1] == " " and bool(HAN.match(text[b - 1]) and HAN.match(text[b + 1 : b + 2]))


def _speaker_labels(cues: list[Cue]) -> set[str]:
    """Which words before a colon name a speaker. A lone "HTML:" is speech."""
    labels = [label[1] for cue in cues for line in cue.lines if (label := _LABEL.match(_plain(line)))]
    if len(cues) > 2 and 3 * len(labels) > 2 * len(cues):  # as in meeting software's captions
        return set(labels)
    capitals = [label for label in labels if label.isupper()]
    return {*filter(_ROLE.fullmatch, labels), *(capitals if len(capitals) > len(set(capitals)) else ())}


def _said(cues: list[Cue]) -> Iterator[Said]:
    """The cues' words. Those without a time of their own share out the time around them by length."""
    speaker, labels = None, _speaker_labels(cues)
    for cue in cues:
        stretches: list[tuple[Seconds, list[Said]]] = [(cue.start, [])]
        for line in cue.lines:
            for i, part in enumerate(_VOICE.split(_MARKUP.sub("", line))):
                if i % 2:
                    speaker = html.unescape(part).strip() or None
                    continue
                if (label := _LABEL.match(part)) and label[1] in labels:
                    speaker, part = label[1].strip().title(), part[label.end() :]
                at = 0
                for stamp in (*_INNER_STAMP.finditer(part), None):
                    piece = _SOUND.sub(" ", _spoken(part[at : stamp.start() if stamp else None]))
                    piece = _TURN.sub("", " ".join(piece.split()))
                    stretches[-1][1].extend(Said(Word(w), speaker, ends) for w, ends in _phrase_words(piece))
                    if stamp:
                        stretches.append((min(cue.end, max(stretches[-1][0], _seconds(*stamp.groups()))), []))
                        at = stamp.end()
        timed = []
        for (start, said), end in zip(stretches, [*(start for start, _ in stretches[1:]), cue.end]):
            letters = sum(len(item.word.text) + 1 for item in said)
            step = (end - start) / max(1, letters)
            if len(stretches) > 1:  # a word's time runs up to the next word, through any pause
                step = min(step, 0.1)
            for word, who, ends in said:
                stop = start + step * (len(word.text) + 1)
                timed.append(Said(Word(word.text, round(start, 3), round(stop, 3)), who, ends))
                start = stop
        if timed and len(stretches) == 1:
            timed[-1] = timed[-1]._replace(ends_phrase=True)
        yield from timed


def _sentences(said: Iterable[Said]) -> Iterator[Sentence]:
    for speaker, turn in groupby(said, key=lambda item: item.speaker):
        words, _, breaks = zip(*turn)
        yield from (s for s in make_sentences(words, speaker, breaks) if is_word(s.text))


def _untimed(paragraph: str) -> Iterator[Sentence]:
    lines = [list(_phrase_words(" ".join(line.split()))) for line in paragraph.splitlines()]
    said = (Said(Word(w), None, ends or i == len(line)) for line in lines for i, (w, ends) in enumerate(line, 1))
    return (replace(sentence, words=()) for sentence in _sentences(said))
