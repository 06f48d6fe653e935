"""Kept words back to a sentence, with its spacing, capital and punctuation."""

import re
from itertools import pairwise

import numpy as np

from asr.text import OPENING_MARKS, separator, word_offsets
from asr.transcript import Word
from summarize.language import WORDS
from summarize.language.base import ParsedSpan
from summarize.language.treebank import lineage
from summarize.notes import Line
from summarize.tokens import TokenTable

_BRACKETS = {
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
_BRACKET = re.compile("|".join(map(re.escape, {*_BRACKETS, *_BRACKETS.values()})))
_LEADING_MARKS = re.compile(
    rf"""(?:(?:``\s*|(?<!\S)"|[{re.escape(OPENING_MARKS)}]\s*)*(?:[$£€¥#@]\s*|(?<![\w-])[-−+](?=$))?)$"""
)
_TRAILING_MARKS = re.compile(r"""(?:\s*(?:[)\]”）」』》】%°]|'')|["'’+*])*""")
_FINAL_PUNCTUATION = re.compile(r"""[.?!。？！…]+(?:\s*(?:[)\]”」』"]|''))*\s*$""")
_QUESTION_WORDS = re.compile(WORDS.question, re.IGNORECASE)


def _drop_unpaired(source: str, kept: np.ndarray) -> None:
    """A bracket or quotation mark goes if its partner does."""
    opened: list[re.Match[str]] = []
    for mark in _BRACKET.finditer(source):
        if opened and _BRACKETS.get(mark.group()) == opened[-1].group():
            partner = opened.pop()
            if not (kept[mark.start()] and kept[partner.start()]):
                kept[slice(*mark.span())] = kept[slice(*partner.span())] = False
        elif mark.group() in _BRACKETS.values():
            opened.append(mark)


def _kept_characters(tokens: TokenTable, source: str, token_ids: np.ndarray, commas: set[int]) -> np.ndarray:
    kept = np.zeros(len(source) + 1, bool)
    sentence = tokens.sentence[token_ids[0]]
    words = tokens.offsets[sentence] + np.flatnonzero(
        tokens.is_word[tokens.offsets[sentence] : tokens.offsets[sentence + 1]]
    )
    stays = np.isin(words, token_ids)
    for i, (start, end) in enumerate(zip([0, *tokens.end[words]], [*tokens.begin[words], len(source)])):
        before, after = i > 0 and stays[i - 1], i < len(words) and stays[i]
        if after:
            kept[end : tokens.end[words[i]]] = True
        if (before or i == 0) and (after or i == len(words)):
            kept[start:end] = True
        elif after and (prefix := _LEADING_MARKS.search(source, start, end)):
            kept[prefix.start() : end] = True
        elif before and (suffix := _TRAILING_MARKS.match(source, start, end)):
            kept[start : suffix.end()] = True
    for a, b in pairwise(token_ids.tolist()):
        marks = list(re.finditer("[,;:，；：？?！!。、]", source[tokens.end[a] : tokens.begin[b]]))
        if marks and b in commas and not kept[tokens.end[a] : tokens.begin[b]].all():
            kept[tokens.end[a] + marks[-1].start()] = True
    if ending := _FINAL_PUNCTUATION.search(source, tokens.end[token_ids[-1]]):
        kept[ending.start() : ending.end()] = True
    _drop_unpaired(source, kept)
    return kept[:-1]


def render(tokens: TokenTable, sentence: int, number: int, token_ids: np.ndarray, commas: set[int]) -> Line:
    """`tokens` are the kept words, and `commas` those of them that want a comma from the gap before, if it has one."""
    said = tokens.sentences[sentence]
    source = said.text
    kept = _kept_characters(tokens, source, token_ids, commas) if len(token_ids) else np.ones(len(source), bool)
    spans = [
        (a, b)
        for a, b in np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).tolist()
        if source[a:b].strip()
    ]
    line = ""
    for a, b in spans:
        piece = source[a:b].strip()
        closes = re.match(r"""[,;:.?!)\]”%…]|"(?!\w)""", piece) or line[-1:] in OPENING_MARKS
        line += ("" if closes else separator(line, piece)) + piece
    if not kept.all() and (first := re.search(r"\w+", line)) and first.group().islower() and not source.islower():
        line = line[: first.start()] + line[first.start()].upper()[0] + line[first.start() + 1 :]
    if (
        len(token_ids)
        and not kept[tokens.end[token_ids[-1]] :].all()
        and line[-1] in "?？"
        and not _QUESTION_WORDS.search(line)
    ):
        # A sentence that only ended in ", right?" is no question once that is gone.
        line = line[:-1] + {"?": ".", "？": "。"}[line[-1]]
    return Line(number, line, spans, _words(tokens, sentence, token_ids))


def _words(tokens: TokenTable, sentence: int, token_ids: np.ndarray) -> list[Word]:
    """The kept words with their times."""
    said = tokens.sentences[sentence]
    starts = word_offsets(said.text, (word.text for word in said.words))
    own = np.unique(np.searchsorted(starts, tokens.begin[token_ids], "right") - 1).clip(0)
    return [said.words[i] for i in own] if said.words else []


def comma_places(span: ParsedSpan, heads: list[int], kept: np.ndarray) -> list[int]:
    """The kept words before which a gap's comma stays: between clauses and the items of a list, not around an aside."""
    places = [int(kept[0])]

    for a, b in pairwise(kept.tolist()):
        left, right = lineage(heads, a), lineage(heads, b)
        closed, opened = (
            [span.relations[i] for i in own if i not in other][-1:] for own, other in ((left, right), (right, left))
        )
        apart = (
            left[-1] != right[-1]
            or closed in (["advcl"], ["appos"], ["root"])
            or opened in (["appos"], ["parataxis"], ["root"])
        )
        listed = opened == ["conj"] and span.relations[b] != "cc"
        undisturbed = (
            b == a + 1
            and span.before[b].count(",") == 1
            and (closed in (["advmod"], ["obl"]) or opened in (["conj"], ["acl"], ["advcl"]))
        )
        if span.language.compresses_by_clause or apart or listed or undisturbed:
            places.append(b)
    return places
