import numpy as np
from pytest import approx

from summarize.ranking.importance import ImportanceParts, Lambdas, importance


def test_1_importance():
    values = {"words": 4, "lte": 0, "key": 0, "linguistic": 2.0, "confidence": 3.0, "ngram": 1.0, "structure": 0.5}
    parts = ImportanceParts(**{name: np.array([value]) for name, value in values.items()})
    assert importance(np.array([8.0]), parts, Lambdas(1, 2, 3, 4, 5)) == approx([(8 + 4 + 9 + 4) / 4 + 2.5])
