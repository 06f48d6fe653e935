"""SRT and WebVTT captions, and chapters as WebVTT and as a list for YouTube."""

import html
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from operator import add
from typing import NamedTuple

from asr.text import join, separator, word_spans
from asr.transcript import Seconds, Sentence, Transcript, Word, format_time
from pipeline.exports.document import Notes

MAX_LINE_COLUMNS, MAX_CAPTION_SECONDS, MIN_CAPTION_SECONDS = 42, 7.0, 1.0
MIN_YOUTUBE_CHAPTER_SECONDS = 10  # seconds; it ignores a list with a shorter chapter, or one that doesn't start at 0:00
_BREAK_PAUSE_SECONDS = 1.5
_CAPTION_SYNTAX = re.compile(r"<(?=[/\w])|\{(?=\\)|--(?=>)|\\(?=[Nnh])|&(?=#?\w+;)")
_BREAK = tuple(",;:，；：、")


class Caption(NamedTuple):
    start: Seconds
    end: Seconds
    text: str
    speaker: str | None = None


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def timed_words(sentence: Sentence) -> Sequence[Word]:
    """Its own words, if they have times and spell it; otherwise its span shared out by length."""
    if sentence.start is None or sentence.end is None:
        return ()
    spelled = "".join([word.text for word in sentence.words]).replace(" ", "") == sentence.text.replace(" ", "")
    if spelled and all(word.start is not None for word in sentence.words):
        return sentence.words
    pace = (sentence.end - sentence.start) / max(1, len(sentence.text))
    return [
        Word(sentence.text[a:b], sentence.start + pace * a, sentence.start + pace * b)
        for a, b in word_spans(sentence.text)
    ]


def _columns(words: Sequence[str]) -> tuple[list[int], list[int]]:
    """Where each word would start and end, were they all on one line."""
    if all(words) and "".join(words).isascii():
        widths, gaps = list(map(len, words)), [1] * len(words)
    else:
        widths, gaps = list(map(width, words)), [len(separator(*pair)) for pair in pairwise(words)]
    lefts = list(accumulate(map(add, widths[:-1], gaps), initial=0))
    return lefts, list(map(add, lefts, widths))


def _cut(words: Sequence[Word], speaker: str | None, fixed: bool) -> Iterator[Caption]:
    """Cues of about equal length, cut at commas where that is near, each on one or two balanced lines.

    Words that the user has `fixed` as one cue stay one, however long.
    """
    texts = [w.text.strip() for w in words]
    starts = [w.start or 0.0 for w in words]
    ends = [w.end or 0.0 for w in words]
    lefts, rights = _columns(texts)
    first = 0
    while first < len(words):
        left, fold, end = lefts[first], first + 1, first + 1
        end = len(words) if fixed else end
        while (
            end < len(words)
            and ends[end] - starts[first] <= MAX_CAPTION_SECONDS
            and starts[end] - ends[end - 1] <= _BREAK_PAUSE_SECONDS
        ):
            if fold == end and rights[end] - left <= MAX_LINE_COLUMNS:
                fold += 1
            elif rights[end] - lefts[fold] > MAX_LINE_COLUMNS:
                break
            end += 1
        if end < len(words) and starts[end] - ends[end - 1] <= _BREAK_PAUSE_SECONDS:
            even = (rights[-1] - left) / math.ceil((rights[-1] - left) / max(1, rights[end - 1] - left))
            end = min(
                range(first + 1, end + 1),
                key=lambda i: abs(rights[i - 1] - left - even) - 20 * texts[i - 1].endswith(_BREAK),
            )
        lines = [texts[first:end]]
        if rights[end - 1] - left > MAX_LINE_COLUMNS and end > first + 1:
            longer = {i: max(rights[i - 1] - left, rights[end - 1] - lefts[i]) for i in range(first + 1, end)}
            fold = min(
                longer, key=lambda i: longer[i] - 8 * (longer[i] <= MAX_LINE_COLUMNS and texts[i - 1].endswith(_BREAK))
            )
            lines = [texts[first:fold], texts[fold:end]]
        yield Caption(starts[first], ends[end - 1], "\n".join(map(join, lines)), speaker)
        first = end


def _sentence_cues(sentence: Sentence, fixed: Mapping[Seconds, Seconds]) -> Iterator[Caption]:
    """`fixed` has the end of each cue that the user timed, by its start."""
    words, done = timed_words(sentence), 0
    for first, word in enumerate(words if fixed else ()):
        if first >= done and word.start is not None and word.start in fixed:
            lasts = [i for i in range(first, len(words)) if words[i].end == fixed[word.start]]
            if lasts:
                yield from _cut(words[done:first], sentence.speaker, fixed=False)
                yield from _cut(words[first : (done := lasts[-1] + 1)], sentence.speaker, fixed=True)
    yield from _cut(words[done:], sentence.speaker, fixed=False)


def _joined(sentences: Sequence[Sentence], fixed: Mapping[Seconds, Seconds]) -> Iterator[Sentence]:
    """The sentences, with those that share one of the user's cues made one."""
    held: Sentence | None = None
    for sentence in sentences:
        words, earlier = timed_words(sentence), timed_words(held) if held else ()
        until = max((fixed.get(word.start or 0.0, 0.0) for word in earlier), default=0.0)
        runs_on = earlier and (earlier[-1].end or 0.0) < until and words and (words[0].end or 0.0) <= until
        if held and runs_on and held.speaker == sentence.speaker:
            held = replace(held, text=join([held.text, sentence.text]), end=sentence.end, words=(*earlier, *words))
        else:
            yield from [held] if held else []
            held = sentence
    yield from [held] if held else []


def make_captions(transcript: Transcript) -> list[Caption]:
    """A brief cue stays up for a second, where the next one leaves room. One that the user timed keeps its times."""
    fixed = {round(start, 3): round(end, 3) for start, end in transcript.fixed_cues}
    fixed_ends = set(fixed.values())
    sentences = _joined(transcript.sentences, fixed) if fixed else transcript.sentences
    cues = [cue for sentence in sentences for cue in _sentence_cues(sentence, fixed)]
    nexts = [*(cue.start for cue in cues[1:]), math.inf]

    def shown_until(start: Seconds, end: Seconds, following: Seconds) -> Seconds:
        if fixed and (start in fixed or end in fixed_ends):
            return max(end, start + 0.01)
        return min(max(end, min(start + MIN_CAPTION_SECONDS, following), start + 0.01), start + MAX_CAPTION_SECONDS)

    return [
        Caption(start, shown_until(start, end, after), text, speaker)
        for (start, end, text, speaker), after in zip(cues, nexts)
    ]


def _stamp(time: Seconds, mark: str) -> str:
    ms = max(0, round(1000 * time))
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"


def _timing(cue: Caption, mark: str) -> str:
    return f"{_stamp(cue.start, mark)} --> {_stamp(cue.end, mark)}"


def srt(cues: Sequence[Caption]) -> str:
    """SRT has no escapes. A word joiner, which has no width, keeps "<b", "{\\" and "-->" from being read as syntax."""
    texts = (_CAPTION_SYNTAX.sub("\\g<0>\u2060", cue.text) for cue in cues)
    return "".join(f"{n}\n{_timing(cue, ',')}\n{text}\n\n" for n, (cue, text) in enumerate(zip(cues, texts), 1))


def _escaped(text: str) -> str:
    """Many players read SubStation's backslash codes in WebVTT too."""
    return html.escape(text, quote=False).replace("\\", "&#92;")


def vtt(cues: Sequence[Caption]) -> str:
    def voice(cue: Caption) -> str:
        return f"<v {_escaped(' '.join(cue.speaker.split()))}>" if cue.speaker else ""

    return "WEBVTT\n\n" + "".join(f"{_timing(cue, '.')}\n{voice(cue)}{_escaped(cue.text)}\n\n" for cue in cues)


def chapter_captions(notes: Notes) -> list[Caption]:
    timed = [
        (start, " ".join(c.title.split())) for c, _ in notes.chapters if (start := notes.chapter_start(c)) is not None
    ]
    starts = [0.0, *(start for start, _ in timed[1:]), notes.duration or 0.0]
    return [Caption(start, max(end, start + 0.01), title) for start, end, (_, title) in zip(starts, starts[1:], timed)]


def youtube_list(cues: Sequence[Caption]) -> str:
    """Angle brackets aren't allowed in a description."""
    kept = [cue for i, cue in enumerate(cues) if not i or cue.end - cue.start >= MIN_YOUTUBE_CHAPTER_SECONDS + 1]
    return "".join(f"{format_time(cue.start)} {cue.text.replace('<', '‹').replace('>', '›')}\n" for cue in kept)
