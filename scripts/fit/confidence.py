"""Fit `CALIBRATION` in asr/whisper/words.py, and print how well confidence then predicts a wrong word.

    python -m scripts.fit.confidence FOLDER...

Each folder holds recordings, each with its reference transcript as NAME.txt. The calibration error is
cross-validated, leaving out one recording at a time.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import asr.whisper.words
import pipeline
from pipeline.evaluation.comparison import Comparison
from pipeline.evaluation.metrics import auc, calibration_error
from pipeline.evaluation.references import find_reference


def fit(recordings: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """The slope and offset of Platt scaling, from each recording's raw log odds and whether each word is correct."""
    log_odds, correct = map(np.concatenate, zip(*recordings))
    model = LogisticRegression().fit(log_odds[:, None], correct)
    return round(float(model.coef_[0, 0]), 2), round(float(model.intercept_[0]), 2)


def main(folders: list[Path]) -> None:
    asr.whisper.words.CALIBRATION = (1.0, 0.0)  # the identity, so that confidences come out uncalibrated
    recordings = []
    with tempfile.TemporaryDirectory() as scratch:
        for outcome in pipeline.transcribe(folders, scratch, formats=["json"]).outcomes:
            if outcome.result and (reference := find_reference(outcome.input.parent, outcome.input.name)):
                probs, correct = Comparison(pipeline.read_notes(outcome.result).transcript, reference).confidences()
                recordings.append((logit(probs.clip(1e-3, 1 - 1e-3)), correct))
    log_odds, correct = map(np.concatenate, zip(*recordings))
    calibrated = [np.polyval(fit(recordings[:i] + recordings[i + 1 :]), raw) for i, (raw, _) in enumerate(recordings)]
    raw_error = calibration_error(expit(log_odds), correct)
    error = calibration_error(expit(np.concatenate(calibrated)), correct)
    print(f"AUC {auc(log_odds, correct):.3f}; calibration error {raw_error:.3f} raw, {error:.3f} calibrated")
    print("CALIBRATION =", fit(recordings))


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
