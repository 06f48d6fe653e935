"""Scoring one condition of a study: a row for each document, method and ratio."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from asr.transcript import Json, Transcript
from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import Reference
from pipeline.evaluation.scores import SCORED_TERM_COUNT
from pipeline.evaluation.study.design import Design
from summarize.analysis import Analysis
from summarize.course import has_words
from summarize.options import Length, RankingOptions
from summarize.ranking.methods import rank_lectures
from summarize.tokens import RECOGNIZED_COLUMNS


class MethodRanking(NamedTuple):
    """One method's ranking of the sentences and key terms of every document."""

    method: str
    label: str  # in the report: the method, or an ablation of it such as "default without prosody"
    orders: list[list[range]]  # for each document, its passages in the order in which a summary takes them
    terms: list[list[str]]  # for each document, its best key terms


def _method_rankings(
    transcripts: Sequence[Transcript], methods: Sequence[str], device: str | None
) -> Iterator[MethodRanking]:
    """Rank by each method, then by the default without confidence and without prosody, if the words have them."""
    if not has_words(transcripts):
        for method in methods:
            yield MethodRanking(method, method, [[] for _ in transcripts], [[] for _ in transcripts])
        return
    full = Analysis(transcripts, RankingOptions(device=device))
    ablations = (None, "confidence", "prosody") if "default" in methods else (None,)
    for ablated in ablations:
        if ablated and np.isnan(full.tokens.recognized[:, RECOGNIZED_COLUMNS[ablated]]).all():
            continue
        analysis = full.replace(tokens=full.tokens.without(ablated)) if ablated else full
        lister = analysis.term_lister
        terms = [[term.term for term in lister.lecture_terms(i, SCORED_TERM_COUNT)] for i in range(len(transcripts))]
        for method in ["default"] if ablated else methods:
            label = f"{method} without {ablated}" if ablated else method
            yield MethodRanking(method, label, [lecture.passages for lecture in rank_lectures(analysis, method)], terms)


def _row_scores(comparison: Comparison, people_rouge: metrics.Rouge | None, row: Json, clean_row: Json) -> Json:
    """Score a row's summary and terms against people's labels, or else against those of the clean transcript's row."""
    reference = comparison.reference
    chosen, clean_chosen = row["chosen"], clean_row["chosen"]
    picks, judged = (reference.extractive, reference.judged) if reference.extractive else ([clean_chosen], None)
    picked_words, judged_words = comparison.hit(chosen, picks, judged)
    rouge = people_rouge or metrics.Rouge([[word for i in clean_chosen for word in comparison.reference_sentences[i]]])
    hypothesis_rouge = rouge.of([word for i in chosen for word in comparison.sentences[i]])
    return {
        "error_rate": comparison.error_rate,
        "hit": picked_words / judged_words if judged_words else None,
        "judged_words": judged_words,
        **{f"rouge{kind}": overlap.f for kind, overlap in hypothesis_rouge.items()},
        "rouge2_true_words": rouge.of(comparison.reference_words_of(chosen), ["2"])["2"].f,
        "terms_kept": metrics.term_overlap(clean_row["terms"], row["terms"]).recall,
        "terms_f": metrics.term_overlap(reference.key_terms, row["terms"]).f if reference.key_terms else None,
        "hit_against": "people" if reference.extractive else "clean summary",
        "rouge_against": "people" if people_rouge else "clean summary",
    }


def condition_rows(
    transcripts: Sequence[Transcript],
    references: Sequence[Reference],
    design: Design,
    device: str | None,
    clean_rows: Sequence[Json],
) -> Iterator[Json]:
    """Summarize one condition's transcripts, and yield a row of scores for each method, document and ratio.

    `clean_rows` are the clean condition's rows. They are empty for that condition, which is compared with itself.
    """
    clean_by_key = {(row["document"], row["method"], row["ratio"]): row for row in clean_rows}
    comparisons = list(map(Comparison, transcripts, references))
    people_rouges = [
        metrics.Rouge(summaries) if (summaries := reference.summaries) else None for reference in references
    ]
    for ranking in _method_rankings(transcripts, design.methods, device):
        for document, (comparison, order) in enumerate(zip(comparisons, ranking.orders)):
            word_counts = list(map(len, comparison.sentences))
            for ratio in design.ratios:
                row = {
                    "document": document,
                    "method": ranking.label,
                    "ratio": ratio,
                    "chosen": sorted(Length(ratio).cut(comparison.transcript.sentences, order, word_counts)),
                    "terms": ranking.terms[document],
                }
                clean_row = clean_by_key[document, ranking.method, ratio] if clean_by_key else row
                yield row | _row_scores(comparison, people_rouges[document], row, clean_row)
