"""What the lecture model predicts of each sentence and of each span of sentences."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from summarize.analysis import Analysis
from summarize.encoder.checkpoint import LectureVectors
from summarize.language import WORDS
from summarize.models.features import Features
from summarize.models.sequence import LectureRows, SequenceModel
from summarize.models.tables import shipped
from summarize.ranking.features import sentence_features
from summarize.ranking.meaning import meaning_features
from summarize.tokens import TAG_INDEX, TokenTable, tag_set

CHATTER_KINDS = ("logistics", "recap", "board", "audience", "aside")
ROW_OUTPUTS = ("in_point", "needs_context", "abstract_share", *CHATTER_KINDS)
SPAN_OUTPUTS = ("point", "definition", "overview")


class Predictions(NamedTuple):
    """Probabilities for one lecture. The spans' arrays are [i, k], for the sentences from i to i + k."""

    # For each sentence:
    in_point: np.ndarray  # it helps to state an idea that a student should remember
    needs_context: np.ndarray  # it can't be understood without what comes before
    abstract_share: np.ndarray  # the share of its content words that an abstract of the lecture would use
    chatter: np.ndarray  # it is of one of the `CHATTER_KINDS`, which have no place in notes
    # For each span, that it is the shortest that:
    point: np.ndarray  # states such an idea in full
    definition: np.ndarray  # names a term and defines it
    overview: np.ndarray  # says what the lecture is about


def _anaphora_features(tokens: TokenTable) -> Features:
    """For each sentence, its words that refer to something else: all, and those with no noun or name before them."""
    is_anaphor = tokens.among(WORDS.anaphors) & (tokens.tags != TAG_INDEX["SCONJ"])
    features = {"anaphors": np.log1p(tokens.per_sentence(is_anaphor))}
    for name, tags in (("noun", ("NOUN", "PROPN")), ("name", ("PROPN",))):
        is_antecedent = tag_set(*tags)[tokens.tags]
        before = np.cumsum(is_antecedent) - is_antecedent
        is_unresolved = is_anaphor & (before == before[tokens.offsets[tokens.sentence]])
        for kind in ("PRON", "DET", "ADV"):
            is_kind = tokens.tags == TAG_INDEX[kind]
            features[f"{kind}_before_{name}"] = np.minimum(tokens.per_sentence(is_unresolved & is_kind), 2)
    return features


def lecture_rows(analysis: Analysis, vectors: Sequence[LectureVectors]) -> Iterator[LectureRows]:
    """The lecture model's input for each lecture."""
    tokens = analysis.tokens
    features, cues = analysis.cached(sentence_features)
    features = {name: values for name, values in features.items() if "turn" not in name and "pause" not in name}
    features |= meaning_features(analysis, vectors) | _anaphora_features(tokens)
    for lecture, (first, end) in zip(vectors, pairwise(tokens.lecture_offsets)):
        in_lecture = {name: values[first:end] for name, values in features.items()}
        words = tokens.english_words[first:end]
        yield LectureRows(in_lecture, cues.of_rows(first, end), lecture.vectors, lecture.encoder, words)


def predict_lecture(model: SequenceModel, rows: LectureRows) -> Predictions:
    row_probs, span_probs = model.predict(rows)
    by_name = dict(zip(ROW_OUTPUTS, row_probs.T))
    chatter = 1 - np.prod([1 - by_name.pop(kind) for kind in CHATTER_KINDS], 0)
    is_in_lecture = np.add.outer(*map(np.arange, span_probs.shape[:2])) < len(span_probs)
    spans = {name: span_probs[..., i] * is_in_lecture for i, name in enumerate(SPAN_OUTPUTS)}
    return Predictions(chatter=chatter, **by_name, **spans)


def predict_course(analysis: Analysis) -> list[Predictions | None]:
    """The shipped model's predictions for each lecture; None for one without sentences."""
    model = SequenceModel(shipped("lectures"))
    return [
        predict_lecture(model, rows) if len(rows.words) else None for rows in lecture_rows(analysis, analysis.vectors)
    ]
