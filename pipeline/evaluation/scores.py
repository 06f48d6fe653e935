"""Scoring notes against references. Sentences are compared through aligned words, since their boundaries move."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from asr.transcript import InputError, Json, Transcript, UsageError
from pipeline.evaluation import metrics
from pipeline.evaluation.references import Reference, find_reference
from pipeline.exports.document import Notes
from pipeline.lookup import stored_transcripts
from summarize.index import Index, plain_units, stem

ROUGES = ("1", "2", "3", "L")
TOP_TERMS = 10
MISMATCH = 0.9  # an error rate that says the reference is of another recording
QUERIES = 20


class Comparison:
    """A transcript beside the reference's."""

    def __init__(self, transcript: Transcript, reference: Reference) -> None:
        self.transcript, self.reference = transcript, reference
        self.sentences, self.true_sentences = (
            [plain_units(s.text) for s in transcript.sentences],
            reference.sentence_words,
        )
        self.words, self.true_words = (
            [word for words in own for word in words] for own in (self.sentences, self.true_sentences)
        )
        self._starts = np.cumsum([0, *map(len, self.sentences)])
        self._true_sentence = np.repeat(np.arange(len(self.true_sentences)), list(map(len, self.true_sentences)))

    @cached_property
    def aligned(self) -> tuple[np.ndarray, np.ndarray]:
        return metrics.alignment(self.true_words, self.words)

    @cached_property
    def errors(self) -> dict[str, metrics.Errors]:
        return metrics.error_rates(self.true_words, self.words, self.reference.key_terms)

    @cached_property
    def error_rate(self) -> float:
        return len(metrics.edits(self.true_words, self.words)) / max(1, len(self.true_words))

    def _places(self, chosen: Sequence[int]) -> np.ndarray:
        """The reference's words that these sentences span, misheard and missed ones too."""
        spans = [self.aligned[0][self._starts[i] : self._starts[i + 1]] for i in chosen]
        return np.unique(np.concatenate([np.zeros(0, int), *(np.arange(s[0], s[-1] + 1) for s in spans if len(s))]))

    def true_text(self, chosen: Sequence[int]) -> list[str]:
        return [self.true_words[i] for i in self._places(chosen)]

    def hit(
        self, chosen: Sequence[int], picks: Sequence[Sequence[int]], judged: Sequence[int] | None
    ) -> tuple[int, int]:
        owners = self._true_sentence[self._places(chosen)]
        owners = owners if judged is None else owners[np.isin(owners, judged)]
        return sum(int(np.isin(owners, own).sum()) for own in picks), len(owners) * len(picks)

    def true_sentence(self, sentence: int) -> int:
        return int(self._true_sentence[self.aligned[0][min(self._starts[sentence], len(self.words) - 1)]])

    def confidences(self) -> tuple[np.ndarray, np.ndarray]:
        """Each recognized word's confidence, and whether it is right."""
        pairs = []
        for sentence, units, at in zip(self.transcript.sentences, self.sentences, self._starts):
            sizes = [len(plain_units(word.text)) for word in sentence.words]
            for word, size, end in (
                zip(sentence.words, sizes, at + np.cumsum(sizes)) if sum(sizes) == len(units) else ()
            ):
                if word.confidence is not None and size:
                    pairs.append((word.confidence, self.aligned[1][end - size : end].all()))
        table = np.array(pairs, float).reshape(-1, 2)
        return table[:, 0], table[:, 1] > 0


def rouge_figures(
    references: Sequence[Sequence[str]], summary: Sequence[str], prefix: str = "rouge"
) -> dict[str, float]:
    return {
        f"{prefix}{kind}_{name}": value
        for kind in ROUGES
        for name, value in metrics.rouge(references, summary, kind)._asdict().items()
    }


def _summary_figures(notes: Notes, comparison: Comparison) -> dict[str, float]:
    assert notes.ranking
    reference, figures = comparison.reference, dict[str, float]()
    if summaries := reference.summaries:
        figures |= rouge_figures(summaries, [word for line in notes.summary for word in plain_units(line.text)])
    if reference.key_terms:
        found = [term.term for term in notes.ranking.key_terms[: max(TOP_TERMS, len(reference.key_terms))]]
        figures |= {
            f"key_terms_{name}": value
            for name, value in metrics.term_overlap(reference.key_terms, found)._asdict().items()
        }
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


def retrieval_figures(lectures: Sequence[tuple[Notes, Reference]]) -> dict[str, float]:
    """Search chapters by their full text and by their summaries (Hsieh et al., section 3.1).

    The queries are the references' key terms, or else the notes'. A chapter is relevant if it truly says the term.
    """
    full, short, true, terms = [], [], [], defaultdict[str, int](int)
    for notes, reference in lectures:
        comparison = Comparison(notes.transcript, reference)
        for _, sentences in notes.chapters:
            full.append(" ".join(notes.transcript.sentences[i].text for i in sentences))
            short.append(" ".join(line.text for line in notes.summary if line.sentence in sentences))
            said = comparison.true_text(sentences) if comparison.true_words else plain_units(full[-1])
            true.append(f" {' '.join(map(stem, said))} ")
        for rank, term in enumerate(
            reference.key_terms or [t.term for t in (notes.ranking.key_terms if notes.ranking else ())]
        ):
            terms[term] += max(1, TOP_TERMS - rank)
    if not terms or len(full) < 2:
        return {}
    figures, queries = dict[str, float](), sorted(terms, key=lambda term: -terms[term])[:QUERIES]
    for name, index in (("transcript", Index.of(full)), ("summary", Index.of(short))):
        rankings = []
        for query, scores in ((query, index.search(query)) for query in queries):
            wanted = f" {' '.join(map(stem, plain_units(query)))} "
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


def evaluate(folder: Path, references: Path) -> Json:
    lectures, missing = {}, []
    for source, path in stored_transcripts(folder):
        if (reference := find_reference(references, source)) is None:
            missing.append(source)
            continue
        try:
            lectures[source] = Notes.read(path), reference
        except InputError as error:
            raise UsageError(f"{path}: {error}") from None
    if not lectures:
        raise UsageError(
            f"{references} has no reference for {missing[0]} or any other lecture"
            if missing
            else f"{folder}: no notes there"
        )
    comparisons = {source: Comparison(notes.transcript, reference) for source, (notes, reference) in lectures.items()}
    heard = {source: comparison for source, comparison in comparisons.items() if comparison.true_words}
    summaries = {
        source: _summary_figures(notes, comparisons[source]) for source, (notes, _) in lectures.items() if notes.ranking
    }
    names = dict.fromkeys(name for figures in summaries.values() for name in figures)
    means = {
        name: float(np.mean([figures[name] for figures in summaries.values() if name in figures])) for name in names
    }
    return {
        "overall": _transcript_figures(list(heard.values())) | means | retrieval_figures(list(lectures.values())),
        "lectures": {s: _transcript_figures([heard[s]] if s in heard else []) | summaries.get(s, {}) for s in lectures},
        "without_reference": missing,
    }
