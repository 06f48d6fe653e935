"""What the lecture model predicts of each sentence and of each span of sentences."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from summarize.analysis import Analysis
from summarize.encoder.signals import CHATTER_KINDS, TOPIC_SIGNALS, EncodedLecture
from summarize.language import WORDS
from summarize.models.features import Features
from summarize.models.mlp import sigmoid
from summarize.models.pretrained import MULTILINGUAL_ENCODER
from summarize.models.sequence import MAX_SPAN_ROWS, LectureRows, SequenceModel
from summarize.models.tables import shipped
from summarize.ranking.features import sentence_features
from summarize.ranking.meaning import meaning_features
from summarize.signals import sentence_signals, token_signals
from summarize.tokens import TAG_INDEX, TokenTable, tag_set

ROW_OUTPUTS = ("in_point", "needs_context", "obscure", "unfinished", "abstract_share", *CHATTER_KINDS)
SPAN_OUTPUTS = ("point", "definition", "overview")


class Predictions(NamedTuple):
    """Probabilities for one lecture. The spans' arrays are [i, k], for the sentences from i to i + k."""

    # For each sentence:
    in_point: np.ndarray  # it helps to state an idea that a student should remember
    needs_context: np.ndarray  # it can't be understood without what comes before
    obscure: np.ndarray  # nor with the sentences just before it, as when it points at the board
    unfinished: np.ndarray  # a passage that ends with it breaks off
    abstract_share: np.ndarray  # the share of its content words that an abstract of the lecture would use
    chatter: np.ndarray  # it is of one of the `CHATTER_KINDS`, which have no place in notes
    # For each span, that it is the shortest that:
    point: np.ndarray  # states such an idea in full
    definition: np.ndarray  # names a term and defines it
    overview: np.ndarray  # says what the lecture is about

    def stands_alone(self) -> np.ndarray:
        """[i, k]: the probability that the span can be understood by a reader who sees nothing else."""
        last = np.add.outer(np.arange(len(self.obscure)), np.arange(MAX_SPAN_ROWS))
        is_followed = 1 - self.obscure.take(last, mode="clip")
        is_followed[:, 0] = 1 - self.needs_context
        return is_followed.cumprod(1) * (1 - self.unfinished.take(last, mode="clip"))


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


def _signal_features(tokens: TokenTable, encoded: Sequence[EncodedLecture]) -> Features:
    """For each sentence, its own signals, and those of its words added up."""
    features = sentence_signals(encoded)
    by_token = token_signals(tokens, encoded)
    for name in TOPIC_SIGNALS:
        features[name] = np.log(tokens.per_sentence(sigmoid(by_token[name]) * tokens.is_word) + 0.01)
    features["abstract_share"] = np.exp(features["abstract"]) / (tokens.per_sentence(tokens.is_word) + 2)
    return {f"signal_{name}": values for name, values in features.items()}


def lecture_rows(analysis: Analysis, encoded: Sequence[EncodedLecture]) -> Iterator[LectureRows]:
    """The lecture model's input for each lecture."""
    tokens = analysis.tokens
    features, cues = analysis.cached(sentence_features)
    features = {name: values for name, values in features.items() if "turn" not in name and "pause" not in name}
    features |= meaning_features(analysis, encoded) | _anaphora_features(tokens) | _signal_features(tokens, encoded)
    for lecture, (first, end) in zip(encoded, pairwise(tokens.lecture_offsets)):
        in_lecture = {name: values[first:end] for name, values in features.items()}
        in_lecture["multilingual"] = np.full(end - first, lecture.encoder == MULTILINGUAL_ENCODER)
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
        predict_lecture(model, rows) if len(rows.words) else None for rows in lecture_rows(analysis, analysis.encoded)
    ]
