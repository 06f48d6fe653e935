"""Sentence compression by equation 1 of Hsieh et al. 2004.

Each word is scored, each sentence is searched at every length, and the word budget is divided among the sentences.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from asr.transcript import Sentence, Transcript
from summarize.arrays import sentence_positions
from summarize.compress.guards import (
    FAIR_EVIDENCE,
    NEGATION,
    STRONG_EVIDENCE,
    Guards,
    allowed_gaps,
    find_guards,
    likely_gaps,
)
from summarize.compress.keeping import keeping_features
from summarize.compress.render import comma_positions, render
from summarize.compress.search import allocate_lengths, best_subsequences
from summarize.compress.significance import Article, Significance
from summarize.compress.spans import MAX_SPAN_WORDS, parse_sentence
from summarize.encoder.checkpoint import encoder_for
from summarize.encoder.encode import LectureEncoder
from summarize.encoder.signals import PIECE_SIGNALS
from summarize.language import WORDS
from summarize.language.base import ParsedSpan
from summarize.language.parser.grammar import Grammar
from summarize.language.trigram import BOUNDARY_ID, pack, scaled_logprob
from summarize.models.features import CueWords, Features, join_cue_words, join_features
from summarize.models.mlp import predict, sigmoid
from summarize.models.pretrained import ENGLISH_ENCODER, KEEPING_ADAPTERS
from summarize.models.tables import Tables, shipped
from summarize.notes import CourseRanking, Line
from summarize.options import RankingOptions
from summarize.retrieval.matching import stems
from summarize.tokens import TokenTable


class ScoreWeights(NamedTuple):
    """A preset: the weights of equation 1's scores, and whether to follow the paper's procedure."""

    confidence: float  # λ_C
    significance: float  # λ_R
    trigram: float  # λ_L
    dependency: float  # λ_B
    keeping: float  # not in the paper: the weight of the fitted probability that a person keeps the word
    paper_procedure: bool  # discard stop words first, give every sentence the same ratio, and skip the fluency checks


PRESET_WEIGHTS = {
    "paper": ScoreWeights(0.1, 0.2, 0.4, 0.3, keeping=0.0, paper_procedure=True),
    "default": ScoreWeights(0.1, 0.05, 0.1, 0.05, keeping=1.0, paper_procedure=False),
}
KEEP_SIGNAL_SHARE = 0.85  # of the log odds that a word is kept: the adapter's; the rest is the keeping model's
AUTO_KEEP_RANGE = (0.2, 0.8)  # the lowest and highest share of the words that "auto" keeps
# The mean significance at which "auto" keeps the most. It is well below 1, since function words score 0.
FULL_SIGNIFICANCE = 0.4
_CORPUS_SENTENCE_BREAK = re.compile(r"\n\s*\n|(?<=[.?!])\s+|(?<=[。？！])")
_STOP_WORD_TAGS = ("DET", "ADP", "CCONJ", "SCONJ", "PART", "INTJ")
_MAX_KEY_PHRASE_WORDS = 4
_HUMAN_KEEP_SHARE = 0.72  # the share of a sentence's words that people keep
# These replace the score of a word that can be deleted on its own:
_STOP_WORD_SCORE = -1.0  # in the paper's procedure
_SPARE_WORD_SCORE = 0.1  # otherwise
_RATIO_PENALTY_WEIGHT = 10  # in the paper's procedure, on the squared difference from a sentence's target length


@dataclass(frozen=True)
class ScoredSpan:
    """A parsed span, with the limits on deleting from it and each word's significance."""

    sentence: int  # its index in the lecture
    span: ParsedSpan
    guards: Guards
    significance: np.ndarray  # from 0 to 1
    suits_adapter: bool  # it is English, and so is its lecture, whose encoder the keeping adapter needs


class Compressor:
    """Shortens the sentences of one course. Without a `corpus`, its titled chapters are the related articles."""

    def __init__(
        self,
        transcripts: Sequence[Transcript],
        ranking: CourseRanking,
        corpus: Sequence[Article] = (),
        options: RankingOptions | None = None,
        cores: int = 1,
    ) -> None:
        options = options or RankingOptions()
        # The corpus is read as one more lecture, so that the trigram model counts it too.
        corpus_sentences = tuple(
            Sentence(text) for article in corpus for text in _CORPUS_SENTENCE_BREAK.split(article.text) if text.strip()
        )
        self.tokens = TokenTable([*transcripts, Transcript(corpus_sentences)], options.grammars)
        self._transcripts = transcripts
        self._encoder = LectureEncoder(options.device, cores, adapters=KEEPING_ADAPTERS)
        self._ranking = ranking
        self._grammars: dict[str, Grammar | None] = {}
        self._significance = Significance(corpus or _chapters_as_articles(transcripts, ranking))
        self._lemma_counts = np.bincount(self.tokens.lemma)

    def _grammar(self, language: str) -> Grammar | None:
        if language not in self._grammars:
            tables = self.tokens.tables(language)
            self._grammars[language] = Grammar(tables) if tables else None
        return self._grammars[language]

    @cached_property
    def _key_phrases(self) -> set[str]:
        """The key terms of the lectures and of the course, each as its stems joined together."""
        terms = [term.term for lecture in self._ranking.lectures for term in lecture.key_terms]
        terms += [term.term for term in self._ranking.key_terms]
        return {"".join(stems(term)) for term in terms}

    def _continues_phrase(self, span: ParsedSpan) -> np.ndarray:
        """For each word, whether it is the second or a later word of a key phrase."""
        stemmed = ["".join(stems(word)) for word in span.words]
        continues = np.zeros(len(span.words), bool)
        for length in range(2, _MAX_KEY_PHRASE_WORDS + 1):
            for first in range(len(stemmed) - length + 1):
                continues[first + 1 : first + length] |= "".join(stemmed[first : first + length]) in self._key_phrases
        return continues

    def prepare(self, lecture: int, sentences: Sequence[int]) -> list[ScoredSpan]:
        """Parse the sentences, and scale their words' significance to run from 0 to 1."""
        tokens = self.tokens
        offset = int(tokens.lecture_offsets[lecture])
        parsed = [
            (i, span)
            for i in sentences
            for span in parse_sentence(tokens, offset + i, self._grammar(tokens.languages[offset + i]))
        ]
        unscaled = [
            self._significance.of(span.words, tokens.confidence[span.token_ids].tolist())
            * tokens.is_content[span.token_ids]
            for _, span in parsed
        ]
        positive = [value for values in unscaled for value in values.tolist() if value > 0]
        median = np.quantile(positive, 0.5) if positive else 1.0
        is_english_lecture = encoder_for(self._transcripts[lecture]) == ENGLISH_ENCODER
        return [
            ScoredSpan(
                sentence=i,
                span=span,
                guards=find_guards(span, self._continues_phrase(span)),
                significance=(significance / median).clip(max=1),
                suits_adapter=is_english_lecture and tokens.languages[offset + i] == "en",
            )
            for (i, span), significance in zip(parsed, unscaled)
        ]

    def keeping_inputs(self, scored: ScoredSpan) -> tuple[Features, CueWords]:
        """The keeping model's inputs, with a row for each word of the span."""
        lemma_counts = self._lemma_counts[self.tokens.lemma[scored.span.token_ids]]
        return keeping_features(self.tokens, scored.span, scored.guards, lemma_counts)

    def _keep_signals(self, scored_spans: Sequence[ScoredSpan]) -> np.ndarray:
        """The keeping adapter's log odds for each word of these spans, in one array."""
        tokens = self.tokens
        texts, begins = [], []
        for span in (scored.span for scored in scored_spans):
            first, last = span.token_ids[[0, -1]]
            sentence = tokens.sentence[first]
            text = tokens.sentences[sentence].text
            # Of a long sentence only the span is read, since the encoder ignores what is past its limit.
            is_long = tokens.sentence_words[sentence] > MAX_SPAN_WORDS
            begin, end = (tokens.begin[first], tokens.end[last]) if is_long else (0, len(text))
            texts.append(text[begin:end])
            begins.append(tokens.begin[span.token_ids] - begin)
        encoded = self._encoder.encode(Transcript(tuple(map(Sentence, texts))), ENGLISH_ENCODER)
        positions = np.concatenate([begin + start for begin, start in zip(begins, sentence_positions(texts))])
        return encoded.signals_at(positions)[:, PIECE_SIGNALS.index("keep")]

    def _predict_keep_probs(self, scored_spans: Sequence[ScoredSpan], model: Tables) -> list[np.ndarray]:
        """For each word of each span, the probability that a person would keep it."""
        features, cues = zip(*map(self.keeping_inputs, scored_spans))
        word_counts = [len(scored.span.words) for scored in scored_spans]
        log_odds = predict(model, join_features(features), join_cue_words(cues, word_counts))[:, 0]
        if english := [scored for scored in scored_spans if scored.suits_adapter]:
            rows = np.repeat([scored.suits_adapter for scored in scored_spans], word_counts)
            log_odds[rows] += KEEP_SIGNAL_SHARE * (self._keep_signals(english) - log_odds[rows])
        return np.split(sigmoid(log_odds), np.cumsum(word_counts)[:-1])

    def _free_words(self, scored: ScoredSpan, weights: ScoreWeights) -> np.ndarray:
        """For each word, whether it can be deleted on its own, whatever the parse. Never true of all of them."""
        span = scored.span
        free = span.language.spare_words(span)
        if weights.paper_procedure:
            free |= np.isin(span.tags, _STOP_WORD_TAGS) & [
                head >= 0 and not NEGATION.match(word) and word not in WORDS.conditions
                for word, head in zip(span.words, span.heads)
            ]
        # A word tied to its neighbour can't be deleted alone. When compressing by clause, only key phrases tie words.
        free &= ~scored.guards.tied | (span.language.compresses_by_clause & ~self._continues_phrase(span))
        free &= ~free.all()
        return free

    def _trigram_scores(self, span: ParsedSpan, allowed: np.ndarray, weight: float) -> np.ndarray:
        """λ_L L(c | a, b) at [a, b, c], for words that can be kept in a row. Words count from 1; 0 is the start."""
        count = len(span.words)
        trigrams = self.tokens.trigrams
        can_follow = np.pad(np.triu(allowed[:, :count]), ((0, 0), (1, 0)))  # [a, b]: b can be the next kept after a
        can_follow[0, 0] = True
        first, second, third = np.nonzero(can_follow[:, :, None] & can_follow[None] & (np.arange(count + 1) > 0))
        ids = np.append(BOUNDARY_ID, trigrams.ids[self.tokens.form[span.token_ids]])
        scores = np.zeros((count + 1,) * 3, np.float32)
        scores[first, second, third] = weight * scaled_logprob(
            trigrams.probability(pack(ids[first], ids[second], ids[third]))
        )
        return scores

    def _search(
        self, scored: ScoredSpan, keep_probs: np.ndarray, weights: ScoreWeights
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each length of a span, the best score by equation 1, and a mask of the words that give it."""
        span = scored.span
        free = self._free_words(scored, weights)
        allowed = allowed_gaps(span, scored.guards, free)
        if not weights.paper_procedure:
            allowed = _fluent_gaps(scored, allowed, keep_probs)
        word_scores = (
            weights.confidence * self.tokens.confidence[span.token_ids]
            + weights.significance * scored.significance
            + weights.keeping * span.language.keep_probs(keep_probs, scored.significance)
        )
        sizes = self.tokens.token_words[span.token_ids]
        free_word_score = _STOP_WORD_SCORE if weights.paper_procedure else _SPARE_WORD_SCORE
        word_scores = np.where(free, free_word_score, word_scores) * sizes.clip(1)
        pair_scores = weights.dependency * np.pad(span.concatenation, (1, 0))
        trigram_scores = self._trigram_scores(span, allowed, weights.trigram)
        return best_subsequences(word_scores, pair_scores, trigram_scores, allowed, sizes)

    def _choose_words(
        self,
        scored_spans: Sequence[ScoredSpan],
        keep_probs: Sequence[np.ndarray],
        keep: float,
        budget: float,
        weights: ScoreWeights,
    ) -> list[np.ndarray]:
        """For each span, a mask of the words to keep, with about `budget` words kept in all."""
        utilities, masks_by_length = [], []
        for scored, probs in zip(scored_spans, keep_probs):
            scores, masks = self._search(scored, probs, weights)
            lengths = np.arange(len(scores))
            full_length = lengths[-1]
            if weights.paper_procedure:
                utilities.append(scores - _RATIO_PENALTY_WEIGHT * (lengths - keep * full_length) ** 2 / len(scores))
            else:  # in proportion to the expected F-measure against a person's choice, taking scores as probabilities
                utilities.append(scores / (lengths + _HUMAN_KEEP_SHARE * full_length + 1e-9))
            masks_by_length.append(masks)
        return [masks[length] for masks, length in zip(masks_by_length, allocate_lengths(utilities, budget))]

    def compress(
        self,
        lecture: int,
        sentences: Sequence[int],
        keep: float | None,
        preset: str = "default",
        keeping_model: Tables | None = None,
    ) -> list[Line]:
        """Shorten sentences of a lecture to the share `keep` of their words.

        If `keep` is None ("auto"), their mean significance sets it. `keeping_model` replaces the shipped model.
        """
        tokens = self.tokens
        offset = int(tokens.lecture_offsets[lecture])
        kept_ids: dict[int, list[int]] = {i: [] for i in sentences}
        commas: set[int] = set()
        if keep != 1 and (scored_spans := self.prepare(lecture, sentences)):
            if keep is None:
                mean_significance = np.concatenate([scored.significance for scored in scored_spans]).mean()
                keep = float(np.interp(mean_significance / FULL_SIGNIFICANCE, (0, 1), AUTO_KEEP_RANGE))
            budget = keep * sum(
                tokens.token_words[tokens.offsets[offset + i] : tokens.offsets[offset + i + 1]].sum() for i in sentences
            )
            weights = PRESET_WEIGHTS[preset]
            if weights.keeping:
                keep_probs = self._predict_keep_probs(scored_spans, keeping_model or shipped("keeping"))
            else:
                keep_probs = [np.zeros(len(scored.span.words)) for scored in scored_spans]
            masks = self._choose_words(scored_spans, keep_probs, keep, budget, weights)
            for scored, kept in zip(scored_spans, masks):
                kept_ids[scored.sentence] += scored.span.token_ids[kept].tolist()
                positions = comma_positions(scored.span, scored.guards.heads, np.flatnonzero(kept))
                commas.update(scored.span.token_ids[positions].tolist())
        return [render(tokens, offset + i, i, np.array(kept_ids[i], int), commas) for i in sentences]


def _fluent_gaps(scored: ScoredSpan, allowed: np.ndarray, keep_probs: np.ndarray) -> np.ndarray:
    """The gaps that the parse or fair evidence allows and that read well, and those with strong evidence."""
    span = scored.span
    if not scored.suits_adapter:
        return span.language.readable_gaps(span, allowed)
    fair, strong = (likely_gaps(span, scored.guards, keep_probs, x) for x in (FAIR_EVIDENCE, STRONG_EVIDENCE))
    return span.language.readable_gaps(span, allowed | fair) | strong


def _chapters_as_articles(transcripts: Sequence[Transcript], ranking: CourseRanking) -> list[Article]:
    return [
        Article(chapter.title, " ".join(transcript.sentences[i].text for i in sentences))
        for transcript, lecture in zip(transcripts, ranking.lectures)
        for chapter, sentences in lecture.spans(len(transcript.sentences))
    ]
