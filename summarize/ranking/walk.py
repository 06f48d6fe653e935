"""The sentence graph and the random walk: equations 9 to 15 of Chen et al. 2011."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from summarize.topics.plsa import Counts, normalized, sparse_rows

ALPHA = 0.9  # α of equation 12: the weight of the neighbours' scores against a sentence's start score
NEIGHBOURS = 20  # N of equation 11: the outgoing edges that each sentence keeps
DELTA = 0.5  # δ of equation 15: the exponent on the walk's score
MAX_WALK_ITERATIONS = 300
_GRAPH_BLOCK_CELLS = 1 << 22  # similarities in memory at a time


def sentence_topics(counts: Counts, topic_of_term: Tensor) -> Tensor:
    """Equation 9: P(T_k | S) = Σ_t n(t, S) P(T_k | t) / Σ_t n(t, S). The documents of `counts` are sentences."""
    return normalized(counts.matrix() @ topic_of_term, 1)


def similarity(topic_probs: Tensor, significance: Tensor) -> Tensor:
    """Equation 10: sim(S_i, S_j) = Σ_k P(T_k | S_i) Σ_{t ∈ S_j} LTS_t(T_k); `significance` holds the inner sums."""
    return topic_probs @ significance.T


def graph(topic_probs: Tensor, significance: Tensor, bounds: Sequence[int], neighbours: int = NEIGHBOURS) -> Tensor:
    """Equation 11: the sparse matrix P[i, j] = p(j, i), from each sentence's top N edges within its document.

    `bounds` has each document's first sentence, then the number of sentences. The tensors are as for `similarity`.
    """
    device = topic_probs.device
    no_sentences = torch.zeros(0, dtype=torch.long, device=device)
    targets, sources, weights = [no_sentences], [no_sentences], [topic_probs.new_zeros(0)]  # of the edges
    for first, end in pairwise(bounds):
        step = max(1, _GRAPH_BLOCK_CELLS // max(1, end - first))
        degree = min(neighbours, max(1, end - first - 1))
        for low in range(first, end, step):
            rows = torch.arange(low, min(low + step, end), device=device)
            similarities = similarity(topic_probs[rows], significance[first:end])
            # Break ties in favour of the earlier sentence, so that every device keeps the same edges.
            similarities *= 1 - 1e-11 * torch.arange(end - first, device=device, dtype=similarities.dtype)
            similarities[rows - low, rows - first] = -1  # no edge from a sentence to itself
            top, columns = similarities.topk(degree)
            targets.append(columns.flatten() + first)
            sources.append(rows.repeat_interleave(degree))
            weights.append(normalized(top.clamp(min=0), 1).flatten())
    target, source, weight = map(torch.cat, (targets, sources, weights))
    order = torch.argsort(target, stable=True)
    return sparse_rows(target[order], source[order], weight[order], (len(topic_probs), len(topic_probs)))


def start_scores(importance: Tensor, document: Tensor) -> Tensor:
    """Equation 13: r(i) = I(S_i, d) / Σ_j I(S_j, d). `document` has the index of each sentence's document."""
    importance = importance + 1e-12
    return importance / torch.zeros_like(importance).index_add_(0, document, importance)[document]


def walk(transitions: Tensor, start: Tensor, alpha: float = ALPHA) -> Tensor:
    """Equations 12 and 14: the v with v = (1 - α) r + α P v, by the power method."""
    scores = start
    for _ in range(MAX_WALK_ITERATIONS):
        previous = scores
        scores = (1 - alpha) * start + alpha * (transitions @ previous)
        if torch.allclose(scores, previous, rtol=1e-6, atol=1e-12):
            break
    return scores


def rescore(importance: Tensor, visits: Tensor, delta: float = DELTA) -> Tensor:
    """Equation 15: Î(S, d) = I(S, d) v(i)^δ."""
    return importance * visits**delta
