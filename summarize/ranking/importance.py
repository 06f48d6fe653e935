"""A sentence's importance: equation 1 of Chen et al. 2011, and its parts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from summarize.analysis import Analysis
from summarize.language.treebank import TAGS
from summarize.language.trigram import scaled_logprob, trigram_keys
from summarize.tokens import TokenTable, tag_set
from summarize.topics import plsa


class Lambdas(NamedTuple):
    """λ1 to λ5 of equation 1. The paper gives no values; the measure that it studies gets the most weight."""

    statistical: float = 1.0
    linguistic: float = 0.1
    confidence: float = 0.1
    ngram: float = 0.1
    structure: float = 0.1


LAMBDAS = Lambdas()
KEY_SET_THRESHOLD = 0.3  # the `Analysis.keyness` from which a term is in the paper's set "key"
_TAG_WEIGHTS = {"NOUN": 1.0, "PROPN": 1.0, "VERB": 0.6, "ADJ": 0.6, "NUM": 0.4, "ADV": 0.2}  # l(t); 0 for other tags


@dataclass(frozen=True)
class ImportanceParts:
    """The parts of equation 1, with one value for each sentence. Each Σ runs over the sentence's terms."""

    words: np.ndarray  # n
    lte: np.ndarray  # Σ s_LTE(t, d), of equation 6
    key: np.ndarray  # Σ s_KEY(t, d), of equation 8
    linguistic: np.ndarray  # Σ l(t)
    confidence: np.ndarray  # Σ c(t)
    ngram: np.ndarray  # Σ g(t)
    structure: np.ndarray  # b(S)


def structure_score(tokens: TokenTable) -> np.ndarray:
    """b(S): how complete each sentence is, from 0 to 1.

    It gains a quarter each for a verb, a noun or pronoun before a verb, a last word that can end a sentence, and not
    ending in a comma, dash or ellipsis.
    """
    is_verb = tag_set("VERB", "AUX")[tokens.tags]
    is_nominal = tag_set("NOUN", "PROPN", "PRON")[tokens.tags]
    nominals_before = np.cumsum(is_nominal) - is_nominal
    follows_nominal = nominals_before > nominals_before[tokens.offsets[tokens.sentence]]  # in the same sentence
    has_verb = tokens.per_sentence(is_verb) > 0
    has_subject = tokens.per_sentence(is_verb & follows_nominal) > 0
    last_word = np.zeros(len(tokens.sentences), int)
    last_word[tokens.sentence[tokens.is_word]] = np.flatnonzero(tokens.is_word)
    has_final_word = ~tag_set("DET", "CCONJ", "SCONJ", "INTJ")[tokens.tags[last_word]]
    is_finished = np.array([not s.text.rstrip().endswith((",", "-", "，", "—", "...")) for s in tokens.sentences])
    return (has_verb * 1.0 + has_subject + has_final_word + is_finished) / 4


def importance_parts(analysis: Analysis) -> ImportanceParts:
    """Compute the parts of equation 1 for every sentence of the course. The documents d are its chapters."""
    tokens, terms, topics = analysis.tokens, analysis.terms, analysis.topics
    words = tokens.per_sentence(tokens.is_word)
    counts = topics.by_chapter
    is_key = np.bincount(terms.term, analysis.keyness[terms.token] >= KEY_SET_THRESHOLD, counts.shape[1]) > 0
    key_topics = plsa.key_topics(counts, topics.tensor(is_key), topics.topic_of_term)
    measures = (
        plsa.lte_measure(counts.n, topics.entropy[counts.term]),
        plsa.key_measure(counts, topics.significance, key_topics),
    )
    lte, key = (np.bincount(terms.sentence, measure[topics.entry].cpu().numpy(), len(words)) for measure in measures)
    # β scales each measure to a mean of 1 over its lecture's words.
    lecture_words = np.bincount(tokens.lecture, words)
    lte, key = (x * (lecture_words / (np.bincount(tokens.lecture, x) + 1e-12))[tokens.lecture] for x in (lte, key))
    # A sentence of n words has n + 1 trigrams, since its end is predicted too.
    lengths = words.astype(int)
    probs = tokens.trigrams.probability(trigram_keys(tokens.trigrams.ids[tokens.form[tokens.is_word]], lengths))
    ngram = np.bincount(np.repeat(np.arange(len(words)), lengths + 1), scaled_logprob(probs)) * words / (words + 1)
    linguistic = tokens.per_sentence(np.array([_TAG_WEIGHTS.get(tag, 0.0) for tag in TAGS])[tokens.tags])
    confidence = tokens.per_sentence(tokens.confidence * tokens.is_word)
    return ImportanceParts(words, lte, key, linguistic, confidence, ngram, structure_score(tokens))


def importance(statistical: np.ndarray, parts: ImportanceParts, lambdas: Lambdas = LAMBDAS) -> np.ndarray:
    """Equation 1: I(S, d) = (1/n) Σ_i [λ1 s(t_i, d) + λ2 l(t_i) + λ3 c(t_i) + λ4 g(t_i)] + λ5 b(S).

    `statistical` is Σ_i s(t_i, d): either `parts.lte` or `parts.key`.
    """
    word_scores = (
        lambdas.statistical * statistical
        + lambdas.linguistic * parts.linguistic
        + lambdas.confidence * parts.confidence
        + lambdas.ngram * parts.ngram
    )
    return word_scores / np.maximum(parts.words, 1) + lambdas.structure * parts.structure
