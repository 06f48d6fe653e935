"""The features from which one lecture's chapter boundaries are predicted. None depends on any other lecture.

Sentences are grouped into blocks, and a chapter can start at any block. The evidence is word reuse, drift of meaning,
pauses, speaker turns, cue words and the adapter's signals.

`position` has the number of words before each block and, except in `triangular_sum`, a last entry with the total.
"""

from typing import NamedTuple

import numpy as np

from summarize.arrays import unit_rows
from summarize.chapters.urns import URNS, boundary_probs
from summarize.encoder.signals import EncodedLecture
from summarize.models.features import CueWords, Features, bucket
from summarize.models.mlp import sigmoid
from summarize.models.pretrained import MULTILINGUAL_ENCODER
from summarize.models.sequence import LectureRows
from summarize.signals import lecture_token_signals, sentence_signals
from summarize.tokens import TokenTable

BLOCK_WORDS = 12  # short sentences are grouped until they have this many
MAX_LEAD_IN_WORDS = 3  # a block this short, such as "Okay.", also takes in a long sentence that follows it
MIN_BOUNDARY_CUE_ZIPF = 4.3  # a rarer word counts as its part of speech
OPENING_CUE_TOKENS = 4  # at the start of a block, these are also cues by their place
_DRIFT_RADII = (30, 80, 200, 450, 1000)  # in words
_MAX_PAUSE_FEATURE_SECONDS = 10
_VOICE_COLUMNS = 8  # speakers beyond this many share columns


class BoundaryEvidence(NamedTuple):
    """The input of the boundary model, with one row for each block of a lecture."""

    sentence: np.ndarray  # the block's first, counted in the lecture
    rows: LectureRows  # `rows.words` is in English words, of which a Chinese character is about half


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


def _drift(sums: np.ndarray, per_word: float, position: np.ndarray, radius: int) -> np.ndarray:
    """For each block, how much the mean vectors of the `radius` words before and after its start differ.

    This is the log of the sum of squares between the two sides, relative to the lecture's `per_word`. `sums` has the
    sum of the vectors before each block, and then of all.
    """
    here = np.arange(len(sums) - 1)
    low = position.searchsorted(position[:-1] - radius)
    high = position.searchsorted(position[:-1] + radius).clip(max=len(here))
    left_words = (position[here] - position[low] + 1).astype(np.float32)
    right_words = (position[high] - position[here] + 1).astype(np.float32)
    difference = (sums[:-1] - sums[low]) / left_words[:, None] - (sums[high] - sums[:-1]) / right_words[:, None]
    between_sides = np.vecdot(difference, difference) * left_words * right_words / (left_words + right_words)
    return np.log(between_sides / (per_word + 1e-9) + 0.3)


def _cohesion_features(words: np.ndarray, word_block: np.ndarray, position: np.ndarray, vectors: Features) -> Features:
    """The features that come from position, word reuse and drift.

    `words` has the lecture's content words as ids, and `word_block` the block of each. `vectors` has a matrix [blocks,
    dimensions] for each kind of drift.
    """
    starts = word_block.searchsorted(np.arange(len(position)))
    here = position[:-1]
    features = {
        "from_start": np.log1p(np.minimum(here, 3000)),
        "to_end": np.log1p(np.minimum(position[-1] - here, 3000)),
        "lecture_size": np.full(len(here), np.log1p(min(position[-1], 10_000))),
    }
    for number, urn in enumerate(URNS):
        probs = boundary_probs(words, starts, position, *urn)
        probs[0] = 0
        features[f"urn{number}"] = np.log(probs + 1e-4)
        features[f"urn{number}_near"] = np.log(triangular_sum(probs, here, 150) + 1e-3)
    curves = {  # by name and radius in words; "flow" is high where words recur across the block's start
        ("flow", r): np.log(np.maximum(_repeats_across(words, word_block, position, r), 0) + 0.5)
        for r in (40, 200, 1000)
    }
    for name, values in vectors.items():
        sums, per_word = np.cumsum(np.pad(values, ((1, 0), (0, 0))), 0), (values**2).sum() / (position[-1] + 1)
        curves |= {(name, radius): _drift(sums, per_word, position, radius) for radius in _DRIFT_RADII}
    for (name, radius), curve in curves.items():
        local_mean = triangular_sum(curve, here, radius + 200) / triangular_sum(np.ones(len(here)), here, radius + 200)
        features |= {f"{name}{radius}": curve - np.median(curve), f"{name}{radius}_peak": curve - local_mean}
    return features


def _outlook_features(block_vectors: np.ndarray, position: np.ndarray) -> Features:
    """How like each block is to the words before it and after it. One that opens a topic is liker to those after."""
    sums = np.cumsum(np.pad(block_vectors, ((1, 0), (0, 0))), 0)
    here = np.arange(len(block_vectors))
    features = {}
    for radius in (40, 200, 800):
        low = position.searchsorted(position[:-1] - radius, "right").clip(1) - 1
        high = position.searchsorted(position[1:] + radius).clip(max=len(here))
        for side, context in (("before", sums[here] - sums[low]), ("after", sums[high] - sums[here + 1])):
            features[f"like_{side}{radius}"] = np.vecdot(unit_rows(block_vectors), unit_rows(context))
    return features


def _title_word_features(
    words: np.ndarray, title_probs: np.ndarray, word_block: np.ndarray, position: np.ndarray
) -> Features:
    """For each block, how much its likely title words are used more after it than before. The arrays go by word."""
    place = position[word_block]
    keys = words * (position[-1] + 2 * _DRIFT_RADII[-1]) + place
    ordered = np.sort(keys)
    features = {}
    for radius in _DRIFT_RADII[-2:]:
        low, here, high = ordered.searchsorted([keys - radius, keys, keys + radius])
        rise = title_probs * np.log((high - here + 1) / (here - low + 1)) / (1 + here - low)
        features[f"signal_title_rise{radius}"] = np.arcsinh(4 * np.bincount(word_block, rise, len(position) - 1))
    return features


def _block_starts(sentence_words: np.ndarray) -> np.ndarray:
    starts = [0]
    block_words = 0.0
    for number, size in enumerate(sentence_words.tolist()):
        if block_words >= BLOCK_WORDS or (size >= BLOCK_WORDS and block_words > MAX_LEAD_IN_WORDS):
            starts.append(number)
            block_words = 0
        block_words += size
    return np.array(starts)


def _boundary_cues(words: np.ndarray, block: np.ndarray) -> CueWords:
    """Each block's words and bigrams, and its opening words by their place. The arrays have an entry per token."""
    place = np.arange(len(block)) - block.searchsorted(block)
    opening = place < OPENING_CUE_TOKENS
    return CueWords.of(
        (block, bucket(0, words)),
        (block[1:], bucket(1, words[:-1], words[1:])),
        (block[opening], bucket(2, words[opening], place[opening])),
    )


def boundary_evidence(
    tokens: TokenTable, lecture: int, encoded: EncodedLecture, every_sentence: bool = False
) -> BoundaryEvidence:
    """Group a lecture's sentences into blocks, and compute their features. `every_sentence` makes each one a block."""
    first, end = tokens.lecture_offsets[lecture : lecture + 2]
    sentences, token_range = slice(first, end), slice(tokens.offsets[first], tokens.offsets[end])
    sentence_words = tokens.english_words[sentences]
    starts = np.arange(end - first) if every_sentence else _block_starts(sentence_words)

    def block_sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, starts)

    block_words = block_sums(sentence_words)
    position = np.concatenate([[0], np.cumsum(block_words)]).astype(int)
    token_block = starts.searchsorted(tokens.sentence[token_range] - first, "right") - 1
    is_content = tokens.is_content[token_range]
    weights = np.sqrt(sentence_words, dtype=np.float32)[:, None]
    centred = encoded.vectors - (weights * encoded.vectors).sum(0) / (weights.sum() + 1e-9)
    meaning = block_sums(weights * centred)
    turns = tokens.turns
    speaker = np.unique(turns.voice[sentences], return_inverse=True)[1] % _VOICE_COLUMNS
    voices = block_sums(np.eye(_VOICE_COLUMNS)[speaker] * (sentence_words * turns.dialogue[sentences])[:, None])
    words = np.unique(tokens.lemma[token_range][is_content], return_inverse=True)[1]
    features = _cohesion_features(words, token_block[is_content], position, {"drift": meaning, "voices": voices})
    features |= _outlook_features(meaning, position)

    is_first_use = np.zeros(len(words))
    is_first_use[np.unique(words, return_index=True)[1]] = 1
    times = np.array([(s.start, s.end) for s in tokens.sentences[sentences]], float)
    pauses = np.nan_to_num(times[:, 0] - np.roll(times[:, 1], 1)).clip(0, _MAX_PAUSE_FEATURE_SECONDS)
    features |= {
        "words": np.log1p(block_words),
        "sentences": np.log(np.diff(starts, append=end - first)),
        # Words that are used here for the first time, weighted by how often they return.
        "new_words": np.log1p(
            np.bincount(token_block[is_content], is_first_use * np.log(np.bincount(words)[words]), len(starts))
        ),
        "pause": np.log1p(pauses[starts]),
        "has_times": np.full(len(starts), float(np.isfinite(times).all())),
        "dialogue": turns.dialogue[sentences][starts],
        "new_turn": (np.diff(speaker, prepend=0) != 0)[starts] * turns.dialogue[sentences][starts],
        "speaker_share": turns.share[sentences][starts],
        "chinese": np.full(len(starts), tokens.in_language("zh")[sentences].mean()),
    }
    for name, values in sentence_signals([encoded]).items():
        features[f"signal_{name}"] = values[starts]
        features[f"signal_{name}_max"] = np.maximum.reduceat(values, starts)
    title_probs = sigmoid(lecture_token_signals(tokens, lecture, encoded)["title"])[is_content]
    features |= _title_word_features(words, title_probs, token_block[is_content], position)
    features["multilingual"] = np.full(len(starts), encoded.encoder == MULTILINGUAL_ENCODER)
    cues = _boundary_cues(tokens.cue_hashes(MIN_BOUNDARY_CUE_ZIPF, token_range), token_block)
    block_vectors = unit_rows(block_sums(weights * encoded.vectors))
    return BoundaryEvidence(starts, LectureRows(features, cues, block_vectors, encoded.encoder, block_words))
