"""Fit summarize/data/chapters.npz, the probability that a chapter starts at a candidate boundary."""

from collections import defaultdict

import numpy as np

from pipeline.evaluation.metrics import pk
from scripts.data import labelled
from summarize.analysis import Analysis
from summarize.chapters.boundaries import find_chapters
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables

SET_WEIGHTS = {"spliced-sicp": 1.0, "spliced-ntu-ml": 1.0, "ami": 3.0, "icsi": 2.0, "vcsum": 1.0}


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    documents = {name: [d for d in labelled.read_set(args.data, name) if d.get("boundaries")] for name in SET_WEIGHTS}
    courses = {name: Analysis(labelled.transcripts(documents[name])) for name in SET_WEIGHTS}
    targets, folds = [], []
    for name, course in courses.items():
        reference_starts = [
            offset + boundary
            for offset, document in zip(course.tokens.lecture_offsets, documents[name])
            for boundary in document["boundaries"]
        ]
        candidates = course.boundary_evidence.sentence
        # For each reference boundary, the last candidate at or before it is a positive example.
        targets.append(np.isin(np.arange(len(candidates)), candidates.searchsorted(reference_starts, "right") - 1))
        folds.append(labelled.folds(documents[name])[course.tokens.lecture[candidates]])
    features = join_features([course.boundary_evidence.features for course in courses.values()])
    cues = join_cue_words([course.boundary_evidence.cues for course in courses.values()], list(map(len, targets)))

    def fit(held_out: int | None) -> Tables:
        """Train on every fold but `held_out`."""
        weights = labelled.balance_sets([fold != held_out for fold in folds], list(SET_WEIGHTS.values()))
        return train(
            features, np.concatenate(targets)[:, None], weights, cues, hidden=24, cue_width=4, steps=2500, cue_decay=1.5
        )

    if not args.cross_validate:
        return labelled.ship("chapters", fit(None))
    pk_scores = defaultdict(list)
    for fold in range(labelled.FOLDS):
        model = fit(fold)
        for name, course in courses.items():
            predicted_starts = find_chapters(course.tokens, course.boundary_evidence, model)
            for offset, document, document_fold in zip(
                course.tokens.lecture_offsets, documents[name], labelled.folds(documents[name])
            ):
                if document_fold == fold:
                    hypothesis = (predicted_starts - offset).tolist()
                    pk_scores[name].append(pk(document["boundaries"], hypothesis, len(document["sentences"])))
    print({name: round(100 * float(np.mean(values)), 1) for name, values in pk_scores.items()})


if __name__ == "__main__":
    main()
