"""Equation 1 of Hsieh et al. 2004 put together: score each word, search each sentence, share out the length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asr.transcript import Sentence, Transcript
from summarize.compress.guards import CONDITIONS, NEGATION, Guards, allowed_gaps, find_guards, is_spare
from summarize.compress.keeping import describe
from summarize.compress.render import comma_places, render
from summarize.compress.seams import readable_gaps
from summarize.compress.search import allot, best_subsequences
from summarize.compress.sentence import Part, prepare
from summarize.compress.significance import Article, Significance
from summarize.features import Cues, Features, join_cues, join_features
from summarize.language.grammar import Grammar
from summarize.language.trigram import EDGE, fluency, pack
from summarize.matching import stems
from summarize.network import predict, sigmoid
from summarize.notes import CourseRanking, Line, Method
from summarize.tables import Tables, shipped
from summarize.text import Text


class Weights(NamedTuple):
    confidence: float  # λ_C
    significance: float  # λ_R
    trigram: float  # λ_L
    dependency: float  # λ_B
    keeping: float  # ours: the fitted chance that a person keeps the word
    stop_words: bool  # discard them first, and give every sentence the same ratio


PRESETS = {"paper": Weights(0.1, 0.2, 0.4, 0.3, 0.0, True), "default": Weights(0.1, 0.05, 0.1, 0.05, 1.0, False)}
AUTO_RANGE = (0.2, 0.8)
FULL_SIGNIFICANCE = 0.4  # the mean significance at which "auto" keeps the most; function words keep it well below 1
_LINE = re.compile(r"\n\s*\n|(?<=[.?!])\s+|(?<=[。？！])")
_STOP_TAGS = ("DET", "ADP", "CCONJ", "SCONJ", "PART", "INTJ")
_PEOPLE_KEEP = 0.72  # of a sentence's words


@dataclass(frozen=True)
class Prepared:
    sentence: int
    part: Part
    guards: Guards
    significance: np.ndarray


class Compressor:
    """Shortens the sentences of one course. Without a `corpus`, its titled chapters are the related articles."""

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        ranking: CourseRanking,
        corpus: Sequence[Article] = (),
        method: Method | None = None,
    ) -> None:
        # The corpus is read as one more lecture, so that the trigram model counts it too.
        lines = tuple(Sentence(line) for article in corpus for line in _LINE.split(article.text) if line.strip())
        self.text = Text([*transcripts, Transcript(lines)], (method or Method()).grammars)
        self._ranking, self._grammars = ranking, dict[str, Grammar | None]()
        self._significance = Significance(corpus or _chapters(transcripts, ranking))
        self.model: Tables | None = None  # in place of the shipped one, while that is fitted
        self._uses = np.bincount(self.text.lemma)

    def _grammar(self, language: str) -> Grammar | None:
        if language not in self._grammars:
            tables = self.text.tables(language)
            self._grammars[language] = Grammar(tables) if tables else None
        return self._grammars[language]

    @cached_property
    def _phrases(self) -> set[str]:
        names = [term.term for lecture in self._ranking.lectures for term in lecture.key_terms]
        return {"".join(stems(name)) for name in (*names, *(t.term for t in self._ranking.key_terms))}

    def _in_phrase(self, part: Part) -> np.ndarray:
        said = ["".join(stems(word)) for word in part.words]
        inside = np.zeros(len(part.words), bool)
        for length in range(2, 5):
            for first in range(len(said) - length + 1):
                inside[first + 1 : first + length] |= "".join(said[first : first + length]) in self._phrases
        return inside

    def prepare(self, lecture: int, sentences: Sequence[int]) -> list[Prepared]:
        """Parse the sentences, and scale their words' significance to run from 0 to 1."""
        text, first = self.text, int(self.text.lecture_offsets[lecture])
        parts = [
            (i, part) for i in sentences for part in prepare(text, first + i, self._grammar(text.languages[first + i]))
        ]
        raw = [
            self._significance.of(part.words, text.confidence[part.tokens].tolist()) * text.is_content[part.tokens]
            for _, part in parts
        ]
        positive = [value for values in raw for value in values.tolist() if value > 0]
        top = np.quantile(positive, 0.5) if positive else 1.0
        return [
            Prepared(i, part, find_guards(part, self._in_phrase(part)), (r / top).clip(max=1))
            for (i, part), r in zip(parts, raw)
        ]

    def describe(self, item: Prepared) -> tuple[Features, Cues]:
        return describe(self.text, item.part, item.guards, self._uses[self.text.lemma[item.part.tokens]])

    def keeping(self, items: Sequence[Prepared]) -> list[np.ndarray]:
        features, cues = zip(*map(self.describe, items))
        sizes = [len(item.part.words) for item in items]
        chances = sigmoid(
            predict(self.model or shipped("keeping"), join_features(features), join_cues(cues, sizes))[:, 0]
        )
        return np.split(chances, np.cumsum(sizes)[:-1])

    def _search(self, item: Prepared, keeping: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        text, part, count = self.text, item.part, len(item.part.words)
        free = np.array([part.chinese and is_spare(part, i) for i in range(count)])
        if weights.stop_words:
            free |= np.isin(part.tags, _STOP_TAGS) & [
                head >= 0 and not NEGATION.match(w) and w not in CONDITIONS for w, head in zip(part.words, part.heads)
            ]
        free &= ~item.guards.tied | part.chinese & ~self._in_phrase(part)
        free &= ~free.all()
        allowed = allowed_gaps(part, item.guards, free)
        sizes = text.size[part.tokens]
        if text.languages[text.sentence[part.tokens[0]]] == "en" and not weights.stop_words:
            allowed = readable_gaps(part, allowed)
        if part.chinese:  # the model was fitted on English; here a clause's worth lies in its terms
            keeping = 0.35 + 0.3 * keeping + 0.5 * item.significance
        own = (
            weights.confidence * text.confidence[part.tokens]
            + weights.significance * item.significance
            + weights.keeping * keeping
        )
        own = np.where(free, -1.0 if weights.stop_words else 0.1, own) * sizes.clip(1)
        follows = np.pad(np.triu(allowed[:, :count]), ((0, 0), (1, 0)))
        follows[0, 0] = True
        first, second, third = np.nonzero(follows[:, :, None] & follows[None] & (np.arange(count + 1) > 0))
        ids = np.append(EDGE, text.trigrams.ids[text.form[part.tokens]])
        triple = np.zeros((count + 1,) * 3, np.float32)
        triple[first, second, third] = weights.trigram * fluency(
            text.trigrams.probability(pack(ids[first], ids[second], ids[third]))
        )
        return best_subsequences(own, weights.dependency * np.pad(part.concatenation, (1, 0)), triple, allowed, sizes)

    def choose(
        self, items: Sequence[Prepared], keeping: Sequence[np.ndarray], keep: float, budget: float, weights: Weights
    ) -> list[np.ndarray]:
        """For each part, which words stay."""
        merits, choices = [], []
        for item, chances in zip(items, keeping):
            scores, kept = self._search(item, chances, weights)
            lengths = np.arange(len(scores))
            if weights.stop_words:
                merits.append(scores - 10 * (lengths - keep * lengths[-1]) ** 2 / len(scores))
            else:  # the F-measure to expect against a person's choice, were the scores the chances of keeping
                merits.append(scores / (lengths + _PEOPLE_KEEP * lengths[-1] + 1e-9))
            choices.append(kept)
        return [kept[length] for kept, length in zip(choices, allot(merits, budget))]

    def compress(
        self, lecture: int, sentences: Sequence[int], keep: float | None, preset: str = "default"
    ) -> list[Line]:
        """Shorten sentences of a lecture to the share `keep` of their words, or with None to what they are worth."""
        text, first = self.text, int(self.text.lecture_offsets[lecture])
        tokens: dict[int, list[int]] = {i: [] for i in sentences}
        commas: set[int] = set()
        if keep != 1 and (items := self.prepare(lecture, sentences)):
            if keep is None:
                worth = np.concatenate([item.significance for item in items]).mean() / FULL_SIGNIFICANCE
                keep = float(np.interp(worth, (0, 1), AUTO_RANGE))
            budget = keep * sum(
                text.size[text.offsets[first + i] : text.offsets[first + i + 1]].sum() for i in sentences
            )
            for item, kept in zip(items, self.choose(items, self.keeping(items), keep, budget, PRESETS[preset])):
                tokens[item.sentence] += item.part.tokens[kept].tolist()
                places = comma_places(item.part, item.guards.heads, np.flatnonzero(kept))
                commas.update(item.part.tokens[places].tolist())
        return [render(text, first + i, i, np.array(tokens[i], int), commas) for i in sentences]


def _chapters(transcripts: Sequence[Transcript], ranking: CourseRanking) -> list[Article]:
    return [
        Article(chapter.title, " ".join(transcript.sentences[i].text for i in sentences))
        for transcript, lecture in zip(transcripts, ranking.lectures)
        for chapter, sentences in lecture.spans(len(transcript.sentences))
    ]
