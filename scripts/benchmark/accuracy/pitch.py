"""Gross pitch error against a laryngograph, whose NAME.f0ref has one value in Hz a line, and 0 where unvoiced."""

from pathlib import Path

import numpy as np

from asr.transcript import SAMPLE_RATE
from prosody.contour import HOP_SAMPLES, track_contour
from scripts.benchmark.inputs import read_samples, recordings_in

REFERENCE_HOP_SECONDS = 0.015
GROSS_ERROR_THRESHOLD = 0.2  # as a share of the true pitch


def relative_errors(reference: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """For each voiced reference frame, the relative error of the nearest tracked frame; NaN if that is unvoiced."""
    voiced = np.flatnonzero(reference > 0)
    nearest = (voiced * REFERENCE_HOP_SECONDS * SAMPLE_RATE / HOP_SAMPLES).astype(int).clip(max=len(pitch) - 1)
    return np.abs(pitch[nearest] / reference[voiced] - 1)


def run(folder: Path) -> None:
    pitches = {path: track_contour(read_samples(path)).pitch for path in recordings_in(folder)}
    errors = np.concatenate([relative_errors(np.loadtxt(p.with_suffix(".f0ref")), pitches[p]) for p in pitches])
    tracked = errors[~np.isnan(errors)]
    print(f"gross pitch error {np.mean(tracked > GROSS_ERROR_THRESHOLD):.1%} of {len(tracked)} frames voiced in both")
    print(f"{np.isnan(errors).mean():.1%} of the reference's voiced frames are taken for unvoiced")
