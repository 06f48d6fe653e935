"""Fit summarize/data/terms.npz, the chance that a candidate is a key term.

Abstracts bring their indexers' and authors' terms. Lectures and meetings have none, so the phrases of their titles
stand in. Each set is read as one large course and as small ones, so that the model suits both.
"""

from collections import defaultdict

import numpy as np

from asr.transcript import Json
from pipeline.evaluation.metrics import term_overlap
from scripts import labelled
from summarize.analysis import Analysis
from summarize.glossary import Glossary
from summarize.keyterms import PRIORS, listed
from summarize.network import join_cues, join_features, train
from summarize.tables import Tables

SETS = {"inspec": 2.0, "csl": 2.0, "iir-concepts": 0.5, "vtssum": 3.0, "vcsum": 1.0}


def labels(course: Analysis, documents: list[Json]) -> np.ndarray:
    if "keyterms" in documents[0]:
        return listed(course.text, course.candidates, course.term_table, [d["keyterms"] for d in documents])
    titles = [[d.get("title", ""), *(topic["title"] for topic in d.get("topics", []))] for d in documents]
    return listed(course.text, course.candidates, course.term_table, titles, parts=True)


def main() -> None:
    args = labelled.arguments(__doc__)
    courses = []
    for name, share in SETS.items():
        documents = labelled.read_set(args.data, name)
        folds, picks = labelled.folds(documents), np.arange(len(documents))
        small = [part for part in np.split(picks, np.cumsum([1, 1, 1, 2, 3, 5, 8, 12] * 2)) if len(part)][:16]
        for part in (picks, *small):
            own = [documents[i] for i in part]
            weight = 0.7 if part is picks else 0.3 * len(part) / sum(map(len, small))
            courses.append((name if part is picks else "", own, folds[part], share * weight, Analysis(labelled.transcripts(own))))
    features = join_features([course.term_table.features for *_, course in courses])
    features = {name: values for name, values in features.items() if name not in PRIORS}
    targets = np.concatenate([labels(course, own) for _, own, *_, course in courses])

    def fit(held_out: int | None) -> Tables:
        kept = [(folds[c.term_table.lecture] != held_out) * np.exp(c.term_table.features["tf"] / 2) for _, _, folds, _, c in courses]
        weights = np.concatenate([own * share / max(own.sum(), 1) for own, (*_, share, _) in zip(kept, courses)])
        return train(features, targets[:, None], weights, hidden=48, steps=3000)

    if not args.cross_validate:
        return labelled.ship("terms", fit(None))
    scores = defaultdict(list)
    for fold in range(labelled.FOLDS):
        model = fit(fold)
        for name, own, folds, _, course in courses:
            if name and "keyterms" in own[0]:
                course.use("terms", model)
                glossary = Glossary(course)
                for i in np.flatnonzero(folds == fold):
                    scores[name].append(term_overlap(own[i]["keyterms"], [t.term for t in glossary.lecture_terms(i)[:10]]).f)
    print({name: round(100 * float(np.mean(values)), 1) for name, values in scores.items()})


if __name__ == "__main__":
    main()
