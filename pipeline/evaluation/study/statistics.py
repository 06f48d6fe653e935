"""Means with bootstrap intervals over documents, and paired tests."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from asr.transcript import Json

DRAWS = 2000
METRICS = ("hit", "rouge1", "rouge2", "rouge3", "rougeL", "rouge2_true_words", "terms_kept", "terms_f", "error_rate")
PAIRS = (
    ("lte-rw", "lte"),
    ("key", "lte"),
    ("key-rw", "lte"),
    ("key-rw", "key"),
    ("default", "key-rw"),
    ("default", "longest"),
    ("default", "default without confidence"),
    ("default", "default without prosody"),
)


class Estimate(NamedTuple):
    mean: float
    low: float  # of the 95% interval
    high: float


@lru_cache(maxsize=2)
def _resamples(documents: int, seed: int) -> np.ndarray:
    """How often each draw takes each document."""
    return np.random.default_rng(seed).multinomial(documents, np.full(documents, 1 / documents), DRAWS).astype(float)


def bootstrap(values: np.ndarray, weights: np.ndarray, seed: int) -> Estimate:
    counts = _resamples(len(values), seed)
    return Estimate(
        float(np.average(values, weights=weights)),
        *np.quantile(counts @ (values * weights) / (counts @ weights), [0.025, 0.975]).tolist(),
    )


def paired_test(differences: np.ndarray, seed: int) -> float:
    """Two-sided p of a mean difference this large, were each document's sign a coin's toss."""
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (DRAWS, len(differences)))
    return float((1 + (np.abs(signs @ differences) >= abs(differences.sum()) - 1e-12).sum()) / (DRAWS + 1))


def _cells(rows: Sequence[Json]) -> dict[tuple[str, str, float, str], dict[str, tuple[float, float]]]:
    """By condition, method, ratio and metric: each document's value and weight. `hit` is weighted by judged words."""
    cells: dict[tuple[str, str, float, str], dict[str, tuple[float, float]]] = defaultdict(dict)
    for row in rows:
        for metric in (metric for metric in METRICS if row[metric] is not None):
            cells[row["condition"], row["method"], row["ratio"], metric][row["document"]] = (
                row[metric],
                row["judged_words"] if metric == "hit" else 1,
            )
    return cells


def summarize_rows(rows: Sequence[Json], seed: int) -> list[Json]:
    names = "condition", "method", "ratio", "metric"
    return [
        dict(zip(names, key)) | bootstrap(table[:, 0], table[:, 1], seed)._asdict()
        for key, cell in _cells(rows).items()
        for table in [np.array(list(cell.values()), float)]
    ]


def compare_methods(rows: Sequence[Json], seed: int) -> list[Json]:
    cells, tests = _cells(rows), []
    for (condition, method, ratio, metric), cell in cells.items():
        for baseline in (b for a, b in PAIRS if a == method and metric in ("hit", "rouge1", "rouge2")):
            other = cells.get((condition, baseline, ratio, metric), {})
            if len(differences := np.array([cell[name][0] - other[name][0] for name in cell if name in other])):
                about = {
                    "condition": condition,
                    "method": method,
                    "baseline": baseline,
                    "ratio": ratio,
                    "metric": metric,
                }
                tests.append(
                    about
                    | bootstrap(differences, np.ones(len(differences)), seed)._asdict()
                    | {"p": paired_test(differences, seed)}
                )
    return tests
