"""Fit summarize/data/definitions.npz, the probability that a span of sentences would do as a term's flashcard."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scripts.data import labelled, lectures
from summarize.definitions import DEFINITION_THRESHOLD, DefinitionCandidates, definition_candidates, definition_inputs
from summarize.models.features import join_cue_words, join_features
from summarize.models.mlp import predict, sigmoid, train
from summarize.models.sequence import MAX_SPAN_ROWS
from summarize.signals import token_signals
from summarize.terms.scoring import term_code

UNJUDGED_WEIGHT = 0.02  # of a candidate that no label speaks of, which is taken for a wrong one


class Example(NamedTuple):
    use: int
    first: int
    last: int
    is_real: bool
    weight: float  # 1 for a judged flashcard
    fold: int


def _examples(course: lectures.LabelledCourse) -> Iterator[Example]:
    tokens, grams = course.analysis.tokens, course.analysis.candidates
    sentence, last_token = tokens.sentence[grams.first], grams.first + grams.length[grams.gram] - 1
    defined = token_signals(tokens, course.analysis.encoded)["defined"][grams.first]
    is_labelled = np.zeros(len(tokens.sentences), bool)
    for document, offset, fold in zip(course.documents, tokens.lecture_offsets, course.folds):
        for _, first, last in lectures.definitions_of(document):
            is_labelled[offset + first : offset + last + 1] = True
        for term, first, last, is_real in document["labels"].get("flashcards", ()):
            first, last, code = first + offset, last + offset, term_code(term)
            in_span = np.flatnonzero((first <= sentence) & (sentence <= last)).tolist()
            uses = [use for use in in_span if term_code(tokens.surface(grams.first[use], last_token[use])) == code]
            if uses and last - first < MAX_SPAN_ROWS:
                yield Example(max(uses, key=defined.__getitem__), first, last, is_real, 1, fold)
    for use, first, last in zip(*definition_candidates(course.analysis)):
        if not is_labelled[first : last + 1].any():
            yield Example(use, first, last, False, UNJUDGED_WEIGHT, course.folds[tokens.lecture[first]])


def main() -> None:
    args = labelled.parser(__doc__).parse_args()
    inputs, examples = [], []
    for course in lectures.labelled_courses(args.data, lectures.VectorCache(args.data)):
        if rows := list(_examples(course)):
            inputs.append(definition_inputs(course.analysis, DefinitionCandidates(*np.array(rows, int).T[:3])))
            examples.append(np.array(rows))
    features = join_features([part for part, _ in inputs])
    cues = join_cue_words([part for _, part in inputs], list(map(len, examples)))
    targets, weights, folds = np.concatenate(examples).T[3:]
    is_held_out = (folds == labelled.HELD_OUT_FOLD) & args.validate
    is_judged = is_held_out & (weights == 1)
    weights = weights * ~is_held_out
    model = train(features, targets[:, None], weights, cues, hidden=32, cue_width=4, steps=800, decay=2, cue_decay=30)
    if not args.validate:
        return labelled.ship("definitions", model)
    print("The shipped lecture and term models, which give features, saw these lectures: the figures are upper bounds.")
    probs = sigmoid(predict(model, features, cues)[:, 0])
    for language, is_chinese in (("en", False), ("zh", True)):
        rows = is_judged & (features["chinese"] == is_chinese)
        for threshold in sorted({0.5, DEFINITION_THRESHOLD, 0.7}):
            accepted, is_real = probs[rows] > threshold, targets[rows] == 1
            print(
                f"{language}, above {threshold}: {accepted.sum()} flashcards,",
                f"precision {is_real[accepted].mean():.0%}, recall {accepted[is_real].mean():.0%}",
            )


if __name__ == "__main__":
    main()
