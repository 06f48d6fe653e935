"""Phrases by branching entropy (Chen et al. 2011, section 2.2), and the terms that the later stages count."""

from dataclasses import dataclass

import numpy as np

from summarize.arrays import ranges
from summarize.language import WORDS
from summarize.language.base import TermRole
from summarize.tokens import TAG_INDEX, TokenTable, tag_set
from summarize.topics.model import Terms

MAX_PHRASE_TOKENS = 4  # tokens
MIN_COUNT = 3
MIN_ENTROPY = 0.6  # nats, on both sides: a phrase is followed and preceded by various words, a part of one is not
MIN_COHESION = 0.12  # the share of its rarer end's uses that the phrase takes


@dataclass(frozen=True)
class Candidates:
    """Every noun-phrase-like run of tokens. Runs with the same lemmas are one *gram*."""

    first: np.ndarray  # for each occurrence: its first token,
    gram: np.ndarray  # its gram,
    whole: np.ndarray  # and whether no noun or adjective extends it on the left [:, 0] and on the right [:, 1]
    length: np.ndarray  # for each gram: its tokens,
    count: np.ndarray
    entropy: np.ndarray  # its left [:, 0] and right [:, 1] branching entropy,
    cohesion: np.ndarray

    @property
    def is_phrase(self) -> np.ndarray:
        free = (self.entropy.min(1) >= MIN_ENTROPY) & (self.cohesion >= MIN_COHESION)
        return (self.length > 1) & (self.count >= MIN_COUNT) & free


def branching_entropy(gram: np.ndarray, neighbour: np.ndarray, grams: int) -> np.ndarray:
    """H(X) = -Σ p(x | X) log p(x | X) over the words x beside each gram X. A negative x is unlike any other."""
    neighbour = np.where(neighbour < 0, neighbour.max(initial=0) + 1 + np.arange(len(gram)), neighbour)
    width = neighbour.max(initial=0) + 1
    pairs, counts = np.unique(gram * width + neighbour, return_counts=True)
    share = counts / np.bincount(gram, minlength=grams)[pairs // width]
    return np.bincount(pairs // width, -share * np.log(share), grams)


def find_candidates(tokens: TokenTable) -> Candidates:
    lemma = np.where(tokens.is_word, tokens.lemma, -1)
    participle = tokens.by_word(lambda language, word: word.endswith(language.participle_endings))
    noun = tag_set("NOUN", "PROPN")[tokens.tags]
    verb = tokens.tags == TAG_INDEX["VERB"]
    gerund = tokens.by_word(lambda language, word: word.endswith(language.gerund_endings)) & np.roll(noun, 1)
    last = tokens.is_content & (noun | verb & gerund)
    inner = last | tokens.is_content & (~verb | participle)
    role = tokens.by_word(lambda language, word: int(language.term_role(word)))
    specific = tokens.is_uncommon & ~tokens.among(WORDS.vague)
    last = np.where(role == TermRole.BY_TAG, last, specific & (role == TermRole.HEAD))
    inner = np.where(role == TermRole.BY_TAG, inner, specific & (role != TermRole.NONE))
    solid = np.append(tokens.is_content & (noun | (tokens.tags == TAG_INDEX["ADJ"])), False)
    joined = np.append(tokens.sentence[1:] == tokens.sentence[:-1], False)  # to the next token
    lemma_after = np.where(joined, np.roll(lemma, -1), -1)
    uses = np.bincount(lemma + 1)[1:]
    lemma_before = np.roll(
        np.where(joined & (tokens.tags != TAG_INDEX["DET"]), lemma, -1), 1
    )  # an article is a boundary too
    # A plural hardly ever comes before a noun; such a word is a verb that the tagger missed.
    plural = tokens.by_word(lambda language, word: word.endswith(language.plural_endings)) & tokens.is_inflected
    untagged = np.array([tokens.tables(language) is None for language in tokens.languages])[tokens.sentence]

    parts, grams = [], 0
    first = np.flatnonzero(inner)
    prefix = np.zeros(len(first), int)
    for length in range(1, MAX_PHRASE_TOKENS + 1):
        end = first + length - 1
        prefix = np.unique(prefix * len(tokens.lemmas) + lemma[end], return_inverse=True)[1]
        unproven = untagged[end] & (np.bincount(prefix)[prefix] == 1) & (length > 1)  # only repeats show a phrase
        kept = last[end] & ~unproven
        at, to = first[kept], end[kept]
        _, example, gram, count = np.unique(prefix[kept], return_index=True, return_inverse=True, return_counts=True)
        sides = [branching_entropy(gram, beside, len(count)) for beside in (lemma_before[at], lemma_after[to])]
        whole = np.stack([~(solid[at - 1] & joined[at - 1]), ~(solid[to + 1] & joined[to])], 1)
        cohesion = count / np.minimum(uses[lemma[at[example]]], uses[lemma[to[example]]])
        parts.append((at, gram + grams, whole, np.full(len(count), length), count, np.stack(sides, 1), cohesion))
        grams += len(count)
        goes_on = ~plural[end] & joined[end] & np.append(inner, False)[end + 1] & (lemma_after[end] != lemma[end])
        first, prefix = first[goes_on], prefix[goes_on]
    return Candidates(*map(np.concatenate, zip(*parts)))


def find_terms(tokens: TokenTable, candidates: Candidates) -> Terms:
    """Longer phrases go first, and of two that overlap the earlier."""
    key = np.where(tokens.is_content, tokens.lemma, -1)
    taken, lengths = np.zeros(len(key), bool), np.ones(len(key), int)
    for length in range(MAX_PHRASE_TOKENS, 1, -1):
        own = (candidates.is_phrase & (candidates.length == length))[candidates.gram]
        first, gram = candidates.first[own], candidates.gram[own]
        free = ~taken[first[:, None] + np.arange(length)].any(1)
        first, gram = first[free], gram[free]
        apart = np.diff(first, prepend=-length) >= length
        first, gram = first[apart], gram[apart]
        covered = ranges(first, np.full(len(first), length))
        taken[covered], key[covered] = True, -1
        key[first], lengths[first] = len(tokens.lemmas) + gram, length
    token = np.flatnonzero(key >= 0)
    distinct, term = np.unique(key[token], return_inverse=True)
    return Terms(token, term, tokens.sentence[token], lengths[token], len(distinct))
