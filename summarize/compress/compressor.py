"""Equation 1 of Hsieh et al. 2004 put together: score each word, search each sentence, share out the length."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asr.transcript import Sentence, Transcript
from summarize.compress.guards import NEGATION, Guards, allowed_gaps, find_guards
from summarize.compress.keeping import keeping_features
from summarize.compress.render import comma_places, render
from summarize.compress.search import allot, best_subsequences
from summarize.compress.significance import Article, Significance
from summarize.compress.spans import parse_sentence
from summarize.language import WORDS
from summarize.language.base import ParsedSpan
from summarize.language.parser.grammar import Grammar
from summarize.language.trigram import BOUNDARY_ID, fluency, pack
from summarize.models.features import CueWords, Features, join_cue_words, join_features
from summarize.models.mlp import predict, sigmoid
from summarize.models.tables import Tables, shipped
from summarize.notes import CourseRanking, Line, Method
from summarize.retrieval.matching import stems
from summarize.tokens import TokenTable


class ScoreWeights(NamedTuple):
    confidence: float  # λ_C
    significance: float  # λ_R
    trigram: float  # λ_L
    dependency: float  # λ_B
    keeping: float  # ours: the fitted chance that a person keeps the word
    stop_words: bool  # discard them first, and give every sentence the same ratio


PRESET_WEIGHTS = {
    "paper": ScoreWeights(0.1, 0.2, 0.4, 0.3, 0.0, True),
    "default": ScoreWeights(0.1, 0.05, 0.1, 0.05, 1.0, False),
}
AUTO_RANGE = (0.2, 0.8)
FULL_SIGNIFICANCE = 0.4  # the mean significance at which "auto" keeps the most; function words keep it well below 1
_LINE = re.compile(r"\n\s*\n|(?<=[.?!])\s+|(?<=[。？！])")
_STOP_TAGS = ("DET", "ADP", "CCONJ", "SCONJ", "PART", "INTJ")
_PEOPLE_KEEP = 0.72  # of a sentence's words


@dataclass(frozen=True)
class ScoredSpan:
    sentence: int
    span: ParsedSpan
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
        self.tokens = TokenTable([*transcripts, Transcript(lines)], (method or Method()).grammars)
        self._ranking, self._grammars = ranking, dict[str, Grammar | None]()
        self._significance = Significance(corpus or _chapters(transcripts, ranking))
        self.model: Tables | None = None  # in place of the shipped one, while that is fitted
        self._uses = np.bincount(self.tokens.lemma)

    def _grammar(self, language: str) -> Grammar | None:
        if language not in self._grammars:
            tables = self.tokens.tables(language)
            self._grammars[language] = Grammar(tables) if tables else None
        return self._grammars[language]

    @cached_property
    def _phrases(self) -> set[str]:
        names = [term.term for lecture in self._ranking.lectures for term in lecture.key_terms]
        return {"".join(stems(name)) for name in (*names, *(t.term for t in self._ranking.key_terms))}

    def _in_phrase(self, span: ParsedSpan) -> np.ndarray:
        said = ["".join(stems(word)) for word in span.words]
        inside = np.zeros(len(span.words), bool)
        for length in range(2, 5):
            for first in range(len(said) - length + 1):
                inside[first + 1 : first + length] |= "".join(said[first : first + length]) in self._phrases
        return inside

    def prepare(self, lecture: int, sentences: Sequence[int]) -> list[ScoredSpan]:
        """Parse the sentences, and scale their words' significance to run from 0 to 1."""
        tokens, first = self.tokens, int(self.tokens.lecture_offsets[lecture])
        parts = [
            (i, span)
            for i in sentences
            for span in parse_sentence(tokens, first + i, self._grammar(tokens.languages[first + i]))
        ]
        raw = [
            self._significance.of(span.words, tokens.confidence[span.tokens].tolist()) * tokens.is_content[span.tokens]
            for _, span in parts
        ]
        positive = [value for values in raw for value in values.tolist() if value > 0]
        top = np.quantile(positive, 0.5) if positive else 1.0
        return [
            ScoredSpan(i, span, find_guards(span, self._in_phrase(span)), (r / top).clip(max=1))
            for (i, span), r in zip(parts, raw)
        ]

    def describe(self, item: ScoredSpan) -> tuple[Features, CueWords]:
        return keeping_features(self.tokens, item.span, item.guards, self._uses[self.tokens.lemma[item.span.tokens]])

    def keeping(self, items: Sequence[ScoredSpan]) -> list[np.ndarray]:
        features, cues = zip(*map(self.describe, items))
        sizes = [len(item.span.words) for item in items]
        probs = sigmoid(
            predict(self.model or shipped("keeping"), join_features(features), join_cue_words(cues, sizes))[:, 0]
        )
        return np.split(probs, np.cumsum(sizes)[:-1])

    def _search(self, item: ScoredSpan, keeping: np.ndarray, weights: ScoreWeights) -> tuple[np.ndarray, np.ndarray]:
        tokens, span, count = self.tokens, item.span, len(item.span.words)
        free = span.language.spare_words(span)
        if weights.stop_words:
            free |= np.isin(span.tags, _STOP_TAGS) & [
                head >= 0 and not NEGATION.match(w) and w not in WORDS.conditions
                for w, head in zip(span.words, span.heads)
            ]
        free &= ~item.guards.tied | span.language.compresses_by_clause & ~self._in_phrase(span)
        free &= ~free.all()
        allowed = allowed_gaps(span, item.guards, free)
        sizes = tokens.size[span.tokens]
        if not weights.stop_words:
            allowed = span.language.readable_gaps(span, allowed)
        keeping = span.language.keep_probs(keeping, item.significance)
        own = (
            weights.confidence * tokens.confidence[span.tokens]
            + weights.significance * item.significance
            + weights.keeping * keeping
        )
        own = np.where(free, -1.0 if weights.stop_words else 0.1, own) * sizes.clip(1)
        follows = np.pad(np.triu(allowed[:, :count]), ((0, 0), (1, 0)))
        follows[0, 0] = True
        first, second, third = np.nonzero(follows[:, :, None] & follows[None] & (np.arange(count + 1) > 0))
        ids = np.append(BOUNDARY_ID, tokens.trigrams.ids[tokens.form[span.tokens]])
        triple = np.zeros((count + 1,) * 3, np.float32)
        triple[first, second, third] = weights.trigram * fluency(
            tokens.trigrams.probability(pack(ids[first], ids[second], ids[third]))
        )
        return best_subsequences(own, weights.dependency * np.pad(span.concatenation, (1, 0)), triple, allowed, sizes)

    def choose(
        self,
        items: Sequence[ScoredSpan],
        keeping: Sequence[np.ndarray],
        keep: float,
        budget: float,
        weights: ScoreWeights,
    ) -> list[np.ndarray]:
        """For each span, which words stay."""
        merits, choices = [], []
        for item, probs in zip(items, keeping):
            scores, kept = self._search(item, probs, weights)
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
        tokens, first = self.tokens, int(self.tokens.lecture_offsets[lecture])
        token_ids: dict[int, list[int]] = {i: [] for i in sentences}
        commas: set[int] = set()
        if keep != 1 and (items := self.prepare(lecture, sentences)):
            if keep is None:
                worth = np.concatenate([item.significance for item in items]).mean() / FULL_SIGNIFICANCE
                keep = float(np.interp(worth, (0, 1), AUTO_RANGE))
            budget = keep * sum(
                tokens.size[tokens.offsets[first + i] : tokens.offsets[first + i + 1]].sum() for i in sentences
            )
            for item, kept in zip(items, self.choose(items, self.keeping(items), keep, budget, PRESET_WEIGHTS[preset])):
                token_ids[item.sentence] += item.span.tokens[kept].tolist()
                places = comma_places(item.span, item.guards.heads, np.flatnonzero(kept))
                commas.update(item.span.tokens[places].tolist())
        return [render(tokens, first + i, i, np.array(token_ids[i], int), commas) for i in sentences]


def _chapters(transcripts: Sequence[Transcript], ranking: CourseRanking) -> list[Article]:
    return [
        Article(chapter.title, " ".join(transcript.sentences[i].text for i in sentences))
        for transcript, lecture in zip(transcripts, ranking.lectures)
        for chapter, sentences in lecture.spans(len(transcript.sentences))
    ]
