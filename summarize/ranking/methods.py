"""Scoring a course's sentences, and ordering them as passages, by the method that was asked for."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from summarize.analysis import Analysis
from summarize.encoder.encode import encode_query
from summarize.options import BASELINES, PAPER_METHODS
from summarize.ranking.baselines import baseline_scores
from summarize.ranking.ordering import greedy_sort_keys, proportional_by_chapter
from summarize.ranking.paper import paper_scores, sentence_graph, walk_scores
from summarize.ranking.passages import LectureSentences, sentence_scores, summary_passages
from summarize.ranking.predictions import predict_course
from summarize.ranking.scoring import meeting_scores, prior_factors
from summarize.retrieval.index import relevance

REPEAT_FACTOR, MIN_REPEAT_WORDS = 0.02, 5  # for a sentence of that length that was said before, word for word
FOCUS_COSINES = (0.3, 0.6)  # between these, a sentence's relevance by meaning rises from 0 to 1
FOCUS_ALPHA = 0.3  # the walk's α with a focus; it is low, so that the walk stays near the sentences that it starts from
_FOCUS_KERNEL = (0.05, 0.1, 1, 0.25, 0.1)  # spreads a sentence's relevance to the two before it and the two after


class RankedLecture(NamedTuple):
    scores: np.ndarray  # for each sentence
    passages: list[range]  # all its sentences, in the order in which a growing summary takes them


def _focus_factors(analysis: Analysis, topic: str) -> np.ndarray:
    """For each sentence, its visits by a walk over its lecture that starts from the sentences about `topic`.

    It is NaN in a lecture that has nothing on the topic, by its words or by its meaning.
    """
    tokens = analysis.tokens
    query = {name: encode_query(name, topic) for name in {lecture.encoder for lecture in analysis.encoded}}
    cosines = np.concatenate([lecture.vectors @ query[lecture.encoder] for lecture in analysis.encoded])
    by_words = relevance([sentence.text for sentence in tokens.sentences], topic)
    topic_relevance = np.maximum(by_words, np.interp(cosines, FOCUS_COSINES, (0, 1)))
    start = np.convolve(topic_relevance**2, _FOCUS_KERNEL)[2:-2]
    lecture_graph = sentence_graph(analysis, np.unique(tokens.lecture_offsets)[:-1])
    visits = walk_scores(analysis, lecture_graph, start, tokens.lecture, FOCUS_ALPHA)
    lecture_has_topic = np.bincount(tokens.lecture, topic_relevance)[tokens.lecture] > 0
    return np.where(lecture_has_topic, visits + 0.02, np.nan)


def _sentence_by_sentence(analysis: Analysis, scores: np.ndarray, sort_keys: np.ndarray) -> list[RankedLecture]:
    """Each lecture with one passage for each sentence."""
    return [
        RankedLecture(scores[a:b], [range(i, i + 1) for i in np.argsort(sort_keys[a:b], kind="stable").tolist()])
        for a, b in pairwise(analysis.tokens.lecture_offsets)
    ]


def ranked_greedily(analysis: Analysis, scores: np.ndarray, focus: np.ndarray | None = None) -> list[RankedLecture]:
    """Order single sentences by their scores, and any factors of a focus, avoiding repeats."""
    if focus is not None:
        scores = np.where(np.isnan(focus), scores, np.sqrt(scores) * focus)
    return _sentence_by_sentence(analysis, scores, greedy_sort_keys(analysis, scores))


def lecture_sentences(
    analysis: Analysis, lecture: int, factors: np.ndarray, focus: np.ndarray | None = None
) -> LectureSentences:
    """One lecture's part of the course's arrays. `factors` and `focus` have a value for each sentence of the course."""
    tokens = analysis.tokens
    rows = slice(*tokens.lecture_offsets[lecture : lecture + 2])
    is_question = np.array([sentence.text.rstrip().endswith(("?", "？")) for sentence in tokens.sentences[rows]], bool)
    can_end = ~is_question & ~tokens.turns.is_listener[rows]
    words = tokens.english_words[rows]
    first_said: dict[str, int] = {}
    is_repeat = np.array([first_said.setdefault(s.text, i) != i for i, s in enumerate(tokens.sentences[rows])], bool)
    return LectureSentences(
        words=words,
        vectors=analysis.encoded[lecture].vectors,
        chapter=analysis.chapter_of[rows],
        factors=factors[rows] * REPEAT_FACTOR ** (is_repeat & (words >= MIN_REPEAT_WORDS)),
        can_end=can_end,
        focus=None if focus is None or np.isnan(focus[rows]).any() else focus[rows],
    )


def _default_ranking(analysis: Analysis, focus: np.ndarray | None) -> list[RankedLecture]:
    """A lecture is ranked as passages by the lecture model, and a meeting as sentences by the meeting model."""
    tokens = analysis.tokens
    meetings = ranked_greedily(analysis, meeting_scores(analysis), focus) if tokens.turns.dialogue.any() else []
    factors = analysis.cached(prior_factors)
    ranked = []
    for lecture, predictions in enumerate(analysis.cached(predict_course)):
        if predictions is None:
            ranked.append(RankedLecture(np.zeros(0), []))
        elif tokens.turns.dialogue[tokens.lecture_offsets[lecture]]:
            ranked.append(meetings[lecture])
        else:
            sentences = lecture_sentences(analysis, lecture, factors, focus)
            scores = sentence_scores(sentences, predictions)
            ranked.append(RankedLecture(scores, summary_passages(sentences, predictions)))
    return ranked


def rank_lectures(analysis: Analysis, method: str) -> list[RankedLecture]:
    """Rank each lecture's sentences by the named method."""
    if method in BASELINES:
        scores = baseline_scores(analysis, method)
        return _sentence_by_sentence(analysis, scores, -scores)
    focus = _focus_factors(analysis, analysis.options.focus) if analysis.options.focus else None
    if method not in PAPER_METHODS:
        return _default_ranking(analysis, focus)
    scores = paper_scores(analysis, method)
    if focus is None:
        return _sentence_by_sentence(analysis, scores, proportional_by_chapter(analysis, scores))
    return ranked_greedily(analysis, scores, focus)
