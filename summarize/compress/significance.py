"""Word significance from a topic-related corpus: equations 3 to 7 of Hsieh et al. 2004."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asr.text import token_spans
from summarize.retrieval.index import Index, cosine, term_weight, word_features
from summarize.retrieval.matching import plain_units, stem, stems

TITLE_SHARE = 0.3  # r: the share of a title's words that are kept
RELATED = 0.2  # R(q, d) below which no article counts as related


class Article(NamedTuple):
    title: str
    text: str


class Significance:
    def __init__(self, articles: Sequence[Article]) -> None:
        self._articles = articles
        self._index = Index.of(f"{article.title}. {article.text}" for article in articles)
        self._words: dict[str, tuple[np.ndarray, float]] = {}
        self._titles: dict[int, np.ndarray] = {}

    def _word(self, word: str) -> tuple[np.ndarray, float]:
        """Its row of U S and its idf. The index holds a longer Chinese word as pairs of characters."""
        if word not in self._words:
            said, space = plain_units(word) or [word], self._index.words
            rows = space.find(word_features(said)[len(said) if len(said) > 1 else 0 :])
            self._words[word] = space.term_vectors(rows).sum(0), float(space.idf(rows).max())
        return self._words[word]

    def _title(self, number: int) -> np.ndarray:
        """The vectors of the top 30% of an article's title words, by tf × idf."""
        if number not in self._titles:
            title, text = self._articles[number]
            uses = Counter(stems(f"{title} {text}"))
            words = dict.fromkeys(title[a:b] for a, b in token_spans(title) if plain_units(title[a:b]))
            best = sorted(words, key=lambda w: -min(uses[stem(unit)] for unit in plain_units(w)) * self._word(w)[1])
            self._titles[number] = np.array(
                [self._word(word)[0] for word in best[: math.ceil(TITLE_SHARE * len(best))]]
            )
        return self._titles[number]

    def related(self, words: Sequence[str], confidences: Sequence[float]) -> int | None:
        """Equation 5: d* = argmax_d R(q, d), if any article is related."""
        said = [(unit, sure) for word, sure in zip(words, confidences) for unit in plain_units(word)]
        scores = self._index.similarity([unit for unit, _ in said], dict(said))
        return int(scores.argmax()) if scores.max() >= RELATED else None

    def of(self, words: Sequence[str], confidences: Sequence[float]) -> np.ndarray:
        """Equation 7: R(w) = max_b P_LSI(w, w*_b) f_w ln(N / df_w), or else equation 3."""
        vectors, idf = map(np.array, zip(*map(self._word, words)))
        counts, article = Counter(words), self.related(words, confidences)
        frequency = np.array([counts[word] for word in words])
        if article is None or not len(self._title(article)):
            return term_weight(np.array(confidences), frequency, idf)
        return cosine(vectors, self._title(article)).max(1).clip(0) * frequency * idf
