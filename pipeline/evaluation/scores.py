"""Scoring notes against references."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asr.errors import InputError, UsageError
from asr.transcript import Json
from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import find_reference
from pipeline.exports.document import Notes
from pipeline.library.listing import stored_transcripts
from pipeline.runtime.memory import gc_paused
from summarize.retrieval.index import Index
from summarize.retrieval.matching import plain_units, stem, stems

TOP_TERMS = 10
QUERIES = 20


def _named(prefix: str, overlap: metrics.Overlap) -> dict[str, float]:
    return {f"{prefix}_{name}": value for name, value in overlap._asdict().items()}


def _summary_figures(notes: Notes, comparison: Comparison) -> dict[str, float]:
    assert notes.ranking
    reference, figures = comparison.reference, dict[str, float]()
    if summaries := reference.summaries:
        said = [word for line in notes.summary for word in plain_units(line.text)]
        for kind, overlap in metrics.Rouge(summaries).of(said).items():
            figures |= _named(f"rouge{kind}", overlap)
    if reference.key_terms:
        found = [term.term for term in notes.ranking.key_terms[: max(TOP_TERMS, len(reference.key_terms))]]
        figures |= _named("key_terms", metrics.term_overlap(reference.key_terms, found))
    if not comparison.words or not comparison.true_words:
        return figures
    good, judged = comparison.hit([line.sentence for line in notes.summary], reference.extractive, reference.judged)
    figures |= {"hit": good / judged} if judged else {}
    if reference.boundaries:
        starts = [comparison.true_sentence(chapter.first_sentence) for chapter in notes.ranking.chapters]
        figures["chapters_pk"] = metrics.pk(reference.boundaries, starts, len(comparison.true_sentences))
    wanted = [
        (line, text)
        for line in notes.summary
        for text in reference.compressions.get(comparison.true_sentence(line.sentence), ())
    ]
    if wanted:
        figures["word_accuracy"] = float(
            np.mean([metrics.word_accuracy(plain_units(text), plain_units(line.text)) for line, text in wanted])
        )
    return figures


def _retrieval_figures(lectures: Sequence[tuple[Notes, Comparison]]) -> dict[str, float]:
    """Search chapters by their full text and by their summaries (Hsieh et al., section 3.1).

    The queries are the references' key terms, or else the notes'. A chapter is relevant if it truly says the term.
    """
    full, short, true, terms = [], [], [], defaultdict[str, int](int)
    for notes, comparison in lectures:
        for _, sentences in notes.chapters:
            full.append(" ".join(notes.transcript.sentences[i].text for i in sentences))
            short.append(" ".join(line.text for line in notes.summary if line.sentence in sentences))
            said = comparison.true_text(sentences) if comparison.true_words else plain_units(full[-1])
            true.append(f" {' '.join(map(stem, said))} ")
        own = [term.term for term in notes.ranking.key_terms] if notes.ranking else []
        for rank, term in enumerate(comparison.reference.key_terms or own):
            terms[term] += max(1, TOP_TERMS - rank)
    if not terms or len(full) < 2:
        return {}
    figures = dict[str, float]()
    queries = sorted(terms, key=lambda term: -terms[term])[:QUERIES]
    for name, index in (("transcript", Index.of(full)), ("summary", Index.of(short))):
        rankings = []
        for query, scores in ((query, index.search(query)) for query in queries):
            wanted = f" {' '.join(stems(query))} "
            rankings.append([wanted in true[i] for i in np.argsort(-scores, kind="stable") if scores[i] > 0])
        figures |= dict(zip((f"{name}_map", f"{name}_rap"), metrics.retrieval_precision(rankings)))
    return figures


def _transcript_figures(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """Pooled over words. The word error rate is the mixed one; for text without Han characters they are the same."""
    if not comparisons:
        return {}
    totals = {
        name: metrics.Errors(*map(sum, zip(*(c.errors[name] for c in comparisons)))) for name in comparisons[0].errors
    }
    figures = {f"{name}_error_rate": total.rate for name, total in totals.items()}
    figures["word_error_rate"] = None if totals["mandarin"].total else figures["mixed_error_rate"]
    confidence, right = map(np.concatenate, zip(*(comparison.confidences() for comparison in comparisons)))
    if len(right):
        figures |= {
            "confidence_auc": metrics.auc(confidence, right),
            "calibration_error": metrics.calibration_error(confidence, right),
        }
    return {name: value for name, value in figures.items() if value is not None}


@gc_paused()
def evaluate_notes(folder: Path, references: Path) -> Json:
    lectures, missing = {}, []
    for source, path in stored_transcripts(folder):
        if (reference := find_reference(references, source)) is None:
            missing.append(source)
            continue
        try:
            notes = Notes.read(path)
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
        lectures[source] = notes, Comparison(notes.transcript, reference)
    if not lectures:
        raise UsageError(
            f"{references} has no reference for {missing[0]} or any other lecture"
            if missing
            else f"{folder}: no notes there"
        )
    heard = {source: comparison for source, (_, comparison) in lectures.items() if comparison.true_words}
    summaries = {source: _summary_figures(*pair) for source, pair in lectures.items() if pair[0].ranking}
    names = dict.fromkeys(name for figures in summaries.values() for name in figures)
    means = {
        name: float(np.mean([figures[name] for figures in summaries.values() if name in figures])) for name in names
    }
    return {
        "overall": _transcript_figures(list(heard.values())) | means | _retrieval_figures(list(lectures.values())),
        "lectures": {s: _transcript_figures([heard[s]] if s in heard else []) | summaries.get(s, {}) for s in lectures},
        "without_reference": missing,
    }
