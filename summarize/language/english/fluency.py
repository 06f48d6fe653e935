"""Whether the words on the two sides of a gap still read as English, judged without the parse.

The parser errs on about one word in six, and more on rambling speech. These checks see only tags and punctuation, so
they catch other faults than the tree's guards do. Each function is about deleting words a to b - 1.
"""

import numpy as np

from summarize.language.base import ParsedSpan

_WAITING = frozenset(("ADP", "DET", "CCONJ", "SCONJ", "PART", "AUX"))  # tags that need something after them
_VERBS = frozenset(("VERB", "AUX"))
_NOMINAL = frozenset(("NOUN", "PROPN", "NUM", "PRON"))
_CLAUSE_OPENERS = frozenset("which who where when while because since although though so and but after before".split())
_LEANS_BACK = frozenset("of that which who whose than how".split())
_TELLING = frozenset(  # these go only with the phrase that they belong to
    """about out up down off over on between whereas whereby how otherwise maybe perhaps probably same other first
    second third last next""".split()
)
_PARTITIVES = frozenset("sort kind type lot bunch couple part rest one each some all most any none number set".split())


def _between_marks(span: ParsedSpan, a: int, b: int) -> bool:
    """An opening phrase, an aside or an afterthought."""
    tags, ends = span.tags, b == len(span.tags)
    clause = bool(_VERBS.intersection(tags[a:b]))
    if not a:
        return tags[b] not in _VERBS and span.words[b] not in _LEANS_BACK and (clause or tags[0] != "DET")
    main_clause = clause and tags[a] in ("PRON", "DET", "NOUN", "PROPN") and span.words[a] not in _CLAUSE_OPENERS
    if (main_clause and "VERB" not in tags[b - 2 : b] and b - a > 4) or (main_clause and tags[0] == "SCONJ"):
        return False
    return (
        tags[a - 1] not in _WAITING
        if ends
        else tags[a] not in _VERBS and (tags[b] not in _VERBS or tags[a - 1] in _NOMINAL)
    )


def _within_clause(span: ParsedSpan, a: int, b: int, closes: bool) -> bool:
    words, tags, inside = span.words, span.tags, set(span.tags[a:b])
    previous = tags[a - 1] if a else ""
    following = tags[b] if b < len(tags) else ""
    if inside <= {"NOUN", "PROPN", "ADJ", "ADV"} and following in ("NOUN", "PROPN"):  # before its noun
        return True
    if words[a:b] == ["that"]:
        return previous == "VERB"
    if not a:  # "I think", "in fact"
        frame = (
            b <= 4
            and (tags[0] == "ADP" or "VERB" in inside)
            and (tags[b - 1] not in _WAITING or words[b - 1] == "that")
        )
        return frame and following in ("PRON", "DET", "PROPN")
    if previous in _WAITING or tags[b - 1] in _WAITING:
        return False
    if inside & _VERBS:
        return closes and (
            words[a] in _CLAUSE_OPENERS or (tags[a] in ("PART", "VERB", "ADP") and previous in ("NOUN", "PROPN"))
        )
    phrase = (tags[a] == "ADP" and words[a] != "between") or (tags[a] == "CCONJ" and closes)
    return phrase and previous != "ADJ" and (closes or following in ("AUX", "VERB", "ADP", "CCONJ", "SCONJ", "PART"))


def _reads(span: ParsedSpan, a: int, b: int, parted: list[bool]) -> bool:
    words = span.words
    tags = span.tags
    inside = set(span.tags[a:b])
    marked = parted[a] and parted[b]
    before = words[a - 1] if a else ""
    after = words[b] if b < len(words) else ""
    light = inside <= {"ADV", "ADJ", "INTJ"} or (not a and inside <= {"CCONJ", "ADV", "INTJ"})
    if (light or b - a <= 2) and any(word in _TELLING or (len(word) == 1 and word not in "ai") for word in words[a:b]):
        return False
    if (words[a] == "of" and before in _PARTITIVES) or (before == "called" and not parted[a]):
        return False
    if before == after or (words[b - 1] == "so" and after in ("as", "that")) or words[a : a + 2] == ["with", "respect"]:
        return False
    if light:
        return (
            "ADJ" not in inside
            or (marked and tags[a - 1] != "AUX")
            or (bool(after) and tags[b] in ("NOUN", "PROPN", "ADJ"))
        )
    if marked:
        return _between_marks(span, a, b)
    if (after in _LEANS_BACK and inside & _NOMINAL) or (
        tags[a] in ("ADP", "PART") and (parted[a + 1] or tags[a + 1] == "ADP")
    ):
        return False
    if tags[a] == "CCONJ" and "AUX" in inside and not parted[a] and "PRON" not in tags[a + 1 : a + 3]:
        return False  # "x [and y is z]" may be "x and y" with their verb
    runs_to_a_mark = parted[b] and tags[a] in ("ADP", "CCONJ", "SCONJ")
    if any(parted[a + 1 : b]) and not runs_to_a_mark and (a or inside & _VERBS):
        return False
    return _within_clause(span, a, b, parted[b])


def readable_gaps(span: ParsedSpan, allowed: np.ndarray) -> np.ndarray:
    """`allowed` without the gaps that don't read."""
    parted = [True, *(bool(set(marks) & set(',;:-—()[]."`?!')) for marks in span.before[1:-1]), True]
    readable = allowed.copy()
    for a, b in np.argwhere(np.triu(allowed, 1)).tolist():
        readable[a, b] = _reads(span, a, b, parted)
    return readable
