"""PLSA and the measures built on it: equations 2 to 8 of Chen et al. 2011."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor

EM_ITERATIONS = 40
LTS_SMOOTHING = 1.0  # occurrences added to equation 3's divisor, or a term used in one topic only would score infinity
LTE_SMOOTHING = 0.5  # nats added to the entropy in equation 6, for the same reason
_TINY = 1e-30


class Counts(NamedTuple):
    """The term counts n(t, d) as a sparse matrix: one entry for each pair that occurs, by document and then term."""

    document: Tensor
    term: Tensor
    n: Tensor
    shape: tuple[int, int]  # documents, terms

    @classmethod
    def of(cls, document: Tensor, term: Tensor, shape: tuple[int, int]) -> "Counts":
        """Count occurrences, given the document and the term of each."""
        pairs, n = torch.unique(document * shape[1] + term, return_counts=True)
        return cls(pairs // max(1, shape[1]), pairs % max(1, shape[1]), n.double(), shape)

    def matrix(self, values: Tensor | None = None) -> Tensor:
        """A CSR tensor [documents, terms] of the counts, or of `values`, which has one for each entry."""
        return sparse_rows(self.document, self.term, self.n if values is None else values, self.shape)

    def transposed(self) -> tuple["Counts", Tensor]:
        """The transpose, and for each of its entries the index of the same entry here."""
        order = torch.argsort(self.term, stable=True)
        return Counts(self.term[order], self.document[order], self.n[order], self.shape[::-1]), order


def sparse_rows(rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """Build a CSR tensor from entries that are sorted by row."""
    starts = torch.searchsorted(rows, torch.arange(shape[0] + 1, device=rows.device))
    with warnings.catch_warnings(action="ignore"):  # torch warns that CSR support is in beta
        return torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)


def normalized(x: Tensor, axis: int) -> Tensor:
    """Scale to a sum of 1 along an axis. All zeros become a uniform distribution."""
    return (x + _TINY) / (x + _TINY).sum(axis, keepdim=True)


class PlsaParameters(NamedTuple):
    """The parameters of a PLSA model."""

    terms: Tensor  # P(t | T), [terms, topics]
    documents: Tensor  # P(T | d), [documents, topics]


def term_probability(topics: PlsaParameters, counts: Counts) -> Tensor:
    """Equation 2: P(t | d) = Σ_k P(t | T_k) P(T_k | d), for the pairs that occur."""
    return torch.sparse.sampled_addmm(counts.matrix(), topics.documents, topics.terms.T, beta=0).values()


def fit(counts: Counts, topic_count: int, iterations: int = EM_ITERATIONS) -> PlsaParameters:
    """Fit PLSA by EM (Hofmann 1999).

    The initial values are drawn on the CPU from a fixed seed, so that every device finds the same topics.
    """
    generator = torch.Generator().manual_seed(0)
    document_noise, term_noise = (
        torch.rand(size, topic_count, generator=generator, dtype=torch.double).to(counts.n.device)
        for size in counts.shape
    )
    model = PlsaParameters(normalized(1 + term_noise, 0), normalized(1 + document_noise, 1))
    transposed, order = counts.transposed()
    for _ in range(iterations):
        ratio = counts.n / term_probability(model, counts)  # with it, the E and M steps are one multiplicative update
        model = PlsaParameters(
            normalized(model.terms * (transposed.matrix(ratio[order]) @ model.documents), 0),
            normalized(model.documents * (counts.matrix(ratio) @ model.terms), 1),
        )
    return model


def latent_topic_significance(counts: Counts, topics: PlsaParameters, smoothing: float = LTS_SMOOTHING) -> Tensor:
    """Equation 3: LTS_t(T_k) = Σ_d n(t, d) P(T_k | d) / Σ_d n(t, d) (1 - P(T_k | d)), as [terms, topics]."""
    in_topic = counts.transposed()[0].matrix() @ topics.documents
    return in_topic / (in_topic.sum(1, keepdim=True) - in_topic + smoothing)


def topic_given_term(topics: PlsaParameters) -> Tensor:
    """Equation 5: P(T_k | t) ∝ P(t | T_k). As in the paper, P(T_k) is left out. Normalizing takes the place of P(t)."""
    return normalized(topics.terms, 1)


def latent_topic_entropy(topic_of_term: Tensor) -> Tensor:
    """Equation 4: LTE(t) = -Σ_k P(T_k | t) log P(T_k | t)."""
    return torch.special.entr(topic_of_term).sum(1)


def lte_measure(n: Tensor, entropy: Tensor, smoothing: float = LTE_SMOOTHING) -> Tensor:
    """Equation 6: s_LTE(t, d) = β n(t, d) / LTE(t), without β. `importance_parts` applies it, to make the mean 1."""
    return n / (entropy + smoothing)


def key_topics(counts: Counts, is_key: Tensor, topic_of_term: Tensor) -> Tensor:
    """Equation 7: P_KEY(T_k | d) ∝ Σ_{t ∈ key} n(t, d) P(T_k | t). A document without key terms uses all its terms."""
    return normalized(counts.matrix(counts.n * (is_key[counts.term] + 1e-9)) @ topic_of_term, 1)


def key_measure(counts: Counts, significance: Tensor, key_topic: Tensor) -> Tensor:
    """Equation 8: s_KEY(t, d) = Σ_k LTS_t(T_k) P_KEY(T_k | d), for the pairs that occur."""
    return term_probability(PlsaParameters(significance, key_topic), counts)
