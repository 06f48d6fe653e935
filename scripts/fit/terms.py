"""Fit summarize/data/terms.npz, the chance that a candidate is a key term.

Abstracts bring their indexers' and authors' terms. The terms of lectures are model-labelled: lecture_terms.json has
them by the start of a document's id.
Each set is read as one large course and as small ones, so that the model suits both.
"""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from asr.transcript import Json
from pipeline.evaluation.metrics import Overlap
from scripts.data import labelled
from summarize.analysis import Analysis
from summarize.models.features import join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables
from summarize.terms.scoring import PRIORS, listed, term_code

SETS = {"inspec": 2.0, "csl": 2.0, "iir-concepts": 0.5, "vtssum": 4.0, "spliced-ntu-ml": 1.5}
LECTURE_TERMS = json.loads(Path(__file__).with_name("lecture_terms.json").read_bytes())


def codes(document: Json) -> set[int]:
    return {*map(term_code, document.get("keyterms", ())), *map(term_code, LECTURE_TERMS.get(document["id"][:6], ()))}


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    courses = []
    for name, share in SETS.items():
        documents = list(filter(codes, labelled.read_set(args.data, name)))
        folds, picks = labelled.folds(documents), np.arange(len(documents))
        small = [part for part in np.split(picks, np.cumsum([1, 1, 1, 2, 3, 5, 8, 12] * 2)) if len(part)][:16]
        for part in (picks, *small):
            own = [documents[i] for i in part]
            weight = 0.7 if part is picks else 0.3 * len(part) / sum(map(len, small))
            courses.append(
                (name if part is picks else "", own, folds[part], share * weight, Analysis(labelled.transcripts(own)))
            )
    features = join_features([course.term_table.features for *_, course in courses])
    features = {name: values for name, values in features.items() if name not in PRIORS}
    targets = np.concatenate(
        [listed(c.tokens, c.candidates, c.term_table, list(map(codes, own))) for _, own, *_, c in courses]
    )

    def fit(held_out: int | None) -> Tables:
        kept = [
            (folds[c.term_table.lecture] != held_out) * np.sqrt(c.term_table.count) for _, _, folds, _, c in courses
        ]
        weights = np.concatenate([own * share / max(own.sum(), 1) for own, (*_, share, _) in zip(kept, courses)])
        return train(features, targets[:, None], weights, hidden=48, steps=2500, decay=0.3)

    if not args.cross_validate:
        return labelled.ship("terms", fit(None))
    scores = defaultdict(list)
    for fold in range(labelled.FOLDS):
        model = fit(fold)
        for name, own, folds, _, course in courses:
            if name:
                lister = course.replace(term_model=model).term_lister
                for i in np.flatnonzero(folds == fold).tolist():
                    found = {term_code(term.term) for term in lister.lecture_terms(i, 10)}
                    scores[name].append(Overlap.of(len(found & codes(own[i])), len(found), len(codes(own[i]))).f)
    print({name: round(100 * float(np.mean(values)), 1) for name, values in scores.items()})


if __name__ == "__main__":
    main()
