"""Kept words back to a sentence, with its spacing, capital and punctuation."""

import re
from itertools import pairwise

import numpy as np

from asr.text import OPENING, locate, separator
from asr.transcript import Word
from summarize.compress.sentence import Part
from summarize.language.treebank import lineage
from summarize.notes import Line
from summarize.text import Text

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
_PREFIX = re.compile(rf"""(?:(?:``\s*|(?<!\S)"|[{re.escape(OPENING)}]\s*)*(?:[$£€¥#@]\s*|(?<![\w-])[-−+](?=$))?)$""")
_SUFFIX = re.compile(r"""(?:\s*(?:[)\]”）」』》】%°]|'')|["'’+*])*""")
_ENDING = re.compile(r"""[.?!。？！…]+(?:\s*(?:[)\]”」』"]|''))*\s*$""")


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


def _kept_characters(text: Text, source: str, tokens: np.ndarray, commas: set[int]) -> np.ndarray:
    kept = np.zeros(len(source) + 1, bool)
    sentence = text.sentence[tokens[0]]
    words = text.offsets[sentence] + np.flatnonzero(text.is_word[text.offsets[sentence] : text.offsets[sentence + 1]])
    stays = np.isin(words, tokens)
    for i, (start, end) in enumerate(zip([0, *text.end[words]], [*text.begin[words], len(source)])):
        before, after = i > 0 and stays[i - 1], i < len(words) and stays[i]
        if after:
            kept[end : text.end[words[i]]] = True
        if (before or i == 0) and (after or i == len(words)):
            kept[start:end] = True
        elif after and (prefix := _PREFIX.search(source, start, end)):
            kept[prefix.start() : end] = True
        elif before and (suffix := _SUFFIX.match(source, start, end)):
            kept[start : suffix.end()] = True
    for a, b in pairwise(tokens.tolist()):
        marks = list(re.finditer("[,;:，；：？?！!。、]", source[text.end[a] : text.begin[b]]))
        if marks and b in commas and not kept[text.end[a] : text.begin[b]].all():
            kept[text.end[a] + marks[-1].start()] = True
    if ending := _ENDING.search(source, text.end[tokens[-1]]):
        kept[ending.start() : ending.end()] = True
    _drop_unpaired(source, kept)
    return kept[:-1]


def render(text: Text, sentence: int, number: int, tokens: np.ndarray, commas: set[int]) -> Line:
    """`tokens` are the kept words, and `commas` those of them that want a comma from the gap before, if it has one."""
    said = text.sentences[sentence]
    source = said.text
    kept = _kept_characters(text, source, tokens, commas) if len(tokens) else np.ones(len(source), bool)
    spans = [
        (a, b)
        for a, b in np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).tolist()
        if source[a:b].strip()
    ]
    line = ""
    for a, b in spans:
        piece = source[a:b].strip()
        closes = re.match(r"""[,;:.?!)\]”%…]|"(?!\w)""", piece) or line[-1:] in OPENING
        line += ("" if closes else separator(line, piece)) + piece
    if not kept.all() and (first := re.search(r"\w+", line)) and first.group().islower() and not source.islower():
        line = line[: first.start()] + line[first.start()].upper()[0] + line[first.start() + 1 :]
    if len(tokens) and not kept[text.end[tokens[-1]] :].all() and line[-1] in "?？" and not _asks(line):
        line = line[:-1] + {"?": ".", "？": "。"}[line[-1]]
    return Line(number, line, spans, _words(text, sentence, tokens))


def _asks(line: str) -> bool:
    """A sentence that only ended in ", right?" is no question once that is gone."""
    english = r"(?i)\b(what|why|how|who|where|which|when)\b|(^\W*|, |\b(so|and|but) )"
    english += r"(is|are|do|does|did|can|could|will|would|should|has|have|was|were)\b"
    return bool(re.search(english + "|吗|呢|什么|什麼|怎[么麼]|哪|[谁誰]|多少|(.)[不没沒]\\5", line))


def _words(text: Text, sentence: int, tokens: np.ndarray) -> list[Word]:
    """The kept words with their times."""
    said = text.sentences[sentence]
    starts = locate(said.text, (word.text for word in said.words))
    own = np.unique(np.searchsorted(starts, text.begin[tokens], "right") - 1).clip(0)
    return [said.words[i] for i in own] if said.words else []


def comma_places(part: Part, heads: list[int], kept: np.ndarray) -> list[int]:
    """The kept words before which a gap's comma stays: between clauses and the items of a list, not around an aside."""
    places = [int(kept[0])]

    for a, b in pairwise(kept.tolist()):
        left, right = lineage(heads, a), lineage(heads, b)
        closed, opened = (
            [part.relations[i] for i in own if i not in other][-1:] for own, other in ((left, right), (right, left))
        )
        apart = (
            left[-1] != right[-1]
            or closed in (["advcl"], ["appos"], ["root"])
            or opened in (["appos"], ["parataxis"], ["root"])
        )
        listed = opened == ["conj"] and part.relations[b] != "cc"
        undisturbed = (
            b == a + 1
            and part.before[b].count(",") == 1
            and (closed in (["advmod"], ["obl"]) or opened in (["conj"], ["acl"], ["advcl"]))
        )
        if part.chinese or apart or listed or undisturbed:
            places.append(b)
    return places
