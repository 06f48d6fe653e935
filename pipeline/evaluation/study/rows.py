"""One condition of a study, measured: a row for each document, method and ratio."""

from collections.abc import Iterator, Sequence

import numpy as np

from asr.transcript import Json, Transcript
from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import Reference
from pipeline.evaluation.scores import TOP_TERMS
from pipeline.evaluation.study.design import Design
from summarize.analysis import Analysis
from summarize.course import has_words
from summarize.notes import Length, Method
from summarize.ranking.methods import score_sentences, summary_orders
from summarize.tokens import RECOGNIZED_COLUMNS

Ranked = tuple[str, str, list[list[int]], list[list[str]]]  # method, label, and by document its order and its terms


def _rankings(transcripts: Sequence[Transcript], methods: Sequence[str], device: str | None) -> Iterator[Ranked]:
    """By each method, then by the default without each of the two things that only speech gives."""
    if not has_words(transcripts):
        for method in methods:
            yield method, method, [[] for _ in transcripts], [[] for _ in transcripts]
        return
    whole = Analysis(transcripts, Method(device=device))
    for field in (None, "confidence", "prosody") if "default" in methods else (None,):
        if field and np.isnan(whole.tokens.recognized[:, RECOGNIZED_COLUMNS[field]]).all():
            continue
        analysis = whole.replace(tokens=whole.tokens.without(field)) if field else whole
        lister = analysis.term_lister
        terms = [[term.term for term in lister.lecture_terms(i, TOP_TERMS)] for i in range(len(transcripts))]
        for method in ["default"] if field else methods:
            orders = summary_orders(analysis, score_sentences(analysis, method)[1])
            yield method, f"{method} without {field}" if field else method, orders, terms


def _figures(comparison: Comparison, people: metrics.Rouge | None, own: Json, clean: Json) -> Json:
    """How a summary and its terms score: against people's, or else against those of the clean transcript."""
    reference, chosen = comparison.reference, own["chosen"]
    picks, judged = (reference.extractive, reference.judged) if reference.extractive else ([clean["chosen"]], None)
    good, total = comparison.hit(chosen, picks, judged)
    rouge = people or metrics.Rouge([[word for i in clean["chosen"] for word in comparison.true_sentences[i]]])
    as_read = rouge.of([word for i in chosen for word in comparison.sentences[i]])
    return {
        "error_rate": comparison.error_rate,
        "hit": good / total if total else None,
        "judged_words": total,
        **{f"rouge{kind}": overlap.f for kind, overlap in as_read.items()},
        "rouge2_true_words": rouge.of(comparison.true_text(chosen), "2")["2"].f,
        "terms_kept": metrics.term_overlap(clean["terms"], own["terms"]).recall,
        "terms_f": metrics.term_overlap(reference.key_terms, own["terms"]).f if reference.key_terms else None,
        "hit_against": "people" if reference.extractive else "clean summary",
        "rouge_against": "people" if people else "clean summary",
    }


def condition_rows(
    transcripts: Sequence[Transcript],
    references: Sequence[Reference],
    design: Design,
    device: str | None,
    clean_rows: Sequence[Json],
) -> Iterator[Json]:
    """`clean_rows` are the clean condition's; there are none if this is that condition."""
    clean = {(row["document"], row["method"], row["ratio"]): row for row in clean_rows}
    comparisons = list(map(Comparison, transcripts, references))
    people = [metrics.Rouge(summaries) if (summaries := reference.summaries) else None for reference in references]
    for method, label, orders, terms in _rankings(transcripts, design.methods, device):
        for number, (comparison, order) in enumerate(zip(comparisons, orders)):
            sizes = list(map(len, comparison.sentences))
            for ratio in design.ratios:
                chosen = sorted(Length(ratio).cut(comparison.transcript.sentences, order, sizes))
                row = {"document": number, "method": label, "ratio": ratio, "chosen": chosen, "terms": terms[number]}
                yield row | _figures(comparison, people[number], row, clean[number, method, ratio] if clean else row)
