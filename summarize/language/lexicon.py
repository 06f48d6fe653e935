"""Facts about single words: their tokens, their lemma and how common they are."""

import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from asr.language import to_script, writing_in
from asr.text import token_spans
from summarize.language import WORDS, language_of_word

COMMON = 5.6  # Zipf frequency from which a word of a language without a tagger counts as a function word
_CLITIC = re.compile(f"(?i)(?:{WORDS.clitic})$")
_DETACHED_CLITIC = re.compile(rf"(?i)(?:{WORDS.clitic})\b")


def split(chunk: str) -> Iterator[tuple[int, int]]:
    """The tokens of text without spaces. As in treebanks, the "n't" and "'s" of English are tokens of their own."""
    lead = clitic.end() if (clitic := _DETACHED_CLITIC.match(chunk)) else 0
    if lead:
        yield 0, lead
    for a, b in token_spans(chunk[lead:]):
        if (clitic := _CLITIC.search(chunk, lead + a, lead + b)) and clitic.start() > lead + a:
            yield lead + a, clitic.start()
            a = clitic.start() - lead
        yield lead + a, lead + b


def fold(token: str) -> str:
    """One spelling for a token's cases, widths and scripts."""
    return (
        token.lower() if token.isascii() else to_script(unicodedata.normalize("NFKC", token).lower().replace("’", "'"))
    )


def lemma(folded: str, language: str) -> str:
    """What all of a word's inflections share."""
    if len(folded) < 3 or not folded[-1].isalpha():
        return folded
    head, hyphen, last = folded.rpartition("-")
    return head + hyphen + language_of_word(folded, language).lemma(last, language)


@cache
def _frequencies(language: str) -> dict[str, float]:
    import wordfreq

    return wordfreq.get_frequency_dict(language) if language in wordfreq.available_languages() else {}


def zipf(folded: str, language: str) -> float:
    """log10 of a word's uses in a billion words of general speech and writing; 1 for the rarest."""
    table = _frequencies(writing_in(folded[:1], language).code or language)
    parts = [folded] if folded in table else folded.split("-")
    return max(1.0, 9 + math.log10(min(table.get(part, 1e-9) for part in parts)) - (len(parts) - 1))
