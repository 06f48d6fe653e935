"""Changing one sentence's text or times, with its words kept in step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from asr.language.unicode import UNSPACED
from asr.text import is_word, join, word_offsets, word_spans
from asr.transcript import Seconds, Sentence, Word


def spread(texts: Sequence[str], start: Seconds | None, end: Seconds | None, like: Word | None = None) -> list[Word]:
    """Typed words, sharing a span by their lengths. They are certain, and said as the word that they replace was."""
    confidence = 1.0 if like and like.confidence is not None else None
    sizes = list(accumulate(map(len, texts), initial=0))
    edges = [
        None if start is None or end is None else round(start + (end - start) * size / max(1, sizes[-1]), 3)
        for size in sizes
    ]
    return [Word(text, a, b, confidence, like.prosody if like else None) for text, a, b in zip(texts, edges, edges[1:])]


def split_words(text: str) -> list[str]:
    return [text[a:b] for a, b in word_spans(text)]


def from_words(words: Sequence[Word], like: Sentence) -> Sentence:
    return replace(like, text=join(w.text for w in words), start=words[0].start, end=words[-1].end, words=tuple(words))


def words_within(sentence: Sentence, start: int, end: int) -> range:
    """The words that overlap these characters of the sentence's text."""
    places = word_offsets(sentence.text, (word.text for word in sentence.words))
    first = sum(at + len(word.text.strip()) <= start for at, word in zip(places, sentence.words))
    return range(first, max(first, sum(at < end for at in places)))


def _fused(left: str, right: str) -> bool:
    """Whether two pieces of text, put side by side, meet inside one word."""
    if not left[-1:].strip() or not right[:1].strip():
        return False
    return not (is_word(right[0]) and UNSPACED.search(left[-1] + right[0]))


def replace_text(sentence: Sentence, start: int, end: int, text: str, joins_next: bool) -> Sentence:
    """Put `text` in place of these characters. New words share the time of those they replace, or of a neighbour."""
    head, tail, words = sentence.text[:start], sentence.text[end:], sentence.words
    changed = replace(sentence, text=(head + text + tail).strip())
    if not words:
        return changed
    touched = words_within(sentence, start - _fused(head, text + tail), end + _fused(head + text, tail))
    if not touched:
        neighbour = min(touched.start, len(words) - 1) if joins_next else max(touched.start - 1, 0)
        touched = range(neighbour, neighbour + 1)
    old = words[touched.start : touched.stop]
    places = word_offsets(sentence.text, (word.text for word in words))
    first, last = places[touched.start], places[touched[-1]] + len(old[-1].text.strip())
    new = spread(
        split_words(sentence.text[first:start] + text + sentence.text[end:last]), old[0].start, old[-1].end, old[0]
    )
    words = (*words[: touched.start], *new, *words[touched.stop :])
    if words and not new and words[0].start is not None:
        changed = replace(changed, start=words[0].start, end=words[-1].end)
    return replace(changed, words=words)


def retimed(words: Sequence[Word], start: Seconds, end: Seconds) -> list[Word]:
    """Timed words, moved and stretched to fill another span."""
    first, last = words[0].start or 0.0, words[-1].end or 0.0
    if last <= first:
        return [
            w._replace(start=s.start, end=s.end) for w, s in zip(words, spread([w.text for w in words], start, end))
        ]

    def moved(time: Seconds | None) -> Seconds:
        return round(start + (end - start) * min(max(((time or 0.0) - first) / (last - first), 0), 1), 3)

    return [word._replace(start=moved(word.start), end=moved(word.end)) for word in words]
