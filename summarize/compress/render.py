"""Turning the kept words back into a sentence, with its spacing, capitalization and punctuation."""

import re
from itertools import pairwise

import numpy as np

from asr.text import OPENING_MARKS, separator, word_offsets
from asr.transcript import Word
from summarize.language import WORDS
from summarize.language.base import ParsedSpan
from summarize.language.treebank import path_to_root
from summarize.notes import Line
from summarize.tokens import TokenTable

_OPENING_BRACKET_OF = {
    ")": "(",
    "]": "[",
    "”": "“",
    "）": "（",
    "」": "「",
    "』": "『",
    "》": "《",
    "】": "【",
    '"': '"',
    "''": "``",
}
_BRACKET = re.compile("|".join(map(re.escape, {*_OPENING_BRACKET_OF, *_OPENING_BRACKET_OF.values()})))
# Marks that belong to the word after them, such as an opening quote or a currency sign.
_LEADING_MARKS = re.compile(
    rf"""(?:(?:``\s*|(?<!\S)"|[{re.escape(OPENING_MARKS)}]\s*)*(?:[$£€¥#@]\s*|(?<![\w-])[-−+](?=$))?)$"""
)
# Marks that belong to the word before them, such as a closing bracket or a percent sign.
_TRAILING_MARKS = re.compile(r"""(?:\s*(?:[)\]”）」』》】%°]|'')|["'’+*])*""")
_FINAL_PUNCTUATION = re.compile(r"""[.?!。？！…]+(?:\s*(?:[)\]”」』"]|''))*\s*$""")
_QUESTION_WORDS = re.compile(WORDS.question, re.IGNORECASE)


def _drop_unpaired(source: str, kept: np.ndarray) -> None:
    """Clear `kept` for each bracket or quotation mark whose partner is deleted."""
    opened: list[re.Match[str]] = []
    for mark in _BRACKET.finditer(source):
        if opened and _OPENING_BRACKET_OF.get(mark.group()) == opened[-1].group():
            partner = opened.pop()
            if not (kept[mark.start()] and kept[partner.start()]):
                kept[slice(*mark.span())] = kept[slice(*partner.span())] = False
        elif mark.group() in _OPENING_BRACKET_OF.values():
            opened.append(mark)


def _kept_characters(tokens: TokenTable, source: str, kept_ids: np.ndarray, commas: set[int]) -> np.ndarray:
    """For each character of a sentence's text, whether it is kept: the kept words, and the punctuation they need."""
    kept = np.zeros(len(source) + 1, bool)
    sentence = tokens.sentence[kept_ids[0]]
    word_ids = tokens.offsets[sentence] + np.flatnonzero(
        tokens.is_word[tokens.offsets[sentence] : tokens.offsets[sentence + 1]]
    )
    word_kept = np.isin(word_ids, kept_ids)
    # source[start:end] is the spaces and punctuation before word i, or after the last word.
    for i, (start, end) in enumerate(zip([0, *tokens.end[word_ids]], [*tokens.begin[word_ids], len(source)])):
        previous_kept = i > 0 and word_kept[i - 1]
        next_kept = i < len(word_ids) and word_kept[i]
        if next_kept:
            kept[end : tokens.end[word_ids[i]]] = True
        if (previous_kept or i == 0) and (next_kept or i == len(word_ids)):
            kept[start:end] = True
        elif next_kept and (prefix := _LEADING_MARKS.search(source, start, end)):
            kept[prefix.start() : end] = True
        elif previous_kept and (suffix := _TRAILING_MARKS.match(source, start, end)):
            kept[start : suffix.end()] = True
    for a, b in pairwise(kept_ids.tolist()):
        marks = list(re.finditer("[,;:，；：？?！!。、]", source[tokens.end[a] : tokens.begin[b]]))
        if marks and b in commas and not kept[tokens.end[a] : tokens.begin[b]].all():
            kept[tokens.end[a] + marks[-1].start()] = True
    if ending := _FINAL_PUNCTUATION.search(source, tokens.end[kept_ids[-1]]):
        kept[ending.start() : ending.end()] = True
    _drop_unpaired(source, kept)
    return kept[:-1]


def render(tokens: TokenTable, sentence: int, index_in_lecture: int, kept_ids: np.ndarray, commas: set[int]) -> Line:
    """Write out a sentence with only the tokens `kept_ids`, or in full if that is empty.

    `sentence` is its index in the course. Before a token in `commas`, the last comma or similar mark of the deleted
    text is kept, if there is one.
    """
    source = tokens.sentences[sentence].text
    kept = _kept_characters(tokens, source, kept_ids, commas) if len(kept_ids) else np.ones(len(source), bool)
    kept_ranges = [
        (a, b)
        for a, b in np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).tolist()
        if source[a:b].strip()
    ]
    text = ""
    for a, b in kept_ranges:
        piece = source[a:b].strip()
        no_space = re.match(r"""[,;:.?!)\]”%…]|"(?!\w)""", piece) or text[-1:] in OPENING_MARKS
        text += ("" if no_space else separator(text, piece)) + piece
    # Capitalize the first word, unless the source has no capitals at all.
    if not kept.all() and (first := re.search(r"\w+", text)) and first.group().islower() and not source.islower():
        text = text[: first.start()] + text[first.start()].upper()[0] + text[first.start() + 1 :]
    ending_deleted = len(kept_ids) and not kept[tokens.end[kept_ids[-1]] :].all()
    if ending_deleted and text[-1] in "?？" and not _QUESTION_WORDS.search(text):
        # Once a tag such as ", right?" is deleted, the rest is a statement.
        text = text[:-1] + {"?": ".", "？": "。"}[text[-1]]
    return Line(index_in_lecture, text, kept_ranges, _timed_words(tokens, sentence, kept_ids))


def _timed_words(tokens: TokenTable, sentence: int, kept_ids: np.ndarray) -> list[Word]:
    """The transcript's words, with their times, that hold the kept tokens."""
    original = tokens.sentences[sentence]
    starts = word_offsets(original.text, (word.text for word in original.words))
    word_indexes = np.unique(np.searchsorted(starts, tokens.begin[kept_ids], "right") - 1).clip(0)
    return [original.words[i] for i in word_indexes] if original.words else []


def comma_positions(span: ParsedSpan, heads: list[int], kept: np.ndarray) -> list[int]:
    """Those of the positions `kept` before which a comma from the deleted text is kept.

    Commas stay between clauses and between the items of a list, but not around a deleted aside.
    """
    positions = [int(kept[0])]
    for a, b in pairwise(kept.tolist()):
        left, right = path_to_root(heads, a), path_to_root(heads, b)
        # The relation of the largest subtree that holds a but not b, and the reverse; empty if there is none.
        ending = [span.relations[i] for i in left if i not in right][-1:]
        starting = [span.relations[i] for i in right if i not in left][-1:]
        between_clauses = (
            left[-1] != right[-1]
            or ending in (["advcl"], ["appos"], ["root"])
            or starting in (["appos"], ["parataxis"], ["root"])
        )
        between_items = starting == ["conj"] and span.relations[b] != "cc"
        only_disfluency_deleted = (
            b == a + 1
            and span.marks_before[b].count(",") == 1
            and (ending in (["advmod"], ["obl"]) or starting in (["conj"], ["acl"], ["advcl"]))
        )
        if span.language.compresses_by_clause or between_clauses or between_items or only_disfluency_deleted:
            positions.append(b)
    return positions
