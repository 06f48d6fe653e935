"""Counting, cutting and joining words, and guessing a text's language."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import accumulate

from asr.language import writing_in
from asr.language.unicode import COMBINING_RANGE, HAN_RANGE, KANA_RANGE, UNSPACED

NON_SPACE_RUN = re.compile(r"\S+")
OPENING_MARKS = "([{“‘«「『（《【¿¡"

_LETTER = rf"[^\W_{HAN_RANGE}{KANA_RANGE}]"
_RUN = rf"{_LETTER}+(?:[{COMBINING_RANGE}]+{_LETTER}*)*"
_UNIT = re.compile(rf"[{HAN_RANGE}{KANA_RANGE}]|{_RUN}(?:['’][A-Za-z]+)?")
_TOKEN = re.compile(
    rf"(?P<han>[{HAN_RANGE}]+)"
    rf"|{_RUN}(?:(?:['’_-]|(?<=\d)[.,:](?=\d)|(?<=\b\w)\.(?=\w\b)){_RUN})*(?:\+\+|(?<=\b[CF])#|%)?"
    r"|[\u3040-\u309f]+|[\u30a0-\u30ff]+|\S"
)
_ALPHANUMERIC = re.compile(r"[^\W_]")


def units(text: str) -> list[str]:
    """What lengths and error rates count: lower-case words, each Han or kana character being one."""
    return _UNIT.findall(text.lower())


def unit_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _UNIT.finditer(text)]


def count_words(text: str) -> int:
    return len(_UNIT.findall(text))


def is_word(token: str) -> bool:
    return _ALPHANUMERIC.search(token) is not None


def token_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where each word and each punctuation mark lies. A Latin term between Han characters stays whole."""
    for match in _TOKEN.finditer(text):
        if match.lastgroup is None:
            yield match.span()
            continue
        start = match.start()
        for length in writing_in(match.group()).word_lengths(match.group()):
            yield start, start + length
            start += length


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word lies, with its punctuation. Words part at white space, and between the words of Chinese."""
    if text.isascii():
        return [chunk.span() for chunk in NON_SPACE_RUN.finditer(text)]
    spans: list[tuple[int, int]] = []
    for chunk in NON_SPACE_RUN.finditer(text):
        piece, start = chunk.group(), chunk.start()
        if UNSPACED.search(piece):
            previous = ""
            for a, b in token_spans(piece):
                opens = is_word(piece[a:b]) or piece[a] in OPENING_MARKS
                parts = UNSPACED.match(piece[a]) or UNSPACED.search(previous)
                if opens and parts and is_word(previous):
                    spans.append((start, chunk.start() + a))
                    start, previous = chunk.start() + a, ""
                previous += piece[a:b]
        spans.append((start, chunk.end()))
    return spans


def separator(before: str, after: str) -> str:
    """What stands between two words: a space, except beside Chinese or Japanese writing."""
    tight = UNSPACED.match(before[-1:]) or UNSPACED.match(after[:1])
    return "" if tight or not before else " "


def join(words: Iterable[str]) -> str:
    words, parts = list(words), list[str]()
    if (spaced := " ".join(words)).isascii():
        return spaced
    for word in words:
        parts.append(separator(parts[-1], word) + word if parts else word)
    return "".join(parts)


def word_offsets(text: str, words: Iterable[str]) -> list[int]:
    """Where in `text` each of its words begins. A word that isn't there gets the place where it should be."""
    if " ".join(words := list(words)) == text and text.isascii():
        return list(accumulate([len(word) + 1 for word in words], initial=0))[:-1]
    places, at = [], 0
    for word in words:
        word = word.strip()
        found = text.find(word, at, at + len(word) + 8)
        places.append(at if found < 0 else found)
        at = min(len(text), places[-1] + len(word))
    return places


_SCRIPT_RANGES = {
    "ja": KANA_RANGE,
    "ko": "\uac00-\ud7af",
    "th": "\u0e00-\u0e7f",
    "ar": "\u0600-\u06ff",
    "he": "\u0590-\u05ff",
    "el": "\u0370-\u03ff",
    "hi": "\u0900-\u097f",
}
_BY_VOCABULARY = ("en", "de", "es", "fr", "it", "nl", "pt", "sv", "da", "pl", "cs", "tr", "id", "vi", "fi", "ru", "uk")
_ENGLISH = frozenset({"the", "and", "of", "that", "you", "this", "with", "it", "are"})


def guess_language(text: str) -> str:
    """The language of written text, from its script and else from its common words."""
    sample = "".join(text[i : i + 500] for i in range(0, len(text), max(500, len(text) // 20)))
    words = units(sample)
    for code, characters in (*_SCRIPT_RANGES.items(), ("zh", HAN_RANGE)):
        if len(re.findall(f"[{characters}]", sample)) > 0.2 * len(words):
            return code
    if sum(word in _ENGLISH for word in words) >= 0.06 * len(words):
        return "en"
    return max(_BY_VOCABULARY, key=lambda code: len(_common_words(code).intersection(words)) + 2 * (code == "en"))


@cache
def _common_words(language: str) -> frozenset[str]:
    import wordfreq

    return frozenset(wordfreq.top_n_list(language, 1000, "small"))
