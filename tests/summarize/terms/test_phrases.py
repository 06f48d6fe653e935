import math

import numpy as np
from pytest import approx

from summarize.terms.phrases import branching_entropy


def test_branching_entropy():
    # Gram 0 has the same neighbour twice, gram 1 two different ones, and gram 2 two boundaries.
    entropy = branching_entropy(np.array([0, 0, 1, 1, 2, 2]), np.array([7, 7, 7, 8, -1, -1]), 3)
    assert entropy == approx([0, math.log(2), math.log(2)])
