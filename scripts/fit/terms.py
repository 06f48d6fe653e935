"""Fit summarize/data/terms.npz, the probability that a candidate is a key term.

The terms of abstracts are those of their indexers and authors. The terms of lectures are model-labelled, and listed in
lecture_terms.json under the start of a document's id.
Each set is read both as one large course and as many small ones, so that the model suits both.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.transcript import Json
from pipeline.evaluation.metrics import Overlap
from scripts.data import labelled
from summarize.analysis import Analysis
from summarize.models.features import join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables
from summarize.terms.scoring import PRIORS, is_listed, term_code

SET_WEIGHTS = {"inspec": 2.0, "csl": 2.0, "iir-concepts": 0.5, "vtssum": 4.0, "spliced-ntu-ml": 1.5}
WHOLE_SET_SHARE, SMALL_COURSES_SHARE = 0.7, 0.3  # of a set's weight
SMALL_COURSE_SIZES = [1, 1, 1, 2, 3, 5, 8, 12] * 2  # in documents, taken from the start of each set
LECTURE_TERMS = json.loads(Path(__file__).with_name("lecture_terms.json").read_bytes())
ID_PREFIX_CHARACTERS = 6  # the length of the keys of `LECTURE_TERMS`
EVALUATED_TERM_COUNT = 10  # cross-validation scores this many of each document's best terms


class TrainingCourse(NamedTuple):
    """Documents of one set, analysed together as a course."""

    set_name: str
    is_whole_set: bool  # only these courses are scored in cross-validation
    documents: list[Json]
    folds: np.ndarray  # each document's
    weight: float  # the total weight of its rows in training
    analysis: Analysis


def reference_codes(document: Json) -> set[int]:
    """The `term_code` of each of a document's labelled key terms."""
    lecture_terms = LECTURE_TERMS.get(document["id"][:ID_PREFIX_CHARACTERS], ())
    return {*map(term_code, document.get("keyterms", ())), *map(term_code, lecture_terms)}


def training_courses(set_name: str, documents: list[Json]) -> list[TrainingCourse]:
    """A whole set as one course, followed by its small courses."""
    folds = labelled.folds(documents)

    def course(indexes: np.ndarray, share: float, is_whole_set: bool) -> TrainingCourse:
        members = [documents[i] for i in indexes]
        analysis = Analysis(labelled.transcripts(members))
        return TrainingCourse(set_name, is_whole_set, members, folds[indexes], SET_WEIGHTS[set_name] * share, analysis)

    all_indexes = np.arange(len(documents))
    groups = [group for group in np.split(all_indexes, np.cumsum(SMALL_COURSE_SIZES)) if len(group)]
    groups = groups[: len(SMALL_COURSE_SIZES)]  # without the rest of the set
    grouped_count = sum(map(len, groups))
    return [
        course(all_indexes, WHOLE_SET_SHARE, is_whole_set=True),
        *(course(group, SMALL_COURSES_SHARE * len(group) / grouped_count, is_whole_set=False) for group in groups),
    ]


def term_targets(course: TrainingCourse) -> np.ndarray:
    """For each row of the course's term table, whether it is a labelled key term of its document."""
    analysis = course.analysis
    references = list(map(reference_codes, course.documents))
    return is_listed(analysis.tokens, analysis.candidates, analysis.term_table, references)


def row_weights(course: TrainingCourse, held_out: int | None) -> np.ndarray:
    """Divide the course's weight among its candidates outside the fold `held_out`, by the root of their counts."""
    table = course.analysis.term_table
    weights = (course.folds[table.lecture] != held_out) * np.sqrt(table.count)
    return weights * course.weight / max(weights.sum(), 1)


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    courses = []
    for name in SET_WEIGHTS:
        courses += training_courses(name, list(filter(reference_codes, labelled.read_set(args.data, name))))
    features = join_features([course.analysis.term_table.features for course in courses])
    features = {name: values for name, values in features.items() if name not in PRIORS}  # those have fixed weights
    targets = np.concatenate(list(map(term_targets, courses)))

    def fit(held_out: int | None) -> Tables:
        """Train on every fold but `held_out`."""
        weights = np.concatenate([row_weights(course, held_out) for course in courses])
        return train(features, targets[:, None], weights, hidden=48, steps=2500, decay=0.3)

    if not args.cross_validate:
        return labelled.ship("terms", fit(None))
    f1_scores = defaultdict(list)
    for fold in range(labelled.FOLDS):
        model = fit(fold)
        for course in courses:
            if course.is_whole_set:
                lister = course.analysis.replace(term_model=model).term_lister
                for i in np.flatnonzero(course.folds == fold).tolist():
                    predicted = {term_code(term.term) for term in lister.lecture_terms(i, EVALUATED_TERM_COUNT)}
                    reference = reference_codes(course.documents[i])
                    overlap = Overlap.of(len(predicted & reference), len(predicted), len(reference))
                    f1_scores[course.set_name].append(overlap.f)
    print({name: round(100 * float(np.mean(values)), 1) for name, values in f1_scores.items()})


if __name__ == "__main__":
    main()
