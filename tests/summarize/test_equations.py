"""Chen et al. 2011, on cases small enough to work by hand."""

import math

import numpy as np
import pytest
import torch
from pytest import approx

from summarize import plsa, walk
from summarize.importance import Parts, importance
from summarize.phrases import branching_entropy


def tensor(values):
    return torch.tensor(values, dtype=torch.double)


# Document 0 has term 0 three times and term 1 once; document 1 has term 1 twice.
COUNTS = plsa.Counts.of(torch.tensor([0, 0, 0, 0, 1, 1]), torch.tensor([0, 0, 0, 1, 1, 1]), (2, 2))
TOPICS = plsa.Topics(terms=tensor([[0.9, 0.1], [0.1, 0.9]]), documents=tensor([[0.8, 0.2], [0.5, 0.5]]))


def test_1_importance():
    parts = Parts(*(np.array([value]) for value in (4, 0, 0, 2.0, 3.0, 1.0, 0.5)))
    assert importance(np.array([8.0]), parts, (1, 2, 3, 4, 5)) == approx([(8 + 4 + 9 + 4) / 4 + 2.5])


def test_2_term_probability():
    assert plsa.term_probability(TOPICS, COUNTS).tolist() == approx([0.74, 0.26, 0.5])


def test_3_latent_topic_significance():
    assert plsa.latent_topic_significance(COUNTS, TOPICS, smoothing=0).numpy() == approx(
        np.array([[4, 0.25], [1.8 / 1.2, 1.2 / 1.8]])
    )
    certain = TOPICS._replace(documents=torch.eye(2).double())
    assert plsa.latent_topic_significance(COUNTS, certain)[0].tolist() == approx([3, 0])


def test_4_to_6_entropy_and_its_measure():
    given = plsa.topic_given_term(TOPICS._replace(terms=tensor([[0.3, 0.3], [0.7, 0.0]])))
    entropy = plsa.latent_topic_entropy(given)
    assert entropy.tolist() == approx([math.log(2), 0])
    assert plsa.lte_measure(tensor([3, 1]), entropy).tolist() == approx([3 / (math.log(2) + 0.5), 2])


def test_7_and_8_key_term_measure():
    key_topics = plsa.key_topics(COUNTS, torch.tensor([True, False]), TOPICS.terms)
    assert key_topics.numpy() == approx(np.array([[0.9, 0.1], [0.1, 0.9]]))
    assert plsa.key_measure(COUNTS, tensor([[4, 1], [2, 3]]), key_topics).tolist() == approx([3.7, 2.1, 2.9])


def test_9_to_11_graph():
    assert walk.sentence_topics(COUNTS, TOPICS.terms)[0].tolist() == approx([0.7, 0.3])
    sources, targets = tensor([[1, 0], [0, 1], [0.5, 0.5], [1, 0]]), tensor([[9, 1], [3, 2], [1, 3], [0.5, 0]])
    weights = walk.graph(sources, targets, [0, 4], neighbours=2).to_dense().T
    assert weights[0].tolist() == approx([0, 0.75, 0.25, 0])
    assert weights[2].tolist() == approx([2 / 3, 1 / 3, 0, 0])


@pytest.mark.parametrize("seed", range(5))
def test_12_to_14_the_walk_finds_the_dominant_eigenvector_of_each_document(seed, monkeypatch):
    monkeypatch.setattr(walk, "_CELLS", 50)  # several blocks of rows
    sources, targets, scores = torch.rand(3, 30, 4, generator=torch.Generator().manual_seed(seed)).double()
    graph = walk.graph(sources, targets, [0, 18, 30], neighbours=5)
    start = walk.start_scores(scores[:, 0], (torch.arange(30) >= 18).long())
    for own in (slice(0, 18), slice(18, 30)):
        values, vectors = np.linalg.eig(0.1 * start[own, None].numpy() + 0.9 * graph.to_dense()[own, own].numpy())
        dominant = vectors[:, np.abs(values).argmax()].real
        assert walk.walk(graph, start)[own].numpy() == approx(dominant / dominant.sum(), rel=1e-4)


def test_15_rescoring():
    assert walk.rescore(tensor([2]), tensor([0.25]), delta=0.5).tolist() == [1]


def test_em_raises_the_likelihood_and_recovers_planted_topics():
    draw = torch.Generator().manual_seed(0)
    document = torch.arange(2000) // 100
    counts = plsa.Counts.of(document, 10 * (document % 2) + torch.randint(10, (2000,), generator=draw), (20, 20))
    likelihoods = [
        float(counts.n @ plsa.term_probability(plsa.fit(counts, 2, n), counts).log()) for n in (0, 1, 3, 10, 40)
    ]
    assert likelihoods == sorted(likelihoods)
    topic = plsa.topic_given_term(plsa.fit(counts, 2)).argmax(1).tolist()
    assert topic == [topic[0]] * 10 + [1 - topic[0]] * 10


def test_branching_entropy():
    entropy = branching_entropy(np.array([0, 0, 1, 1, 2, 2]), np.array([7, 7, 7, 8, -1, -1]), 3)
    assert entropy == approx([0, math.log(2), math.log(2)])
