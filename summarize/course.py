"""The summarizer's entry point: ranking the sentences and key terms of a whole course."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from asr.text import count_words
from asr.transcript import Transcript
from summarize.analysis import Analysis
from summarize.chapters.title_candidates import LectureWords, title_roles
from summarize.chapters.titles import TitleModels, chapter_titles
from summarize.definitions import find_definitions
from summarize.encoder.signals import EncodedLecture
from summarize.models.tables import shipped
from summarize.notes import Chapter, CourseRanking, FixedChapter, Ranking, Topic
from summarize.options import RankingOptions
from summarize.ranking.methods import lecture_sentences, rank_lectures
from summarize.ranking.passages import overview_sentences
from summarize.ranking.predictions import predict_course
from summarize.ranking.scoring import prior_factors
from summarize.topics.overview import main_topics


def has_words(transcripts: Sequence[Transcript]) -> bool:
    return any(count_words(sentence.text) for transcript in transcripts for sentence in transcript.sentences)


def _topics(analysis: Analysis) -> list[Topic]:
    """The course's main topics, with each term in their titles spelled as at its first use."""
    tokens, terms = analysis.tokens, analysis.terms
    if not terms.count:
        return []
    first_use = np.unique(terms.term, return_index=True)[1]

    def spell(term: int) -> str:
        token = terms.token[first_use[term]]
        return tokens.surface(token, token + terms.length[first_use[term]] - 1)

    term_weights = np.bincount(terms.term, analysis.keyness[terms.token] ** 2)
    lecture_count = len(tokens.lecture_offsets) - 1
    return main_topics(analysis.topics, tokens.lecture[analysis.chapter_starts], lecture_count, term_weights, spell)


def _chapters(analysis: Analysis, lecture: int, roles: np.ndarray) -> list[Chapter]:
    """One lecture's chapters, with their titles and key terms. Titles and times in the user's outline are kept."""
    first, end = analysis.tokens.lecture_offsets[lecture : lecture + 2].tolist()
    starts = analysis.chapter_starts[slice(*analysis.chapter_starts.searchsorted([first, end]))]
    words = LectureWords(analysis.tokens, lecture, analysis.encoded[lecture], roles)
    titles = chapter_titles(
        words, (starts - first).tolist(), TitleModels(shipped("title_words"), shipped("title_phrases"))
    )
    chapters = [
        Chapter(start - first, title, analysis.term_lister.chapter_terms(start, stop))
        for (start, stop), title in zip(pairwise([*starts.tolist(), end]), titles)
    ]
    for number, fixed in enumerate(analysis.outlines[lecture]):
        chapters[number] = replace(chapters[number], title=fixed.title or chapters[number].title, start=fixed.start)
    return chapters


def rank(analysis: Analysis) -> CourseRanking:
    """Order the passages of an analysed course, and list its chapters, terms, definitions and topics."""
    tokens = analysis.tokens
    lister = analysis.term_lister
    lister.definitions = find_definitions(analysis, shipped("definitions"))
    roles, factors = title_roles(tokens), analysis.cached(prior_factors)
    lectures = []
    for number, (scores, passages) in enumerate(rank_lectures(analysis, analysis.options.method)):
        if not (predictions := analysis.cached(predict_course)[number]):
            lectures.append(Ranking())
            continue
        texts = [sentence.text for sentence in tokens.sentences[slice(*tokens.lecture_offsets[number : number + 2])]]
        ranking = Ranking(
            chapters=_chapters(analysis, number, roles),
            key_terms=lister.lecture_terms(number),
            passages=list(map(list, passages)),
            importance=(scores / (scores.max() or 1)).astype(float).round(2).tolist(),
            overview=overview_sentences(lecture_sentences(analysis, number, factors), predictions, texts),
        )
        lectures.append(ranking)
    return CourseRanking(lectures, lister.course_terms(), _topics(analysis))


def rank_course(
    transcripts: Sequence[Transcript],
    options: RankingOptions | None = None,
    outlines: Sequence[Sequence[FixedChapter]] = (),
    encoded: Sequence[EncodedLecture] | None = None,
    between_stages: Callable[[], None] = lambda: None,
) -> CourseRanking:
    """Find each lecture's chapters, key terms and order of passages. `Length.cut` then makes a summary.

    `outlines` has the chapters that the user set. Without `encoded`, the sentences are encoded here.
    `between_stages` may raise to stop the work.
    """
    if not has_words(transcripts):
        return CourseRanking(
            [
                Ranking(passages=[[i] for i in range(len(t.sentences))], importance=[0.0] * len(t.sentences))
                for t in transcripts
            ]
        )
    analysis = Analysis(transcripts, options, outlines, encoded)
    for _ in analysis.slow_stages():
        between_stages()
    return rank(analysis)
