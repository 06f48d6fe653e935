"""A course on its way from words to term scores. Each stage is computed when it is first asked for."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from asr.transcript import Transcript
from summarize import keyterms
from summarize.chapters import Places, find_chapters, find_places
from summarize.network import sigmoid
from summarize.notes import Method
from summarize.phrases import Candidates, Terms, find_candidates, find_terms
from summarize.tables import Tables, shipped
from summarize.text import Text
from summarize.topics import TopicModel, choose_device, model_topics


class Analysis:
    def __init__(self, transcripts: Sequence[Transcript], method: Method | None = None) -> None:
        self.method, self._models = method or Method(), dict[str, Tables]()
        self.text = Text(transcripts, self.method.grammars)

    def use(self, name: str, model: Tables) -> None:
        """Put a model in the place of the shipped "terms" or "sentences", to score one that was fitted on other
        data.
        """
        self._models[name] = model
        for stage in ("term_scores", "keyness"):
            vars(self).pop(stage, None)

    def model(self, name: str) -> Tables:
        return self._models.get(name) or shipped(name)

    @cached_property
    def candidates(self) -> Candidates:
        return find_candidates(self.text)

    @cached_property
    def terms(self) -> Terms:
        return find_terms(self.text, self.candidates)

    @cached_property
    def places(self) -> Places:
        count, sizes = self.method.chapters, np.bincount(self.text.lecture, self.text.sizes)
        return find_places(self.text, every_sentence=bool(count and sizes.min() < 100 * count))

    @cached_property
    def chapter_starts(self) -> np.ndarray:
        return find_chapters(self.text, self.places, self.model("chapters"), self.method.chapters)

    @cached_property
    def chapter_of(self) -> np.ndarray:
        """Each sentence's chapter."""
        return self.chapter_starts.searchsorted(np.arange(len(self.text.sentences)), "right") - 1

    @cached_property
    def topics(self) -> TopicModel:
        return model_topics(self.terms, self.chapter_of, choose_device(self.method.device, len(self.terms.term)))

    @cached_property
    def term_table(self) -> keyterms.TermTable:
        return keyterms.describe(self.text, self.candidates, self.terms, self.topics, self.chapter_of)

    @cached_property
    def term_scores(self) -> np.ndarray:
        """For each row of the term table, its chance of being a key term."""
        return sigmoid(keyterms.log_odds(self.term_table, self.model("terms"), self.method.ranker))

    @cached_property
    def keyness(self) -> np.ndarray:
        """For each token, the best score of a candidate that covers it, relative to its lecture's fifth best."""
        table, candidates = self.term_table, self.candidates
        order = np.lexsort((-self.term_scores, table.lecture))
        low, high = table.lecture.searchsorted(table.lecture), table.lecture.searchsorted(table.lecture, "right")
        relative = np.minimum(self.term_scores / (self.term_scores[order][np.minimum(low + 4, high - 1)] + 1e-9), 1)
        best, lengths = np.zeros(len(self.text.form)), candidates.length[candidates.gram]
        for offset in range(lengths.max(initial=0)):
            np.maximum.at(best, candidates.first[lengths > offset] + offset, relative[table.row[lengths > offset]])
        return best
