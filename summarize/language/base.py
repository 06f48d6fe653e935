"""The interface to a language's rules, and the records that those rules read."""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from asr.language import DEFAULT_WRITING

CLAUSE_ENDS = frozenset(",;?!。")  # `lexicon.fold` maps the full-width forms to these


@dataclass(frozen=True)
class WordLists:
    """Words, as `lexicon.fold` spells them, and regular expressions over such words."""

    clitic: str = ""  # an ending that is a token of its own, such as "n't"
    fillers: frozenset[str] = frozenset()
    stop_words: str = ""  # matches, in running text, the words of a query or title that name no subject
    discourse_openers: frozenset[str] = frozenset()  # before a comma, they add nothing at the start of a passage
    plain_openers: frozenset[str] = frozenset()  # those of them that add nothing even without the comma,
    opener_complements: frozenset[str] = frozenset()  # unless one of these follows, as in "so far" or "now that"
    title_connectors: frozenset[str] = frozenset()  # they can join the nouns of a heading, as "of the" does
    anaphors: frozenset[str] = frozenset()  # they refer to something said before or pointed at, as "he" and "this"
    vague: frozenset[str] = frozenset()  # nouns, verbs and adjectives that say nothing of the topic, such as "thing"
    naming: frozenset[str] = frozenset()  # words that introduce a term, such as "called"
    logistics: str = ""  # a pattern for talk about the class itself, such as homework and breaks
    question: str = ""  # a pattern that shows a question without its mark; matched on unfolded text, ignoring case

    # Finding disfluencies:
    asides: frozenset[tuple[str, ...]] = frozenset()  # fillers only when set off by punctuation, such as "you know"
    tag_questions: frozenset[str] = frozenset()  # fillers at the end of a clause
    ambiguous_fillers: frozenset[str] = frozenset()  # `fillers` that are ordinary words mid-clause or after a copula
    copulas: frozenset[str] = frozenset()
    doubled: frozenset[str] = frozenset()  # words repeated on purpose, as in "very very"
    one_letter_words: frozenset[str] = frozenset()  # any other repeated letter is taken for a formula

    # Deciding what a shortened sentence must keep:
    clause_openers: frozenset[str] = frozenset()  # a long sentence is best divided before these
    negation: str = ""  # a pattern that matches at the start of a word that negates or restricts
    restrictives: frozenset[str] = frozenset()  # the `negation` words that aren't tied to the next content word
    conditions: frozenset[str] = frozenset()  # words that open a condition or a comparison
    article_numerals: frozenset[str] = frozenset()  # tagged as numbers, but seldom meant as a count
    reporting_verbs: frozenset[str] = frozenset()  # verbs such as "say", whose reported clause can stand alone
    complementizers: frozenset[str] = frozenset()  # such as "that"
    disjunctions: frozenset[str] = frozenset()  # such as "or"
    correlatives: frozenset[str] = frozenset()  # words that need both halves of a coordination, such as "between"
    predeterminers: frozenset[str] = frozenset()  # optional before another determiner
    possessive_markers: frozenset[str] = frozenset()
    operators: frozenset[tuple[str, str]] = frozenset()  # of arithmetic, in two words that stay together
    needed_modifiers: frozenset[str] = frozenset()  # kept whenever their head is, such as "how" and "too"
    takes_vowel: dict[str, bool] = field(default_factory=dict)  # articles, and whether a vowel must follow them


@dataclass(frozen=True)
class ParsedSpan:
    """The fluent words of a sentence, or of a part of a long one, with their dependency trees."""

    token_ids: np.ndarray  # indexes into the `TokenTable`
    words: list[str]  # folded
    tags: list[str]
    marks_before: list[str]  # the punctuation before each word, and after the last
    heads: list[int]  # -1 marks the root of a tree; there may be several
    relations: list[str]  # each word's Universal Dependencies relation to its head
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
    """The summarizer's rules for one language.

    The defaults serve every language without a module of its own. Methods take words as `lexicon.fold` spells them.
    """

    writing = DEFAULT_WRITING
    words = WordLists()
    has_shipped_grammar = False  # whether summarize/data/CODE.npz exists
    max_content_zipf = 5.85  # a more frequent word doesn't count as a content word
    min_content_characters = 2
    min_sentence_words = 5  # a shorter sentence is a fragment
    english_words_per_word = 1.0  # lengths that suit English are divided by this
    plural_endings: tuple[str, ...] = ("s",)
    participle_endings: tuple[str, ...] = ()  # of verb forms that can modify a noun in a term
    gerund_endings: tuple[str, ...] = ()  # of verb forms that can end a term
    compresses_by_clause = False  # parse and delete whole clauses, where the parser is too weak for subtrees
    echoes_clause_ends = False  # clauses often open with the end of the previous one, so that isn't a stutter

    def lemma(self, word: str, code: str) -> str:
        """The form that a word's inflections share. `code` is the language of its text."""
        import simplemma

        try:
            return simplemma.lemmatize(word, code).lower()
        except ValueError:  # simplemma doesn't support the language
            return word

    def phonetic_code(self, unit: str) -> str | None:
        """A code shared by units (see `asr.text.units`) that sound alike; None to use Metaphone."""
        return None

    def tagger_features(self, word: str) -> list[str] | None:
        """A word's features for the tagger, the most informative first; None to use its shape and affixes."""
        return None

    def term_role(self, word: str) -> TermRole:
        """Where in a key term this word can stand."""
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

    def keep_probs(self, model_probs: np.ndarray, significance: np.ndarray) -> np.ndarray:
        """Each word's probability of being kept, adapted from the keeping model's, which was fitted to English."""
        return model_probs
