"""Removing fillers, repeats and a leading "Well, so" from chosen sentences, which needs no parse."""

from collections.abc import Sequence

import numpy as np

from asr.transcript import Transcript
from summarize.compress.render import render
from summarize.compress.spans import fluent_word_ids
from summarize.language import WORDS
from summarize.notes import Line
from summarize.tokens import TokenTable

_MIN_TIDY_WORDS = 3  # an opener stays if fewer would be left


def _without_openers(tokens: TokenTable, word_ids: np.ndarray) -> np.ndarray:
    while len(word_ids) > _MIN_TIDY_WORDS:
        word, following = (tokens.folded[form] for form in tokens.form[word_ids[:2]])
        is_set_off = not tokens.is_word[word_ids[0] + 1] and tokens.folded[tokens.form[word_ids[0] + 1]] == ","
        is_plain = word in WORDS.plain_openers and following not in WORDS.opener_complements
        if word not in WORDS.discourse_openers or not (is_set_off or is_plain):
            break
        word_ids = word_ids[1:]
    return word_ids


def tidy_lines(transcripts: Sequence[Transcript], chosen: Sequence[Sequence[int]]) -> list[list[Line]]:
    """For each lecture, a line for each of its `chosen` sentences, which are in spoken order.

    Openers go only from a passage's first sentence: later, "so" and "but" join it to the one before.
    """
    tokens = TokenTable(
        [Transcript(tuple(t.sentences[i] for i in indexes), t.language) for t, indexes in zip(transcripts, chosen)]
    )
    lectures = []
    for offset, indexes in zip(tokens.lecture_offsets, chosen):
        lines = []
        for number, index in enumerate(indexes):
            sentence = offset + number
            kept = fluent_word_ids(tokens, sentence)
            if not number or indexes[number - 1] != index - 1:
                kept = _without_openers(tokens, kept)
            if len(kept) == tokens.is_word[tokens.offsets[sentence] : tokens.offsets[sentence + 1]].sum():
                lines.append(Line(index, tokens.sentences[sentence].text))
            else:
                lines.append(render(tokens, sentence, index, kept, commas=set()))
        lectures.append(lines)
    return lectures
