"""From term scores to the lists of key terms that people read."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from summarize.notes import CourseTerm, KeyTerm
from summarize.terms.features import TermTable
from summarize.terms.phrases import Candidates
from summarize.tokens import TokenTable

CHAPTER_TERMS, LECTURE_TERMS, COURSE_TERMS = 5, 25, 100
NESTED = 0.6  # a term is left out when better ones account for this share of its uses


class ChapterTerm(NamedTuple):
    key_term: KeyTerm
    lemmas: set[int]


class TermLister:
    """Lists the key terms of a lecture, a chapter or the course. `scores` has one for each row of the table."""

    def __init__(self, tokens: TokenTable, candidates: Candidates, table: TermTable, scores: np.ndarray) -> None:
        self._tokens, self._table, self._scores = tokens, table, scores
        self._first, self._gram, self._length = candidates.first, candidates.gram, candidates.length
        self._sentence = self._tokens.sentence[self._first]
        self._by_gram = np.lexsort((self._first, self._gram))
        self._gram_starts = self._gram[self._by_gram].searchsorted(np.arange(len(self._length) + 1))
        self._by_place = np.argsort(self._sentence, kind="stable")
        self._place_starts = self._sentence[self._by_place].searchsorted(np.arange(len(self._tokens.sentences) + 1))

    def _uses(self, gram: int, first: int, end: int) -> np.ndarray:
        """A gram's occurrences in the sentences from `first` to `end`."""
        own = self._by_gram[self._gram_starts[gram] : self._gram_starts[gram + 1]]
        return own[slice(*self._sentence[own].searchsorted([first, end]))]

    def _spelling(self, uses: np.ndarray) -> str:
        """As it was most often said; a capital that only opens a sentence doesn't count."""
        tokens, votes = self._tokens, Counter[str]()
        for use in uses[:: len(uses) // 24 + 1].tolist():
            first = self._first[use]
            said = " ".join(tokens.surface(first, first + self._length[self._gram[use]] - 1).split())
            votes[said] += 1 + 9 * bool(tokens.begin[first])
        return votes.most_common(1)[0][0]

    def _key_term(self, uses: np.ndarray, score: float, spelling: str | None = None) -> KeyTerm:
        tokens, sentences = self._tokens, self._sentence[uses]
        times = tokens.times[self._first[uses]]
        local = np.unique(sentences - tokens.lecture_offsets[tokens.lecture[sentences]])
        said = times[~np.isnan(times)].round(2).tolist()
        return KeyTerm(spelling or self._spelling(uses), float(f"{score:.3g}"), local.tolist(), said)

    def _distinct(
        self, grams: np.ndarray, scores: np.ndarray, first: int, end: int
    ) -> Iterator[tuple[np.ndarray, float]]:
        """The best grams' uses and scores, without those that are mostly parts of better ones."""
        offset = self._tokens.offsets[first]
        taken = np.zeros(self._tokens.offsets[end] - offset, bool)
        for i in np.argsort(-scores.round(7), kind="stable"):
            uses = self._uses(grams[i], first, end)
            token_ids = self._first[uses, None] - offset + np.arange(self._length[grams[i]])
            if taken[token_ids].all(1).mean() < NESTED and (len(uses) > 1 or not taken[token_ids].any()):
                taken[token_ids] = True
                yield uses, float(scores[i])

    def lecture_terms(self, lecture: int, most: int = LECTURE_TERMS) -> list[KeyTerm]:
        rows = slice(*self._table.lecture.searchsorted([lecture, lecture + 1]))
        best = self._distinct(
            self._table.gram[rows],
            self._scores[rows],
            *self._tokens.lecture_offsets[lecture : lecture + 2],
        )
        return [self._key_term(*term) for term in islice(best, most)]

    def chapter_terms(self, first: int, end: int) -> list[ChapterTerm]:
        """The lecture's terms whose uses are concentrated in the sentences from `first` to `end`."""
        occurrences = self._by_place[self._place_starts[first] : self._place_starts[end]]
        rows, count = np.unique(self._table.row[occurrences], return_counts=True)
        share = count / self._table.count[rows]
        scores = self._scores[rows] ** 0.7 * share * count / (count + 1.5)
        terms = []
        for uses, score in islice(self._distinct(self._table.gram[rows], scores, first, end), CHAPTER_TERMS):
            token, length = self._first[uses[0]], self._length[self._gram[uses[0]]]
            lemmas = set(self._tokens.lemma[token : token + length].tolist())
            terms.append(ChapterTerm(self._key_term(uses, score), lemmas))
        return terms

    def _course_scores(self) -> np.ndarray:
        """The roots favour a term that many lectures build on over one that a single lecture dwells on."""
        return np.bincount(self._table.gram, np.sqrt(self._scores), len(self._length))

    def _explained(self, uses: np.ndarray) -> int:
        """Where it is named, or else first dwelt on: used again soon, in a sentence long enough to say something."""
        sentences = self._sentence[uses]
        soon = sentences.searchsorted(sentences + 12) - np.arange(len(uses))
        merit = np.log(soon) + 2.0 * self._table.named[uses] + np.minimum(self._tokens.sizes[sentences], 14) / 7
        return int(sentences[(merit - 1.2 * np.log1p(np.arange(len(uses)))).argmax()])

    def course_terms(self) -> list[CourseTerm]:
        tokens, scores, terms = self._tokens, self._course_scores(), []
        scores = scores / max(1.0, scores.max(initial=0))
        for uses, score in islice(
            self._distinct(np.arange(len(scores)), scores, 0, len(tokens.sentences)), COURSE_TERMS
        ):
            spelling = self._spelling(uses)
            lectures = tokens.lecture[self._sentence[uses]]
            where = self._explained(uses)
            each = [(at, self._key_term(uses[lectures == at], score, spelling)) for at in np.unique(lectures).tolist()]
            lecture = int(tokens.lecture[where])
            terms.append(
                CourseTerm(spelling, each[0][1].score, (lecture, int(where - tokens.lecture_offsets[lecture])), each)
            )
        return terms
