"""Sentence segmentation: by punctuation where there is some, by pauses and cue words where there is none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from asr.language import CHARACTERS_BY_WRITING, DEFAULT_WRITING, MARKERS, to_script, writing_in
from asr.language.base import Writing
from asr.language.unicode import UNSPACED
from asr.text import count_words, join, word_offsets
from asr.transcript import Sentence, Word

MAX_PAUSE_SECONDS = 4.0  # in unpunctuated text, a longer pause always ends a sentence
COMMA_PAUSE_SECONDS = 0.3  # when punctuation is added, a longer pause may get a comma
_MAX_WORDS_PER_FULL_STOP = 80  # text with a higher average counts as unpunctuated
# These two are multiples of the language's typical sentence length.
_PUNCTUATED_SPLIT_FACTOR = 3.5  # a sentence of punctuated text is split only if it is longer
_MAX_SENTENCE_FACTOR = 4  # the longest sentence that splitting may produce
_SENTENCE_END = re.compile(r"[.?!。？！…؟।]['\"”’»)」』）\]]*$")
# Evidence that text is punctuated. "?" and "!" count only after a Latin letter, because Chinese captions often have
# these two marks and no others.
_FULL_STOP = re.compile(r"(?:(?<!\.)\.|[。।]|(?<=[A-Za-z])[?!])[^\w.]*$")
_ABBREVIATION = re.compile(rf"\W*(?:{MARKERS.abbreviation})\.$")
_MID_SENTENCE_MARKS = ",;:，；：、—"


@lru_cache(maxsize=1 << 15)
def _lookup_form(word: str) -> str:
    """The word as `MARKERS` lists it: in lower case, without surrounding punctuation, in the default script."""
    return to_script(word.strip(_MID_SENTENCE_MARKS + '.?!。？！"“”').lower())


def _pause_seconds(before: Word, after: Word) -> float:
    return 0.0 if before.end is None or after.start is None else max(0.0, after.start - before.end)


def _ends_sentence(word: Word, following: Word) -> bool:
    """Whether the word's punctuation ends a sentence. An ambiguous mark doesn't if the next word is in lower case."""
    if word.text[-1].isalnum() or not _SENTENCE_END.search(word.text) or _ABBREVIATION.match(word.text):
        return False
    ambiguous = word.text.endswith(("...", "…", "etc.", '"', "”")) or word.text.count(".") > 1
    return not (ambiguous and following.text[:1].islower())


def _boundary_score(word: Word, following: Word, at_break: bool) -> float:
    """Score the evidence that a sentence ends between two words. A positive score favours a boundary."""
    last, first = _lookup_form(word.text), _lookup_form(following.text)
    score = (
        3.0 * min(_pause_seconds(word, following), 1.2) + 1.5 * at_break + 1.5 * (word.text[-1] in _MID_SENTENCE_MARKS)
    )
    score += (
        0.7 * (first in MARKERS.openers) + 0.8 * (first in MARKERS.strong_openers) + 0.7 * (last in MARKERS.closers)
    )
    return score - 2.5 * (last in MARKERS.unfinished) - 2.0


def _majority_writing(words: Sequence[Word]) -> Writing:
    """The writing whose characters begin more than half of the words, or else the default."""
    for writing, characters in CHARACTERS_BY_WRITING.items():
        if 2 * sum(bool(characters.match(word.text)) for word in words) > len(words):
            return writing
    return DEFAULT_WRITING


def _sentence_ends(words: Sequence[Word], breaks: Sequence[bool], punctuated: bool) -> list[int]:
    """Split a run of words that has no full stop inside it, and return the index after each sentence's last word.

    Dynamic programming maximizes the sum of the boundary scores, minus a cost for each sentence that grows with the
    square of its deviation from the typical length.
    """
    text = " ".join([word.text for word in words])
    typical_length = (DEFAULT_WRITING if text.isascii() else _majority_writing(words)).typical_sentence_words
    if count_words(text) <= (_PUNCTUATED_SPLIT_FACTOR if punctuated else 1) * typical_length:
        return [len(words)]
    max_words = _MAX_SENTENCE_FACTOR * typical_length
    lengths = [count_words(word.text) for word in words]  # a Chinese word counts once for each character
    boundary_scores = [_boundary_score(a, b, at_break) for a, b, at_break in zip(words, words[1:], breaks)] + [0.0]
    length_before = np.cumsum([0, *lengths])
    relative_lengths = np.arange(min(max_words * max(lengths), sum(lengths)) + 1) / typical_length
    cost_by_length = np.where(relative_lengths < 1, 4.0, 1.5) * (relative_lengths - 1) ** 2
    best_scores = np.zeros(len(words) + 1)  # of the best segmentation of words[:end], for each end
    backpointers = [0]  # where that segmentation's last sentence starts
    for end in range(1, len(words) + 1):
        earliest = max(0, end - max_words)
        scores = best_scores[earliest:end] - cost_by_length.take(length_before[end] - length_before[earliest:end])
        backpointers.append(earliest + int(scores.argmax()))
        best_scores[end] = scores[backpointers[-1] - earliest] + boundary_scores[end - 1]
    ends = [len(words)]
    while backpointers[ends[-1]]:
        ends.append(backpointers[ends[-1]])
    return ends[::-1]


def _runs_between_stops(words: Sequence[Word], punctuated: bool) -> Iterator[tuple[int, int]]:
    """Yield the index ranges between definite boundaries: final punctuation and, in unpunctuated text, long pauses."""
    start = 0
    for i, word in enumerate(words, 1):
        pause = 0.0 if i == len(words) or punctuated else _pause_seconds(word, words[i])
        if i == len(words) or pause > MAX_PAUSE_SECONDS or _ends_sentence(word, words[i]):
            yield start, i
            start = i


def _punctuate(words: list[Word], breaks: Sequence[bool]) -> list[Word]:
    """Give a sentence that came without punctuation its capital, its commas and its final mark."""
    writing = writing_in("".join(word.text for word in words))
    for i, word in enumerate(words[:-1]):
        at_pause = breaks[i] or _pause_seconds(word, words[i + 1]) > COMMA_PAUSE_SECONDS
        if at_pause and word.text[-1].isalnum() and (comma := writing.comma_after(_lookup_form(word.text))):
            words[i] = word._replace(text=word.text + comma)
    if not _SENTENCE_END.search(words[-1].text):
        final_mark = writing.final_mark(_lookup_form(words[-1].text))
        words[-1] = words[-1]._replace(text=words[-1].text.rstrip(_MID_SENTENCE_MARKS) + final_mark)
    if words[0].text.islower() and writing.has_capitals:
        words[0] = words[0]._replace(text=words[0].text[0].upper() + words[0].text[1:])
    return words


def make_sentences(
    words: Sequence[Word], speaker: str | None = None, breaks: Sequence[bool] | None = None
) -> list[Sentence]:
    """Group one speaker's words into sentences, adding punctuation where it is missing.

    `breaks` says for each word whether a caption or a written phrase ended after it.
    """
    breaks = breaks or [False] * len(words)
    ending_in_marks = [word.text for word in words if not word.text[-1].isalnum()]
    full_stops = sum(bool(_FULL_STOP.search(text)) for text in ending_in_marks)
    punctuated = _MAX_WORDS_PER_FULL_STOP * full_stops >= len(words)
    sentences = []
    for run_start, run_end in _runs_between_stops(words, punctuated):
        start = run_start
        ends = _sentence_ends(words[run_start:run_end], breaks[run_start:run_end], punctuated)
        for end in (run_start + end for end in ends):
            part = list(words[start:end])
            # Chinese and Japanese are joined without spaces, so a break in them would be lost without a comma.
            unspaced_breaks = (
                at_break and UNSPACED.match(word.text[-1]) for word, at_break in zip(part[:-1], breaks[start:end])
            )
            if len(ends) > 1 or (not punctuated and any(unspaced_breaks)):
                part = _punctuate(part, breaks[start:end])
            sentences.append(Sentence(join(w.text for w in part), part[0].start, part[-1].end, speaker, tuple(part)))
            start = end
    return sentences


def in_script(sentence: Sentence, script: str) -> Sentence:
    """Convert a sentence and its words to a script, such as Traditional Chinese.

    The words are cut from the converted sentence, since a character's form can depend on its neighbours.
    """
    text = to_script(sentence.text, script)
    offsets = word_offsets(sentence.text, (word.text for word in sentence.words))
    words = tuple(word._replace(text=text[at : at + len(word.text)]) for at, word in zip(offsets, sentence.words))
    return replace(sentence, text=text, words=words)
