"""Means with bootstrap intervals over documents, and paired tests."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from asr.transcript import Json

RESAMPLE_COUNT = 2000  # for the bootstrap and for the sign-flip test
METRICS = ("hit", "rouge1", "rouge2", "rouge3", "rougeL", "rouge2_true_words", "terms_kept", "terms_f", "error_rate")
TESTED_METRICS = ("hit", "rouge1", "rouge2")
TESTED_PAIRS = (  # (method, baseline)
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
    """A mean with the bounds of its 95% confidence interval."""

    mean: float
    low: float
    high: float


class CellKey(NamedTuple):
    """Identifies one cell of a study's results, in which each document has one value."""

    condition: str
    method: str
    ratio: float
    metric: str

    @classmethod
    def of(cls, row: Json, metric: str) -> "CellKey":
        return cls(row["condition"], row["method"], row["ratio"], metric)


@lru_cache(maxsize=2)
def _resample_counts(document_count: int, seed: int) -> np.ndarray:
    """How many times each bootstrap resample (row) contains each document (column)."""
    uniform = np.full(document_count, 1 / document_count)
    return np.random.default_rng(seed).multinomial(document_count, uniform, RESAMPLE_COUNT).astype(float)


def bootstrap(values: np.ndarray, weights: np.ndarray, seed: int) -> Estimate:
    """The weighted mean of the documents' values, with its percentile bootstrap interval."""
    counts = _resample_counts(len(values), seed)
    resampled_means = counts @ (values * weights) / (counts @ weights)
    low, high = np.quantile(resampled_means, [0.025, 0.975]).tolist()
    return Estimate(float(np.average(values, weights=weights)), low, high)


def paired_test(differences: np.ndarray, seed: int) -> float:
    """The two-sided p-value of a sign-flip permutation test on the documents' paired differences."""
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], (RESAMPLE_COUNT, len(differences)))
    as_extreme = np.abs(signs @ differences) >= abs(differences.sum()) - 1e-12  # a tie counts, despite rounding
    return float((1 + as_extreme.sum()) / (RESAMPLE_COUNT + 1))


def _group_by_cell(rows: Sequence[Json]) -> dict[CellKey, dict[str, tuple[float, float]]]:
    """For each cell, each document's (value, weight). Hit is weighted by judged words, and other metrics equally."""
    cells: dict[CellKey, dict[str, tuple[float, float]]] = defaultdict(dict)
    for row in rows:
        for metric in METRICS:
            if row[metric] is not None:
                weight = row["judged_words"] if metric == "hit" else 1
                cells[CellKey.of(row, metric)][row["document"]] = row[metric], weight
    return cells


def summarize_rows(rows: Sequence[Json], seed: int) -> list[Json]:
    """The rows of summary.csv: each cell's mean over documents, with its interval."""
    summary = []
    for key, cell in _group_by_cell(rows).items():
        values, weights = np.array(list(cell.values()), float).T
        summary.append(key._asdict() | bootstrap(values, weights, seed)._asdict())
    return summary


def compare_methods(rows: Sequence[Json], seed: int) -> list[Json]:
    """The rows of tests.csv: the mean difference of each of `TESTED_PAIRS`, with its interval and p-value."""
    cells = _group_by_cell(rows)
    tests = []
    for key, cell in cells.items():
        baselines = [baseline for method, baseline in TESTED_PAIRS if method == key.method]
        for baseline in baselines if key.metric in TESTED_METRICS else ():
            baseline_cell = cells.get(key._replace(method=baseline), {})
            differences = np.array(
                [value - baseline_cell[name][0] for name, (value, _) in cell.items() if name in baseline_cell]
            )
            if len(differences):
                tests.append(
                    {
                        "condition": key.condition,
                        "method": key.method,
                        "baseline": baseline,
                        "ratio": key.ratio,
                        "metric": key.metric,
                        **bootstrap(differences, np.ones(len(differences)), seed)._asdict(),
                        "p": paired_test(differences, seed),
                    }
                )
    return tests
