"""English."""

import re

import numpy as np

from asr.language import writing_for
from summarize.language.base import Language, ParsedSpan, WordLists
from summarize.language.english.fluency import readable_gaps

_ENGLISH_WORDS = WordLists(
    clitic="n['’]t|['’](?:s|re|ve|ll|d|m)",
    fillers=frozenset(
        "uh um uhm er erm ah aah eh hm hmm mm mmm mm-hmm uh-huh huh oh yeah yep okay ok 'kay alright".split()
    ),
    stop_words=r"(?<![\w'’])(?:{})(?:['’](?:s|re|t))?(?![\w'’])".format(
        "|".join(
            """a an the of to in on at by for with from as into about and or but if than then so that this these those
            it its is are was were be been being am do does did can could would should will may might must have has had
            what why how who whom which when where i you we he she they me us him her them my your our his their there
            not no some any all very just also such more most one get mean means meant define explain""".split()
        )
    ),
    discourse_openers=frozenset("well so now and but okay ok alright anyway anyhow yeah oh".split()),
    plain_openers=frozenset("so now and but okay ok anyway".split()),
    opener_complements=frozenset("that far many much long few little called is was do does did".split()),
    title_connectors=frozenset("of in and as the a an for to on with versus between from by 's".split()),
    anaphors=frozenset(
        "he him his she her it its they them their this that these those".split()
        + "here there such same other another again also".split()
    ),
    vague=frozenset(
        """thing things stuff something anything everything nothing somebody someone anybody everybody kind kinds
        sort sorts lot lots bunch couple guy guys cannot gonna wanna gotta cetera blah whatever particular
        same other such different various certain""".split()
    ),
    naming=frozenset("called call calls named termed known define defined defines".split()),
    logistics=(
        r"\b(?:homework|problem sets?|assignments?|midterms?|final exam|exams?|quiz(zes)?|office hours?"
        r"|due (on|by|next|date)|deadlines?|syllabus|piazza|grading|attendance|microphone|projector"
        r"|can (you|everyone|everybody) (all )?(hear|see)|(take|have|after) (a|the|our) (short |little |quick )?break"
        r"|any (other |more )?questions|see you (next|on|tomorrow)"
        r"|thank you|subscribe|welcome (back )?to|good (morning|afternoon))\b"
    ),
    question=(
        r"\b(what|why|how|who|where|which|when)\b"
        r"|(^\W*|, |\b(so|and|but) )(is|are|do|does|did|can|could|will|would|should|has|have|was|were)\b"
    ),
    asides=frozenset(
        tuple(aside.split()) for aside in ("you know", "i mean", "you see", "like", "well", "right", "all right")
    ),
    ambiguous_fillers=frozenset(["okay", "ok", "alright"]),
    copulas=frozenset(["is", "'s"]),
    doubled=frozenset("had that very many much far long more really so no bye ha".split()),
    one_letter_words=frozenset("ai"),
    clause_openers=frozenset("and but so because which then when if or".split()),
    negation=(
        "(?:no|not|n't|never|none|nobody|nothing|nowhere|neither|nor|cannot|without|hardly|barely|scarcely|rarely"
        "|seldom|few|only|almost|nearly|unless|except|less|least|non-.*)$"
    ),
    restrictives=frozenset(["only"]),
    conditions=frozenset("if unless until whether than".split()),
    article_numerals=frozenset(["one"]),
    reporting_verbs=frozenset("think guess mean believe suppose say says said added adds told explained know".split()),
    complementizers=frozenset(["that"]),
    disjunctions=frozenset(["or", "nor"]),
    correlatives=frozenset(["between", "both", "either", "neither"]),
    predeterminers=frozenset(["all", "both"]),
    possessive_markers=frozenset(["'s"]),
    operators=frozenset([("divided", "by"), ("multiplied", "by"), ("equal", "to"), ("proportional", "to")]),
    needed_modifiers=frozenset("how where when why what which too more most as".split()),
    takes_vowel={"a": False, "an": True},
)


class English(Language):
    writing = writing_for("en")
    words = _ENGLISH_WORDS
    has_shipped_grammar = True
    participle_endings = ("ed", "ing")
    gerund_endings = ("ing",)

    def lemma(self, word: str, code: str) -> str:
        """The dictionary's lemma. A word that it lacks, such as a technical term, loses a plural "s"."""
        import simplemma

        base = super().lemma(word, code)
        is_unknown_plural = base == word and re.search(r"..[^sui]s$", word) and not simplemma.is_known(word, code)
        return word[:-1] if is_unknown_plural else base

    def readable_gaps(self, span: ParsedSpan, allowed: np.ndarray) -> np.ndarray:
        return readable_gaps(span, allowed)
