"""Fit summarize/data/terms.npz, the probability that a candidate is a key term.

The terms of abstracts are those of their indexers and authors. The terms of lectures are model-labelled: in
scripts/data/labels/, and for VT-SSum in lecture_terms.json, under the start of a document's id.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asr.transcript import Json
from scripts.data import labelled, lectures
from scripts.data.lectures import LabelledCourse
from summarize.analysis import Analysis
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import train
from summarize.models.tables import Tables
from summarize.terms.scoring import PRIORS, is_listed, term_code

SET_WEIGHTS = {
    "yale-train": 10.0, "zh-psych": 1.0, "zh-courses": 2.0, "ntu-ml": 0.7, "vtssum": 2.0, "inspec": 0.7, "csl": 0.5
}  # fmt: skip
LECTURE_TERMS = json.loads(Path(__file__).with_name("lecture_terms.json").read_bytes())
ID_PREFIX_CHARACTERS = 6  # the length of the keys of `LECTURE_TERMS`
OTHER_COURSE_SIZE = 10  # documents of the sets without courses are analysed so many at a time
EVALUATED_TERM_COUNT = 12


def reference_terms(document: Json) -> dict[int, int]:
    """The `term_code` of each spelling of a document's labelled terms, with a number that a term's spellings share."""
    single = [*document.get("keyterms", ()), *LECTURE_TERMS.get(document["id"][:ID_PREFIX_CHARACTERS], ())]
    terms = document["labels"]["terms"] if "labels" in document else [[term] for term in single]
    return {term_code(spelling): number for number, spellings in enumerate(terms) for spelling in spellings}


def training_courses(folder: Path) -> Iterator[LabelledCourse]:
    vectors = lectures.VectorCache(folder)
    yield from lectures.labelled_courses(folder, vectors)
    for name in (name for name in SET_WEIGHTS if name not in lectures.LECTURE_SETS):
        documents = list(filter(reference_terms, labelled.read_set(folder, name)))
        folds = labelled.folds(documents).tolist()
        for start in range(0, len(documents), OTHER_COURSE_SIZE):
            members = documents[start : start + OTHER_COURSE_SIZE]
            analysis = Analysis(labelled.transcripts(members), encoded=list(map(vectors.of, members)))
            yield LabelledCourse(name, members, folds[start : start + OTHER_COURSE_SIZE], analysis)


def precision(course: LabelledCourse, lecture: int, analysis: Analysis) -> float:
    """The share of the best terms that are labelled. A second spelling of one term is a miss."""
    reference = reference_terms(course.documents[lecture])
    terms = analysis.term_lister.lecture_terms(lecture, EVALUATED_TERM_COUNT)
    return len({reference.get(term_code(term.term)) for term in terms} - {None}) / EVALUATED_TERM_COUNT


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    courses = list(training_courses(args.data))
    tables = [course.analysis.term_table for course in courses]
    sizes = [len(table.count) for table in tables]
    features = join_features([table.features for table in tables])
    features = {name: values for name, values in features.items() if name not in PRIORS}  # those have fixed weights
    cues = join_cue_words([table.cues for table in tables], sizes)
    targets = np.concatenate(
        [
            is_listed(c.analysis.tokens, c.analysis.candidates, table, list(map(reference_terms, c.documents)))
            for c, table in zip(courses, tables)
        ]
    )
    folds = np.concatenate([np.array(course.folds)[table.lecture] for course, table in zip(courses, tables)])
    sets = np.repeat([list(SET_WEIGHTS).index(course.set_name) for course in courses], sizes)
    counts = np.concatenate([table.count for table in tables])

    def fit(held_out: int | None) -> Tables:
        """Train on every fold but `held_out`. Frequent candidates, among which most terms are, weigh more."""
        weights = (folds != held_out) * counts.clip(max=6)
        weights = weights * (np.array(list(SET_WEIGHTS.values())) / np.bincount(sets, weights))[sets]
        return train(
            features, targets[:, None], weights, cues, hidden=64, cue_width=4, steps=4000, decay=0.2, cue_decay=3.0
        )

    if not args.validate:
        return labelled.ship("terms", fit(None))
    scores: dict[str, list[float]] = defaultdict(list)
    model = fit(labelled.HELD_OUT_FOLD)
    for course in courses:
        analysis = course.analysis.replace(term_model=model)
        held_out = np.flatnonzero(np.array(course.folds) == labelled.HELD_OUT_FOLD).tolist()
        scores[course.set_name] += [precision(course, lecture, analysis) for lecture in held_out]
    print(
        f"precision of the best {EVALUATED_TERM_COUNT}:",
        {name: round(100 * float(np.mean(x)), 1) for name, x in scores.items()},
    )


if __name__ == "__main__":
    main()
