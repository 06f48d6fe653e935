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
from summarize.retrieval.index import Index
from summarize.retrieval.matching import plain_units, stem, stems

SCORED_TERM_COUNT = 10  # how many of a lecture's best key terms are scored
MAX_RETRIEVAL_QUERIES = 20


def _overlap_scores(prefix: str, overlap: metrics.Overlap) -> dict[str, float]:
    """An overlap's scores under the names `prefix`_precision, `prefix`_recall and `prefix`_f."""
    return {f"{prefix}_{name}": value for name, value in overlap._asdict().items()}


def _summary_scores(notes: Notes, comparison: Comparison) -> dict[str, float]:
    """Score one lecture's summary, key terms and chapters, as far as its reference has labels for them."""
    assert notes.ranking
    reference = comparison.reference
    scores: dict[str, float] = {}
    if summaries := reference.summaries:
        summary_words = [word for line in notes.summary for word in plain_units(line.text)]
        for kind, overlap in metrics.Rouge(summaries).of(summary_words).items():
            scores |= _overlap_scores(f"rouge{kind}", overlap)
    if reference.key_terms:
        top_terms = [term.term for term in notes.ranking.key_terms[: max(SCORED_TERM_COUNT, len(reference.key_terms))]]
        scores |= _overlap_scores("key_terms", metrics.term_overlap(reference.key_terms, top_terms))
    if not comparison.words or not comparison.reference_words:  # the other scores need a word alignment
        return scores
    chosen = [line.sentence for line in notes.summary]
    picked_words, judged_words = comparison.hit(chosen, reference.extractive, reference.judged)
    if judged_words:
        scores["hit"] = picked_words / judged_words
    if reference.boundaries:
        starts = [comparison.reference_sentence_of(chapter.first_sentence) for chapter in notes.ranking.chapters]
        scores["chapters_pk"] = metrics.pk(reference.boundaries, starts, len(comparison.reference_sentences))
    accuracies = [
        metrics.word_accuracy(plain_units(compression), plain_units(line.text))
        for line in notes.summary
        for compression in reference.compressions.get(comparison.reference_sentence_of(line.sentence), ())
    ]
    if accuracies:
        scores["word_accuracy"] = float(np.mean(accuracies))
    return scores


def _retrieval_scores(lectures: Sequence[tuple[Notes, Comparison]]) -> dict[str, float]:
    """Score the retrieval of chapters by their full text and by their summaries (Hsieh et al. 2004, section 3.1).

    The queries are the references' key terms, or else the notes'. A chapter is relevant if its reference text contains
    the term; without a reference transcript, the chapter's own text is used.
    """
    chapter_texts, chapter_summaries = [], []
    reference_stems = []  # each chapter's as one string, with a space at each end so that only whole words match
    term_weights = defaultdict[str, int](int)
    for notes, comparison in lectures:
        for _, sentences in notes.chapters:
            text = " ".join(notes.transcript.sentences[i].text for i in sentences)
            chapter_texts.append(text)
            chapter_summaries.append(" ".join(line.text for line in notes.summary if line.sentence in sentences))
            reference_words = (
                comparison.reference_words_of(sentences) if comparison.reference_words else plain_units(text)
            )
            reference_stems.append(f" {' '.join(map(stem, reference_words))} ")
        extracted_terms = [term.term for term in notes.ranking.key_terms] if notes.ranking else []
        for rank, term in enumerate(comparison.reference.key_terms or extracted_terms):
            term_weights[term] += max(1, SCORED_TERM_COUNT - rank)
    if not term_weights or len(chapter_texts) < 2:
        return {}
    scores: dict[str, float] = {}
    queries = sorted(term_weights, key=lambda term: -term_weights[term])[:MAX_RETRIEVAL_QUERIES]
    for name, index in (("transcript", Index.of(chapter_texts)), ("summary", Index.of(chapter_summaries))):
        rankings = []
        for query in queries:
            match_scores = index.search(query)
            retrieved = [i for i in np.argsort(-match_scores, kind="stable") if match_scores[i] > 0]
            query_stems = f" {' '.join(stems(query))} "
            rankings.append([query_stems in reference_stems[i] for i in retrieved])
        scores[f"{name}_map"], scores[f"{name}_rap"] = metrics.retrieval_precision(rankings)
    return scores


def _transcript_scores(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """Error rates and the quality of the confidences, pooled over the words of all these lectures.

    The word error rate is given only if the references have no Han characters, and then equals the mixed error rate.
    """
    if not comparisons:
        return {}
    totals = {
        name: metrics.ErrorCount(
            wrong=sum(comparison.errors[name].wrong for comparison in comparisons),
            total=sum(comparison.errors[name].total for comparison in comparisons),
        )
        for name in comparisons[0].errors
    }
    scores = {f"{name}_error_rate": errors.rate for name, errors in totals.items()}
    scores["word_error_rate"] = None if totals["mandarin"].total else scores["mixed_error_rate"]
    confidence, correct = map(np.concatenate, zip(*(comparison.confidences() for comparison in comparisons)))
    if len(correct):
        scores |= {
            "confidence_auc": metrics.auc(confidence, correct),
            "calibration_error": metrics.calibration_error(confidence, correct),
        }
    return {name: value for name, value in scores.items() if value is not None}


def evaluate_notes(notes_folder: Path, reference_folder: Path) -> Json:
    """Score each lecture that has a reference, and all of them together. `pipeline.evaluate` describes the result."""
    lectures: dict[str, tuple[Notes, Comparison]] = {}
    without_reference = []
    for source, path in stored_transcripts(notes_folder):
        if (reference := find_reference(reference_folder, source)) is None:
            without_reference.append(source)
            continue
        try:
            notes = Notes.read(path)
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
        lectures[source] = notes, Comparison(notes.transcript, reference)
    if not lectures:
        raise UsageError(
            f"{reference_folder} has no reference for {without_reference[0]} or any other lecture"
            if without_reference
            else f"{notes_folder}: no notes there"
        )
    with_reference_text = {
        source: comparison for source, (_, comparison) in lectures.items() if comparison.reference_words
    }
    summary_scores = {
        source: _summary_scores(notes, comparison) for source, (notes, comparison) in lectures.items() if notes.ranking
    }
    names = dict.fromkeys(name for scores in summary_scores.values() for name in scores)
    summary_means = {
        name: float(np.mean([scores[name] for scores in summary_scores.values() if name in scores])) for name in names
    }
    transcript_scores = {source: _transcript_scores([comparison]) for source, comparison in with_reference_text.items()}
    pooled_scores = _transcript_scores(list(with_reference_text.values()))
    return {
        "overall": pooled_scores | summary_means | _retrieval_scores(list(lectures.values())),
        "lectures": {source: transcript_scores.get(source, {}) | summary_scores.get(source, {}) for source in lectures},
        "without_reference": without_reference,
    }
