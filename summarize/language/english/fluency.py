"""Checks that a sentence is still grammatical English after a run of words, a gap, is deleted.

The parser errs on about one word in six, and more on rambling speech. These checks use only words, tags and
punctuation, so they catch faults that the guards on the tree miss. In each function, the gap is words a to b - 1.
"""

import numpy as np

from summarize.language.base import ParsedSpan

_NEEDS_CONTINUATION_TAGS = frozenset(("ADP", "DET", "CCONJ", "SCONJ", "PART", "AUX"))
_VERB_TAGS = frozenset(("VERB", "AUX"))
_NOMINAL_TAGS = frozenset(("NOUN", "PROPN", "NUM", "PRON"))
_CLAUSE_OPENERS = frozenset("which who where when while because since although though so and but after before".split())
_NEEDS_ANTECEDENT = frozenset("of that which who whose than how".split())  # these attach to the words before them
_DELETED_ONLY_WITH_PHRASE = frozenset(  # deleting one of these alone changes the meaning
    """about out up down off over on between whereas whereby how otherwise maybe perhaps probably same other first
    second third last next""".split()
)
_PARTITIVES = frozenset("sort kind type lot bunch couple part rest one each some all most any none number set".split())
_MAX_SHORT_GAP_WORDS = 2  # a gap this short is unlikely to be a whole phrase
_MAX_ASIDE_CLAUSE_WORDS = 4  # a longer clause between punctuation marks may be the main clause
_MAX_OPENING_PHRASE_WORDS = 4  # of an opening such as "I think that" or "in fact"


def _is_readable_between_marks(span: ParsedSpan, a: int, b: int) -> bool:
    """Check a gap with punctuation or a sentence edge on both sides: an opening phrase, aside or afterthought."""
    tags = span.tags
    has_verb = bool(_VERB_TAGS.intersection(tags[a:b]))
    if not a:  # the gap mustn't be the subject, or what the next word attaches to
        return tags[b] not in _VERB_TAGS and span.words[b] not in _NEEDS_ANTECEDENT and (has_verb or tags[0] != "DET")
    if has_verb and tags[a] in ("PRON", "DET", "NOUN", "PROPN") and span.words[a] not in _CLAUSE_OPENERS:
        # A clause with a subject may be the main clause, unless it is short or ends in its verb ("the author said").
        may_be_aside = "VERB" in tags[b - 2 : b] or b - a <= _MAX_ASIDE_CLAUSE_WORDS
        if not may_be_aside or tags[0] == "SCONJ":
            return False
    if b == len(tags):
        return tags[a - 1] not in _NEEDS_CONTINUATION_TAGS
    return tags[a] not in _VERB_TAGS and (tags[b] not in _VERB_TAGS or tags[a - 1] in _NOMINAL_TAGS)


def _is_readable_within_clause(span: ParsedSpan, a: int, b: int, ends_at_break: bool) -> bool:
    """Check a gap that lacks punctuation on at least one side. Only the kinds of phrase listed here are accepted."""
    words, tags = span.words, span.tags
    gap_tags = set(tags[a:b])
    previous_tag = tags[a - 1] if a else ""
    next_tag = tags[b] if b < len(tags) else ""
    if gap_tags <= {"NOUN", "PROPN", "ADJ", "ADV"} and next_tag in ("NOUN", "PROPN"):  # modifiers before their noun
        return True
    if words[a:b] == ["that"]:
        return previous_tag == "VERB"
    if not a:  # a lead-in before the subject
        is_lead_in = (
            b <= _MAX_OPENING_PHRASE_WORDS
            and (tags[0] == "ADP" or "VERB" in gap_tags)
            and (tags[b - 1] not in _NEEDS_CONTINUATION_TAGS or words[b - 1] == "that")
        )
        return is_lead_in and next_tag in ("PRON", "DET", "PROPN")
    if previous_tag in _NEEDS_CONTINUATION_TAGS or tags[b - 1] in _NEEDS_CONTINUATION_TAGS:
        return False
    if gap_tags & _VERB_TAGS:  # a trailing clause
        modifies_noun = tags[a] in ("PART", "VERB", "ADP") and previous_tag in ("NOUN", "PROPN")
        return ends_at_break and (words[a] in _CLAUSE_OPENERS or modifies_noun)
    # A prepositional phrase, or the last item of a coordination.
    starts_phrase = (tags[a] == "ADP" and words[a] != "between") or (tags[a] == "CCONJ" and ends_at_break)
    ends_phrase = ends_at_break or next_tag in ("AUX", "VERB", "ADP", "CCONJ", "SCONJ", "PART")
    return starts_phrase and previous_tag != "ADJ" and ends_phrase


def _is_readable(span: ParsedSpan, a: int, b: int, break_before: list[bool]) -> bool:
    """Check any gap. `break_before[i]` says whether punctuation or a sentence edge comes just before word i."""
    words, tags = span.words, span.tags
    gap_tags = set(tags[a:b])
    between_marks = break_before[a] and break_before[b]
    previous_word = words[a - 1] if a else ""
    next_word = words[b] if b < len(words) else ""
    only_modifiers = gap_tags <= {"ADV", "ADJ", "INTJ"} or (not a and gap_tags <= {"CCONJ", "ADV", "INTJ"})
    # A single letter other than "a" and "I" is probably a variable.
    if (only_modifiers or b - a <= _MAX_SHORT_GAP_WORDS) and any(
        word in _DELETED_ONLY_WITH_PHRASE or (len(word) == 1 and word not in "ai") for word in words[a:b]
    ):
        return False
    if (words[a] == "of" and previous_word in _PARTITIVES) or (previous_word == "called" and not break_before[a]):
        return False
    splits_idiom = (words[b - 1] == "so" and next_word in ("as", "that")) or words[a : a + 2] == ["with", "respect"]
    if previous_word == next_word or splits_idiom:
        return False
    if only_modifiers:  # an adjective must be an aside or come before a noun, since otherwise it is the predicate
        return (
            "ADJ" not in gap_tags
            or (between_marks and (not a or tags[a - 1] != "AUX"))
            or (bool(next_word) and tags[b] in ("NOUN", "PROPN", "ADJ"))
        )
    if between_marks:
        return _is_readable_between_marks(span, a, b)
    deletes_antecedent = next_word in _NEEDS_ANTECEDENT and gap_tags & _NOMINAL_TAGS
    starts_with_verb_particle = tags[a] in ("ADP", "PART") and (break_before[a + 1] or tags[a + 1] == "ADP")
    if deletes_antecedent or starts_with_verb_particle:
        return False
    if tags[a] == "CCONJ" and "AUX" in gap_tags and not break_before[a] and "PRON" not in tags[a + 1 : a + 3]:
        return False  # in "x [and y are z]", the verb may belong to "x and y"
    is_trailing_phrase = break_before[b] and tags[a] in ("ADP", "CCONJ", "SCONJ")
    crosses_punctuation = any(break_before[a + 1 : b])
    if crosses_punctuation and not is_trailing_phrase and (a or gap_tags & _VERB_TAGS):
        return False
    return _is_readable_within_clause(span, a, b, break_before[b])


def readable_gaps(span: ParsedSpan, allowed: np.ndarray) -> np.ndarray:
    """A copy of `allowed` without the gaps whose deletion would leave the sentence ungrammatical."""
    break_before = [True, *(bool(set(marks) & set(',;:-—()[]."`?!')) for marks in span.marks_before[1:-1]), True]
    readable = allowed.copy()
    for a, b in np.argwhere(np.triu(allowed, 1)).tolist():
        readable[a, b] = _is_readable(span, a, b, break_before)
    return readable
