"""Equations 2 to 8 of Chen et al. 2011, on cases small enough to work by hand. Test names have their numbers."""

import math

import numpy as np
import torch
from pytest import approx

from summarize.topics import plsa


def tensor(values):
    return torch.tensor(values, dtype=torch.double)


# Document 0 has term 0 three times and term 1 once; document 1 has term 1 twice.
COUNTS = plsa.Counts.of(torch.tensor([0, 0, 0, 0, 1, 1]), torch.tensor([0, 0, 0, 1, 1, 1]), (2, 2))
TOPICS = plsa.PlsaParameters(terms=tensor([[0.9, 0.1], [0.1, 0.9]]), documents=tensor([[0.8, 0.2], [0.5, 0.5]]))


def test_2_term_probability():
    assert plsa.term_probability(TOPICS, COUNTS).tolist() == approx([0.74, 0.26, 0.5])


def test_3_latent_topic_significance():
    assert plsa.latent_topic_significance(COUNTS, TOPICS, smoothing=0).numpy() == approx(
        np.array([[4, 0.25], [1.8 / 1.2, 1.2 / 1.8]])
    )
    one_topic_each = TOPICS._replace(documents=torch.eye(2).double())
    assert plsa.latent_topic_significance(COUNTS, one_topic_each)[0].tolist() == approx([3, 0])


def test_4_to_6_entropy_and_its_measure():
    topic_of_term = plsa.topic_given_term(TOPICS._replace(terms=tensor([[0.3, 0.3], [0.7, 0.0]])))
    entropy = plsa.latent_topic_entropy(topic_of_term)
    assert entropy.tolist() == approx([math.log(2), 0])
    assert plsa.lte_measure(tensor([3, 1]), entropy).tolist() == approx([3 / (math.log(2) + 0.5), 2])


def test_7_and_8_key_term_measure():
    key_topics = plsa.key_topics(COUNTS, torch.tensor([True, False]), TOPICS.terms)
    assert key_topics.numpy() == approx(np.array([[0.9, 0.1], [0.1, 0.9]]))
    assert plsa.key_measure(COUNTS, tensor([[4, 1], [2, 3]]), key_topics).tolist() == approx([3.7, 2.1, 2.9])


def test_em_raises_the_likelihood_and_recovers_planted_topics():
    generator = torch.Generator().manual_seed(0)
    document = torch.arange(2000) // 100
    # Even documents use terms 0 to 9, and odd ones terms 10 to 19.
    term = 10 * (document % 2) + torch.randint(10, (2000,), generator=generator)
    counts = plsa.Counts.of(document, term, (20, 20))
    likelihoods = [
        float(counts.n @ plsa.term_probability(plsa.fit(counts, 2, n), counts).log()) for n in (0, 1, 3, 10, 40)
    ]
    assert likelihoods == sorted(likelihoods)
    topic = plsa.topic_given_term(plsa.fit(counts, 2)).argmax(1).tolist()
    assert topic == [topic[0]] * 10 + [1 - topic[0]] * 10
