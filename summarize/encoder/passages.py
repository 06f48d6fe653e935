"""Cutting a lecture into the passages that a search finds."""

from collections.abc import Sequence
from itertools import pairwise

from summarize.language import english_words

SEARCH_PASSAGE_WORDS = 60  # in English words


def search_passages(texts: Sequence[str]) -> list[slice]:
    """Ranges of the sentences with these texts. Each ends once it has `SEARCH_PASSAGE_WORDS`."""
    starts, size = [], float(SEARCH_PASSAGE_WORDS)
    for number, text in enumerate(texts):
        if size >= SEARCH_PASSAGE_WORDS:
            starts.append(number)
            size = 0
        size += english_words(text)
    return [slice(*bounds) for bounds in pairwise([*starts, len(texts)])]
