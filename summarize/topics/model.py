"""A course's PLSA model, with chapters as its documents, and the term measures that follow from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from asr.device import choose_device
from summarize.topics import plsa

MAX_TOPICS = 32
MIN_DOCUMENTS = 8  # with fewer chapters, topics are fitted to passages of them
PLSA_DOCUMENT_TERMS = 40  # terms
MIN_GPU_OCCURRENCES = 300_000  # term occurrences; an estimate of where the CPU's job outlasts starting CUDA


def topic_device(name: str | None, occurrences: int) -> torch.device:
    return torch.device("cpu" if name in (None, "auto") and occurrences < MIN_GPU_OCCURRENCES else choose_device(name))


@dataclass(frozen=True)
class Terms:
    """The content words, with each phrase as one term. Arrays run over occurrences, in spoken order."""

    token: np.ndarray
    term: np.ndarray
    sentence: np.ndarray
    length: np.ndarray
    count: int  # of distinct terms


@dataclass(frozen=True)
class TopicModel:
    by_chapter: plsa.Counts
    by_sentence: plsa.Counts
    entry: Tensor  # for each occurrence of a term, its entry in `by_chapter`
    topic_of_term: Tensor  # P(T | t)
    significance: Tensor  # LTS
    entropy: Tensor  # LTE

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.entropy.device)


def model_topics(terms: Terms, chapter_of: np.ndarray, device: torch.device) -> TopicModel:
    """`chapter_of` gives each sentence's chapter."""
    term, sentence, chapter = (
        torch.from_numpy(x).to(device) for x in (terms.term, terms.sentence, chapter_of[terms.sentence])
    )
    width = max(1, terms.count)
    documents = by_chapter = plsa.Counts.of(chapter, term, (int(chapter_of[-1]) + 1, width))
    if by_chapter.shape[0] < MIN_DOCUMENTS:
        passages = max(1, round(len(term) / PLSA_DOCUMENT_TERMS))
        documents = plsa.Counts.of(
            torch.arange(len(term), device=device) * passages // max(1, len(term)), term, (passages, width)
        )
    topics = plsa.fit(documents, max(2, min(MAX_TOPICS, documents.shape[0] // 2, len(term) // 150)))
    topic_of_term = plsa.topic_given_term(topics)
    return TopicModel(
        by_chapter,
        plsa.Counts.of(sentence, term, (len(chapter_of), width)),
        torch.searchsorted(by_chapter.document * width + by_chapter.term, chapter * width + term),
        topic_of_term,
        plsa.latent_topic_significance(documents, topics),
        plsa.latent_topic_entropy(topic_of_term),
    )
