"""The summarizer's entry point: ranking the sentences and key terms of a whole course."""

from collections.abc import Callable, Sequence

import numpy as np

from asr.text import count_words
from asr.transcript import Transcript
from summarize.analysis import Analysis
from summarize.chapters.titles import titled_chapters
from summarize.notes import CourseRanking, FixedChapter, Ranking, Topic
from summarize.options import RankingOptions
from summarize.ranking.methods import score_sentences, summary_orders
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


def rank(analysis: Analysis) -> CourseRanking:
    """Score and order the sentences of an analysed course, and list its chapters, terms and topics."""
    scores, sort_keys = score_sentences(analysis, analysis.options.method)
    tokens, lister = analysis.tokens, analysis.term_lister
    lectures = []
    for number, order in enumerate(summary_orders(analysis, sort_keys)):
        lecture_scores = scores[slice(*tokens.lecture_offsets[number : number + 2])]
        importance = (lecture_scores / (lecture_scores.max(initial=0) or 1)).astype(float).round(2).tolist()
        chapters = titled_chapters(tokens, lister, analysis.chapter_starts, number, analysis.outlines[number])
        lectures.append(Ranking(chapters, lister.lecture_terms(number), order, importance))
    return CourseRanking(lectures, lister.course_terms(), _topics(analysis))


def rank_course(
    transcripts: Sequence[Transcript],
    options: RankingOptions | None = None,
    outlines: Sequence[Sequence[FixedChapter]] = (),
    between_stages: Callable[[], None] = lambda: None,
) -> CourseRanking:
    """Find each lecture's chapters, key terms and order of sentences. `Length.cut` then makes a summary.

    `outlines` has the chapters that the user set. `between_stages` may raise to stop the work.
    """
    if not has_words(transcripts):
        return CourseRanking(
            [Ranking(order=list(range(len(t.sentences))), importance=[0.0] * len(t.sentences)) for t in transcripts]
        )
    analysis = Analysis(transcripts, options, outlines)
    for _ in analysis.slow_stages():
        between_stages()
    return rank(analysis)
