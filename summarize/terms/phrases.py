"""Phrases by branching entropy (Chen et al. 2011, section 2.2), and the terms that the later stages count."""

from dataclasses import dataclass

import numpy as np

from summarize.arrays import ranges
from summarize.language import WORDS
from summarize.language.base import TermRole
from summarize.tokens import TAG_INDEX, TokenTable, tag_set
from summarize.topics.model import TermOccurrences

MAX_PHRASE_TOKENS = 4
MIN_PHRASE_OCCURRENCES = 3
# On both sides. A whole phrase is preceded and followed by many different words, and a part of one is not.
MIN_BRANCHING_ENTROPY_NATS = 0.6
MIN_PHRASE_COHESION = 0.12  # see `Candidates.cohesion`


@dataclass(frozen=True)
class Candidates:
    """Every noun-phrase-like run of tokens. Runs with the same lemmas are occurrences of one *gram*, or n-gram."""

    # For each occurrence:
    first: np.ndarray  # its first token
    gram: np.ndarray  # an index into the arrays below
    whole: np.ndarray  # whether no noun or adjective extends it on the left [:, 0], and on the right [:, 1]

    # For each gram:
    length: np.ndarray  # in tokens
    count: np.ndarray  # its occurrences in the course
    entropy: np.ndarray  # its left [:, 0] and right [:, 1] branching entropy
    cohesion: np.ndarray  # `count`, as a share of the uses of its first or its last word, whichever is rarer

    @property
    def is_phrase(self) -> np.ndarray:
        """For each gram, whether it is a phrase: several words that the later stages count as one term."""
        is_unit = (self.entropy.min(1) >= MIN_BRANCHING_ENTROPY_NATS) & (self.cohesion >= MIN_PHRASE_COHESION)
        return (self.length > 1) & (self.count >= MIN_PHRASE_OCCURRENCES) & is_unit


def branching_entropy(gram: np.ndarray, neighbour: np.ndarray, gram_count: int) -> np.ndarray:
    """H(X) = -Σ p(x | X) log p(x | X) over the words x beside each gram X.

    `gram` and `neighbour` have X and x for each occurrence. A negative x marks a boundary, such as punctuation, and
    counts as a different word each time.
    """
    neighbour = np.where(neighbour < 0, neighbour.max(initial=0) + 1 + np.arange(len(gram)), neighbour)
    width = neighbour.max(initial=0) + 1
    pairs, counts = np.unique(gram * width + neighbour, return_counts=True)
    probs = counts / np.bincount(gram, minlength=gram_count)[pairs // width]
    return np.bincount(pairs // width, -probs * np.log(probs), gram_count)


def find_candidates(tokens: TokenTable) -> Candidates:
    """Find every run of up to `MAX_PHRASE_TOKENS` tokens that could be a term, and count each gram's statistics."""
    # Which tokens can be in a term, and which can end one: by their tags, unless the language gives the word a role.
    is_noun = tag_set("NOUN", "PROPN")[tokens.tags]
    is_verb = tokens.tags == TAG_INDEX["VERB"]
    is_participle = tokens.by_word(lambda language, word: word.endswith(language.participle_endings))
    is_gerund = tokens.by_word(lambda language, word: word.endswith(language.gerund_endings))
    can_end = tokens.is_content & (is_noun | is_verb & is_gerund & np.roll(is_noun, 1))
    can_be_in_term = can_end | tokens.is_content & (~is_verb | is_participle)
    role = tokens.by_word(lambda language, word: int(language.term_role(word)))
    is_specific = tokens.is_uncommon & ~tokens.among(WORDS.vague)
    can_end = np.where(role == TermRole.BY_TAG, can_end, is_specific & (role == TermRole.HEAD))
    can_be_in_term = np.where(role == TermRole.BY_TAG, can_be_in_term, is_specific & (role != TermRole.NONE))

    # Each token's neighbours. A lemma of -1 marks a boundary: punctuation, a sentence's edge or a preceding determiner.
    lemma = np.where(tokens.is_word, tokens.lemma, -1)
    has_next = np.append(tokens.sentence[1:] == tokens.sentence[:-1], False)  # in the same sentence
    lemma_after = np.where(has_next, np.roll(lemma, -1), -1)
    lemma_before = np.roll(np.where(has_next & (tokens.tags != TAG_INDEX["DET"]), lemma, -1), 1)
    lemma_counts = np.bincount(lemma + 1)[1:]
    extends_term = np.append(tokens.is_content & (is_noun | (tokens.tags == TAG_INDEX["ADJ"])), False)
    # A plural hardly ever comes before a noun; such a word is a verb that the tagger missed.
    is_plural = tokens.by_word(lambda language, word: word.endswith(language.plural_endings)) & tokens.is_inflected
    is_untagged = np.array([tokens.tables(language) is None for language in tokens.languages])[tokens.sentence]

    # Grow all runs by one token at a time. Those with the same lemmas so far have the same `run_id`.
    by_length = []
    gram_count = 0
    run_first = np.flatnonzero(can_be_in_term)
    run_id = np.zeros(len(run_first), int)
    for length in range(1, MAX_PHRASE_TOKENS + 1):
        run_last = run_first + length - 1
        run_id = np.unique(run_id * len(tokens.lemmas) + lemma[run_last], return_inverse=True)[1]
        # Without a tagger, repetition is the only evidence that several words belong together.
        lacks_evidence = is_untagged[run_last] & (np.bincount(run_id)[run_id] == 1) & (length > 1)
        kept = can_end[run_last] & ~lacks_evidence
        first, last = run_first[kept], run_last[kept]
        _, example, gram, count = np.unique(run_id[kept], return_index=True, return_inverse=True, return_counts=True)
        entropies = [branching_entropy(gram, side, len(count)) for side in (lemma_before[first], lemma_after[last])]
        extended_left = extends_term[first - 1] & has_next[first - 1]
        extended_right = extends_term[last + 1] & has_next[last]
        by_length.append(
            {
                "first": first,
                "gram": gram + gram_count,
                "whole": np.stack([~extended_left, ~extended_right], 1),
                "length": np.full(len(count), length),
                "count": count,
                "entropy": np.stack(entropies, 1),
                "cohesion": count / np.minimum(lemma_counts[lemma[first[example]]], lemma_counts[lemma[last[example]]]),
            }
        )
        gram_count += len(count)
        next_fits = has_next[run_last] & np.append(can_be_in_term, False)[run_last + 1]
        grows = next_fits & ~is_plural[run_last] & (lemma_after[run_last] != lemma[run_last])
        run_first, run_id = run_first[grows], run_id[grows]
    return Candidates(**{name: np.concatenate([part[name] for part in by_length]) for name in by_length[0]})


def find_terms(tokens: TokenTable, candidates: Candidates) -> TermOccurrences:
    """List the occurrences of content words, with each phrase merged into one term.

    Where phrases overlap, the longer is kept, and of two equally long the earlier.
    """
    term_key = np.where(tokens.is_content, tokens.lemma, -1)  # of the term that starts at each token; -1 for none
    lengths = np.ones(len(term_key), int)
    in_phrase = np.zeros(len(term_key), bool)
    for length in range(MAX_PHRASE_TOKENS, 1, -1):
        selected = (candidates.is_phrase & (candidates.length == length))[candidates.gram]
        first, gram = candidates.first[selected], candidates.gram[selected]
        clear_of_longer = ~in_phrase[first[:, None] + np.arange(length)].any(1)
        first, gram = first[clear_of_longer], gram[clear_of_longer]
        clear_of_previous = np.diff(first, prepend=-length) >= length
        first, gram = first[clear_of_previous], gram[clear_of_previous]
        covered = ranges(first, np.full(len(first), length))
        in_phrase[covered] = True
        term_key[covered] = -1
        term_key[first] = len(tokens.lemmas) + gram
        lengths[first] = length
    token = np.flatnonzero(term_key >= 0)
    distinct, term = np.unique(term_key[token], return_inverse=True)
    return TermOccurrences(token, term, tokens.sentence[token], lengths[token], len(distinct))
