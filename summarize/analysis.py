"""The stages of analysing a course, from its tokens to its key-term scores."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import torch

from asr.transcript import Transcript
from summarize.chapters.boundaries import find_chapters
from summarize.encoder.encode import LectureEncoder
from summarize.encoder.signals import EncodedLecture
from summarize.models.mlp import sigmoid
from summarize.models.sequence import SequenceModel
from summarize.models.tables import Tables, shipped
from summarize.notes import FixedChapter
from summarize.options import RankingOptions
from summarize.terms import features, scoring
from summarize.terms.lists import TermLister
from summarize.terms.phrases import Candidates, find_candidates, find_terms
from summarize.tokens import TokenTable
from summarize.topics.model import TermOccurrences, TopicModel, model_topics, topic_device

T = TypeVar("T")
KEYNESS_REFERENCE_RANK = 5  # a lecture's term of this rank, or better, has a keyness of 1


class Analysis:
    """Everything that is known about a course before its sentences are scored.

    Each stage is a property, computed on first use. Sentences and chapters are numbered across the whole course.
    """

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        options: RankingOptions | None = None,
        outlines: Sequence[Sequence[FixedChapter]] = (),
        encoded: Sequence[EncodedLecture] | None = None,
    ) -> None:
        """`outlines` has the user's chapters for each lecture. A lecture with none is segmented automatically.

        Without `encoded`, the sentences are encoded here.
        """
        self._transcripts, self._given_encoded = transcripts, encoded
        self.outlines = outlines or [()] * len(transcripts)
        self.options = options or RankingOptions()
        self.tokens = TokenTable(transcripts, self.options.grammars)
        self.term_model = shipped("terms")  # the network that scores candidate key terms
        self._results: dict[object, Any] = {}  # the cache of `cached`

    def replace(self, *, tokens: TokenTable | None = None, term_model: Tables | None = None) -> "Analysis":
        """Return a copy with another term model, or with tokens from `TokenTable.without`.

        The stages that this doesn't affect are shared, if they are already computed.
        """
        other = copy(self)
        other.tokens = tokens or self.tokens
        other.term_model = term_model or self.term_model
        other._results = {}
        stale: list[Any] = [Analysis.term_scores, Analysis.term_lister, Analysis.keyness]
        for stage in stale + ([Analysis.term_table] if tokens else []):
            vars(other).pop(stage.attrname, None)
        return other

    def slow_stages(self) -> Iterator[object]:
        """Compute the slow stages one by one, so that a caller can stop between them."""
        yield self.encoded
        yield self.terms
        yield self.chapter_starts
        yield self.topics
        yield self.term_scores

    def cached(self, stage: Callable[["Analysis"], T]) -> T:
        """Return `stage(self)`, cached, so that several ranking methods can share the result."""
        if stage not in self._results:
            self._results[stage] = stage(self)
        return self._results[stage]

    @cached_property
    def candidates(self) -> Candidates:
        """The n-grams that could be key terms, and their occurrences."""
        return find_candidates(self.tokens)

    @cached_property
    def terms(self) -> TermOccurrences:
        """The content words and phrases that the topic model counts."""
        return find_terms(self.tokens, self.candidates)

    @cached_property
    def encoded(self) -> Sequence[EncodedLecture]:
        """Each lecture's sentence vectors and signals."""
        if self._given_encoded is not None:
            return self._given_encoded
        return list(map(LectureEncoder(self.options.device, torch.get_num_threads()).encode, self._transcripts))

    @cached_property
    def chapter_starts(self) -> np.ndarray:
        """The first sentence of each chapter, ascending. A lecture's outline replaces its detected chapters."""
        starts = {
            lecture: np.unique([chapter.first_sentence for chapter in outline])
            for lecture, outline in enumerate(self.outlines)
            if outline
        }
        others = {i: lecture for i, lecture in enumerate(self.encoded) if i not in starts and len(lecture.vectors)}
        starts |= find_chapters(self.tokens, others, SequenceModel(shipped("chapters")), self.options.chapters)
        return np.concatenate([self.tokens.lecture_offsets[lecture] + starts[lecture] for lecture in sorted(starts)])

    @cached_property
    def chapter_of(self) -> np.ndarray:
        """For each sentence, the index of its chapter."""
        return self.chapter_starts.searchsorted(np.arange(len(self.tokens.sentences)), "right") - 1

    @cached_property
    def topics(self) -> TopicModel:
        """The course's PLSA model."""
        return model_topics(self.terms, self.chapter_of, topic_device(self.options.device, len(self.terms.term)))

    @cached_property
    def term_table(self) -> features.TermTable:
        """The features of each candidate key term in each lecture."""
        return features.term_table(self.tokens, self.candidates, self.terms, self.topics, self.chapter_of, self.encoded)

    @cached_property
    def term_scores(self) -> np.ndarray:
        """For each row of the term table, its probability of being a key term."""
        return sigmoid(scoring.log_odds(self.term_table, self.term_model, self.options.ranker))

    @cached_property
    def term_lister(self) -> TermLister:
        """The source of the key-term lists for chapters, lectures and the course."""
        return TermLister(self.tokens, self.candidates, self.term_table, self.term_scores)

    @cached_property
    def keyness(self) -> np.ndarray:
        """For each token, from 0 to 1, how strongly it is part of a key term.

        This is the best score of a candidate that covers the token, relative to its lecture's fifth best score.
        """
        table, candidates = self.term_table, self.candidates
        order = np.lexsort((-self.term_scores, table.lecture))
        first_row = table.lecture.searchsorted(table.lecture)  # of each row's lecture
        last_row = table.lecture.searchsorted(table.lecture, "right") - 1
        reference = self.term_scores[order][np.minimum(first_row + KEYNESS_REFERENCE_RANK - 1, last_row)]
        relative = np.minimum(self.term_scores / (reference + 1e-9), 1)
        best = np.zeros(len(self.tokens.form))
        lengths = candidates.length[candidates.gram]
        for offset in range(lengths.max(initial=0)):
            covers = lengths > offset
            np.maximum.at(best, candidates.first[covers] + offset, relative[table.row[covers]])
        return best
