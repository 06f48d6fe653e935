"""The interface to a language's rules, and the records that those rules read."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from asr.language import DEFAULT_WRITING

CLAUSE_ENDS = frozenset(",;?!。")  # as folded, so the full-width forms count too


@dataclass(frozen=True)
class WordLists:
    """Words, as `lexicon.fold` spells them, and regular expressions over such words."""

    clitic: str = ""  # an ending that is a token of its own, such as "n't"
    fillers: frozenset[str] = frozenset()
    vague: frozenset[str] = frozenset()  # nouns, verbs and adjectives that name no subject, such as "thing"
    naming: frozenset[str] = frozenset()  # they introduce a term, as "called" does
    logistics: str = ""  # found in talk about the class itself, such as homework and breaks
    question: str = ""  # found, in any case and script, in a sentence that is a question even without its mark

    # Finding disfluencies:
    asides: frozenset[tuple[str, ...]] = frozenset()  # fillers only when set off by punctuation, as "you know"
    tag_questions: frozenset[str] = frozenset()  # fillers at the end of a clause
    ambiguous_fillers: frozenset[str] = frozenset()  # ordinary words in mid-clause or after one of the `copulas`
    copulas: frozenset[str] = frozenset()
    doubled: frozenset[str] = frozenset()  # said twice on purpose, as in "very very"
    one_letter_words: frozenset[str] = frozenset()  # any other repeated letter is taken for a formula

    # Deciding what a shortened sentence must keep:
    clause_openers: frozenset[str] = frozenset()  # a long sentence is best divided before these
    negation: str = ""  # matches at the start of a word that denies or restricts
    restrictives: frozenset[str] = frozenset()  # those of them that aren't tied to the next content word
    conditions: frozenset[str] = frozenset()  # they open a condition or a comparison
    article_numerals: frozenset[str] = frozenset()  # tagged as numbers, but seldom meant as a count
    reporting_verbs: frozenset[str] = frozenset()  # the clause that they report can stand alone
    complementizers: frozenset[str] = frozenset()
    disjunctions: frozenset[str] = frozenset()
    pairing: frozenset[str] = frozenset()  # they need both halves of a coordination, as "between" does
    predeterminers: frozenset[str] = frozenset()  # optional before another determiner
    possessive_markers: frozenset[str] = frozenset()
    needed_modifiers: frozenset[str] = frozenset()
    takes_vowel: dict[str, bool] = field(default_factory=dict)  # articles, and whether a vowel must follow them


@dataclass(frozen=True)
class ParsedSpan:
    """The fluent words of a sentence, or of a part of a long one, with their dependency trees."""

    tokens: np.ndarray  # indexes into the `TokenTable`
    words: list[str]  # folded
    tags: list[str]
    before: list[str]  # the punctuation before each word, and after the last
    heads: list[int]  # -1 marks the root of a tree; there may be several
    relations: list[str]
    concatenation: np.ndarray  # B(a, b) of equation 8 in Hsieh et al. 2004
    language: "Language"

    def children(self, head: int) -> list[int]:
        return [i for i, parent in enumerate(self.heads) if parent == head]


class TermRole(IntEnum):
    """Where in a key term a word can stand."""

    BY_TAG = -1  # the part-of-speech tagger decides
    NONE = 0
    MODIFIER = 1  # anywhere but last
    HEAD = 2


class Language:
    """What the summarizer knows of a language.

    The defaults serve every language without a module of its own. Methods take words as `lexicon.fold` spells them.
    """

    writing = DEFAULT_WRITING
    words = WordLists()
    has_shipped_grammar = False  # as summarize/data/CODE.npz
    max_content_zipf = 5.85  # a commoner word is no content word
    min_content_characters = 2
    min_sentence_words = 5  # a shorter sentence is a fragment
    plural_endings: tuple[str, ...] = ("s",)
    participle_endings: tuple[str, ...] = ()  # of verb forms that can modify a noun in a term
    gerund_endings: tuple[str, ...] = ()  # of verb forms that can end a term
    compresses_by_clause = False  # parse and delete whole clauses, where the parser is too weak for subtrees
    echoes_clause_ends = False  # a clause often opens with the last one's words, and that is no stutter

    def lemma(self, word: str, code: str) -> str:
        """The form that a word's inflections share. `code` is the language of its text."""
        import simplemma

        try:
            return simplemma.lemmatize(word, code).lower()
        except ValueError:  # a language that it lacks
            return word

    def phonetic_code(self, unit: str) -> str | None:
        """A code that a `text.units` item shares with those that sound alike; None to use Metaphone."""
        return None

    def tagger_features(self, word: str) -> list[str] | None:
        """A word's features for the tagger, the most informative first; None to use its shape and affixes."""
        return None

    def term_role(self, word: str) -> TermRole:
        return TermRole.BY_TAG

    def spare_words(self, span: ParsedSpan) -> np.ndarray:
        """For each word, whether it adds nothing, and can be deleted whatever the parse says."""
        return np.zeros(len(span.words), bool)

    def tied_clauses(self, span: ParsedSpan) -> np.ndarray:
        """With `compresses_by_clause`: for each word, whether it opens a clause that is tied to the one before."""
        return np.zeros(len(span.words), bool)

    def readable_gaps(self, span: ParsedSpan, allowed: np.ndarray) -> np.ndarray:
        """The matrix of `guards.allowed_gaps`, without the deletions that would leave the sentence ungrammatical."""
        return allowed

    def keep_probs(self, fitted: np.ndarray, significance: np.ndarray) -> np.ndarray:
        """Each word's probability of being kept, from that of the model, which was fitted to English."""
        return fitted
