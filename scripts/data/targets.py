"""Turning a lecture's labels into a target for each sentence."""

from collections.abc import Iterable, Sequence

import numpy as np

from asr.transcript import Json
from scripts.data.lectures import definitions_of
from summarize.encoder.signals import CHATTER_KINDS


def _reading_targets(labels: Json, count: int) -> dict[str, np.ndarray]:
    """From the passages that were judged alone, each up to the sentence at which its reader was lost.

    That is None if the passage was understood, and the sentence after its last if it broke off.
    """
    needs_context, obscure, unfinished = np.full((3, count), np.nan)
    for sentence, needed in labels.get("context", {}).items():
        needs_context[int(sentence)] = needed != 0
    for first, last, lost_at in labels.get("passages", ()):
        lost_at = count + 1 if lost_at is None else lost_at
        needs_context[first] = lost_at == first
        for sentence in range(first + 1, min(last, lost_at) + 1):
            obscure[sentence] = lost_at == sentence
        if lost_at > last:
            unfinished[last] = lost_at == last + 1
    return {"needs_context": needs_context, "obscure": obscure, "unfinished": unfinished}


def sentence_targets(document: Json) -> dict[str, np.ndarray]:
    """For each of the `SENTENCE_SIGNALS`, 0 or 1 for each sentence, or NaN where it is unknown."""
    labels, count = document["labels"], len(document["sentences"])

    def within(runs: Iterable[Sequence[int]]) -> np.ndarray:
        targets = np.zeros(count)
        for first, last in runs:
            targets[first : last + 1] = 1
        return targets

    points = [run for point in labels["points"] for run in point]
    targets = {
        "in_point": within(points),
        "opens_point": within((first, first) for first, _ in points),
        "closes_point": within((last, last) for _, last in points),
        "in_definition": within((first, last) for _, first, last in definitions_of(document)),
        "in_overview": within(labels["overview"]),
        "opens_chapter": within((heading["first"],) * 2 for heading in labels["headings"]),
        **{kind: within(labels["skip"].get(kind, ())) for kind in CHATTER_KINDS},
    }
    targets["opens_chapter"][0] = np.nan
    if "rejected" not in labels["skip"]:  # it was labelled in only some lectures
        targets["rejected"][:] = np.nan
    return targets | _reading_targets(labels, count)
