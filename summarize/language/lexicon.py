"""Tokenizing, normalizing and lemmatizing single words, and looking up their frequencies."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from asr.language import to_script, writing_in
from asr.text import token_spans
from summarize.language import WORDS, language_of_word

FUNCTION_WORD_ZIPF = (
    5.6  # in a language without a tagger, a word of at least this Zipf frequency counts as a function word
)
_MIN_INFLECTED_CHARACTERS = 3  # a shorter word is its own lemma
_CLITIC = re.compile(f"(?i)(?:{WORDS.clitic})$")
_LEADING_CLITIC = re.compile(rf"(?i)(?:{WORDS.clitic})\b")


def split(chunk: str) -> Iterator[tuple[int, int]]:
    """The start and end of each token in a run of text without spaces.

    As in treebanks, clitics such as the English "n't" and "'s" are tokens of their own.
    """
    offset = clitic.end() if (clitic := _LEADING_CLITIC.match(chunk)) else 0
    if offset:
        yield 0, offset
    for a, b in token_spans(chunk[offset:]):
        if (clitic := _CLITIC.search(chunk, offset + a, offset + b)) and clitic.start() > offset + a:
            yield offset + a, clitic.start()
            a = clitic.start() - offset
        yield offset + a, offset + b


def is_clitic(token: str) -> bool:
    """Whether a token, such as "n't", is counted as part of the word before it."""
    return token[0] in "'’" or _CLITIC.fullmatch(token) is not None


def fold(token: str) -> str:
    """Normalize a token's case, character width, apostrophes and script, so that its variants compare equal."""
    return (
        token.lower() if token.isascii() else to_script(unicodedata.normalize("NFKC", token).lower().replace("’", "'"))
    )


def lemma(folded: str, language: str) -> str:
    """The form that a word's inflections share. Of a hyphenated word, only the last part is lemmatized."""
    if len(folded) < _MIN_INFLECTED_CHARACTERS or not folded[-1].isalpha():
        return folded
    prefix, hyphen, last = folded.rpartition("-")
    return prefix + hyphen + language_of_word(folded, language).lemma(last, language)


@cache
def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language) if language in wordfreq.available_languages() else {}


def zipf(folded: str, language: str) -> float:
    """A word's Zipf frequency: log10 of its count per billion words of general speech and writing, and at least 1.

    An unlisted hyphenated word gets that of its rarest part, less 1 for each hyphen.
    """
    table = _frequencies(writing_in(folded[:1], language).code or language)
    parts = [folded] if folded in table else folded.split("-")
    return max(1.0, 9 + math.log10(min(table.get(part, 1e-9) for part in parts)) - (len(parts) - 1))
