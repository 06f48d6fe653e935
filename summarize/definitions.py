"""Finding where a lecturer defines each key term.

A candidate is a use of a term with a span of sentences around it. A small network, fitted to candidates that were
judged as flashcards, gives the probability that the span alone says what that term means.
"""

from typing import NamedTuple

import numpy as np

from asr.text import join_fragments
from summarize.analysis import Analysis
from summarize.arrays import ranges
from summarize.models.features import CueWords, Features, bucket
from summarize.models.mlp import predict, sigmoid
from summarize.models.sequence import MAX_SPAN_ROWS, span_sums
from summarize.models.tables import Tables
from summarize.notes import Definition
from summarize.ranking.predictions import Predictions, predict_course
from summarize.signals import sentence_signals, token_signals
from summarize.terms.features import BURST_TOKENS

DEFINITION_THRESHOLD = 0.6  # the probability from which a term's best candidate counts as its definition
MAX_DEFINITION_WORDS = 70  # in English words; a single sentence may be longer
_CANDIDATE_TERMS = 80  # of each lecture, by score
_SPANS_PER_USE = 2
_EXTRA_SENTENCE_FACTOR = 0.95  # of two spans that define a term about as well, the shorter is shown
_MIN_SPAN_PROB = 0.005  # that it is a definition at all, by the lecture model
_MIN_DEFINITION_CUE_ZIPF = 4.3


class DefinitionCandidates(NamedTuple):
    use: np.ndarray  # an index into the occurrences of `Candidates`
    first: np.ndarray  # the span's first and last sentence in the course
    last: np.ndarray


def _course_predictions(analysis: Analysis) -> Predictions:
    return Predictions._make(map(np.concatenate, zip(*filter(None, analysis.cached(predict_course)))))


def _term_ranks(analysis: Analysis) -> np.ndarray:
    """For each row of the term table, its place among its lecture's terms, from 0."""
    lecture = analysis.term_table.lecture
    rank = np.empty(len(lecture), int)
    rank[np.lexsort((-analysis.term_scores, lecture))] = np.arange(len(rank)) - lecture.searchsorted(lecture)
    return rank


def definition_candidates(analysis: Analysis) -> DefinitionCandidates:
    """The lecturer's uses of the better terms, each with the likeliest defining spans that hold it."""
    tokens, predictions = analysis.tokens, analysis.cached(_course_predictions)
    fits = (span_sums(tokens.english_words) <= MAX_DEFINITION_WORDS) | (np.arange(MAX_SPAN_ROWS) == 0)
    probs = predictions.definition * fits
    merit = (probs > _MIN_SPAN_PROB) * probs * predictions.stands_alone()
    back, extent = np.triu_indices(MAX_SPAN_ROWS)  # of each span that holds a sentence: how much earlier it starts
    around = np.pad(merit, ((0, MAX_SPAN_ROWS), (0, 0)))[np.arange(len(merit))[:, None] - back, extent]
    best = np.argsort(-around, 1, kind="stable")[:, :_SPANS_PER_USE]
    sentence = tokens.sentence[analysis.candidates.first]
    is_wanted = analysis.cached(_term_ranks)[analysis.term_table.row] < _CANDIDATE_TERMS
    is_wanted &= ~tokens.turns.is_listener[sentence]
    use, choice = np.nonzero((np.take_along_axis(around, best, 1) > 0)[sentence] & is_wanted[:, None])
    span = best[sentence[use], choice]
    first = sentence[use] - back[span]
    return DefinitionCandidates(use, first, first + extent[span])


def _span_maxima(values: np.ndarray, first: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The highest of the values in each range. None may be empty."""
    sizes = end - first
    return np.maximum.reduceat(values[ranges(first, sizes)], np.cumsum(sizes) - sizes)


def _span_features(analysis: Analysis, first: np.ndarray, last: np.ndarray) -> Features:
    tokens, predictions = analysis.tokens, analysis.cached(_course_predictions)
    span = first, last - first
    signals = sentence_signals(analysis.encoded)
    probs = {
        "definition": predictions.definition[span],
        "point": predictions.point[span],
        "stands_alone": predictions.stands_alone()[span],
        "needs_context": predictions.needs_context[first],
        "unfinished": predictions.unfinished[last],
        "chatter": _span_maxima(predictions.chatter, first, last + 1),
    }
    return {
        **{name: np.log(values + 1e-4) for name, values in probs.items()},
        **{f"signal_{name}": _span_maxima(values, first, last + 1) for name, values in signals.items()},
        "span_words": np.log1p(span_sums(tokens.english_words)[span]),
        "span_sentences": np.log1p(last - first),
        "chinese": tokens.in_language("zh")[first],
    }


def definition_inputs(analysis: Analysis, candidates: DefinitionCandidates) -> tuple[Features, CueWords]:
    """The network's input, with a row for each candidate."""
    tokens, table, grams = analysis.tokens, analysis.term_table, analysis.candidates
    use, first, last = candidates
    row, start = table.row[use], grams.first[use]
    stop = start + grams.length[grams.gram[use]]
    low, high = tokens.offsets[first], tokens.offsets[last + 1]
    stride = len(tokens.form) + BURST_TOKENS
    all_uses = np.sort(table.row * stride + grams.first)  # by term, then by place
    earliest, here, soon = all_uses.searchsorted(row * stride + np.stack([0 * start, start, start + BURST_TOKENS]))
    content_before = np.cumsum(np.append(0, tokens.is_content))
    features = _span_features(analysis, first, last) | {
        "named": table.is_named[use],
        "whole_left": grams.whole[use, 0],
        "whole_right": grams.whole[use, 1],
        "earlier_uses": np.log1p(here - earliest),
        "uses": np.log(table.count[row]),
        "uses_soon": np.log(soon - here),
        "rank": np.log1p(analysis.cached(_term_ranks)[row]),
        "score": np.log(analysis.term_scores[row] + 1e-4),
        "length": stop - start,
        "zipf": table.features["zipf_mean"][row],
        "name": table.features["last_PROPN"][row],
        "content_before": np.log1p(content_before[start] - content_before[low]),
        "content_after": np.log1p(content_before[high] - content_before[stop]),
    }
    signals = token_signals(tokens, analysis.encoded)
    for name in ("defined", "term"):
        features[f"{name}_weakest"] = -_span_maxima(-signals[name], start, stop)
        features[f"{name}_strongest"] = _span_maxima(signals[name], start, stop)
        features[f"{name}_in_span"] = _span_maxima(signals[name], low, high)
        features[f"{name}_beside"] = np.maximum(signals[name][start - 1], signals[name].take(stop, mode="clip"))
    words = np.pad(tokens.cue_hashes(_MIN_DEFINITION_CUE_ZIPF), (0, 3))
    contexts = [(-1,), (-2,), (-3,), (-2, -1), (-3, -2)], [(0,), (1,), (2,), (0, 1), (0, 1, 2)]
    cues = [
        (np.arange(len(use)), bucket(10 * side + kind, *(words[edge + offset] for offset in offsets)))
        for side, edge in enumerate((start, stop))
        for kind, offsets in enumerate(contexts[side])
    ]
    return features, CueWords.of(*cues)


def find_definitions(analysis: Analysis, model: Tables) -> dict[int, Definition]:
    """The definition of each term that has one, by its row of the term table."""
    tokens, candidates = analysis.tokens, definition_candidates(analysis)
    if not len(candidates.use):
        return {}
    probs = sigmoid(predict(model, *definition_inputs(analysis, candidates))[:, 0])
    merits = probs * _EXTRA_SENTENCE_FACTOR ** (candidates.last - candidates.first)
    definitions: dict[int, Definition] = {}
    for i in sorted(np.flatnonzero(probs > DEFINITION_THRESHOLD), key=lambda i: -merits[i]):
        use, first, last = (int(array[i]) for array in candidates)
        offset = int(tokens.lecture_offsets[tokens.lecture[first]])
        text = join_fragments([sentence.text for sentence in tokens.sentences[first : last + 1]])
        definitions.setdefault(int(analysis.term_table.row[use]), Definition(first - offset, last - offset, text))
    return definitions
