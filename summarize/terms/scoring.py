"""Scoring candidates for key terms: the shipped model, the priors, and a user's own ranker."""

import zlib
from collections.abc import Collection, Sequence

import numpy as np

from summarize.models.features import stack
from summarize.models.mlp import predict
from summarize.models.tables import Tables, pack_strings, unpack_strings
from summarize.retrieval.matching import stems
from summarize.terms.features import TermTable
from summarize.terms.phrases import Candidates
from summarize.tokens import TokenTable

# Log odds for each unit of a feature. These are reasoned priors, not fitted: no audio with term labels was at hand.
# Speakers stress a term by saying it higher, over a wider range, louder and slower. A word with low confidence
# ("doubt") is often misrecognized.
PRIORS = {
    "pitch_max": 0.15, "pitch_min": 0.0, "pitch_mean": 0.05, "pitch_range": 0.1,
    "energy_max": 0.15, "energy_min": 0.0, "energy_mean": 0.1, "energy_range": 0.0,
    "duration_max": 0.05, "duration_min": 0.05, "duration_mean": 0.15, "duration_range": 0.0,
    "doubt": -2.0,
}  # fmt: skip


def log_odds(table: TermTable, model: Tables, ranker: Tables | None = None) -> np.ndarray:
    """For each row, the log odds that it is a key term: `model` plus the priors, rescored by any user's `ranker`."""
    scores = predict(model, table.features, table.cues)[:, 0] + stack(table.features, PRIORS) @ np.array(
        list(PRIORS.values())
    )
    if ranker is None:
        return scores
    x = stack(table.features | {"default": scores}, unpack_strings(ranker["features"]))
    return x @ ranker["weights"] + ranker["offset"]


def term_code(term: str) -> int:
    """A hash of a term that is the same for all its inflections, cases and scripts."""
    return zlib.crc32(" ".join(stems(term)).encode())


def is_listed(
    tokens: TokenTable, candidates: Candidates, table: TermTable, lists: Sequence[Collection[int]]
) -> np.ndarray:
    """For each row, whether its term is listed for its lecture. `lists` has the `term_code`s for each lecture."""
    first = candidates.first[np.unique(table.row, return_index=True)[1]]
    spellings = (tokens.surface(*span) for span in zip(first, first + candidates.length[table.gram] - 1))
    return np.array([term_code(term) in lists[lecture] for term, lecture in zip(spellings, table.lecture)], bool)


def fit_ranker(table: TermTable, scores: np.ndarray, labels: np.ndarray) -> Tables:
    """Fit a user's ranker: logistic regression of `labels` on every feature and on the default log odds, `scores`."""
    from sklearn.linear_model import LogisticRegression

    features = table.features | {"default": scores}
    x = stack(features, features).astype(float)
    mean, scale = x.mean(0), x.std(0) + 1e-3
    scale[list(features).index("default")] /= 10  # this all but exempts the default score from the L2 penalty
    fitted = LogisticRegression(C=0.05, max_iter=1000).fit((x - mean) / scale, labels)
    weights = fitted.coef_[0] / scale
    return {"features": pack_strings(features), "weights": weights, "offset": fitted.intercept_ - mean @ weights}
