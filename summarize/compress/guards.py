"""Constraints on which words can be deleted without changing a sentence's meaning.

A gap is a run of deleted words. Whole subtrees are deleted, and in a projective tree each lies within one gap. So every
constraint can be checked on one gap alone, and the search for equation 1 stays exact.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from summarize.compress.spans import PAUSE_MARKS
from summarize.language import WORDS
from summarize.language.base import CLAUSE_ENDS, ParsedSpan
from summarize.language.treebank import path_to_root

NEGATION = re.compile(WORDS.negation)
# Relations are those of Universal Dependencies. With few exceptions, a kept word keeps its children of these kinds:
_REQUIRED_RELATIONS = frozenset(
    "nsubj csubj obj iobj cop aux expl fixed case mark xcomp ccomp det cc nummod clf goeswith".split()
)
_CLAUSE_RELATIONS = frozenset(["root", "conj", "parataxis", "advcl", "acl", "ccomp", "csubj"])
_NEGATED_TAGS = ("VERB", "ADJ", "NOUN")
# Any other symbol between two words, such as "/" or "=", ties them together.
_NON_TYING_MARKS = PAUSE_MARKS | frozenset("\"'`“”‘’().?!。[]-$£€¥「」『』《》…")


class GapEvidence(NamedTuple):
    """What the probabilities that words are kept must show, for a run to be deleted against the parse."""

    max_prob: float  # their mean in the run
    min_step: float  # by which they rise at each of its ends


FAIR_EVIDENCE, STRONG_EVIDENCE = GapEvidence(0.65, 0.1), GapEvidence(0.5, 0.25)


@dataclass(frozen=True)
class Guards:
    """The constraints on deleting from a span, with an entry for each word."""

    heads: list[int]  # the parse, in which each clause that can stand alone has been made a root
    optional: np.ndarray  # whether the word's subtree can be deleted while its head is kept
    tied: np.ndarray  # whether the word is kept or deleted together with the one before it


def _detach_independent_clauses(span: ParsedSpan) -> list[int]:
    """The heads, changed so that clauses that can stand alone are roots.

    Those are coordinated clauses with their own subject, and clauses reported by "I think" or "she said". The reporting
    verb becomes a child of the clause that it reports.
    """
    heads = list(span.heads)
    for i, (head, relation) in enumerate(zip(span.heads, span.relations)):
        if head < 0 or heads[head] >= 0 or not any(span.relations[c] in ("nsubj", "expl") for c in span.children(i)):
            continue
        outer_clause = [w for w in range(len(heads)) if head in (path := path_to_root(span.heads, w)) and i not in path]
        conjunctions = {span.words[c] for c in span.children(i) if span.relations[c] in ("cc", "mark")}
        is_reported = relation == "ccomp" and span.words[head] in WORDS.reporting_verbs
        if is_reported and not conjunctions - WORDS.complementizers:
            # "I don't think" and "you might think" don't assert what follows.
            if not any(NEGATION.match(span.words[w]) or span.tags[w] == "AUX" for w in outer_clause):
                heads[i], heads[head] = -1, i
        elif relation in ("conj", "parataxis") and not conjunctions & WORDS.disjunctions and heads[head] < 0:
            heads[i] = -1
    return heads


def _optional_subtrees(span: ParsedSpan, heads: list[int]) -> np.ndarray:
    """For each word, whether its subtree can be deleted while its head is kept."""
    optional = np.array([name not in _REQUIRED_RELATIONS or heads[i] < 0 for i, name in enumerate(span.relations)])
    for i, (word, relation) in enumerate(zip(span.words, span.relations)):
        child_words = {span.words[c] for c in span.children(i)}
        siblings = span.children(span.heads[i])
        if heads[i] >= 0 and span.heads[heads[i]] == i:  # a reporting verb that was made a child of its clause
            optional[i] = True
        elif relation in ("cc", "mark", "det"):  # only an opening "and", the "all" of "all the", the "that" of a clause
            optional[i] = (relation == "cc" and i == 0) or (
                word in WORDS.predeterminers and span.tags[min(i + 1, len(heads) - 1)] in ("DET", "PRON")
            )
            optional[i] |= (
                word in WORDS.complementizers and relation == "mark" and span.relations[span.heads[i]] == "ccomp"
            )
        elif relation == "conj" and heads[i] >= 0:  # the last of three or more items stays, since it carries the "and"
            conjuncts = [s for s in siblings if span.relations[s] == "conj"]
            is_correlative = {span.words[s] for s in siblings} & WORDS.correlatives
            optional[i] = not is_correlative and (len(conjuncts) == 1 or i != conjuncts[-1])
        elif child_words & WORDS.conditions or (relation == "compound" and span.tags[i] in ("ADP", "ADV", "PART")):
            optional[i] = heads[i] < 0  # a condition, or the particle of a phrasal verb
        elif relation == "nmod" and (
            (span.tags[i] == "PRON" and not child_words) or child_words & WORDS.possessive_markers
        ):
            optional[i] = False  # a possessive takes the place of the noun's article
        elif word in WORDS.needed_modifiers:
            optional[i] = heads[i] < 0
    return optional


def _require_within_clause(span: ParsedSpan, heads: list[int], optional: np.ndarray, word: int) -> None:
    """Clear `optional` from a word up to the head of its clause, so that the word is kept whenever the clause is."""
    while heads[word] >= 0:
        heads_a_clause = span.relations[word] in _CLAUSE_RELATIONS and (
            span.tags[word] == "VERB" or any(span.relations[c] in ("cop", "nsubj") for c in span.children(word))
        )
        if heads_a_clause:
            return
        optional[word] = False
        word = heads[word]


def is_number(word: str, tag: str) -> bool:
    return (tag == "NUM" and word not in WORDS.article_numerals) or any(character.isdigit() for character in word)


def find_guards(span: ParsedSpan, continues_phrase: np.ndarray) -> Guards:
    """Work out a span's constraints. `continues_phrase` marks the second and later words of key phrases."""
    tied = continues_phrase.copy()
    for i, word in enumerate(span.words[1:], 1):
        follows_symbol = bool(set(span.marks_before[i]) - _NON_TYING_MARKS)
        follows_number = is_number(span.words[i - 1], span.tags[i - 1]) and not span.marks_before[i]
        is_unit = follows_number and span.tags[i] in ("NOUN", "NUM")
        is_clitic = word[0] == "'" or word == "n't"
        is_operator = (span.words[i - 1], word) in WORDS.operators
        tied[i] |= follows_symbol or is_unit or is_clitic or is_operator
    if span.language.compresses_by_clause:  # each clause is a tree of its own, so only roots are optional
        return Guards(span.heads, np.array(span.heads) < 0, tied | span.language.tied_clauses(span))
    heads = _detach_independent_clauses(span)
    optional = _optional_subtrees(span, heads)
    for i, word in enumerate(span.words):
        if NEGATION.match(word) or is_number(word, span.tags[i]):
            _require_within_clause(span, heads, optional, i)
    return Guards(heads, optional, tied)


def _negated_nouns(span: ParsedSpan) -> dict[int, int]:
    """The negation before each noun that has one in its clause. "Not kept in order" says less than "not kept"."""
    negations, negation = {}, None
    for i, word in enumerate(span.words):
        if set(span.marks_before[i]) & CLAUSE_ENDS or word in WORDS.clause_openers:
            negation = None
        if NEGATION.match(word) and word not in WORDS.restrictives:
            negation = i
        elif negation is not None and span.tags[i] == "NOUN" and span.relations[i] != "compound":
            negations[i] = negation
    return negations


def _article_suits(span: ParsedSpan, a: int) -> np.ndarray | bool:
    """For each gap from word a, whether any article before it suits the word after it: "a" is never made "an"."""
    if not a or span.words[a - 1] not in WORDS.takes_vowel:
        return True
    return (
        np.array([*(word[0] in "aeiou" for word in span.words[a + 1 :]), False]) == WORDS.takes_vowel[span.words[a - 1]]
    )


def allowed_gaps(span: ParsedSpan, guards: Guards, free: np.ndarray) -> np.ndarray:
    """A matrix whose [a, b] says whether words a to b - 1 can be deleted while the words on both sides are kept.

    `free` marks the words that can be deleted on their own, whatever the parse.
    """
    count = len(span.words)
    low, high = np.arange(count), np.arange(count)  # deleting word i requires deleting words low[i] to high[i]

    def require_deleting(word: int, *others: int) -> None:
        """Record that `word` can be deleted only if `others` are too."""
        low[word], high[word] = min(low[word], *others), max(high[word], *others)

    for child, head in enumerate(guards.heads):
        while head >= 0 and free[head]:
            head = guards.heads[head]
        if head >= 0:
            require_deleting(head, child)
        if head >= 0 and not guards.optional[child] and not free[child]:
            require_deleting(child, head)
    clause_of = np.cumsum([bool(set(marks) & CLAUSE_ENDS) for marks in span.marks_before[:-1]])
    for i, word in enumerate(span.words):
        if span.language.compresses_by_clause and not free[i]:
            require_deleting(i, *np.flatnonzero(clause_of == clause_of[i]))
        elif NEGATION.match(word) and word not in WORDS.restrictives:
            # Whatever the parse, a negation is deleted only with the next content word of its clause.
            negated = (j for j in range(i + 1, count) if clause_of[j] == clause_of[i] and span.tags[j] in _NEGATED_TAGS)
            require_deleting(i, next(negated, i))
    for noun, negation in _negated_nouns(span).items():
        require_deleting(noun, negation)
    for i in np.flatnonzero(guards.tied).tolist():  # a tie joins the nearest words on each side that aren't free
        before = (j for j in range(i - 1, -1, -1) if not free[j])
        after = (j for j in range(i, count) if not free[j])
        if (a := next(before, None)) is not None and (b := next(after, None)) is not None:
            require_deleting(a, b)
            require_deleting(b, a)
    allowed = np.eye(count + 1, dtype=bool)
    for a in range(count):
        ends = np.arange(a + 1, count + 1)
        allowed[a, a + 1 :] = (np.minimum.accumulate(low[a:]) >= a) & (np.maximum.accumulate(high[a:]) < ends)
        allowed[a, a + 1 :] &= _article_suits(span, a)
    not_free = np.flatnonzero(~free)
    allowed[: not_free[0] + 1, not_free[-1] + 1 :] = False  # at least one of them is kept
    return allowed


def likely_gaps(span: ParsedSpan, guards: Guards, keep_probs: np.ndarray, evidence: GapEvidence) -> np.ndarray:
    """As `allowed_gaps`, for the runs that people would likely delete as a whole, whatever the parse says.

    None parts tied words, or holds a number, a variable, a negation, an "if", or the words that those two govern.
    """
    count = len(span.words)
    is_vital = np.zeros(count, bool)
    awaits_content = False
    for i, (word, tag) in enumerate(zip(span.words, span.tags)):
        governs = bool(NEGATION.match(word)) or word in WORDS.conditions
        is_variable = len(word) == 1 and word not in WORDS.one_letter_words
        is_governed = awaits_content and tag in _NEGATED_TAGS
        is_vital[i] = governs or is_governed or is_variable or is_number(word, tag)
        awaits_content = governs or (awaits_content and not is_governed)
    is_vital[list(_negated_nouns(span))] = True
    steps = np.diff(keep_probs)
    can_start = np.append(True, (steps < -evidence.min_step) & ~guards.tied[1:])
    can_end = np.append((steps > evidence.min_step) & ~guards.tied[1:], True)  # by the gap's last word
    likely = np.zeros((count + 1, count + 1), bool)
    for a in np.flatnonzero(can_start).tolist():
        is_spare = keep_probs[a:].cumsum() < evidence.max_prob * np.arange(1, count - a + 1)
        likely[a, a + 1 :] = is_spare & can_end[a:] & ~np.logical_or.accumulate(is_vital[a:]) & _article_suits(span, a)
    likely[0, count] = False
    return likely
