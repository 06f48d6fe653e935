"""Finding where a lecturer defines each key term.

The lecture model says which spans of sentences define something. A small network then decides, for each use of a term,
whether that term is the one defined there.
"""

from typing import NamedTuple

import numpy as np

from asr.text import join_fragments
from summarize.analysis import Analysis
from summarize.models.features import CueWords, Features, bucket
from summarize.models.mlp import predict, sigmoid
from summarize.models.sequence import MAX_SPAN_ROWS, span_sums
from summarize.models.tables import Tables
from summarize.notes import Definition
from summarize.ranking.predictions import predict_course

DEFINITION_THRESHOLD = 0.3  # the probability from which a term's best use counts as its definition
MAX_DEFINITION_WORDS = 70  # in English words; a single sentence may be longer
_CANDIDATE_TERMS = 80  # of each lecture, by score
_MIN_DEFINITION_CUE_ZIPF = 4.3


class DefiningUses(NamedTuple):
    """A row for each use of a lecture's better candidate terms."""

    use: np.ndarray  # an index into the occurrences of `Candidates`
    first: np.ndarray  # the first and last sentence of the likeliest defining span that holds the use
    last: np.ndarray
    features: Features
    cues: CueWords


def _spans_around(analysis: Analysis) -> tuple[np.ndarray, np.ndarray, Features]:
    """For each sentence, the first and last of the likeliest defining span that holds it, and features."""
    tokens = analysis.tokens
    predictions = [lecture for lecture in analysis.cached(predict_course) if lecture]
    fits = (span_sums(tokens.english_words) <= MAX_DEFINITION_WORDS) | (np.arange(MAX_SPAN_ROWS) == 0)
    probs = np.concatenate([lecture.definition for lecture in predictions]) * fits
    needs_context = np.concatenate([lecture.needs_context for lecture in predictions])
    rows = np.arange(len(probs))
    first, last, best, total = rows.copy(), rows.copy(), np.zeros(len(rows)), np.zeros(len(rows))
    for back in range(min(MAX_SPAN_ROWS, len(rows))):  # how many sentences earlier the span starts
        holding = np.pad(probs[: len(rows) - back, back:], ((back, 0), (0, 0)))
        total += holding.sum(1)
        merit = holding.max(1) * np.sqrt(1 - needs_context[rows - back])
        is_better = merit > best
        first[is_better], last[is_better] = rows[is_better] - back, (rows + holding.argmax(1))[is_better]
        best = np.maximum(best, merit)
    features = {
        "best_span": np.log(best + 1e-4),
        "all_spans": np.log(total + 1e-4),
        "alone": np.log(probs[:, 0] + 1e-4),
        "chatter": np.concatenate([lecture.chatter for lecture in predictions]),
        "sentence_words": np.log1p(tokens.english_words),
        "chinese": tokens.in_language("zh"),
    }
    return first, last, features


def defining_uses(analysis: Analysis) -> DefiningUses:
    tokens, table, candidates = analysis.tokens, analysis.term_table, analysis.candidates
    rank = np.empty(len(table.lecture), int)
    rank[np.lexsort((-analysis.term_scores, table.lecture))] = np.arange(len(rank)) - table.lecture.searchsorted(
        table.lecture
    )
    use = np.flatnonzero(
        (rank[table.row] < _CANDIDATE_TERMS) & ~tokens.turns.is_listener[tokens.sentence[candidates.first]]
    )
    use = use[np.lexsort((candidates.first[use], table.row[use]))]
    row, start = table.row[use], candidates.first[use]
    stop, sentence = start + candidates.length[candidates.gram[use]], tokens.sentence[start]
    first, last, by_sentence = _spans_around(analysis)
    features = {name: values[sentence] for name, values in by_sentence.items()}
    best_of_term = np.full(len(rank), -np.inf)
    np.maximum.at(best_of_term, row, features["all_spans"])
    features |= {
        "below_best": best_of_term[row] - features["all_spans"],
        "named": table.is_named[use],
        "whole_left": candidates.whole[use, 0],
        "whole_right": candidates.whole[use, 1],
        "earlier_uses": np.log1p(np.arange(len(use)) - row.searchsorted(row)),
        "uses": np.log(table.count[row]),
        "uses_soon": np.log(
            (row * len(first) + sentence).searchsorted(row * len(first) + sentence + 8) - np.arange(len(use))
        ),
        "rank": np.log1p(rank[row]),
        "length": stop - start,
        "zipf": table.features["zipf_mean"][row],
        "name": table.features["last_PROPN"][row],
        "tokens_before": np.log1p(start - tokens.offsets[sentence]),
        "tokens_after": np.log1p(tokens.offsets[sentence + 1] - stop),
    }
    words = np.pad(tokens.cue_hashes(_MIN_DEFINITION_CUE_ZIPF), (0, 3))
    rows = np.arange(len(use))
    contexts = [(-1,), (-2,), (-3,), (-2, -1), (-3, -2)], [(0,), (1,), (2,), (0, 1), (0, 1, 2)]
    cues = [
        (rows, bucket(10 * side + kind, *(words[edge + offset] for offset in offsets)))
        for side, edge in enumerate((start, stop))
        for kind, offsets in enumerate(contexts[side])
    ]
    return DefiningUses(use, first[sentence], last[sentence], features, CueWords.of(*cues))


def find_definitions(analysis: Analysis, model: Tables) -> dict[int, Definition]:
    """The definition of each term that has one, by its row of the term table."""
    tokens, uses = analysis.tokens, defining_uses(analysis)
    probs = sigmoid(predict(model, uses.features, uses.cues)[:, 0])
    definitions: dict[int, Definition] = {}
    for i in sorted(np.flatnonzero(probs > DEFINITION_THRESHOLD), key=lambda i: -probs[i]):
        first, last = int(uses.first[i]), int(uses.last[i])
        offset = int(tokens.lecture_offsets[tokens.lecture[first]])
        text = join_fragments([sentence.text for sentence in tokens.sentences[first : last + 1]])
        definitions.setdefault(
            int(analysis.term_table.row[uses.use[i]]), Definition(first - offset, last - offset, text)
        )
    return definitions
