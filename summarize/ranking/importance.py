"""Equation 1 of Chen et al. 2011, and the paper's four systems."""

from dataclasses import dataclass

import numpy as np
import torch

from summarize.analysis import Analysis
from summarize.language.treebank import TAGS
from summarize.language.trigram import fluency, trigram_keys
from summarize.ranking import walk
from summarize.tokens import TokenTable, tag_set
from summarize.topics import plsa

LAMBDAS = (1.0, 0.1, 0.1, 0.1, 0.1)  # the paper gives none; the statistical measure, which it studies, leads
KEY_TERM = 0.3  # `Analysis.keyness` from which a term is in the paper's set "key"
_TAG_WEIGHTS = {"NOUN": 1.0, "PROPN": 1.0, "VERB": 0.6, "ADJ": 0.6, "NUM": 0.4, "ADV": 0.2}


@dataclass(frozen=True)
class ImportanceParts:
    """The parts of equation 1. For each sentence: `words`, b(S), and the sums over its words of the others."""

    words: np.ndarray
    lte: np.ndarray
    key: np.ndarray
    linguistic: np.ndarray
    confidence: np.ndarray
    ngram: np.ndarray
    structure: np.ndarray


def structure(tokens: TokenTable) -> np.ndarray:
    """b(S), from 0 to 1: a verb, something before it to be its subject, and an ending that can end a sentence."""
    verb = tag_set("VERB", "AUX")[tokens.tags]
    nominal = tag_set("NOUN", "PROPN", "PRON")[tokens.tags]
    nominals = np.cumsum(nominal) - nominal
    has_subject = tokens.per_sentence(verb & (nominals > nominals[tokens.offsets[tokens.sentence]])) > 0
    last = np.zeros(len(tokens.sentences), int)
    last[tokens.sentence[tokens.is_word]] = np.flatnonzero(tokens.is_word)
    ends_well = ~tag_set("DET", "CCONJ", "SCONJ", "INTJ")[tokens.tags[last]]
    closed = np.array([not s.text.rstrip().endswith((",", "-", "，", "—", "...")) for s in tokens.sentences])
    return ((tokens.per_sentence(verb) > 0) * 1.0 + has_subject + ends_well + closed) / 4


def importance_parts(analysis: Analysis) -> ImportanceParts:
    tokens, terms, topics = analysis.tokens, analysis.terms, analysis.topics
    words, counts = tokens.per_sentence(tokens.is_word), topics.by_chapter
    is_key = np.bincount(terms.term, analysis.keyness[terms.token] >= KEY_TERM, counts.shape[1]) > 0
    key_topics = plsa.key_topics(counts, topics.tensor(is_key), topics.topic_of_term)
    measures = (
        plsa.lte_measure(counts.n, topics.entropy[counts.term]),
        plsa.key_measure(counts, topics.significance, key_topics),
    )
    lte, key = (np.bincount(terms.sentence, m[topics.entry].cpu().numpy(), len(words)) for m in measures)
    lengths = words.astype(int)
    probs = tokens.trigrams.probability(trigram_keys(tokens.trigrams.ids[tokens.form[tokens.is_word]], lengths))
    ngram = np.bincount(np.repeat(np.arange(len(words)), lengths + 1), fluency(probs)) * words / (words + 1)
    lecture_words = np.bincount(tokens.lecture, words)
    lte, key = (x * (lecture_words / (np.bincount(tokens.lecture, x) + 1e-12))[tokens.lecture] for x in (lte, key))  # β
    linguistic = tokens.per_sentence(np.array([_TAG_WEIGHTS.get(tag, 0.0) for tag in TAGS])[tokens.tags])
    return ImportanceParts(
        words, lte, key, linguistic, tokens.per_sentence(tokens.confidence * tokens.is_word), ngram, structure(tokens)
    )


def importance(statistical: np.ndarray, parts: ImportanceParts, lambdas: tuple[float, ...] = LAMBDAS) -> np.ndarray:
    """Equation 1: I(S, d) = (1/n) Σ_i [λ1 s(t_i, d) + λ2 l(t_i) + λ3 c(t_i) + λ4 g(t_i)] + λ5 b(S)."""
    sums = statistical, parts.linguistic, parts.confidence, parts.ngram
    return (
        sum(weight * part for weight, part in zip(lambdas, sums)) / np.maximum(parts.words, 1)
        + lambdas[4] * parts.structure
    )


def sentence_graph(analysis: Analysis, starts: np.ndarray) -> torch.Tensor:
    """Equations 9 to 11, within the documents that begin at these sentences."""
    topics = analysis.topics
    sources = walk.sentence_topics(topics.by_sentence, topics.topic_of_term)
    return walk.graph(sources, topics.by_sentence.matrix() @ topics.significance, [*starts.tolist(), len(sources)])


def chapter_graph(analysis: Analysis) -> torch.Tensor:
    return sentence_graph(analysis, analysis.chapter_starts)


def walk_scores(
    analysis: Analysis, graph: torch.Tensor, scores: np.ndarray, document: np.ndarray, alpha: float = walk.ALPHA
) -> np.ndarray:
    """Equations 12 to 14: v, times its document's length so that 1 is average."""
    start = walk.start_scores(analysis.topics.tensor(scores.astype(float)), analysis.topics.tensor(document))
    return walk.walk(graph, start, alpha).cpu().numpy() * np.bincount(document)[document]


def paper_scores(analysis: Analysis, system: str) -> np.ndarray:
    """The system "lte", "lte-rw", "key" or "key-rw"."""
    parts = analysis.once(importance_parts)
    scores = importance(parts.key if system.startswith("key") else parts.lte, parts)
    if not system.endswith("-rw"):
        return scores
    visits = walk_scores(analysis, analysis.once(chapter_graph), scores, analysis.chapter_of)
    return walk.rescore(torch.from_numpy(scores), torch.from_numpy(visits)).numpy()
