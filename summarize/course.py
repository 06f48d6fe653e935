"""Ranking a whole course: the fast line of the pipeline."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from asr.text import count_words
from asr.transcript import Transcript
from summarize.analysis import Analysis
from summarize.baselines import baseline_scores
from summarize.glossary import Glossary
from summarize.importance import paper_scores, sentence_graph, walked
from summarize.index import relevance
from summarize.notes import BASELINES, PAPER_METHODS, CourseRanking, FixedChapter, Method, Ranking
from summarize.ordering import by_chapter, without_repeats
from summarize.scoring import default_scores

FOCUS_ALPHA = 0.3  # a walk from a topic stays close to it


def _focused(analysis: Analysis, scores: np.ndarray, topic: str) -> np.ndarray:
    """Start the walk, over each whole lecture, from the sentences about the topic and those around them."""
    text = analysis.text
    near = relevance([sentence.text for sentence in text.sentences], topic)
    start = np.convolve(near**2, [0.05, 0.1, 1, 0.25, 0.1])[2:-2]
    visits = walked(
        analysis, sentence_graph(analysis, np.unique(text.lecture_offsets)[:-1]), start, text.lecture, FOCUS_ALPHA
    )
    mentioned = np.bincount(text.lecture, near)[text.lecture] > 0
    return np.where(mentioned, np.sqrt(scores) * (visits + 0.02), scores)


def score_sentences(analysis: Analysis, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's score by the named method, and a key that sorts a lecture's sentences into summary order."""
    if name in BASELINES:
        scores = baseline_scores(analysis, name)
        return scores, -scores
    scores = paper_scores(analysis, name) if name in PAPER_METHODS else default_scores(analysis)
    if analysis.method.focus:
        scores = _focused(analysis, scores, analysis.method.focus)
    elif name in PAPER_METHODS:
        return scores, by_chapter(analysis, scores)
    return scores, without_repeats(analysis, scores)


def summary_orders(analysis: Analysis, keys: np.ndarray) -> list[list[int]]:
    return [np.argsort(keys[a:b], kind="stable").tolist() for a, b in pairwise(analysis.text.lecture_offsets)]


def has_words(transcripts: Sequence[Transcript]) -> bool:
    return any(count_words(sentence.text) for transcript in transcripts for sentence in transcript.sentences)


def rank(analysis: Analysis) -> CourseRanking:
    scores, keys = score_sentences(analysis, analysis.method.name)
    glossary, lectures = Glossary(analysis), []
    for number, order in enumerate(summary_orders(analysis, keys)):
        own = scores[slice(*analysis.text.lecture_offsets[number : number + 2])]
        importance = (own / (own.max(initial=0) or 1)).astype(float).round(2).tolist()
        lectures.append(Ranking(glossary.chapters(number), glossary.lecture_terms(number), order, importance))
    return CourseRanking(lectures, glossary.course_terms(), glossary.topics())


def rank_course(
    transcripts: Sequence[Transcript], method: Method | None = None, outlines: Sequence[Sequence[FixedChapter]] = ()
) -> CourseRanking:
    """Chapters, key terms and the order of sentences for each lecture. `Length.cut` then makes a summary."""
    if not has_words(transcripts):
        return CourseRanking(
            [Ranking(order=list(range(len(t.sentences))), importance=[0.0] * len(t.sentences)) for t in transcripts]
        )
    return rank(Analysis(transcripts, method, outlines))
