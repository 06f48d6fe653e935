"""Word significance from a topic-related corpus: equations 3 to 7 of Hsieh et al. 2004."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asr.text import token_spans
from summarize.retrieval.index import Index, cosine, term_weight, word_features
from summarize.retrieval.matching import plain_units, stem, stems

TITLE_WORD_SHARE = 0.3  # r: the share of a title's words that are kept
RELATED_ARTICLE_THRESHOLD = 0.2  # R(q, d) below which no article counts as related


class Article(NamedTuple):
    """A document of the topic-related corpus."""

    title: str
    text: str


class Significance:
    """Scores a sentence's words by their similarity to the title of the most related article."""

    def __init__(self, articles: Sequence[Article]) -> None:
        self._articles = articles
        self._index = Index.of(f"{article.title}. {article.text}" for article in articles)
        self._word_cache: dict[str, tuple[np.ndarray, float]] = {}
        self._title_cache: dict[int, np.ndarray] = {}

    def _vector_and_idf(self, word: str) -> tuple[np.ndarray, float]:
        """A word's LSI vector (its row of U S) and its idf.

        The index holds a word of several units, such as Chinese characters, as bigrams. Their vectors are summed.
        """
        if word not in self._word_cache:
            units = plain_units(word) or [word]
            space = self._index.words
            first_feature = len(units) if len(units) > 1 else 0  # the unigrams come first, and then the bigrams
            rows = space.find(word_features(units)[first_feature:])
            self._word_cache[word] = space.term_vectors(rows).sum(0), float(space.idf(rows).max())
        return self._word_cache[word]

    def _title_vectors(self, article: int) -> np.ndarray:
        """The vectors of the top 30% of an article's title words, by tf × idf."""
        if article not in self._title_cache:
            title, text = self._articles[article]
            stem_counts = Counter(stems(f"{title} {text}"))
            words = dict.fromkeys(title[a:b] for a, b in token_spans(title) if plain_units(title[a:b]))

            def tf_idf(word: str) -> float:
                return min(stem_counts[stem(unit)] for unit in plain_units(word)) * self._vector_and_idf(word)[1]

            top_words = sorted(words, key=lambda word: -tf_idf(word))[: math.ceil(TITLE_WORD_SHARE * len(words))]
            self._title_cache[article] = np.array([self._vector_and_idf(word)[0] for word in top_words])
        return self._title_cache[article]

    def related(self, words: Sequence[str], confidences: Sequence[float]) -> int | None:
        """Equation 5: d* = argmax_d R(q, d), or None if no article is related."""
        query = [(unit, confidence) for word, confidence in zip(words, confidences) for unit in plain_units(word)]
        scores = self._index.similarity([unit for unit, _ in query], dict(query))
        return int(scores.argmax()) if scores.max() >= RELATED_ARTICLE_THRESHOLD else None

    def of(self, words: Sequence[str], confidences: Sequence[float]) -> np.ndarray:
        """Equation 7: R(w) = max_b P_LSI(w, w*_b) f_w ln(N / df_w), or equation 3 without a related article."""
        vectors, idf = map(np.array, zip(*map(self._vector_and_idf, words)))
        article = self.related(words, confidences)
        counts = Counter(words)
        frequency = np.array([counts[word] for word in words])
        if article is None or not len(self._title_vectors(article)):
            return term_weight(np.array(confidences), frequency, idf)
        return cosine(vectors, self._title_vectors(article)).max(1).clip(0) * frequency * idf
