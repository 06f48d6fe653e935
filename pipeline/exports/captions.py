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

MAX_LINE_COLUMNS = 42
MIN_CAPTION_SECONDS, MAX_CAPTION_SECONDS = 1.0, 7.0
MIN_YOUTUBE_CHAPTER_SECONDS = 10  # YouTube ignores a list with a shorter chapter, or one that doesn't start at 0:00
_MIN_DURATION_SECONDS = 0.01  # of any cue, so that it ends after it starts
_BREAK_PAUSE_SECONDS = 1.5  # a longer pause ends a cue
# The imbalance that is accepted in order to end a cue, or its first line, at one of `_CLAUSE_MARKS`.
_CUE_BREAK_BONUS_COLUMNS, _LINE_BREAK_BONUS_COLUMNS = 20, 8
# The start of anything that a player could read as a tag, a SubStation code, a timing arrow or an HTML entity.
_CAPTION_SYNTAX = re.compile(r"<(?=[/\w])|\{(?=\\)|--(?=>)|\\(?=[Nnh])|&(?=#?\w+;)")
_CLAUSE_MARKS = tuple(",;:，；：、")


class Caption(NamedTuple):
    """A cue to be written. `text` includes its line break, if it has one."""

    start: Seconds
    end: Seconds
    text: str
    speaker: str | None = None


def display_width(text: str) -> int:
    """The text's width in columns: two for a wide East Asian character, and none for a combining mark."""
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def timed_words(sentence: Sentence) -> Sequence[Word]:
    """The sentence's words with their times; empty if the sentence has no times.

    If its `words` lack times or differ from its text, the text is split and the times are interpolated by character.
    """
    if sentence.start is None or sentence.end is None:
        return ()
    joined = "".join([word.text for word in sentence.words])
    matches_text = joined.replace(" ", "") == sentence.text.replace(" ", "")
    if matches_text and all(word.start is not None for word in sentence.words):
        return sentence.words
    seconds_per_char = (sentence.end - sentence.start) / max(1, len(sentence.text))
    return [
        Word(sentence.text[a:b], sentence.start + seconds_per_char * a, sentence.start + seconds_per_char * b)
        for a, b in word_spans(sentence.text)
    ]


def _word_columns(words: Sequence[str]) -> tuple[list[int], list[int]]:
    """The column at which each word starts, and that at which it ends, if all are on one line."""
    if all(words) and "".join(words).isascii():
        widths, gaps = list(map(len, words)), [1] * len(words)
    else:
        widths, gaps = list(map(display_width, words)), [len(separator(*pair)) for pair in pairwise(words)]
    lefts = list(accumulate(map(add, widths[:-1], gaps), initial=0))
    return lefts, list(map(add, lefts, widths))


def _split_into_cues(words: Sequence[Word], speaker: str | None, fixed: bool) -> Iterator[Caption]:
    """Split words into cues of about equal width, each on one or two balanced lines. Breaks at commas are preferred.

    With `fixed`, the user has timed these words as one cue, and they stay one, however long.
    """
    texts = [w.text.strip() for w in words]
    starts = [w.start or 0.0 for w in words]
    ends = [w.end or 0.0 for w in words]
    lefts, rights = _word_columns(texts)
    first = 0
    while first < len(words):
        left = lefts[first]
        # Take as many words as fit in two lines and the time limit, up to a long pause.
        line_break = first + 1  # the index of the second line's first word
        end = len(words) if fixed else first + 1
        while (
            end < len(words)
            and ends[end] - starts[first] <= MAX_CAPTION_SECONDS
            and starts[end] - ends[end - 1] <= _BREAK_PAUSE_SECONDS
        ):
            if line_break == end and rights[end] - left <= MAX_LINE_COLUMNS:
                line_break += 1
            elif rights[end] - lefts[line_break] > MAX_LINE_COLUMNS:
                break
            end += 1
        if end < len(words) and starts[end] - ends[end - 1] <= _BREAK_PAUSE_SECONDS:
            # The cue is full. Shorten it towards an equal share of the remaining width, to avoid a tiny last cue.
            remaining_width = rights[-1] - left
            target_width = remaining_width / math.ceil(remaining_width / max(1, rights[end - 1] - left))
            end = min(
                range(first + 1, end + 1),
                key=lambda i: (
                    abs(rights[i - 1] - left - target_width)
                    - _CUE_BREAK_BONUS_COLUMNS * texts[i - 1].endswith(_CLAUSE_MARKS)
                ),
            )
        lines = [texts[first:end]]
        if rights[end - 1] - left > MAX_LINE_COLUMNS and end > first + 1:
            # For each word that could start the second line, the width of the wider line.
            widths = {i: max(rights[i - 1] - left, rights[end - 1] - lefts[i]) for i in range(first + 1, end)}
            preferred = {i for i in widths if widths[i] <= MAX_LINE_COLUMNS and texts[i - 1].endswith(_CLAUSE_MARKS)}
            line_break = min(widths, key=lambda i: widths[i] - _LINE_BREAK_BONUS_COLUMNS * (i in preferred))
            lines = [texts[first:line_break], texts[line_break:end]]
        yield Caption(starts[first], ends[end - 1], "\n".join(map(join, lines)), speaker)
        first = end


def _sentence_cues(sentence: Sentence, fixed: Mapping[Seconds, Seconds]) -> Iterator[Caption]:
    """The sentence's cues. `fixed` maps the start of each cue that the user timed to its end."""
    words = timed_words(sentence)
    done = 0  # the number of words that are in cues already
    for first, word in enumerate(words if fixed else ()):
        if first >= done and word.start is not None and word.start in fixed:
            at_cue_end = [i for i in range(first, len(words)) if words[i].end == fixed[word.start]]
            if at_cue_end:
                yield from _split_into_cues(words[done:first], sentence.speaker, fixed=False)
                done = at_cue_end[-1] + 1
                yield from _split_into_cues(words[first:done], sentence.speaker, fixed=True)
    yield from _split_into_cues(words[done:], sentence.speaker, fixed=False)


def _merge_across_fixed_cues(sentences: Sequence[Sentence], fixed: Mapping[Seconds, Seconds]) -> Iterator[Sentence]:
    """Merge consecutive sentences of one speaker where a cue that the user timed spans their boundary."""
    previous: Sentence | None = None
    for sentence in sentences:
        words = timed_words(sentence)
        previous_words = timed_words(previous) if previous else ()
        cue_end = max((fixed.get(word.start or 0.0, 0.0) for word in previous_words), default=0.0)
        shares_cue = (
            previous_words and (previous_words[-1].end or 0.0) < cue_end and words and (words[0].end or 0.0) <= cue_end
        )
        if previous and shares_cue and previous.speaker == sentence.speaker:
            previous = replace(
                previous, text=join([previous.text, sentence.text]), end=sentence.end, words=(*previous_words, *words)
            )
        else:
            if previous:
                yield previous
            previous = sentence
    if previous:
        yield previous


def make_captions(transcript: Transcript) -> list[Caption]:
    """The transcript's cues.

    A short cue is extended to `MIN_CAPTION_SECONDS`, or until the next one. A cue that the user timed keeps its times.
    """
    fixed = {round(start, 3): round(end, 3) for start, end in transcript.fixed_cues}
    fixed_ends = set(fixed.values())
    sentences = _merge_across_fixed_cues(transcript.sentences, fixed) if fixed else transcript.sentences
    cues = [cue for sentence in sentences for cue in _sentence_cues(sentence, fixed)]
    next_starts = [*(cue.start for cue in cues[1:]), math.inf]

    def shown_until(start: Seconds, end: Seconds, next_start: Seconds) -> Seconds:
        if fixed and (start in fixed or end in fixed_ends):
            return max(end, start + _MIN_DURATION_SECONDS)
        extended = min(start + MIN_CAPTION_SECONDS, next_start)
        return min(max(end, extended, start + _MIN_DURATION_SECONDS), start + MAX_CAPTION_SECONDS)

    return [
        Caption(start, shown_until(start, end, next_start), text, speaker)
        for (start, end, text, speaker), next_start in zip(cues, next_starts)
    ]


def _cue_timestamp(time: Seconds, decimal_mark: str) -> str:
    ms = max(0, round(1000 * time))
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02}{decimal_mark}{ms % 1000:03}"


def _timing_line(cue: Caption, decimal_mark: str) -> str:
    return f"{_cue_timestamp(cue.start, decimal_mark)} --> {_cue_timestamp(cue.end, decimal_mark)}"


def srt(cues: Sequence[Caption]) -> str:
    """The cues as an SRT file.

    SRT has no escapes, so a zero-width word joiner is put inside "<b", "{\\" and "-->", which would be read as syntax.
    """
    texts = (_CAPTION_SYNTAX.sub("\\g<0>\u2060", cue.text) for cue in cues)
    return "".join(f"{n}\n{_timing_line(cue, ',')}\n{text}\n\n" for n, (cue, text) in enumerate(zip(cues, texts), 1))


def _escape_vtt(text: str) -> str:
    """Escape text for WebVTT, including backslashes, which many players read as SubStation codes."""
    return html.escape(text, quote=False).replace("\\", "&#92;")


def vtt(cues: Sequence[Caption]) -> str:
    """The cues as a WebVTT file, with speakers as voice tags."""

    def voice(cue: Caption) -> str:
        return f"<v {_escape_vtt(' '.join(cue.speaker.split()))}>" if cue.speaker else ""

    return "WEBVTT\n\n" + "".join(f"{_timing_line(cue, '.')}\n{voice(cue)}{_escape_vtt(cue.text)}\n\n" for cue in cues)


def chapter_captions(notes: Notes) -> list[Caption]:
    """A cue for each timed chapter, with its title. Together they run from 0:00 to the lecture's end."""
    timed = [
        (start, " ".join(c.title.split())) for c, _ in notes.chapters if (start := notes.chapter_start(c)) is not None
    ]
    starts = [0.0, *(start for start, _ in timed[1:]), notes.duration or 0.0]
    return [
        Caption(start, max(end, start + _MIN_DURATION_SECONDS), title)
        for start, end, (_, title) in zip(starts, starts[1:], timed)
    ]


def youtube_list(cues: Sequence[Caption]) -> str:
    """The chapters as lines for a YouTube description, which may not contain angle brackets.

    Chapters that are too short for YouTube are left out, except the first. The extra second allows for rounding.
    """
    kept = [cue for i, cue in enumerate(cues) if not i or cue.end - cue.start >= MIN_YOUTUBE_CHAPTER_SECONDS + 1]
    return "".join(f"{format_time(cue.start)} {cue.text.replace('<', '‹').replace('>', '›')}\n" for cue in kept)
