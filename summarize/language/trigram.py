"""An interpolated Kneser-Ney trigram model (Chen and Goodman 1999) on sorted integer arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from summarize.arrays import find
from summarize.models.tables import Tables, pack_strings, unpack_strings

BOUNDARY_ID = 0  # the word before and after each sentence
KNESER_NEY_DISCOUNT = 0.85  # subtracted from the count of each n-gram that was seen
_WORD_ID_BITS = 21  # for each word id in a packed n-gram
_WORD_MASK = (1 << _WORD_ID_BITS) - 1


def trigram_keys(words: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The packed trigram that ends at each word, and at each sentence's end. Sentences have these `lengths`."""
    sentence = np.repeat(np.arange(len(lengths)), lengths)
    padded = np.full(len(words) + 3 * len(lengths), BOUNDARY_ID, np.int64)
    padded[np.arange(len(words)) + 3 * sentence + 2] = words
    ends = np.arange(len(words) + len(lengths)) + 2 * np.repeat(np.arange(len(lengths)), lengths + 1) + 2
    return pack(padded[ends - 2], padded[ends - 1], padded[ends])


def pack(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """Pack the three word ids of each trigram into one int64 key, with the first in the highest bits."""
    return (first.astype(np.int64) << 2 * _WORD_ID_BITS) | (second.astype(np.int64) << _WORD_ID_BITS) | third


def scaled_logprob(probability: np.ndarray) -> np.ndarray:
    """Map a probability to a score on a log scale: 0 for one in a million or less, and 1 for certainty."""
    return (1 + np.log10(probability) / 6).clip(0)


def count_background(sentences: Sequence[Sequence[str]]) -> Tables:
    """Count a treebank's trigrams, as the general-language background that `Trigrams` adds to a course's counts."""
    vocabulary = {"": BOUNDARY_ID}
    words = np.array([vocabulary.setdefault(word, len(vocabulary)) for sentence in sentences for word in sentence])
    keys, counts = np.unique(trigram_keys(words, np.array(list(map(len, sentences)))), return_counts=True)
    first, second, third = keys >> 2 * _WORD_ID_BITS, keys >> _WORD_ID_BITS & _WORD_MASK, keys & _WORD_MASK
    columns = np.stack([first, second, third, counts]).astype(np.uint32)
    return {"trigram_words": pack_strings(vocabulary), "trigram_counts": columns}


class _NgramCounts(NamedTuple):
    """The counts of one n-gram order."""

    keys: np.ndarray  # packed n-grams, sorted
    counts: np.ndarray
    contexts: np.ndarray  # the distinct n-grams without their last word, sorted
    context_totals: np.ndarray
    distinct_followers: np.ndarray  # how many different words follow each context

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray) -> "_NgramCounts":
        contexts, starts, distinct_followers = np.unique(keys >> _WORD_ID_BITS, return_index=True, return_counts=True)
        return cls(keys, counts, contexts, np.add.reduceat(counts, starts), distinct_followers)

    def interpolate(self, keys: np.ndarray, lower_order_probs: np.ndarray) -> np.ndarray:
        """Each n-gram's probability at this order. After an unseen context, it is that of the lower order."""
        rows, seen = find(self.keys, keys)
        discounted = np.maximum(self.counts[rows] * seen - KNESER_NEY_DISCOUNT, 0)
        context_rows, context_seen = find(self.contexts, keys >> _WORD_ID_BITS)
        backoff = KNESER_NEY_DISCOUNT * self.distinct_followers[context_rows] * lower_order_probs
        return np.where(context_seen, (discounted + backoff) / self.context_totals[context_rows], lower_order_probs)


class Trigrams:
    """A trigram model of a text, whose counts are added to those of the backgrounds.

    `words` index `forms`, and make up sentences of these `lengths`. `ids` has each form's id in the model, and `size`
    is that of its vocabulary.
    """

    def __init__(
        self, backgrounds: Iterable[Tables], forms: Sequence[str], words: np.ndarray, lengths: np.ndarray
    ) -> None:
        vocabulary = {"": BOUNDARY_ID}

        def word_ids(strings: Sequence[str]) -> np.ndarray:
            return np.array([vocabulary.setdefault(word, len(vocabulary)) & _WORD_MASK for word in strings], np.int64)

        self.ids = word_ids(forms)
        keys = [trigram_keys(self.ids[words], lengths)]
        counts = [np.ones(len(keys[0]))]
        for tables in backgrounds:
            keys.append(pack(*word_ids(unpack_strings(tables["trigram_words"]))[tables["trigram_counts"][:3]]))
            counts.append(tables["trigram_counts"][3])
        self.size = len(vocabulary)
        distinct, inverse = np.unique(np.concatenate(keys), return_inverse=True)
        self._orders = [_NgramCounts.of(distinct, np.bincount(inverse, np.concatenate(counts)))]
        # The lower orders use continuation counts: the number of distinct words that precede each n-gram.
        for bits in (2 * _WORD_ID_BITS, _WORD_ID_BITS):
            suffixes = self._orders[0].keys & (1 << bits) - 1
            self._orders.insert(0, _NgramCounts.of(*np.unique(suffixes, return_counts=True)))

    def probability(self, keys: np.ndarray) -> np.ndarray:
        """P(third | first, second) for packed trigrams."""
        distinct, inverse = np.unique(keys, return_inverse=True)  # look-ups in sorted order suit the CPU cache
        probs = np.full(len(distinct), 1 / self.size)
        for order, ngram_counts in enumerate(self._orders, 1):
            probs = ngram_counts.interpolate(distinct & (1 << order * _WORD_ID_BITS) - 1, probs)
        return probs[inverse]
