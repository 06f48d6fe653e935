"""Fit summarize/data/definitions.npz, the probability that a use of a term is where the lecturer defines it."""

import numpy as np

from scripts.data import labelled, lectures
from summarize.definitions import DEFINITION_THRESHOLD, DefiningUses, defining_uses
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import predict, sigmoid, train
from summarize.models.tables import Tables
from summarize.terms.scoring import term_code


def _targets(course: lectures.LabelledCourse, uses: DefiningUses) -> np.ndarray:
    """For each use, whether it lies in the labelled definition of its own term."""
    tokens, candidates = course.analysis.tokens, course.analysis.candidates
    defined = {
        (term_code(term), sentence + offset)
        for document, offset in zip(course.documents, tokens.lecture_offsets)
        for term, (first, last) in document["labels"]["definitions"].items()
        for sentence in range(first, last + 1)
    }
    sentences = {sentence for _, sentence in defined}
    starts = candidates.first[uses.use]
    lasts = starts + candidates.length[candidates.gram[uses.use]] - 1
    return np.array(
        [
            sentence in sentences and (term_code(tokens.surface(start, last)), sentence) in defined
            for start, last, sentence in zip(starts, lasts, tokens.sentence[starts])
        ]
    )


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    uses, target_parts, fold_parts = [], [], []
    for course in lectures.labelled_courses(args.data, lectures.VectorCache(args.data)):
        uses.append(defining_uses(course.analysis))
        target_parts.append(_targets(course, uses[-1]))
        fold_parts.append(np.array(course.folds)[course.analysis.tokens.lecture[uses[-1].first]])
    features = join_features([part.features for part in uses])
    cues = join_cue_words([part.cues for part in uses], list(map(len, target_parts)))
    targets, folds = np.concatenate(target_parts), np.concatenate(fold_parts)

    def fit(held_out: int | None) -> Tables:
        return train(features, targets[:, None], 1.0 * (folds != held_out), cues, hidden=24, cue_width=4, steps=1200)

    if not args.cross_validate:
        return labelled.ship("definitions", fit(None))
    by_fold = [sigmoid(predict(fit(fold), features, cues)[:, 0]) for fold in range(labelled.FOLDS)]
    probs = np.choose(folds, by_fold)
    print("The lecture model was fitted to these lectures too, so these figures are upper bounds.")
    for threshold in sorted({0.2, DEFINITION_THRESHOLD, 0.4, 0.5, 0.6}):
        accepted = probs > threshold
        print(f"above {threshold}: precision {targets[accepted].mean():.0%}, recall {accepted[targets].mean():.0%}")


if __name__ == "__main__":
    main()
