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
# Speakers stress a term by saying it higher, over a wider range, louder and slower; a doubted word is often wrong.
PRIORS = {
    "pitch_max": 0.15, "pitch_min": 0.0, "pitch_mean": 0.05, "pitch_range": 0.1,
    "energy_max": 0.15, "energy_min": 0.0, "energy_mean": 0.1, "energy_range": 0.0,
    "duration_max": 0.05, "duration_min": 0.05, "duration_mean": 0.15, "duration_range": 0.0,
    "doubt": -2.0, "named": 0.8,
    "recurs": 1.0,  # in a long lecture, a term said once or twice is often a mishearing
}  # fmt: skip


def log_odds(table: TermTable, model: Tables, ranker: Tables | None = None) -> np.ndarray:
    """That each row is a key term: the shipped model, the priors, and a user's ranker on top."""
    scores = predict(model, table.features)[:, 0] + stack(table.features, PRIORS) @ np.array(list(PRIORS.values()))
    if ranker is None:
        return scores
    return (
        stack(table.features | {"default": scores}, unpack_strings(ranker["features"])) @ ranker["weights"]
        + ranker["offset"]
    )


def term_code(term: str) -> int:
    """One number for a term's inflections, cases and scripts."""
    return zlib.crc32(" ".join(stems(term)).encode())


def listed(
    tokens: TokenTable, candidates: Candidates, table: TermTable, lists: Sequence[Collection[int]]
) -> np.ndarray:
    """For each row, whether its lecture's list has its `term_code`."""
    first = candidates.first[np.unique(table.row, return_index=True)[1]]
    names = (tokens.surface(*span) for span in zip(first, first + candidates.length[table.gram] - 1))
    return np.array([term_code(name) in lists[at] for name, at in zip(names, table.lecture)], bool)


def fit_ranker(table: TermTable, scores: np.ndarray, wanted: np.ndarray) -> Tables:
    """Logistic regression on every feature and the default score, which alone is spared the penalty on weights."""
    from sklearn.linear_model import LogisticRegression

    features = table.features | {"default": scores}
    x = stack(features, features).astype(float)
    mean, scale = x.mean(0), x.std(0) + 1e-3
    scale[-1] /= 10
    fitted = LogisticRegression(C=0.05, max_iter=1000).fit((x - mean) / scale, wanted)
    weights = fitted.coef_[0] / scale
    return {"features": pack_strings(features), "weights": weights, "offset": fitted.intercept_ - mean @ weights}
