"""The features from which chapter boundaries are predicted.

Sentences are grouped into blocks, and a chapter can start at any block. A chapter's words are modelled as a Pólya urn,
in which a word once used is likelier to recur (Eisenstein and Barzilay 2008). Summing over all segmentations gives each
block its probability of starting a chapter. Shifts of vocabulary, speaker turns and cue words are the other evidence.

`position` has the number of words before each block and, except in `triangular_sum`, a last entry with the total.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from summarize.models.features import CueWords, Features, bucket, hashes, join_features
from summarize.retrieval.index import LatentSpace
from summarize.tokens import TokenTable

BLOCK_WORDS = 12  # short sentences are grouped until they have this many
MAX_LEAD_IN_WORDS = 3  # a block this short, such as "Okay.", also takes in a long sentence that follows it
MIN_CHAPTER_WORDS, MAX_CHAPTER_WORDS = 150, 6000  # unless the user gives the number of chapters
TYPICAL_CHAPTER_WORDS = 1500  # the centre of the urn models' prior on a chapter's length
LSI_DOCUMENT_WORDS = 80  # content words in each passage that the latent space is fitted to
MAX_DRIFT_DIMENSIONS = 48  # of that space
MIN_BOUNDARY_CUE_ZIPF = 4.3  # only words this common are cues
OPENING_CUE_WORDS, CLOSING_CUE_WORDS = 12, 4  # taken from the start of a block, and from the end of the one before
_URN_BEAM_NATS = 12  # a path this far below the sum so far is left out of it
_VOICE_COLUMNS = 16  # speakers beyond this many share columns
_MAX_LECTURE_THREADS = 8


class Urn(NamedTuple):
    """The parameters of one Pólya urn model."""

    prior_count: float  # pseudo-counts in all, shared among the words by their frequency in the lecture
    weight: float  # of the words' log likelihood
    boundary_cost: float  # in nats


URNS = (Urn(150.0, 0.25, 2.0), Urn(600.0, 0.5, 4.0), Urn(2500.0, 1.0, 5.0))


@dataclass(frozen=True)
class BoundaryEvidence:
    """The input of the boundary model, with one row for each block of the course."""

    sentence: np.ndarray  # the block's first
    features: Features
    cues: CueWords


@njit(cache=True, nogil=True)
def boundary_probs(
    words: np.ndarray, starts: np.ndarray, position: np.ndarray, prior_count: float, weight: float, boundary_cost: float
) -> np.ndarray:
    """P(a chapter starts at each block) under one `Urn`, by the forward-backward algorithm.

    Block b has the content words `words[starts[b] : starts[b + 1]]`.
    """
    blocks = len(starts) - 1
    totals = np.bincount(words)
    pseudo_counts = prior_count * totals / max(1, len(words))
    # Against the lecture's unigram model, a word's log likelihood ratio is a gain, for its earlier uses in the chapter,
    # less a loss, for all the chapter's earlier words. Both are tabulated.
    gain_offsets = np.cumsum(totals) - totals
    gains = np.empty(len(words))
    for word in range(len(totals)):
        for use in range(totals[word]):
            gains[gain_offsets[word] + use] = np.log1p(use / pseudo_counts[word])
    losses = np.log1p(np.arange(len(words)) / prior_count)
    length_costs = boundary_cost + np.log(np.arange(1, MAX_CHAPTER_WORDS + 2) / TYPICAL_CHAPTER_WORDS) ** 2
    log_sums = np.full((2, blocks + 1), -np.inf)  # over all segmentations of the first [0] and the last [1] n blocks
    log_sums[:, 0] = 0
    chapter_counts = np.zeros(len(totals), np.int64)
    for backward in range(2):
        for first in range(blocks):  # `first` and `last` bound a chapter, and count from the end when going backward
            log_ratio = 0.0
            words_scored = 0
            last = first
            for last in range(first, blocks):
                block = blocks - 1 - last if backward else last
                for word in words[starts[block] : starts[block + 1]]:
                    log_ratio += gains[gain_offsets[word] + chapter_counts[word]] - losses[words_scored]
                    chapter_counts[word] += 1
                    words_scored += 1
                size = position[blocks - first] - position[block] if backward else position[last + 1] - position[first]
                path = log_sums[backward, first] + weight * log_ratio - length_costs[min(size, MAX_CHAPTER_WORDS)]
                if path > log_sums[backward, last + 1] - _URN_BEAM_NATS:
                    log_sums[backward, last + 1] = np.logaddexp(log_sums[backward, last + 1], path)
                if size > MAX_CHAPTER_WORDS:
                    break
            low, high = (blocks - 1 - last, blocks - first) if backward else (first, last + 1)
            chapter_counts[words[starts[low] : starts[high]]] = 0
    return np.exp(log_sums[0, :-1] + log_sums[1, :0:-1] - log_sums[0, -1])


def triangular_sum(values: np.ndarray, position: np.ndarray, radius: float) -> np.ndarray:
    """For each block, the sum of the values around it, with weights that fall linearly to 0 at `radius` words."""
    sums, moments = (np.concatenate([[0], np.cumsum(x)]) for x in (values, values * position))
    low = position.searchsorted(position - radius)
    here = np.arange(len(values))
    high = position.searchsorted(position + radius)
    before = (sums[here] - sums[low]) * (radius - position) + moments[here] - moments[low]
    after = (sums[high] - sums[here]) * (radius + position) - moments[high] + moments[here]
    return (before + after) / radius


def _repeats_across(words: np.ndarray, word_block: np.ndarray, position: np.ndarray, radius: float) -> np.ndarray:
    """For each block, a weighted count of the words that are used before its start and again after it.

    Rare words weigh more, and the weight decays by a factor of e for each `radius` words between the two uses.
    """
    order = np.argsort(words, kind="stable")
    repeated = np.flatnonzero(words[order][1:] == words[order][:-1])
    earlier, later = word_block[order][repeated], word_block[order][repeated + 1]
    rarity = np.log1p(position[-1] / radius / np.bincount(words)[words[order][repeated]])
    weight = rarity * np.exp(-(position[later] - position[earlier]) / radius)
    changes = np.bincount(earlier + 1, weight, len(position)) - np.bincount(later + 1, weight, len(position))
    return np.cumsum(changes)[:-1]


def _block_vectors(tokens: TokenTable, sentence_block: np.ndarray) -> np.ndarray:
    """Each block's vector in an LSI space of the course's passages, where the words of one subject lie close."""
    token = np.flatnonzero(tokens.is_content)
    lemma = tokens.lemma[token]
    cuts = np.arange(LSI_DOCUMENT_WORDS, len(token), LSI_DOCUMENT_WORDS)
    passages = [[tokens.lemmas[i] for i in part] for part in np.split(lemma, cuts)]
    space = LatentSpace.of(passages, min(MAX_DRIFT_DIMENSIONS, len(cuts) // 4))
    vocabulary, column = np.unique(lemma, return_inverse=True)
    rows = space.find(tokens.lemmas[i] for i in vocabulary)
    vectors = space.term_vectors(rows)[:, :-1]  # the last dimension, the strongest, reflects only frequency
    vectors *= (space.idf(rows) / (np.linalg.norm(vectors, axis=1) + 5))[:, None]
    shape = sentence_block[-1] + 1, len(vocabulary)
    counts = csr_array((np.ones(len(token)), (sentence_block[tokens.sentence[token]], column)), shape)
    return counts @ vectors


def _drift(vectors: np.ndarray, position: np.ndarray, radius: int) -> np.ndarray:
    """For each block, how much the mean vectors of the `radius` words before and after its start differ.

    This is the log of the sum of squares between the two sides, relative to the lecture's sum of squares per word.
    """
    sums = np.cumsum(np.pad(vectors, ((1, 0), (0, 0))), 0)
    here = np.arange(len(vectors))
    low = position.searchsorted(position[:-1] - radius)
    high = position.searchsorted(position[:-1] + radius).clip(max=len(here))
    left_words = (position[here] - position[low] + 1)[:, None]
    right_words = (position[high] - position[here] + 1)[:, None]
    difference = (sums[here] - sums[low]) / left_words - (sums[high] - sums[here]) / right_words
    between_sides = (difference**2 * left_words * right_words / (left_words + right_words)).sum(1)
    per_word = (vectors**2).sum() / (position[-1] + 1)
    return np.log(between_sides / (per_word + 1e-9) + 0.3)


def _lecture_features(words: np.ndarray, word_block: np.ndarray, position: np.ndarray, vectors: Features) -> Features:
    """The features of one lecture's blocks that come from position, word reuse and drift.

    `words` has its content words as ids, and `word_block` the block of each. `vectors` has a matrix [blocks,
    dimensions] for each kind of drift.
    """
    starts = word_block.searchsorted(np.arange(len(position)))
    here = position[:-1]
    features = {
        "from_start": np.log1p(np.minimum(here, 3000)),
        "to_end": np.log1p(np.minimum(position[-1] - here, 3000)),
    }
    features["lecture_size"] = np.full(len(here), np.log1p(min(position[-1], 15000)))
    for number, urn in enumerate(URNS):
        probs = boundary_probs(words, starts, position, *urn)
        probs[0] = 0
        features |= {
            f"urn{number}": np.log(probs + 1e-4),
            f"urn{number}_near": np.log(triangular_sum(probs, here, 150) + 1e-3),
        }
    curves = {  # by name and radius in words; "flow" is high where words recur across the block's start
        ("flow", r): np.log(np.maximum(_repeats_across(words, word_block, position, r), 0) + 0.5)
        for r in (40, 200, 1000)
    }
    curves |= {(name, r): _drift(values, position, r) for name, values in vectors.items() for r in (120, 350, 900)}
    for (name, radius), curve in curves.items():
        local_mean = triangular_sum(curve, here, radius + 200) / triangular_sum(np.ones(len(here)), here, radius + 200)
        features |= {f"{name}{radius}": curve - np.median(curve), f"{name}{radius}_peak": curve - local_mean}
    return features


def _block_openings(tokens: TokenTable, every_sentence: bool) -> np.ndarray:
    """For each sentence, whether it starts a block. A lecture's first always does."""
    opens = np.zeros(len(tokens.sentence_words), bool)
    opens[tokens.lecture_offsets[:-1][np.diff(tokens.lecture_offsets) > 0]] = True
    block_words = 0
    for number, size in enumerate(tokens.sentence_words.tolist()):
        opens[number] |= (
            every_sentence or block_words >= BLOCK_WORDS or (size >= BLOCK_WORDS and block_words > MAX_LEAD_IN_WORDS)
        )
        block_words = size + (0 if opens[number] else block_words)
    return opens


def _boundary_cues(tokens: TokenTable, sentence_block: np.ndarray, block_count: int) -> CueWords:
    """For each block of a dialogue, the common words that open it and those that close the block before."""
    in_dialogue = tokens.turns.dialogue[tokens.sentence] > 0
    common = np.flatnonzero(tokens.is_word & (tokens.zipf >= MIN_BOUNDARY_CUE_ZIPF) & in_dialogue)
    word = hashes(tokens.folded)[tokens.form[common]]
    block = sentence_block[tokens.sentence[common]]
    index = np.arange(len(block))
    opening = index - block.searchsorted(block) < OPENING_CUE_WORDS
    closing = (block.searchsorted(block, "right") - index <= CLOSING_CUE_WORDS) & (block + 1 < block_count)
    rows = np.concatenate([block[opening], block[closing] + 1])
    buckets = np.concatenate([bucket(0, word[opening]), bucket(1, word[closing])])
    order = np.argsort(rows, kind="stable")
    return CueWords(rows[order], buckets[order])


def boundary_evidence(tokens: TokenTable, every_sentence: bool = False) -> BoundaryEvidence:
    """Group a course's sentences into blocks, and compute their features. `every_sentence` makes each one a block."""
    opens = _block_openings(tokens, every_sentence)
    first_sentence = np.flatnonzero(opens)
    sentence_block = np.cumsum(opens) - 1
    position = np.concatenate([[0], np.cumsum(np.bincount(sentence_block, tokens.sentence_words).astype(int))])
    turns = tokens.turns
    words_by_speaker = csr_array(
        (tokens.sentence_words * turns.dialogue, (sentence_block, turns.voice % _VOICE_COLUMNS)),
        (len(first_sentence), _VOICE_COLUMNS),
    ).toarray()
    content = np.flatnonzero(tokens.is_content)
    word_block = sentence_block[tokens.sentence[content]]
    lsi_vectors = _block_vectors(tokens, sentence_block)

    def of_lecture(blocks: tuple[int, int]) -> Features:
        low, high = blocks
        in_lecture = slice(*word_block.searchsorted([low, high]))
        words = np.unique(tokens.lemma[content[in_lecture]], return_inverse=True)[1]
        vectors = {"drift": lsi_vectors[low:high], "voices": words_by_speaker[low:high]}
        return _lecture_features(words, word_block[in_lecture] - low, position[low : high + 1] - position[low], vectors)

    with ThreadPoolExecutor(min(_MAX_LECTURE_THREADS, os.cpu_count() or 1)) as pool:
        lectures = pairwise(np.unique(first_sentence.searchsorted(tokens.lecture_offsets)))
        features = join_features(list(pool.map(of_lecture, lectures)))

    features |= {
        "dialogue": turns.dialogue[first_sentence],
        "new_turn": turns.starts[first_sentence],
        "pause": turns.pause[first_sentence],
        "turn_size": turns.size[first_sentence],
        "share": turns.share[first_sentence],  # the speaker's share of the lecture's words
        "chinese": tokens.in_language("zh")[first_sentence],
        "longest_pause": np.maximum.reduceat(turns.pause, first_sentence),
    }
    for name, values in (
        ("fillers", tokens.per_sentence(tokens.is_filler)),
        ("sentences", 1),
        ("silence", turns.pause),
    ):
        amount = np.log1p(np.bincount(sentence_block, values * turns.dialogue))
        features |= {name: amount, f"{name}_before": np.roll(amount, 1)}
        features[f"{name}_earlier"] = np.sum([np.roll(amount, n) for n in (2, 3, 4)], 0)
        features[f"{name}_later"] = np.sum([np.roll(amount, -n) for n in (1, 2, 3)], 0)
    return BoundaryEvidence(first_sentence, features, _boundary_cues(tokens, sentence_block, len(first_sentence)))
