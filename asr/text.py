"""Counting, cutting and joining words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from asr.language import writing_in
from asr.language.unicode import COMBINING_RANGE, HAN_RANGE, KANA_RANGE, UNSPACED

NON_SPACE_RUN = re.compile(r"\S+")
OPENING_MARKS = "([{“‘«「『（《【¿¡"

_LETTER = rf"[^\W_{HAN_RANGE}{KANA_RANGE}]"  # or digit; not Han or kana
_LETTER_RUN = rf"{_LETTER}+(?:[{COMBINING_RANGE}]+{_LETTER}*)*"  # with any combining marks
_UNIT = re.compile(rf"[{HAN_RANGE}{KANA_RANGE}]|{_LETTER_RUN}(?:['’][A-Za-z]+)?")
_TOKEN = re.compile(
    rf"(?P<han>[{HAN_RANGE}]+)"  # cut into words afterwards
    # A word, which may have marks inside it, as in isn't, k-means, 3.14 and e.g, or end as C++, C# and 5% do.
    rf"|{_LETTER_RUN}(?:(?:['’_-]|(?<=\d)[.,:](?=\d)|(?<=\b\w)\.(?=\w\b)){_LETTER_RUN})*(?:\+\+|(?<=\b[CF])#|%)?"
    r"|[\u3040-\u309f]+|[\u30a0-\u30ff]+|\S"  # hiragana, katakana, or any other single character
)
_ALPHANUMERIC = re.compile(r"[^\W_]")
_MAX_SKIPPED_CHARACTERS = 8  # between one word and the next, when `word_offsets` looks for them in a text


def units(text: str) -> list[str]:
    """Split text into the units that lengths and error rates count: lower-case words, and Han or kana characters."""
    return _UNIT.findall(text.lower())


def unit_spans(text: str) -> list[tuple[int, int]]:
    """The character span of each of the text's `units`."""
    return [match.span() for match in _UNIT.finditer(text)]


def count_words(text: str) -> int:
    """The number of `units` in the text, so each Han or kana character counts as a word."""
    return len(_UNIT.findall(text))


def is_word(token: str) -> bool:
    """Whether the token has a letter or a digit."""
    return _ALPHANUMERIC.search(token) is not None


def token_spans(text: str) -> Iterator[tuple[int, int]]:
    """The character span of each word and each punctuation mark. A Latin term between Han characters stays whole."""
    for match in _TOKEN.finditer(text):
        if match.lastgroup is None:
            yield match.span()
            continue
        start = match.start()
        for length in writing_in(match.group()).word_lengths(match.group()):
            yield start, start + length
            start += length


def word_spans(text: str) -> list[tuple[int, int]]:
    """The character span of each word with its punctuation. Text is split at white space and between Chinese words."""
    if text.isascii():
        return [chunk.span() for chunk in NON_SPACE_RUN.finditer(text)]
    spans: list[tuple[int, int]] = []
    for chunk in NON_SPACE_RUN.finditer(text):
        chunk_text = chunk.group()
        start = chunk.start()
        if UNSPACED.search(chunk_text):
            current_word = ""
            for a, b in token_spans(chunk_text):
                can_start_word = is_word(chunk_text[a:b]) or chunk_text[a] in OPENING_MARKS
                beside_unspaced = UNSPACED.match(chunk_text[a]) or UNSPACED.search(current_word)
                if can_start_word and beside_unspaced and is_word(current_word):
                    spans.append((start, chunk.start() + a))
                    start = chunk.start() + a
                    current_word = ""
                current_word += chunk_text[a:b]
        spans.append((start, chunk.end()))
    return spans


def separator(before: str, after: str) -> str:
    """The text to put between two words: a space, or nothing beside Chinese or Japanese writing."""
    unspaced = UNSPACED.match(before[-1:]) or UNSPACED.match(after[:1])
    return "" if unspaced or not before else " "


def join(words: Iterable[str]) -> str:
    """Join words into text, with the `separator` that each pair needs."""
    words = list(words)
    if (spaced := " ".join(words)).isascii():
        return spaced
    parts: list[str] = []
    for word in words:
        parts.append(separator(parts[-1], word) + word if parts else word)
    return "".join(parts)


def word_offsets(text: str, words: Iterable[str]) -> list[int]:
    """The offset in `text` of each of its words. A word that isn't found gets the offset after the previous word."""
    if " ".join(words := list(words)) == text and text.isascii():
        return list(accumulate([len(word) + 1 for word in words], initial=0))[:-1]
    offsets = []
    position = 0
    for word in words:
        word = word.strip()
        found = text.find(word, position, position + len(word) + _MAX_SKIPPED_CHARACTERS)
        offsets.append(position if found < 0 else found)
        position = min(len(text), offsets[-1] + len(word))
    return offsets


def join_fragments(texts: Sequence[str]) -> str:
    """Join consecutive sentences or caption lines. Without spaces to part them, unpunctuated lines get a comma."""
    parted = [text + writing_in(text).comma_after(text) * text[-1:].isalnum() for text in texts[:-1]]
    return join(filter(None, [*parted, *texts[-1:]]))
