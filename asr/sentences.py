"""Words to whole sentences: by punctuation where there is some, by pauses and cue words where there is none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from asr.language import CUES, DEFAULT_WRITING, KNOWN_BY_CHARACTERS, to_script, writing_in
from asr.language.base import Writing
from asr.language.unicode import UNSPACED
from asr.text import count_words, join, word_offsets
from asr.transcript import Sentence, Word

MAX_PAUSE_SECONDS = 4.0  # seconds; no sentence runs across one
COMMA_PAUSE_SECONDS = 0.3
_SENTENCE_END = re.compile(r"[.?!。？！…؟।]['\"”’»)」』）\]]*$")
# Chinese captions often have only "?" and "!", which so don't show that they are punctuated.
_FULL_STOP = re.compile(r"(?:(?<!\.)\.|[。।]|(?<=[A-Za-z])[?!])[^\w.]*$")
_ABBREVIATION = re.compile(rf"\W*(?:{CUES.abbreviation})\.$")
_CLAUSE = ",;:，；：、—"


@lru_cache(maxsize=1 << 15)
def bare(word: str) -> str:
    return to_script(word.strip(_CLAUSE + '.?!。？！"“”').lower())


def _pause(before: Word, after: Word) -> float:
    return 0.0 if before.end is None or after.start is None else max(0.0, after.start - before.end)


def _ends_sentence(word: Word, following: Word) -> bool:
    if word.text[-1].isalnum() or not _SENTENCE_END.search(word.text) or _ABBREVIATION.match(word.text):
        return False
    trails_off = word.text.endswith(("...", "…", "etc.", '"', "”")) or word.text.count(".") > 1
    return not (trails_off and following.text[:1].islower())


def _strength(word: Word, following: Word, at_break: bool) -> float:
    """The evidence that a sentence ends between two words."""
    last, first = bare(word.text), bare(following.text)
    score = 3.0 * min(_pause(word, following), 1.2) + 1.5 * at_break + 1.5 * (word.text[-1] in _CLAUSE)
    score += 0.7 * (first in CUES.openers) + 0.8 * (first in CUES.strong_openers) + 0.7 * (last in CUES.closers)
    return score - 2.5 * (last in CUES.unfinished) - 2.0


def _majority_writing(words: Sequence[Word]) -> Writing:
    for writing, characters in KNOWN_BY_CHARACTERS.items():
        if 2 * sum(bool(characters.match(word.text)) for word in words) > len(words):
            return writing
    return DEFAULT_WRITING


def _divide(words: Sequence[Word], breaks: Sequence[bool], punctuated: bool) -> list[int]:
    """The ends of sentences in a run without a full stop: the best trade of evidence against odd lengths."""
    text = " ".join([word.text for word in words])
    typical = (DEFAULT_WRITING if text.isascii() else _majority_writing(words)).typical_sentence_words
    if count_words(text) <= (3.5 if punctuated else 1) * typical:
        return [len(words)]
    sizes = [count_words(word.text) for word in words]
    gains = [_strength(a, b, at_break) for a, b, at_break in zip(words, words[1:], breaks)] + [0.0]
    before = np.cumsum([0, *sizes])
    best = np.zeros(len(words) + 1)
    back = [0]
    shares = np.arange(min(4 * typical * max(sizes), sum(sizes)) + 1) / typical
    costs = np.where(shares < 1, 4.0, 1.5) * (shares - 1) ** 2
    for end in range(1, len(words) + 1):
        low = max(0, end - 4 * typical)
        options = best[low:end] - costs.take(before[end] - before[low:end])
        back.append(low + int(options.argmax()))
        best[end] = options[back[-1] - low] + gains[end - 1]
    ends = [len(words)]
    while back[ends[-1]]:
        ends.append(back[ends[-1]])
    return ends[::-1]


def _runs(words: Sequence[Word], punctuated: bool) -> Iterator[tuple[int, int]]:
    start = 0
    for i, word in enumerate(words, 1):
        pause = 0.0 if i == len(words) or punctuated else _pause(word, words[i])
        if i == len(words) or pause > MAX_PAUSE_SECONDS or _ends_sentence(word, words[i]):
            yield start, i
            start = i


def _punctuate(words: list[Word], breaks: Sequence[bool]) -> list[Word]:
    """Give a sentence that came without punctuation its capital, its commas and its final mark."""
    writing = writing_in("".join(word.text for word in words))
    for i, word in enumerate(words[:-1]):
        at_pause = breaks[i] or _pause(word, words[i + 1]) > COMMA_PAUSE_SECONDS
        if at_pause and word.text[-1].isalnum() and (comma := writing.comma_after(bare(word.text))):
            words[i] = word._replace(text=word.text + comma)
    if not _SENTENCE_END.search(words[-1].text):
        words[-1] = words[-1]._replace(text=words[-1].text.rstrip(_CLAUSE) + writing.final_mark(bare(words[-1].text)))
    if words[0].text.islower() and writing.has_capitals:
        words[0] = words[0]._replace(text=words[0].text[0].upper() + words[0].text[1:])
    return words


def make_sentences(
    words: Sequence[Word], speaker: str | None = None, breaks: Sequence[bool] | None = None
) -> list[Sentence]:
    """Group one speaker's words. `breaks` says after which words a caption or a written phrase ended."""
    breaks = breaks or [False] * len(words)
    marked = [word.text for word in words if not word.text[-1].isalnum()]
    punctuated = 80 * sum(bool(_FULL_STOP.search(text)) for text in marked) >= len(words)
    sentences = []
    for first, last in _runs(words, punctuated):
        start = first
        ends = _divide(words[first:last], breaks[first:last], punctuated)
        for end in (first + end for end in ends):
            part = list(words[start:end])
            spaces = (b and UNSPACED.match(w.text[-1]) for w, b in zip(part[:-1], breaks[start:end]))
            if len(ends) > 1 or (not punctuated and any(spaces)):
                part = _punctuate(part, breaks[start:end])
            sentences.append(Sentence(join(w.text for w in part), part[0].start, part[-1].end, speaker, tuple(part)))
            start = end
    return sentences


def in_script(sentence: Sentence, script: str) -> Sentence:
    """Convert a sentence and its words in one piece, since a character's form can depend on its neighbours."""
    text = to_script(sentence.text, script)
    places = word_offsets(sentence.text, (word.text for word in sentence.words))
    words = tuple(word._replace(text=text[at : at + len(word.text)]) for at, word in zip(places, sentence.words))
    return replace(sentence, text=text, words=words)
