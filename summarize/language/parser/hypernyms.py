"""H(w) of equation 9 (Hsieh et al.): a word's broader meaning, which stands in for it where counts are sparse."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from asr.errors import InputError
from summarize.language.lexicon import fold, lemma
from summarize.language.treebank import TAGS
from summarize.models.tables import Tables, pack_strings, unpack_strings

OPEN = {"NOUN": "n", "PROPN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}


def read_hypernyms(text: str) -> dict[str, str]:
    """Lines of `word<TAB>hypernym`. A word may end in /n, /v, /a or /r to hold for one part of speech."""
    table: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            word, *rest = (field.strip(' "') for field in line.split("\t"))
            if not rest or not rest[0]:
                raise InputError(f"line {number}: expected a word, a tab and its hypernym")
            table.setdefault(fold(word), rest[0])
    return table


def hypernym_tables(table: dict[str, str]) -> Tables:
    words = sorted(table)
    return {"hypernym_words": pack_strings(words), "hypernyms": pack_strings(table[word] for word in words)}


class Hypernyms:
    def __init__(self, tables: Tables, language: str) -> None:
        self._table = dict(zip(unpack_strings(tables["hypernym_words"]), unpack_strings(tables["hypernyms"])))
        self._language = language
        self._rows: dict[tuple[str, int], tuple[int, int, int, int]] = {}

    def of(self, folded: str, tag: str) -> str:
        """A function word stands for itself, and a word that the table lacks for its tag."""
        if tag not in OPEN:
            return tag if tag in ("NUM", "X", "SYM") else folded
        base = lemma(folded, self._language)
        keys = f"{base}/{OPEN[tag]}", base, f"{folded}/{OPEN[tag]}", folded
        return next((self._table[key] for key in keys if key in self._table), tag)

    def describe(self, folded: Sequence[str], tags: Sequence[int]) -> np.ndarray:
        """What the parser sees of each token: its tag, and hashes of its word, its hypernym and its ending."""
        for key in zip(folded, tags):
            if key not in self._rows:
                word, tag = key
                ending = word[-2:] if word.isascii() else word[-1]
                self._rows[key] = (
                    tag,
                    crc32(word.encode()),
                    crc32(self.of(word, TAGS[tag]).encode()),
                    crc32(ending.encode()),
                )
        return np.array([self._rows[key] for key in zip(folded, tags)], np.int64).reshape(-1, 4)
