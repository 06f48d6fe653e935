"""A course on its way from words to term scores. Each stage is computed when it is first asked for."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from asr.transcript import Transcript
from summarize.chapters.boundaries import find_chapters
from summarize.chapters.evidence import BoundaryEvidence, boundary_evidence
from summarize.models.mlp import sigmoid
from summarize.models.tables import Tables, shipped
from summarize.notes import FixedChapter, Method
from summarize.terms import features, scoring
from summarize.terms.lists import TermLister
from summarize.terms.phrases import Candidates, find_candidates, find_terms
from summarize.tokens import TokenTable
from summarize.topics.model import Terms, TopicModel, model_topics, topic_device

T = TypeVar("T")
STAGES = ("terms", "chapter_starts", "topics", "term_scores")  # the slow properties of `Analysis`, in order


class Analysis:
    def __init__(
        self,
        transcripts: Sequence[Transcript],
        method: Method | None = None,
        outlines: Sequence[Sequence[FixedChapter]] = (),
    ) -> None:
        """`outlines` has the user's chapters for each lecture. Where it has none, they are found."""
        self.outlines = outlines or [()] * len(transcripts)
        self.method = method or Method()
        self.tokens = TokenTable(transcripts, self.method.grammars)
        self.term_model = shipped("terms")
        self._results: dict[object, Any] = {}

    def replace(self, *, tokens: TokenTable | None = None, term_model: Tables | None = None) -> "Analysis":
        """With `text.without` something heard, or another model of terms. It shares the stages that read neither."""
        other = copy(self)
        other.tokens, other.term_model, other._results = tokens or self.tokens, term_model or self.term_model, {}
        for stage in ("term_scores", "term_lister", "keyness", *(["term_table"] if tokens else [])):
            vars(other).pop(stage, None)
        return other

    def once(self, stage: Callable[["Analysis"], T]) -> T:
        """A later stage that several methods share."""
        if stage not in self._results:
            self._results[stage] = stage(self)
        return self._results[stage]

    @cached_property
    def candidates(self) -> Candidates:
        return find_candidates(self.tokens)

    @cached_property
    def terms(self) -> Terms:
        return find_terms(self.tokens, self.candidates)

    @cached_property
    def boundary_evidence(self) -> BoundaryEvidence:
        count = self.method.chapters
        sizes = np.bincount(self.tokens.lecture, self.tokens.sizes)
        return boundary_evidence(self.tokens, every_sentence=bool(count and sizes.min() < 100 * count))

    @cached_property
    def chapter_starts(self) -> np.ndarray:
        found = find_chapters(self.tokens, self.boundary_evidence, shipped("chapters"), self.method.chapters)
        is_fixed = np.array(list(map(bool, self.outlines)))
        fixed = [
            first + c.first_sentence for first, own in zip(self.tokens.lecture_offsets, self.outlines) for c in own
        ]
        return np.union1d(found[~is_fixed[self.tokens.lecture[found]]], np.array(fixed, found.dtype))

    @cached_property
    def chapter_of(self) -> np.ndarray:
        """Each sentence's chapter."""
        return self.chapter_starts.searchsorted(np.arange(len(self.tokens.sentences)), "right") - 1

    @cached_property
    def topics(self) -> TopicModel:
        return model_topics(self.terms, self.chapter_of, topic_device(self.method.device, len(self.terms.term)))

    @cached_property
    def term_table(self) -> features.TermTable:
        return features.term_table(self.tokens, self.candidates, self.terms, self.topics, self.chapter_of)

    @cached_property
    def term_scores(self) -> np.ndarray:
        """For each row of the term table, its chance of being a key term."""
        return sigmoid(scoring.log_odds(self.term_table, self.term_model, self.method.ranker))

    @cached_property
    def term_lister(self) -> TermLister:
        return TermLister(self.tokens, self.candidates, self.term_table, self.term_scores)

    @cached_property
    def keyness(self) -> np.ndarray:
        """For each token, the best score of a candidate that covers it, relative to its lecture's fifth best."""
        table, candidates = self.term_table, self.candidates
        order = np.lexsort((-self.term_scores, table.lecture))
        low = table.lecture.searchsorted(table.lecture)
        high = table.lecture.searchsorted(table.lecture, "right")
        relative = np.minimum(self.term_scores / (self.term_scores[order][np.minimum(low + 4, high - 1)] + 1e-9), 1)
        best = np.zeros(len(self.tokens.form))
        lengths = candidates.length[candidates.gram]
        for offset in range(lengths.max(initial=0)):
            np.maximum.at(best, candidates.first[lengths > offset] + offset, relative[table.row[lengths > offset]])
        return best
