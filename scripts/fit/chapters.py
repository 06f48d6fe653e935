"""Fit summarize/data/chapters.npz, the probability that a chapter starts at a block of sentences."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.transcript import Json
from pipeline.evaluation.metrics import boundary_f1, pk
from scripts.data import labelled, lectures
from scripts.fit.sequence import Example, train_sequence_model
from summarize.chapters.boundaries import choose_starts
from summarize.chapters.evidence import BoundaryEvidence, boundary_evidence
from summarize.models.pretrained import MULTILINGUAL_ENCODER
from summarize.models.sequence import SequenceModel
from summarize.models.tables import Tables
from summarize.tokens import TokenTable

SET_WEIGHTS = {"yale-train": 10.0, "zh-courses": 2.0, "ntu-ml": 0.3, "ami": 0.5, "icsi": 0.15, "vcsum": 0.15}
TARGET_SPREAD_WORDS = 40  # a block this near to a boundary gets a part of its target, since editors' places vary
TRAINING_STEPS, ENSEMBLE_SIZE = 700, 4


class SegmentedDocument(NamedTuple):
    set_name: str
    fold: int
    starts: list[int]  # the first sentences of all chapters but the first
    sentence_words: np.ndarray
    evidence: BoundaryEvidence
    is_variant: bool  # a copy, for training only


def _reference_starts(document: Json) -> list[int]:
    """People's boundaries, or else the model-labelled ones."""
    return document.get("boundaries") or [heading["first"] for heading in document["labels"]["headings"][1:]]


def segmented_documents(folder: Path, name: str) -> Iterator[SegmentedDocument]:
    """A set's documents. Some English lectures also come without times and with the multilingual encoder."""
    documents = [d for d in lectures.read_any_set(folder, name) if d.get("boundaries") or "labels" in d]
    vectors = lectures.VectorCache(folder)
    tokens = TokenTable(labelled.transcripts(documents))
    for number, (document, fold) in enumerate(zip(documents, labelled.folds(documents))):
        words = tokens.sentence_words[slice(*tokens.lecture_offsets[number : number + 2])]
        evidence = boundary_evidence(tokens, number, vectors.of(document))
        yield SegmentedDocument(name, fold, _reference_starts(document), words, evidence, is_variant=False)
        if lectures.has_multilingual_copy(document):
            evidence = boundary_evidence(tokens, number, vectors.of(document, MULTILINGUAL_ENCODER))
            for feature in ("pause", "has_times"):
                evidence.rows.features[feature] *= 0
            yield SegmentedDocument(name, fold, _reference_starts(document), words, evidence, is_variant=True)


def _example(document: SegmentedDocument, weight: float) -> Example:
    words_before = np.cumsum(document.sentence_words) - document.sentence_words
    position = words_before[document.evidence.sentence]
    targets = np.zeros(len(position))
    for start in document.starts:
        distance = np.abs(position - words_before[start])
        nearness = np.exp(-(distance - distance.min()) / TARGET_SPREAD_WORDS * 2)
        targets += nearness / nearness.sum()
    targets[0] = np.nan
    return Example(document.evidence.rows, targets.clip(max=1)[:, None], weight=weight)


def fit(documents: list[SegmentedDocument], members: int) -> Tables:
    sizes = {name: sum(d.set_name == name for d in documents) for name in SET_WEIGHTS}
    examples = [_example(d, SET_WEIGHTS[d.set_name] / sizes[d.set_name]) for d in documents]
    return train_sequence_model(examples, TRAINING_STEPS, members)


def scores(document: SegmentedDocument, model: SequenceModel) -> tuple[float, float, float]:
    """Boundary F1, Pk, and the number of chapters for each of the reference's."""
    found = choose_starts(document.evidence, model.predict(document.evidence.rows)[0][:, 0])[1:].tolist()
    f1 = boundary_f1(document.starts, found, document.sentence_words.tolist())
    return f1, pk(document.starts, found, len(document.sentence_words)), (len(found) + 1) / (len(document.starts) + 1)


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    documents = [document for name in SET_WEIGHTS for document in segmented_documents(args.data, name)]
    if not args.validate:
        return labelled.ship("chapters", fit(documents, ENSEMBLE_SIZE))
    results = defaultdict(list)
    training, held_out = labelled.split(documents)
    model = SequenceModel(fit(training, members=1))
    for document in (d for d in held_out if not d.is_variant):
        results[document.set_name].append(scores(document, model))
    for name, rows in results.items():
        print("{}: boundary F1 {:.1f}, Pk {:.1f}, chapters {:.0f}".format(name, *100 * np.mean(rows, 0)))


if __name__ == "__main__":
    main()
