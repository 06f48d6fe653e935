"""The places where a chapter could start, and the evidence at each.

Passages of a lecture are scored as Pólya urns, in which a word once used is likelier to return (Eisenstein and
Barzilay 2008). Summing over all segmentations gives each place its chance of being a boundary. Shifts of vocabulary
and cue words are the other evidence.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from summarize.models.features import CueWords, Features, bucket, hashes, join_features
from summarize.retrieval.index import LatentSpace
from summarize.tokens import TokenTable

BLOCK_WORDS = 12  # short sentences are grouped until they have this many
MIN_CHAPTER_WORDS, MAX_CHAPTER_WORDS = 150, 6000  # words in a chapter, unless the count is given
LSI_DOCUMENT_WORDS = 80  # content words
URNS = ((150.0, 0.25, 2.0), (600.0, 0.5, 4.0), (2500.0, 1.0, 5.0))  # prior counts, weight of evidence, cost of a cut
_THREADS = 8


@dataclass(frozen=True)
class BoundaryEvidence:
    """The sentences at which a chapter could start."""

    sentence: np.ndarray
    features: Features
    cues: CueWords


@njit(cache=True, nogil=True)
def boundary_probs(
    words: np.ndarray, starts: np.ndarray, position: np.ndarray, prior: float, weight: float, cost: float
) -> np.ndarray:
    """P(a chapter starts at each block), by the forward-backward algorithm. Block b has `words[starts[b]:...]`."""
    blocks, totals = len(starts) - 1, np.bincount(words)
    expected = prior * totals / max(1, len(words))
    firsts = np.cumsum(totals) - totals
    gains = np.empty(len(words))  # the log gain of each word's first, second, third... use in a chapter
    for word in range(len(totals)):
        for use in range(totals[word]):
            gains[firsts[word] + use] = np.log1p(use / expected[word])
    losses = np.log1p(np.arange(len(words)) / prior)
    costs = cost + np.log(np.arange(1, MAX_CHAPTER_WORDS + 2) / 1500) ** 2  # of a chapter, by its length
    sums = np.full((2, blocks + 1), -np.inf)
    sums[:, 0] = 0
    seen = np.zeros(len(totals), np.int64)
    for backward in range(2):
        for done in range(blocks):
            score, used, last = 0.0, 0, done
            for last in range(done, blocks):
                block = blocks - 1 - last if backward else last
                for word in words[starts[block] : starts[block + 1]]:
                    score += gains[firsts[word] + seen[word]] - losses[used]
                    seen[word] += 1
                    used += 1
                size = position[blocks - done] - position[block] if backward else position[last + 1] - position[done]
                total = sums[backward, done] + weight * score - costs[min(size, MAX_CHAPTER_WORDS)]
                if total > sums[backward, last + 1] - 12:
                    sums[backward, last + 1] = np.logaddexp(sums[backward, last + 1], total)
                if size > MAX_CHAPTER_WORDS:
                    break
            low, high = (blocks - 1 - last, blocks - done) if backward else (done, last + 1)
            seen[words[starts[low] : starts[high]]] = 0
    return np.exp(sums[0, :-1] + sums[1, :0:-1] - sums[0, -1])


def pooled(values: np.ndarray, position: np.ndarray, reach: float) -> np.ndarray:
    """For each place, the values around it, with weights that fall to nothing at `reach` words."""
    mass, moment = (np.concatenate([[0], np.cumsum(x)]) for x in (values, values * position))
    low = position.searchsorted(position - reach)
    here = np.arange(len(values))
    high = position.searchsorted(position + reach)
    before = (mass[here] - mass[low]) * (reach - position) + moment[here] - moment[low]
    after = (mass[high] - mass[here]) * (reach + position) - moment[high] + moment[here]
    return (before + after) / reach


def _continuity(words: np.ndarray, at: np.ndarray, position: np.ndarray, reach: float) -> np.ndarray:
    """At each place, the weight of the words that come again across it within `reach`, the nearer the more."""
    order = np.argsort(words, kind="stable")
    again = np.flatnonzero(words[order][1:] == words[order][:-1])
    a, b = at[order][again], at[order][again + 1]
    rarity = np.log1p(position[-1] / reach / np.bincount(words)[words[order][again]])
    weight = rarity * np.exp(-(position[b] - position[a]) / reach)
    return np.cumsum(np.bincount(a + 1, weight, len(position)) - np.bincount(b + 1, weight, len(position)))[:-1]


def _block_meanings(tokens: TokenTable, block: np.ndarray) -> np.ndarray:
    """Each block as a vector in a latent space of the course's passages, where different words of one subject meet."""
    token = np.flatnonzero(tokens.is_content)
    lemma = tokens.lemma[token]
    cuts = np.arange(LSI_DOCUMENT_WORDS, len(token), LSI_DOCUMENT_WORDS)
    space = LatentSpace.of(
        [[tokens.lemmas[i] for i in part] for part in np.split(lemma, cuts)], min(48, len(cuts) // 4)
    )
    used, lemma = np.unique(lemma, return_inverse=True)
    rows = space.find(tokens.lemmas[i] for i in used)
    vectors = space.term_vectors(rows)[:, :-1]  # the strongest dimension is only frequency
    vectors *= (space.idf(rows) / (np.linalg.norm(vectors, axis=1) + 5))[:, None]
    return (
        csr_array((np.ones(len(token)), (block[tokens.sentence[token]], lemma)), (block[-1] + 1, len(used))) @ vectors
    )


def _drift(meanings: np.ndarray, position: np.ndarray, reach: int) -> np.ndarray:
    """How much of the variation within `reach` words of each place lies between its two sides."""
    sums = np.cumsum(np.pad(meanings, ((1, 0), (0, 0))), 0)
    here = np.arange(len(meanings))
    low = position.searchsorted(position[:-1] - reach)
    high = position.searchsorted(position[:-1] + reach).clip(max=len(here))
    a, b = (position[here] - position[low] + 1)[:, None], (position[high] - position[here] + 1)[:, None]
    gap = (sums[here] - sums[low]) / a - (sums[high] - sums[here]) / b
    return np.log((gap**2 * a * b / (a + b)).sum(1) / ((meanings**2).sum() / (position[-1] + 1) + 1e-9) + 0.3)


def _lecture_features(words: np.ndarray, at: np.ndarray, position: np.ndarray, vectors: Features) -> Features:
    starts = at.searchsorted(np.arange(len(position)))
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
            f"urn{number}_near": np.log(pooled(probs, here, 150) + 1e-3),
        }
    curves = {("flow", r): np.log(np.maximum(_continuity(words, at, position, r), 0) + 0.5) for r in (40, 200, 1000)}
    curves |= {(name, r): _drift(values, position, r) for name, values in vectors.items() for r in (120, 350, 900)}
    for (name, reach), curve in curves.items():
        usual = pooled(curve, here, reach + 200) / pooled(np.ones(len(here)), here, reach + 200)
        features |= {f"{name}{reach}": curve - np.median(curve), f"{name}{reach}_peak": curve - usual}
    return features


def boundary_evidence(tokens: TokenTable, every_sentence: bool = False) -> BoundaryEvidence:
    opens, held = np.zeros(len(tokens.sizes), bool), 0
    opens[tokens.lecture_offsets[:-1][np.diff(tokens.lecture_offsets) > 0]] = True
    for number, size in enumerate(tokens.sizes.tolist()):
        opens[number] |= every_sentence or held >= BLOCK_WORDS or (size >= BLOCK_WORDS and held > 3)
        held = size + (0 if opens[number] else held)
    sentence, block = np.flatnonzero(opens), np.cumsum(opens) - 1
    position = np.concatenate([[0], np.cumsum(np.bincount(block, tokens.sizes).astype(int))])
    token, turns = np.flatnonzero(tokens.is_content), tokens.turns
    voices = csr_array((tokens.sizes * turns.dialogue, (block, turns.voice % 16)), (len(sentence), 16)).toarray()
    at = block[tokens.sentence[token]]
    meanings = _block_meanings(tokens, block)

    def of_lecture(blocks: tuple[int, int]) -> Features:
        low, high = blocks
        own = slice(*at.searchsorted([low, high]))
        words = np.unique(tokens.lemma[token[own]], return_inverse=True)[1]
        vectors = {"drift": meanings[low:high], "voices": voices[low:high]}
        return _lecture_features(words, at[own] - low, position[low : high + 1] - position[low], vectors)

    with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as pool:
        lectures = pairwise(np.unique(sentence.searchsorted(tokens.lecture_offsets)))
        features = join_features(list(pool.map(of_lecture, lectures)))

    features |= {
        "dialogue": turns.dialogue[sentence],
        "new_turn": turns.starts[sentence],
        "pause": turns.pause[sentence],
    }
    features |= {
        "turn_size": turns.size[sentence],
        "share": turns.share[sentence],
        "chinese": tokens.in_language("zh")[sentence],
    }
    features["longest_pause"] = np.maximum.reduceat(turns.pause, sentence)
    for name, values in (
        ("fillers", tokens.per_sentence(tokens.is_filler)),
        ("sentences", 1),
        ("silence", turns.pause),
    ):
        rate = np.log1p(np.bincount(block, values * turns.dialogue))
        features |= {name: rate, f"{name}_before": np.roll(rate, 1)}
        features[f"{name}_earlier"] = np.sum([np.roll(rate, n) for n in (2, 3, 4)], 0)
        features[f"{name}_later"] = np.sum([np.roll(rate, -n) for n in (1, 2, 3)], 0)

    common = np.flatnonzero(tokens.is_word & (tokens.zipf >= 4.3) & (turns.dialogue[tokens.sentence] > 0))
    word = hashes(tokens.folded)[tokens.form[common]]
    row = block[tokens.sentence[common]]
    early = np.arange(len(row)) - row.searchsorted(row) < 12
    late = (row.searchsorted(row, "right") - np.arange(len(row)) <= 4) & (row + 1 < len(sentence))
    rows = np.concatenate([row[early], row[late] + 1])
    buckets = np.concatenate([bucket(0, word[early]), bucket(1, word[late])])
    order = np.argsort(rows, kind="stable")
    return BoundaryEvidence(sentence, features, CueWords(rows[order], buckets[order]))
