"""Equations 1 and 9 to 15 of Chen et al. 2011. A test's name starts with the numbers of its equations."""

import numpy as np
import pytest
import torch
from pytest import approx

from summarize.ranking import walk
from summarize.topics import plsa


def tensor(values):
    return torch.tensor(values, dtype=torch.double)


def test_9_to_11_graph():
    counts = plsa.Counts.of(torch.tensor([0, 0, 0, 0]), torch.tensor([0, 0, 0, 1]), (1, 2))
    assert walk.sentence_topics(counts, tensor([[0.9, 0.1], [0.1, 0.9]]))[0].tolist() == approx([0.7, 0.3])
    topic_probs = tensor([[1, 0], [0, 1], [0.5, 0.5], [1, 0]])
    significance = tensor([[9, 1], [3, 2], [1, 3], [0.5, 0]])
    weights = walk.graph(topic_probs, significance, [0, 4], neighbours=2).to_dense().T
    assert weights[0].tolist() == approx([0, 0.75, 0.25, 0])
    assert weights[2].tolist() == approx([2 / 3, 1 / 3, 0, 0])


@pytest.mark.parametrize("seed", range(5))
def test_12_to_14_the_walk_finds_the_dominant_eigenvector_of_each_document(seed, monkeypatch):
    monkeypatch.setattr(walk, "_GRAPH_BLOCK_CELLS", 50)  # several blocks of rows
    topic_probs, significance, scores = torch.rand(3, 30, 4, generator=torch.Generator().manual_seed(seed)).double()
    graph = walk.graph(topic_probs, significance, [0, 18, 30], neighbours=5)
    start = walk.start_scores(scores[:, 0], (torch.arange(30) >= 18).long())
    for document in (slice(0, 18), slice(18, 30)):
        transitions = graph.to_dense()[document, document].numpy()
        values, vectors = np.linalg.eig(0.1 * start[document, None].numpy() + 0.9 * transitions)  # P' of equation 14
        dominant = vectors[:, np.abs(values).argmax()].real
        assert walk.walk(graph, start)[document].numpy() == approx(dominant / dominant.sum(), rel=1e-4)


def test_15_rescoring():
    assert walk.rescore(tensor([2]), tensor([0.25]), delta=0.5).tolist() == [1]
