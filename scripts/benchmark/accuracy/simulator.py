"""The study's simulated errors beside a recognizer's real ones, on the same English text at the same error rate."""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

import pipeline
from pipeline.evaluation import metrics
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.references import find_reference
from pipeline.evaluation.study.simulate import simulate_errors
from scripts.benchmark.inputs import recordings_in
from summarize.language.lexicon import zipf
from summarize.retrieval.matching import sound

RARE_ZIPF_THRESHOLD = 4
SIMULATIONS = 10  # of each text, with different seeds
EDIT_NAMES = {"replace": "Substitutions", "delete": "Deletions", "insert": "Insertions"}


def error_profile(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """The rows of the table, as fractions pooled over the documents."""
    observations = defaultdict[str, list[float]](list)
    for comparison in comparisons:
        reference, hypothesis = comparison.reference_words, comparison.words
        edits = metrics.edits(reference, hypothesis)
        for kind, name in EDIT_NAMES.items():
            observations[name] += [edit_kind == kind for edit_kind, _, _ in edits]
        edit_ends = [i + (kind != "insert") for kind, i, _ in edits]  # in the reference, where the next word is
        observations["Errors right after another"] += [
            i == previous_end for (_, i, _), previous_end in zip(edits, [None, *edit_ends])
        ]
        missed = {i for kind, i, _ in edits if kind != "insert"}
        rare = [i for i, word in enumerate(reference) if zipf(word, "en") < RARE_ZIPF_THRESHOLD]
        observations["Rare words that are wrong"] += [i in missed for i in rare]
        codes = [(sound(reference[i]), sound(hypothesis[j])) for kind, i, j in edits if kind == "replace"]
        observations["Substitutes within one letter of the sound code"] += [
            Levenshtein.distance(*pair) <= 1 for pair in codes
        ]
    confidence, correct = map(np.concatenate, zip(*(comparison.confidences() for comparison in comparisons)))
    return {
        "Error rate": float(
            np.average([c.error_rate for c in comparisons], weights=[len(c.reference_words) for c in comparisons])
        ),
        **{name: float(np.mean(values)) for name, values in observations.items()},
        "Mean confidence of right words": confidence[correct].mean(),
        "Mean confidence of wrong words": confidence[~correct].mean(),
        "AUC of confidence": metrics.auc(confidence, correct) or np.nan,
    }


def run(folder: Path, model: str) -> None:
    real, simulated = [], []
    with tempfile.TemporaryDirectory() as out:
        report = pipeline.transcribe(recordings_in(folder), out, recognition=pipeline.Recognition(model))
        for outcome in report.outcomes:
            if (reference := find_reference(folder, outcome.input.name)) and reference.transcript:
                transcript = pipeline.read_notes(outcome.result or sys.exit(outcome.note)).transcript
                real.append(Comparison(transcript, reference))
                for seed in range(SIMULATIONS):
                    corrupted = simulate_errors(reference.transcript, real[-1].error_rate, seed, outcome.input.name)
                    simulated.append(Comparison(corrupted, reference))
    real_profile = error_profile(real or sys.exit(f"{folder}: no recording has a reference"))
    print(f"{'In percent':48}{model:>10} simulated")
    for name, value in error_profile(simulated).items():
        print(f"{name:48}{100 * real_profile[name]:10.1f}{100 * value:10.1f}")
