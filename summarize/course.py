"""Ranking a whole course: the fast line of the pipeline."""

from collections.abc import Sequence

from asr.text import count_words
from asr.transcript import Transcript
from summarize.analysis import Analysis
from summarize.notes import CourseRanking, FixedChapter, Method, Ranking
from summarize.ranking.methods import score_sentences, summary_orders
from summarize.terms.lists import TermLister


def has_words(transcripts: Sequence[Transcript]) -> bool:
    return any(count_words(sentence.text) for transcript in transcripts for sentence in transcript.sentences)


def rank(analysis: Analysis) -> CourseRanking:
    scores, keys = score_sentences(analysis, analysis.method.name)
    glossary, lectures = TermLister(analysis), []
    for number, order in enumerate(summary_orders(analysis, keys)):
        own = scores[slice(*analysis.tokens.lecture_offsets[number : number + 2])]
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
