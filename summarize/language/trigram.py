"""An interpolated Kneser-Ney trigram model (Chen and Goodman 1999) on sorted integer arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from summarize.arrays import find
from summarize.models.tables import Tables, pack_strings, unpack_strings

BOUNDARY_ID = 0  # the word before and after each sentence
DISCOUNT = 0.85
_BITS = 21
_WORD_MASK = (1 << _BITS) - 1


def trigram_keys(words: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each word of each sentence, and then its end, packed with the two words before."""
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    padded = np.full(len(words) + 3 * len(lengths), BOUNDARY_ID, np.int64)
    padded[np.arange(len(words)) + 3 * sentence + 2] = words
    at = np.arange(len(words) + len(lengths)) + 2 * np.repeat(np.arange(len(lengths)), lengths + 1) + 2
    return pack(padded[at - 2], padded[at - 1], padded[at])


def pack(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    return (first.astype(np.int64) << 2 * _BITS) | (second.astype(np.int64) << _BITS) | third


def fluency(probability: np.ndarray) -> np.ndarray:
    """A probability as a score from 0, for one in a million, to 1."""
    return (1 + np.log10(probability) / 6).clip(0)


def count_background(sentences: Sequence[Sequence[str]]) -> Tables:
    vocabulary = {"": BOUNDARY_ID}
    words = np.array([vocabulary.setdefault(word, len(vocabulary)) for sentence in sentences for word in sentence])
    keys, counts = np.unique(trigram_keys(words, np.array(list(map(len, sentences)))), return_counts=True)
    columns = np.stack([keys >> 2 * _BITS, keys >> _BITS & _WORD_MASK, keys & _WORD_MASK, counts]).astype(np.uint32)
    return {"trigram_words": pack_strings(vocabulary), "trigram_counts": columns}


class _Level(NamedTuple):
    keys: np.ndarray
    counts: np.ndarray
    contexts: np.ndarray
    totals: np.ndarray
    kinds: np.ndarray  # how many different words follow each context

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray) -> "_Level":
        contexts, firsts, kinds = np.unique(keys >> _BITS, return_index=True, return_counts=True)
        return cls(keys, counts, contexts, np.add.reduceat(counts, firsts), kinds)

    def refine(self, keys: np.ndarray, lower: np.ndarray) -> np.ndarray:
        at, seen = find(self.keys, keys)
        own = np.maximum(self.counts[at] * seen - DISCOUNT, 0)
        at, seen = find(self.contexts, keys >> _BITS)
        return np.where(seen, (own + DISCOUNT * self.kinds[at] * lower) / self.totals[at], lower)


class Trigrams:
    """Counts from a text, given as indexes into `forms`, on top of the backgrounds' counts."""

    def __init__(
        self, backgrounds: Iterable[Tables], forms: Sequence[str], words: np.ndarray, lengths: np.ndarray
    ) -> None:
        vocabulary = {"": BOUNDARY_ID}

        def number(strings: Sequence[str]) -> np.ndarray:
            return np.array([vocabulary.setdefault(word, len(vocabulary)) & _WORD_MASK for word in strings], np.int64)

        self.ids = number(forms)
        keys = [trigram_keys(self.ids[words], lengths)]
        counts = [np.ones(len(keys[0]))]
        for tables in backgrounds:
            keys.append(pack(*number(unpack_strings(tables["trigram_words"]))[tables["trigram_counts"][:3]]))
            counts.append(tables["trigram_counts"][3])
        self.size = len(vocabulary)
        distinct, which = np.unique(np.concatenate(keys), return_inverse=True)
        self._levels = [_Level.of(distinct, np.bincount(which, np.concatenate(counts)))]
        for bits in (2 * _BITS, _BITS):  # a lower order counts the different words that came before
            self._levels.insert(0, _Level.of(*np.unique(self._levels[0].keys & (1 << bits) - 1, return_counts=True)))

    def probability(self, keys: np.ndarray) -> np.ndarray:
        """P(third | first, second) for packed trigrams."""
        distinct, which = np.unique(keys, return_inverse=True)  # sorted look-ups stay in the cache
        chance = np.full(len(distinct), 1 / self.size)
        for order, level in enumerate(self._levels, 1):
            chance = level.refine(distinct & (1 << order * _BITS) - 1, chance)
        return chance[which]
