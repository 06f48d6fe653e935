import numpy as np
import pytest
import torch
from whisper.timing import dtw, median_filter

from asr.whisper.align import median_of_seven, token_edges


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (6, 1), (9, 4), (30, 200)])
def test_token_edges_lie_on_openai_whispers_path(size):
    attention = np.random.default_rng(0).standard_normal(size, np.float32)
    tokens, frames = dtw(torch.from_numpy(-attention))
    assert token_edges(attention) == pytest.approx(frames[np.diff(tokens, prepend=-1) > 0] / 50)


def test_the_median_network_is_a_median():
    x = torch.randn(2, 5, 300, generator=torch.Generator().manual_seed(1))
    assert torch.equal(median_of_seven(torch, x), median_filter(x, 7))
    assert np.array_equal(median_of_seven(np, x.numpy()), median_filter(x, 7))
