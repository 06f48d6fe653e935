"""Each candidate key term's lexical, PLSA and prosodic features, and its confidence (Chen et al., section 2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from summarize.arrays import ranges, unit_rows
from summarize.encoder.signals import TOPIC_SIGNALS, EncodedLecture
from summarize.language import WORDS
from summarize.models.features import CueWords, Features, bucket
from summarize.models.mlp import sigmoid
from summarize.signals import sentence_signals, token_signals
from summarize.terms.phrases import Candidates
from summarize.tokens import RECOGNIZED_COLUMNS, TAG_INDEX, TokenTable, tag_set
from summarize.topics.model import TermOccurrences, TopicModel

_MIN_TERM_CUE_ZIPF = 3.6  # the model learns which words this common make no terms, such as "week"
_PROSODIC_FEATURES = [f"{x}_{y}" for x in ("pitch", "energy", "duration") for y in ("max", "min", "mean", "range")]
_TERM_SENTENCE_SIGNALS = ("in_point", "in_overview", "logistics", "aside", "board")
MAX_NAMING_GAP_TOKENS = 2  # function words or punctuation between a word such as "called" and the term that it names
BURST_TOKENS = 150  # the length of the stretches in which the feature "bursts" counts a term's uses


@dataclass(frozen=True)
class TermTable:
    """The candidate key terms, with one row for each gram in each lecture, sorted by lecture and then gram."""

    # For each row:
    lecture: np.ndarray
    gram: np.ndarray  # an index into the per-gram arrays of `Candidates`
    count: np.ndarray  # the gram's occurrences in the lecture
    features: Features
    cues: CueWords

    # For each occurrence in `Candidates`:
    row: np.ndarray
    is_named: np.ndarray  # whether it follows words such as "is called"


def _is_named(tokens: TokenTable, candidates: Candidates) -> np.ndarray:
    """For each occurrence, whether it comes just after a word such as "called" and isn't the start of a longer term."""
    is_naming_word = tokens.among(WORDS.naming)
    can_intervene = tag_set("DET", "PRON", "ADP", "SCONJ", "PUNCT", "PART", "INTJ")[tokens.tags]
    follows = np.roll(is_naming_word, 1)
    for _ in range(MAX_NAMING_GAP_TOKENS):
        follows |= np.roll(follows & can_intervene, 1) & (tokens.sentence == np.roll(tokens.sentence, 1))
    return follows[candidates.first] & candidates.whole[:, 1]


def _prosodic_features(tokens: TokenTable, token_ids: np.ndarray, token_row: np.ndarray, rows: int) -> Features:
    """Each row's pitch, energy and duration, relative to the mean over all the course's candidates.

    `token_ids` has every token of every occurrence, and `token_row` the row of each.
    """
    prosody = tokens.recognized[token_ids, RECOGNIZED_COLUMNS["prosody"]]
    if np.isnan(prosody).all():
        return {name: np.zeros(rows) for name in _PROSODIC_FEATURES}

    def shrunk_mean(values: np.ndarray) -> np.ndarray:
        """Each row's mean of the centred values, shrunk toward 0 if the row has few."""
        known = ~np.isnan(values)
        centred = values[known] - (values[known].mean() if known.any() else 0)
        return np.bincount(token_row[known], centred, rows) / (np.bincount(token_row[known], minlength=rows) + 1)

    pitch, energy, duration = prosody.T[:3], prosody.T[3:6], prosody.T[6]  # in the order of `Prosody`'s fields
    features: Features = {}
    for name, (low, mean, high) in (("pitch", pitch), ("energy", energy)):
        statistics = {"min": low, "mean": mean, "max": high, "range": high - low}
        features |= {f"{name}_{statistic}": shrunk_mean(values) for statistic, values in statistics.items()}
    centred_duration = duration - np.nanmean(duration)
    shortest, longest = np.full((2, rows), np.nan)
    np.fmin.at(shortest, token_row, centred_duration)
    np.fmax.at(longest, token_row, centred_duration)
    shortest, longest = np.nan_to_num(shortest), np.nan_to_num(longest)
    return features | {
        "duration_min": shortest,
        "duration_mean": shrunk_mean(duration),
        "duration_max": longest,
        "duration_range": longest - shortest,
    }


def _context_features(
    tokens: TokenTable, encoded: Sequence[EncodedLecture], lecture: np.ndarray, row: np.ndarray, sentence: np.ndarray
) -> Features:
    """From the vectors of the sentences that use each term: how alike they are, and how like the whole lecture.

    `lecture` has each row's lecture, and `row` and `sentence` have an entry for each occurrence.
    """
    uses = csr_array((np.ones(len(row), np.float32), (row, sentence)), (len(lecture), len(tokens.sentences))).sign()
    cohesion, centrality = np.zeros((2, len(lecture)))
    for number, (first, end) in enumerate(pairwise(tokens.lecture_offsets)):
        rows = slice(*lecture.searchsorted([number, number + 1]))
        if rows.stop > rows.start:
            sentences = encoded[number].vectors.astype(np.float32)
            lecture_uses, mean = uses[rows][:, first:end], sentences.mean(0)
            counts, typicality = lecture_uses.sum(1), sentences @ unit_rows(mean)
            # The mean cosine between two of its sentences, shrunk towards 0 where they are few.
            squares = ((lecture_uses @ unit_rows(sentences - mean)) ** 2).sum(1)
            cohesion[rows] = (squares - counts) / (counts * (counts - 1) + 2)
            centrality[rows] = lecture_uses @ (typicality - typicality.mean()) / (counts + 1)
    return {"context_cohesion": cohesion, "context_centrality": centrality}


def _signal_features(
    tokens: TokenTable, encoded: Sequence[EncodedLecture], first: np.ndarray, last: np.ndarray, row: np.ndarray
) -> Features:
    """From the adapter's signals at each term's uses. `first`, `last` and `row` have an entry for each use."""
    counts = np.bincount(row)
    by_token, by_sentence = token_signals(tokens, encoded), sentence_signals(encoded)
    by_use = {name: by_sentence[name][tokens.sentence[first]] for name in _TERM_SENTENCE_SIGNALS}
    for name in TOPIC_SIGNALS:
        by_use[name] = np.minimum(by_token[name][first], by_token[name][last])
    # A high signal beside a use shows that it is only a part of a term.
    by_use["beside"] = np.maximum(by_token["term"][first - 1], by_token["term"].take(last + 1, mode="clip"))
    features = {}
    for name, values in by_use.items():
        features[f"signal_{name}"] = np.bincount(row, values) / counts
        features[f"signal_{name}_mass"] = np.log(np.bincount(row, sigmoid(values)) + 1e-3)
    return features


def term_table(
    tokens: TokenTable,
    candidates: Candidates,
    terms: TermOccurrences,
    topics: TopicModel,
    chapter_of: np.ndarray,
    encoded: Sequence[EncodedLecture],
) -> TermTable:
    """Compute the features of each candidate in each lecture. Their names are stored in the fitted models."""
    gram_count = max(1, len(candidates.length))
    first = candidates.first
    keys = tokens.lecture[tokens.sentence[first]] * gram_count + candidates.gram
    keys, earliest, row, count = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    lecture, gram = np.divmod(keys, gram_count)
    length = candidates.length[gram]
    last = first + candidates.length[candidates.gram] - 1
    token_ids = ranges(first, candidates.length[candidates.gram])
    token_row = np.repeat(row, candidates.length[candidates.gram])

    def total(values: np.ndarray) -> np.ndarray:
        """For each row, the sum of its occurrences' values."""
        return np.bincount(row, values, len(keys))

    def count_distinct(values: np.ndarray) -> np.ndarray:
        """For each row, how many different values its occurrences have."""
        width = values.max(initial=0) + 1
        return np.bincount(np.unique(row * width + values) // width)

    def token_mean(values: np.ndarray) -> np.ndarray:
        """For each row, the mean of its occurrences' tokens' values."""
        return np.bincount(token_row, values[token_ids], len(keys)) / (count * length)

    # For each token:
    zipf, lemma = tokens.zipf, tokens.lemma
    token_lecture = tokens.lecture[tokens.sentence]
    _, word, word_counts = np.unique(
        token_lecture * len(tokens.lemmas) + lemma, return_inverse=True, return_counts=True
    )
    word_tf = word_counts[word]  # the uses of its lemma in its lecture
    zipf_excess = np.log10(word_tf / np.bincount(token_lecture)[token_lecture]) + 9 - zipf
    lte, lts = np.zeros((2, len(zipf)))
    covered = ranges(terms.token, terms.length)
    term = np.repeat(terms.term, terms.length)
    lte[covered] = (topics.entropy / np.log(topics.significance.shape[1])).cpu().numpy()[term]
    lts[covered] = topics.significance.amax(1).log1p().cpu().numpy()[term]
    is_capitalized = tokens.where(lambda form: form[0].isupper(), as_written=True) & (tokens.begin > 0)
    is_chinese = tokens.by_word(lambda language, _: language.writing.code == "zh")
    is_plural = tokens.by_word(lambda language, folded: folded.endswith(language.plural_endings))

    # For each occurrence:
    is_named = _is_named(tokens, candidates)
    is_whole = candidates.whole[:, 0] & candidates.whole[:, 1]
    tag_before, tag_after = tokens.tags[first - 1], np.roll(tokens.tags, -1)[last]

    # For each row:
    lecture_words = np.bincount(tokens.lecture, tokens.sentence_words)[lecture] + 1
    tokens_before = first[earliest] - tokens.offsets[tokens.lecture_offsets[lecture]]
    lectures = len(tokens.lecture_offsets) - 1
    features = {
        "tf": np.log(count),
        "rate": np.log(count / lecture_words),
        "lecture_size": np.log(lecture_words),
        "idf": -np.log(np.bincount(gram)[gram]),
        "course_size": np.full(len(keys), np.log(lectures)),
        "chapters": np.log(count_distinct(chapter_of[tokens.sentence[first]])),
        "first_use": np.log1p(tokens_before),
        "first_share": tokens_before / lecture_words,
        **{f"length{n}": length == n for n in (1, 2, 3)},
        "letters": np.log(token_mean(tokens.end - tokens.begin) * length),
        "chinese": token_mean(is_chinese),
        "whole": np.log1p(total(is_whole)),  # uses that aren't part of a longer noun phrase
        "whole_left": total(candidates.whole[:, 0]) / count,
        "whole_right": total(candidates.whole[:, 1]) / count,
        "entropy_left": candidates.entropy[gram, 0],
        "entropy_right": candidates.entropy[gram, 1],
        "cohesion": np.log(candidates.cohesion[gram]),
        "zipf_first": total(zipf[first]) / count,
        "zipf_last": total(zipf[last]) / count,
        "zipf_mean": token_mean(zipf),
        "keyness": token_mean(zipf_excess),  # log10 of frequency here over that in general; not `Analysis.keyness`
        "word_tf": token_mean(np.log(word_tf)),
        "first_tf": np.log(word_tf[first[earliest]]),
        "last_tf": np.log(word_tf[last[earliest]]),
        **{f"first_{t}": total(tokens.tags[first] == TAG_INDEX[t]) / count for t in ("ADJ", "VERB", "PROPN", "NOUN")},
        **{f"last_{t}": total(tokens.tags[last] == TAG_INDEX[t]) / count for t in ("VERB", "PROPN", "NOUN")},
        **{f"before_{t}": total(tag_before == TAG_INDEX[t]) / count for t in ("DET", "ADP", "VERB", "PUNCT", "PART")},
        **{f"after_{t}": total(tag_after == TAG_INDEX[t]) / count for t in ("ADP", "VERB", "PUNCT", "PART")},
        "keyness_mass": np.log1p(count * token_mean(zipf_excess).clip(0)),
        # High if its uses cluster in a few stretches of the lecture.
        "bursts": np.log((count + 1) / (count_distinct(first // BURST_TOKENS) + 1)),
        "builds_phrases": np.log1p(total(~candidates.whole[:, 1])),  # uses as a modifier, as "hash" in "hash table"
        "heads_phrases": np.log1p(total(~candidates.whole[:, 0])),  # uses after a modifier, as "table" there
        # The share of its lemmas' uses in the course that are tagged as nouns.
        "nouniness": token_mean((np.bincount(lemma, tokens.tags == TAG_INDEX["NOUN"]) / np.bincount(lemma))[lemma]),
        "plural": total(is_plural[last]) / count,
        "latin": token_mean(tokens.embeds_latin[tokens.sentence] & ~is_chinese),  # English within Chinese
        "digits": token_mean(tokens.where(lambda folded: any(c.isdigit() for c in folded))),
        "capital": token_mean(is_capitalized),
        "lte": token_mean(lte),  # latent topic entropy, as a share of the highest possible
        "lts": token_mean(lts),  # latent topic significance, for the term's best topic
        "named": np.log1p(total(is_named)),
        # Negative for under five uses and positive for more. It counts from 300 words of lecture, fully from 3,000.
        "recurs": (0.5 * np.log(count / 5) - 3 / count + 0.6) * np.log10(lecture_words / 300).clip(0, 1),
        "doubt": 1 - token_mean(tokens.confidence),
    }
    features |= _prosodic_features(tokens, token_ids, token_row, len(keys))
    features |= _context_features(tokens, encoded, lecture, row, tokens.sentence[first])
    features |= _signal_features(tokens, encoded, first, last, row)
    words = np.append(tokens.cue_hashes(_MIN_TERM_CUE_ZIPF), 0)
    rows = np.arange(len(keys))
    cues = CueWords.of(
        (rows, bucket(0, words[first[earliest]], length > 1)),
        (rows, bucket(1, words[last[earliest]], length > 1)),
        (rows, bucket(2, words[last[earliest]])),
        (rows, bucket(3, words[first[earliest] - 1])),
    )
    return TermTable(lecture, gram, count, features, cues, row, is_named)
