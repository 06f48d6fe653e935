"""Which deletions leave a sentence that means what it did.

Whole subtrees are deleted, and in a projective tree each lies within one gap between kept words. So every rule here
is a rule about one gap, and the search for equation 1 stays exact.
"""

import re
from dataclasses import dataclass

import numpy as np

from summarize.compress.spans import COMMAS
from summarize.language import WORDS
from summarize.language.base import CLAUSE_ENDS, ParsedSpan
from summarize.language.treebank import lineage

NEGATION = re.compile(WORDS.negation)
_NEEDED = frozenset("nsubj csubj obj iobj cop aux expl fixed case mark xcomp ccomp det cc nummod clf goeswith".split())
_CLAUSES = frozenset(["root", "conj", "parataxis", "advcl", "acl", "ccomp", "csubj"])


@dataclass(frozen=True)
class Guards:
    heads: list[int]  # the parse, with clauses that can stand alone made roots
    optional: np.ndarray  # whether a word's subtree may go while its head stays
    tied: np.ndarray  # whether a word stays or goes with the one before it


def _free_clauses(span: ParsedSpan) -> list[int]:
    """Make roots of coordinated clauses with their own subject, and of what "I think" or "she said" reports."""
    heads = list(span.heads)
    for i, (head, relation) in enumerate(zip(span.heads, span.relations)):
        if head < 0 or heads[head] >= 0 or not any(span.relations[c] in ("nsubj", "expl") for c in span.children(i)):
            continue
        frame = [w for w in range(len(heads)) if head in (above := lineage(span.heads, w)) and i not in above]
        marks = {span.words[c] for c in span.children(i) if span.relations[c] in ("cc", "mark")}
        if relation == "ccomp" and span.words[head] in WORDS.reporting_verbs and not marks - WORDS.complementizers:
            if not any(NEGATION.match(span.words[w]) or span.tags[w] == "AUX" for w in frame):
                heads[i], heads[head] = -1, i
        elif relation in ("conj", "parataxis") and not marks & WORDS.disjunctions and heads[head] < 0:
            heads[i] = -1
    return heads


def _optional_subtrees(span: ParsedSpan, heads: list[int]) -> np.ndarray:
    optional = np.array([relation not in _NEEDED or heads[i] < 0 for i, relation in enumerate(span.relations)])
    for i, (word, relation) in enumerate(zip(span.words, span.relations)):
        below = {span.words[c] for c in span.children(i)}
        sisters = span.children(span.heads[i])
        if heads[i] >= 0 and span.heads[heads[i]] == i:  # "she said", now beneath what she said
            optional[i] = True
        elif relation in ("cc", "mark", "det"):
            optional[i] = (relation == "cc" and i == 0) or (
                word in WORDS.predeterminers and span.tags[min(i + 1, len(heads) - 1)] in ("DET", "PRON")
            )
            optional[i] |= (
                word in WORDS.complementizers and relation == "mark" and span.relations[span.heads[i]] == "ccomp"
            )
        elif relation == "conj" and heads[i] >= 0:
            listed = [s for s in sisters if span.relations[s] == "conj"]
            optional[i] = not {span.words[s] for s in sisters} & WORDS.pairing and (len(listed) == 1 or i != listed[-1])
        elif below & WORDS.conditions or (relation == "compound" and span.tags[i] in ("ADP", "ADV", "PART")):
            optional[i] = heads[i] < 0
        elif relation == "nmod" and ((span.tags[i] == "PRON" and not below) or below & WORDS.possessive_markers):
            optional[i] = False  # a possessive stands for the article
        elif word in WORDS.needed_modifiers:
            optional[i] = heads[i] < 0
    return optional


def _protect(span: ParsedSpan, heads: list[int], optional: np.ndarray, word: int) -> None:
    """Keep a word for as long as its clause is kept."""
    while heads[word] >= 0:
        clause = span.relations[word] in _CLAUSES and (
            span.tags[word] == "VERB" or any(span.relations[c] in ("cop", "nsubj") for c in span.children(word))
        )
        if clause:
            return
        optional[word], word = False, heads[word]


def is_number(word: str, tag: str) -> bool:
    return (tag == "NUM" and word not in WORDS.article_numerals) or any(character.isdigit() for character in word)


def find_guards(span: ParsedSpan, in_phrase: np.ndarray) -> Guards:
    """`in_phrase` marks the words that continue a key phrase."""
    tied = in_phrase.copy()
    for i, word in enumerate(span.words[1:], 1):
        symbols = set(span.before[i]) - COMMAS - set("\"'`“”‘’().?!。[]-$£€¥「」『』《》…")
        counted = (
            is_number(span.words[i - 1], span.tags[i - 1]) and not span.before[i] and span.tags[i] in ("NOUN", "NUM")
        )
        tied[i] |= bool(symbols) or counted or word[0] == "'" or word == "n't"
    if span.language.compresses_by_clause:  # each clause is a tree of its own, so only roots are optional
        return Guards(span.heads, np.array(span.heads) < 0, tied | span.language.tied_clauses(span))
    heads = _free_clauses(span)
    optional = _optional_subtrees(span, heads)
    for i, word in enumerate(span.words):
        if NEGATION.match(word) or is_number(word, span.tags[i]):
            _protect(span, heads, optional, i)
    return Guards(heads, optional, tied)


def allowed_gaps(span: ParsedSpan, guards: Guards, free: np.ndarray) -> np.ndarray:
    """[a, b]: whether words a to b - 1 may all be deleted between two kept ones. `free` words may go on their own."""
    count = len(span.words)
    low, high = np.arange(count), np.arange(count)  # the span that must go if a word goes

    def bind(word: int, *others: int) -> None:
        low[word], high[word] = min(low[word], *others), max(high[word], *others)

    for child, head in enumerate(guards.heads):
        while head >= 0 and free[head]:
            head = guards.heads[head]
        if head >= 0:
            bind(head, child)
        if head >= 0 and not guards.optional[child] and not free[child]:
            bind(child, head)
    clauses = np.cumsum([bool(set(marks) & CLAUSE_ENDS) for marks in span.before[:-1]])
    for i, word in enumerate(span.words):
        if span.language.compresses_by_clause and not free[i]:
            bind(i, *np.flatnonzero(clauses == clauses[i]))
        elif (
            NEGATION.match(word) and word not in WORDS.restrictives
        ):  # whatever the parse, it goes only with what it denies
            denied = (
                j for j in range(i + 1, count) if clauses[j] == clauses[i] and span.tags[j] in ("VERB", "ADJ", "NOUN")
            )
            bind(i, next(denied, i))
    for i in np.flatnonzero(guards.tied).tolist():
        before = (j for j in range(i - 1, -1, -1) if not free[j])
        after = (j for j in range(i, count) if not free[j])
        if (a := next(before, None)) is not None and (b := next(after, None)) is not None:
            bind(a, b)
            bind(b, a)
    allowed = np.eye(count + 1, dtype=bool)
    vowel = np.array([word[0] in "aeiou" for word in span.words] + [False])
    for a in range(count):
        ends = np.arange(a + 1, count + 1)
        allowed[a, a + 1 :] = (np.minimum.accumulate(low[a:]) >= a) & (np.maximum.accumulate(high[a:]) < ends)
        if a and span.words[a - 1] in WORDS.takes_vowel:  # we delete, and never rewrite "a" as "an"
            allowed[a, a + 1 :] &= vowel[ends] == WORDS.takes_vowel[span.words[a - 1]]
    needed = np.flatnonzero(~free)
    allowed[: needed[0] + 1, needed[-1] + 1 :] = False
    return allowed
