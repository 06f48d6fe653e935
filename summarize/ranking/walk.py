"""The sentence graph and the random walk: equations 9 to 15 of Chen et al. 2011."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from summarize.topics.plsa import Counts, normalized, sparse_rows

ALPHA = 0.9
NEIGHBOURS = 20  # N
DELTA = 0.5
_GRAPH_BLOCK_CELLS = 1 << 22  # similarities in memory at a time


def sentence_topics(counts: Counts, topic_of_term: Tensor) -> Tensor:
    """Equation 9: P(T_k | S) = Σ_t n(t, S) P(T_k | t) / Σ_t n(t, S). The documents of `counts` are sentences."""
    return normalized(counts.matrix() @ topic_of_term, 1)


def similarity(topics: Tensor, significance: Tensor) -> Tensor:
    """Equation 10: sim(S_i, S_j) = Σ_k P(T_k | S_i) Σ_{t ∈ S_j} LTS_t(T_k); `significance` holds the inner sums."""
    return topics @ significance.T


def graph(sources: Tensor, targets: Tensor, bounds: Sequence[int], neighbours: int = NEIGHBOURS) -> Tensor:
    """Equation 11: the matrix P of p(j, i), sparse, from each sentence's top N edges within its document."""
    edges = [(torch.zeros(0, dtype=torch.long, device=sources.device),) * 2 + (sources.new_zeros(0),)]
    for first, end in pairwise(bounds):
        step = max(1, _GRAPH_BLOCK_CELLS // max(1, end - first))
        keep = min(neighbours, max(1, end - first - 1))
        for low in range(first, end, step):
            rows = torch.arange(low, min(low + step, end), device=sources.device)
            weights = similarity(sources[rows], targets[first:end])
            # Equal sentences tie; the earlier wins on every device.
            weights *= 1 - 1e-11 * torch.arange(end - first, device=weights.device, dtype=weights.dtype)
            weights[rows - low, rows - first] = -1
            top, to = weights.topk(keep)
            edges.append(
                (to.flatten() + first, rows.repeat_interleave(keep), normalized(top.clamp(min=0), 1).flatten())
            )
    to, source, weight = map(torch.cat, zip(*edges))
    order = torch.argsort(to, stable=True)
    return sparse_rows(to[order], source[order], weight[order], (len(sources), len(sources)))


def start_scores(importance: Tensor, document: Tensor) -> Tensor:
    """Equation 13: r(i) = I(S_i, d) / Σ_j I(S_j, d)."""
    importance = importance + 1e-12
    return importance / torch.zeros_like(importance).index_add_(0, document, importance)[document]


def walk(transitions: Tensor, start: Tensor, alpha: float = ALPHA) -> Tensor:
    """Equations 12 and 14: the v with v = (1 - α) r + α P v, by the power method."""
    scores = start
    for _ in range(300):
        scores, before = (1 - alpha) * start + alpha * (transitions @ scores), scores
        if torch.allclose(scores, before, rtol=1e-6, atol=1e-12):
            break
    return scores


def rescore(importance: Tensor, walked: Tensor, delta: float = DELTA) -> Tensor:
    """Equation 15: Î(S, d) = I(S, d) v(i)^δ."""
    return importance * walked**delta
