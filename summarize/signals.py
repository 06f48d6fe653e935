"""The adapter's signals as features of a `TokenTable`'s sentences and tokens."""

from collections.abc import Sequence

from summarize.arrays import sentence_positions
from summarize.encoder.signals import PIECE_SIGNALS, SENTENCE_SIGNALS, EncodedLecture
from summarize.models.features import Features, join_features
from summarize.tokens import TokenTable


def sentence_signals(encoded: Sequence[EncodedLecture]) -> Features:
    """For each sentence of these lectures, the log odds of each of the `SENTENCE_SIGNALS`."""
    return join_features([dict(zip(SENTENCE_SIGNALS, x.sentence_signals.T.astype("f4"))) for x in encoded])


def lecture_token_signals(tokens: TokenTable, lecture: int, encoded: EncodedLecture) -> Features:
    """For each token of one lecture, the log odds of each of the `PIECE_SIGNALS`, at its first character."""
    first, end = tokens.lecture_offsets[lecture : lecture + 2]
    in_lecture = slice(tokens.offsets[first], tokens.offsets[end])
    starts = sentence_positions([sentence.text for sentence in tokens.sentences[first:end]])
    signals = encoded.signals_at(starts[tokens.sentence[in_lecture] - first] + tokens.begin[in_lecture])
    return dict(zip(PIECE_SIGNALS, signals.T.astype("f4")))


def token_signals(tokens: TokenTable, encoded: Sequence[EncodedLecture]) -> Features:
    """The same for all the lectures."""
    return join_features([lecture_token_signals(tokens, *pair) for pair in enumerate(encoded)])
