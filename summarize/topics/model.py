"""A course's PLSA model, with chapters as its documents, and the term measures that follow from it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from asr.device import choose_device
from summarize.topics import plsa

MAX_TOPICS = 32
MIN_OCCURRENCES_PER_TOPIC = 150  # of terms; a short course gets fewer topics
MIN_PLSA_CHAPTERS = 8  # with fewer, PLSA's documents are short passages instead of chapters
PLSA_DOCUMENT_TERMS = 40  # term occurrences in each such passage
MIN_GPU_OCCURRENCES = 300_000  # of terms; an estimate of where fitting on the CPU takes longer than starting CUDA


def topic_device(name: str | None, occurrences: int) -> torch.device:
    """The device for PLSA. Unless the user names one, a course with few term occurrences stays on the CPU."""
    return torch.device("cpu" if name in (None, "auto") and occurrences < MIN_GPU_OCCURRENCES else choose_device(name))


@dataclass(frozen=True)
class TermOccurrences:
    """The content words, with each phrase as one term. The arrays have an entry per occurrence, in spoken order."""

    token: np.ndarray  # the index of the occurrence's first token
    term: np.ndarray  # the term's id, below `count`
    sentence: np.ndarray
    length: np.ndarray  # in tokens
    count: int  # of distinct terms


@dataclass(frozen=True)
class TopicModel:
    """A course's term counts, and what PLSA says about each term."""

    by_chapter: plsa.Counts  # n(t, d), with chapters as the documents
    by_sentence: plsa.Counts  # n(t, S)
    entry: Tensor  # for each occurrence in `TermOccurrences`, the index of its count in `by_chapter`
    topic_of_term: Tensor  # P(T | t), [terms, topics]
    significance: Tensor  # latent topic significance (LTS), [terms, topics]
    entropy: Tensor  # latent topic entropy (LTE), [terms]

    def tensor(self, array: np.ndarray) -> Tensor:
        """Convert an array to a tensor on the model's device."""
        return torch.from_numpy(array).to(self.entropy.device)


def model_topics(terms: TermOccurrences, chapter_of: np.ndarray, device: torch.device) -> TopicModel:
    """Fit PLSA to a course's terms. `chapter_of` gives each sentence's chapter."""
    term, sentence, chapter = (
        torch.from_numpy(x).to(device) for x in (terms.term, terms.sentence, chapter_of[terms.sentence])
    )
    vocabulary_size = max(1, terms.count)
    documents = by_chapter = plsa.Counts.of(chapter, term, (int(chapter_of[-1]) + 1, vocabulary_size))
    if by_chapter.shape[0] < MIN_PLSA_CHAPTERS:
        passage_count = max(1, round(len(term) / PLSA_DOCUMENT_TERMS))
        passage = torch.arange(len(term), device=device) * passage_count // max(1, len(term))
        documents = plsa.Counts.of(passage, term, (passage_count, vocabulary_size))
    topic_count = max(2, min(MAX_TOPICS, documents.shape[0] // 2, len(term) // MIN_OCCURRENCES_PER_TOPIC))
    topics = plsa.fit(documents, topic_count)
    topic_of_term = plsa.topic_given_term(topics)
    entry_keys = by_chapter.document * vocabulary_size + by_chapter.term
    return TopicModel(
        by_chapter=by_chapter,
        by_sentence=plsa.Counts.of(sentence, term, (len(chapter_of), vocabulary_size)),
        entry=torch.searchsorted(entry_keys, chapter * vocabulary_size + term),
        topic_of_term=topic_of_term,
        significance=plsa.latent_topic_significance(documents, topics),
        entropy=plsa.latent_topic_entropy(topic_of_term),
    )
