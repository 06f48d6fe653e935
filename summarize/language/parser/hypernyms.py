"""H(w) of equation 9 (Hsieh et al.): a word's broader meaning, which stands in for it where counts are sparse."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from asr.errors import InputError
from summarize.language.lexicon import fold, lemma
from summarize.language.treebank import TAGS
from summarize.models.tables import Tables, pack_strings, unpack_strings

# The tags of open word classes, with WordNet's letter for each.
WORDNET_POS = {"NOUN": "n", "PROPN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}


def read_hypernyms(text: str) -> dict[str, str]:
    """Parse lines of `word<TAB>hypernym`. A word may end in /n, /v, /a or /r to apply to one part of speech only."""
    table: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            word, *rest = (field.strip(' "') for field in line.split("\t"))
            if not rest or not rest[0]:
                raise InputError(f"line {number}: expected a word, a tab and its hypernym")
            table.setdefault(fold(word), rest[0])
    return table


def hypernym_tables(table: dict[str, str]) -> Tables:
    """Pack a word-to-hypernym mapping into the arrays that `Hypernyms` reads."""
    words = sorted(table)
    return {"hypernym_words": pack_strings(words), "hypernyms": pack_strings(table[word] for word in words)}


class Hypernyms:
    """Looks up hypernyms, and encodes tokens for the parser."""

    def __init__(self, tables: Tables, language: str) -> None:
        self._table = dict(zip(unpack_strings(tables["hypernym_words"]), unpack_strings(tables["hypernyms"])))
        self._language = language
        self._row_cache: dict[tuple[str, int], tuple[int, int, int, int]] = {}

    def of(self, folded: str, tag: str) -> str:
        """A word's hypernym. That of a function word is the word; that of a number or unlisted word is its tag."""
        if tag not in WORDNET_POS:
            return tag if tag in ("NUM", "X", "SYM") else folded
        base = lemma(folded, self._language)
        keys = f"{base}/{WORDNET_POS[tag]}", base, f"{folded}/{WORDNET_POS[tag]}", folded
        return next((self._table[key] for key in keys if key in self._table), tag)

    def describe(self, folded: Sequence[str], tags: Sequence[int]) -> np.ndarray:
        """The parser's input, [tokens, 4]: each token's tag, and hashes of its word, its hypernym and its ending."""
        for key in zip(folded, tags):
            if key not in self._row_cache:
                word, tag = key
                ending = word[-2:] if word.isascii() else word[-1]
                self._row_cache[key] = (
                    tag,
                    crc32(word.encode()),
                    crc32(self.of(word, TAGS[tag]).encode()),
                    crc32(ending.encode()),
                )
        return np.array([self._row_cache[key] for key in zip(folded, tags)], np.int64).reshape(-1, 4)
