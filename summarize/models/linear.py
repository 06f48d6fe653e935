"""A linear model over named features and cue words, whose weights may differ a little between kinds of rows."""

from collections.abc import Sequence

import numpy as np

from summarize.models.features import CueWords, Features, standardized
from summarize.models.tables import Tables, pack_strings

_KIND_SCALE = 0.5  # on the features of each kind, so its weights are penalized four times as much as the shared ones


def predict(model: Tables, features: Features, kinds: Sequence[np.ndarray], cues: CueWords) -> np.ndarray:
    """Score each row. `kinds` has, for each kind, a mask of the rows that are of that kind."""
    products = standardized(model, features) @ model["weights"].T
    shared, by_kind = products[:, 0], products[:, 1:]
    scores = shared + _KIND_SCALE * (by_kind * np.stack(kinds, 1)).sum(1)
    return scores + cues.matrix(len(scores)) @ model["cues"].astype(np.float32)


def train(
    features: Features,
    kinds: Sequence[np.ndarray],
    cues: CueWords,
    targets: np.ndarray,
    weights: np.ndarray,
    penalty: float,
    cue_penalty: float,
) -> Tables:
    """Fit `predict`'s model by ridge regression on the features, and then on the cues for the residual.

    `weights` has each row's sample weight; a row with 0 is left out.
    """
    from sklearn.linear_model import Ridge

    used = weights > 0
    weights = weights / weights.sum()
    means = {name: np.average(values, weights=weights) for name, values in features.items()}
    scales = [np.average((features[name] - mean) ** 2, weights=weights) ** 0.5 + 1e-3 for name, mean in means.items()]
    model = {"features": pack_strings(features), "mean": np.float32([*means.values()]), "scale": np.float32(scales)}  # type: ignore[arg-type]
    x = standardized(model, features)[used]  # type: ignore[arg-type]
    x = np.hstack([x, *(_KIND_SCALE * x * kind[used, None].astype(np.float32) for kind in kinds)])
    dense = Ridge(penalty, fit_intercept=False, solver="cholesky").fit(x, targets[used], weights[used])
    sparse = Ridge(cue_penalty, fit_intercept=False, solver="sparse_cg", max_iter=40)
    sparse.fit(cues.matrix(len(used))[used], targets[used] - dense.predict(x), weights[used])
    return model | {
        "weights": dense.coef_.reshape(len(kinds) + 1, -1),
        "cues": sparse.coef_.round(4).astype(np.float16),
    }  # type: ignore[return-value]
