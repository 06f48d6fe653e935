"""The forms in which words are compared: without case, script or inflection, or by their sound."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

from asr.language import to_script
from asr.text import units
from summarize.language import WORDS, language_of_word

_STOP_WORDS = re.compile(WORDS.stop_words)
STEMMER_VERSION = f"snowball {Stemmer.version()}"  # stored stems match a query's only if this is the same


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    """A lower-case word's stem by Snowball's English stemmer, without accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", word) if not "\u0300" <= c <= "\u036f")
    return Stemmer.Stemmer("english").stemWord(plain.replace("’", "'"))  # threads can't share a stemmer


@lru_cache(maxsize=1 << 17)
def sound(unit: str) -> str:
    """A phonetic code for a word or character: its language's, or else Metaphone without voicing or a plural "s"."""
    if code := language_of_word(unit).phonetic_code(unit):
        return code
    import jellyfish

    code = jellyfish.metaphone(re.sub(r"(?<=..[^su])s$", "", unit)) if unit.isascii() and unit.isalpha() else ""
    return code.translate(str.maketrans("BDVZ", "PTFS")) or unit


def plain_units(text: str) -> list[str]:
    """Split text into words and Chinese characters, with case, width and script normalized."""
    return units(to_script(unicodedata.normalize("NFKC", text)))


def stems(text: str) -> tuple[str, ...]:
    """The stem of each of a text's `plain_units`."""
    return tuple(map(stem, plain_units(text)))


def content_units(text: str) -> list[str]:
    """A text's `plain_units` without its stop words, such as "what is the"."""
    return units(_STOP_WORDS.sub(" ", " ".join(to_script(unicodedata.normalize("NFKC", text)).lower().split())))


def content_stems(text: str) -> list[str]:
    return list(map(stem, content_units(text)))
