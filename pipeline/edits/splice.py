"""Changing one sentence's text or times, and updating its words to match."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from asr.language.unicode import UNSPACED
from asr.text import is_word, join, word_offsets, word_spans
from asr.transcript import Seconds, Sentence, Word


def interpolate_words(
    texts: Sequence[str], start: Seconds | None, end: Seconds | None, template: Word | None = None
) -> list[Word]:
    """Make words of text that the user typed, dividing the time from `start` to `end` by their lengths.

    They take the prosody of `template`, and a confidence of 1 if it has a confidence.
    """
    confidence = 1.0 if template and template.confidence is not None else None
    prosody = template.prosody if template else None
    offsets = list(accumulate(map(len, texts), initial=0))
    times = [
        None if start is None or end is None else round(start + (end - start) * offset / max(1, offsets[-1]), 3)
        for offset in offsets
    ]
    return [Word(text, a, b, confidence, prosody) for text, a, b in zip(texts, times, times[1:])]


def split_words(text: str) -> list[str]:
    """The text's words, each with its punctuation."""
    return [text[a:b] for a, b in word_spans(text)]


def sentence_from_words(words: Sequence[Word], template: Sentence) -> Sentence:
    """A sentence with the text and times of these words, and the other fields of `template`."""
    text = join(word.text for word in words)
    return replace(template, text=text, start=words[0].start, end=words[-1].end, words=tuple(words))


def words_within(sentence: Sentence, start: int, end: int) -> range:
    """The indexes of the words that overlap `sentence.text[start:end]`."""
    offsets = word_offsets(sentence.text, (word.text for word in sentence.words))
    first = sum(offset + len(word.text.strip()) <= start for offset, word in zip(offsets, sentence.words))
    return range(first, max(first, sum(offset < end for offset in offsets)))


def _meet_inside_word(left: str, right: str) -> bool:
    """Whether `left + right` has no word boundary where the two meet."""
    if not left[-1:].strip() or not right[:1].strip():
        return False
    return not (is_word(right[0]) and UNSPACED.search(left[-1] + right[0]))


def replace_text(sentence: Sentence, start: int, end: int, text: str, joins_next: bool) -> Sentence:
    """The sentence with `text` in place of `sentence.text[start:end]`.

    New words share the time of those that they replace. Inserted words share that of the word before them, or with
    `joins_next` of the word after them.
    """
    head, tail = sentence.text[:start], sentence.text[end:]
    changed = replace(sentence, text=(head + text + tail).strip())
    if not (words := sentence.words):
        return changed
    # Where the new text is attached to a neighbouring word, one more character takes that word in.
    affected = words_within(
        sentence, start - _meet_inside_word(head, text + tail), end + _meet_inside_word(head + text, tail)
    )
    if not affected:
        neighbour = min(affected.start, len(words) - 1) if joins_next else max(affected.start - 1, 0)
        affected = range(neighbour, neighbour + 1)
    old = words[affected.start : affected.stop]
    offsets = word_offsets(sentence.text, (word.text for word in words))
    old_start, old_end = offsets[affected.start], offsets[affected[-1]] + len(old[-1].text.strip())
    new_text = sentence.text[old_start:start] + text + sentence.text[end:old_end]
    new = interpolate_words(split_words(new_text), old[0].start, old[-1].end, template=old[0])
    words = (*words[: affected.start], *new, *words[affected.stop :])
    if words and not new and words[0].start is not None:  # the deleted words may have been its first or last
        changed = replace(changed, start=words[0].start, end=words[-1].end)
    return replace(changed, words=words)


def retimed(words: Sequence[Word], start: Seconds, end: Seconds) -> list[Word]:
    """The words with their times mapped linearly onto `start` to `end`, or interpolated if they have no duration."""
    old_start, old_end = words[0].start or 0.0, words[-1].end or 0.0
    if old_end <= old_start:
        interpolated = interpolate_words([word.text for word in words], start, end)
        return [word._replace(start=timed.start, end=timed.end) for word, timed in zip(words, interpolated)]

    def moved(time: Seconds | None) -> Seconds:
        share = ((time or 0.0) - old_start) / (old_end - old_start)
        return round(start + (end - start) * min(max(share, 0), 1), 3)

    return [word._replace(start=moved(word.start), end=moved(word.end)) for word in words]
