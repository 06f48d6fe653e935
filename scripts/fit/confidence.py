"""Fit `CALIBRATION` in asr/words.py, and print how well confidence then predicts a wrong word.

    python -m scripts.fit.confidence FOLDER...

Each folder holds recordings, each with its true text as NAME.txt. Figures are for recordings left out of the fit.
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


def fit(pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    odds, right = map(np.concatenate, zip(*pairs))
    model = LogisticRegression().fit(odds[:, None], right)
    return round(float(model.coef_[0, 0]), 2), round(float(model.intercept_[0]), 2)


def main(folders: list[Path]) -> None:
    asr.whisper.words.CALIBRATION, pairs = (1.0, 0.0), []
    with tempfile.TemporaryDirectory() as scratch:
        for outcome in pipeline.transcribe(folders, scratch, formats=["json"]).outcomes:
            if outcome.result and (reference := find_reference(outcome.input.parent, outcome.input.name)):
                raw, right = Comparison(pipeline.read_notes(outcome.result).transcript, reference).confidences()
                pairs.append((logit(raw.clip(1e-3, 1 - 1e-3)), right))
    odds, right = map(np.concatenate, zip(*pairs))
    held_out = [np.polyval(fit(pairs[:i] + pairs[i + 1 :]), own) for i, (own, _) in enumerate(pairs)]
    raw_error, error = (calibration_error(expit(values), right) for values in (odds, np.concatenate(held_out)))
    print(f"AUC {auc(odds, right):.3f}; calibration error {raw_error:.3f} raw, {error:.3f} calibrated")
    print("CALIBRATION =", fit(pairs))


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
