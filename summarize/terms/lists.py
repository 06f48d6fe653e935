"""Turning term scores into the lists of key terms for a chapter, a lecture and a course."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from summarize.notes import CourseTerm, Definition, KeyTerm
from summarize.terms.features import TermTable
from summarize.terms.phrases import Candidates
from summarize.tokens import TokenTable

MAX_CHAPTER_TERMS, MAX_LECTURE_TERMS, MAX_COURSE_TERMS = 5, 25, 100
NESTED_THRESHOLD = 0.6  # a term is left out if this share of its uses lies inside uses of better terms
MAX_SPELLING_SAMPLES = 24  # uses that vote on how a term is spelled
EXPLANATION_SENTENCES = 12  # a term that is being explained is used again within this many
_VARIANT_SEARCH_FACTOR = 2  # the variants of a list's terms are looked for among this many times its length
_SCORE_EXPONENT = 0.7  # within a chapter, a term's score counts for less than how concentrated its uses are
_COUNT_SMOOTHING = 1.5  # discounts a term that the chapter uses only once or twice


class TermLister:
    """Lists the key terms of a lecture, a chapter or the course. `scores` and `definitions` go by the table's rows.

    A "use" is the index of an occurrence in `Candidates`. `first` and `end` bound a range of the course's sentences.
    """

    def __init__(
        self,
        tokens: TokenTable,
        candidates: Candidates,
        table: TermTable,
        scores: np.ndarray,
    ) -> None:
        self.definitions: Mapping[int, Definition] = {}  # set once they are found, which needs the scores
        self._tokens = tokens
        self._table = table
        self._scores = scores
        self._gram_length = candidates.length
        # For each use:
        self._first_token = candidates.first
        self._gram = candidates.gram
        self._sentence = tokens.sentence[candidates.first]
        # The uses sorted in two ways, with the offset at which each gram's or each sentence's uses begin:
        self._by_gram = np.lexsort((self._first_token, self._gram))
        self._gram_offsets = self._gram[self._by_gram].searchsorted(np.arange(len(self._gram_length) + 1))
        self._by_sentence = np.argsort(self._sentence, kind="stable")
        self._sentence_offsets = self._sentence[self._by_sentence].searchsorted(np.arange(len(tokens.sentences) + 1))

    def _uses(self, gram: int, first: int, end: int) -> np.ndarray:
        """A gram's uses in the sentences from `first` to `end`, in spoken order."""
        uses = self._by_gram[self._gram_offsets[gram] : self._gram_offsets[gram + 1]]
        return uses[slice(*self._sentence[uses].searchsorted([first, end]))]

    def _spelling(self, uses: np.ndarray) -> str:
        """The commonest spelling among these uses.

        One that opens a sentence has a tenth of the weight, since it may be capitalized for that reason alone.
        """
        tokens = self._tokens
        votes = Counter[str]()
        for use in uses[:: len(uses) // MAX_SPELLING_SAMPLES + 1].tolist():
            token = self._first_token[use]
            spelling = " ".join(tokens.surface(token, token + self._gram_length[self._gram[use]] - 1).split())
            votes[spelling] += 10 if tokens.begin[token] else 1
        return votes.most_common(1)[0][0]

    def _key_term(self, uses: np.ndarray, score: float, spelling: str | None = None) -> KeyTerm:
        """Make the record for a gram's uses in one lecture."""
        tokens = self._tokens
        sentences = self._sentence[uses]
        sentences_in_lecture = np.unique(sentences - tokens.lecture_offsets[tokens.lecture[sentences]])
        times = tokens.times[self._first_token[uses]]
        known_times = times[~np.isnan(times)].round(2).tolist()
        rounded_score = float(f"{score:.3g}")
        definition = next(filter(None, map(self.definitions.get, self._table.row[uses].tolist())), None)
        spelling = spelling or self._spelling(uses)
        return KeyTerm(spelling, rounded_score, sentences_in_lecture.tolist(), known_times, definition)

    def _best_unnested(
        self, grams: np.ndarray, scores: np.ndarray, first: int, end: int
    ) -> Iterator[tuple[np.ndarray, float]]:
        """Yield each gram's uses and score, best first, skipping grams that mostly occur inside better ones.

        A gram with a single use is skipped if it overlaps a better one at all.
        """
        offset = self._tokens.offsets[first]
        covered = np.zeros(self._tokens.offsets[end] - offset, bool)
        for i in np.argsort(-scores.round(7), kind="stable"):
            uses = self._uses(grams[i], first, end)
            token_ids = self._first_token[uses, None] - offset + np.arange(self._gram_length[grams[i]])
            nested_share = covered[token_ids].all(1).mean()
            if nested_share < NESTED_THRESHOLD and (len(uses) > 1 or not covered[token_ids].any()):
                covered[token_ids] = True
                yield uses, float(scores[i])

    def _best(
        self, grams: np.ndarray, scores: np.ndarray, first: int, end: int, limit: int
    ) -> list[tuple[np.ndarray, float]]:
        """The uses and scores of the best terms. Those that differ only in spaces, hyphens or a plural are merged."""
        by_spelling: dict[str, tuple[np.ndarray, float]] = {}
        for uses, score in islice(self._best_unnested(grams, scores, first, end), _VARIANT_SEARCH_FACTOR * limit):
            spelling = re.sub(r"[\s-]|(?<=\w{3})s$", "", self._spelling(uses).casefold())
            if spelling in by_spelling:
                uses, score = np.concatenate([by_spelling[spelling][0], uses]), by_spelling[spelling][1]
                uses = uses[np.argsort(self._first_token[uses], kind="stable")]
            by_spelling[spelling] = uses, score
        return list(by_spelling.values())[:limit]

    def lecture_terms(self, lecture: int, limit: int = MAX_LECTURE_TERMS) -> list[KeyTerm]:
        """A lecture's key terms, best first."""
        rows = slice(*self._table.lecture.searchsorted([lecture, lecture + 1]))
        first, end = self._tokens.lecture_offsets[lecture : lecture + 2]
        best = self._best(self._table.gram[rows], self._scores[rows], first, end, limit)
        return [self._key_term(uses, score) for uses, score in best]

    def chapter_terms(self, first: int, end: int) -> list[KeyTerm]:
        """The lecture's terms whose uses are concentrated in the sentences from `first` to `end`, best first."""
        chapter_uses = self._by_sentence[self._sentence_offsets[first] : self._sentence_offsets[end]]
        rows, count = np.unique(self._table.row[chapter_uses], return_counts=True)
        share_in_chapter = count / self._table.count[rows]
        scores = self._scores[rows] ** _SCORE_EXPONENT * share_in_chapter * count / (count + _COUNT_SMOOTHING)
        best = self._best(self._table.gram[rows], scores, first, end, MAX_CHAPTER_TERMS)
        return [replace(self._key_term(uses, score), definition=None) for uses, score in best]

    def _course_scores(self) -> np.ndarray:
        """For each gram, the sum of the square roots of its scores in the lectures.

        The roots favour a term that many lectures use over one that scores high in a single lecture.
        """
        return np.bincount(self._table.gram, np.sqrt(self._scores), len(self._gram_length))

    def _explaining_sentence(self, uses: np.ndarray) -> int:
        """The sentence that most likely explains a term.

        A use is preferred if it follows words such as "is called", has more uses soon after it, is in a sentence that
        isn't short, and is among the term's first.
        """
        sentences = self._sentence[uses]
        uses_before = np.arange(len(uses))
        upcoming_uses = sentences.searchsorted(sentences + EXPLANATION_SENTENCES) - uses_before
        length_bonus = np.minimum(self._tokens.sentence_words[sentences], 14) / 7
        scores = np.log(upcoming_uses) + 2.0 * self._table.is_named[uses] + length_bonus - 1.2 * np.log1p(uses_before)
        return int(sentences[scores.argmax()])

    def course_terms(self) -> list[CourseTerm]:
        """The course's key terms, best first."""
        tokens = self._tokens
        scores = self._course_scores()
        scores = scores / max(1.0, scores.max(initial=0))
        best = self._best(np.arange(len(scores)), scores, 0, len(tokens.sentences), MAX_COURSE_TERMS)
        terms = []
        for uses, score in best:
            spelling = self._spelling(uses)
            lecture_of_use = tokens.lecture[self._sentence[uses]]
            by_lecture = [
                (number, self._key_term(uses[lecture_of_use == number], score, spelling))
                for number in np.unique(lecture_of_use).tolist()
            ]
            sentence = self._explaining_sentence(uses)
            lecture = int(tokens.lecture[sentence])
            defined = ((number, use.definition.sentence) for number, use in by_lecture if use.definition)
            explained = next(defined, (lecture, int(sentence - tokens.lecture_offsets[lecture])))
            rounded_score = by_lecture[0][1].score
            terms.append(CourseTerm(spelling, rounded_score, explained, by_lecture))
        return terms
