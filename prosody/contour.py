"""Pitch and energy along a stretch of audio."""

from typing import NamedTuple

import numpy as np

from asr.transcript import SAMPLE_RATE

HOP_SAMPLES = 256  # 16 ms
MIN_PITCH_HZ, MAX_PITCH_HZ = 55.0, 500.0
VOICING_THRESHOLD = 0.55  # a voiced frame correlates by more than this with itself one period later
_VOICED_RANGE_DB = 35  # a frame this far below the 95th percentile of energy is unvoiced
_MAX_DEVIATION_OCTAVES = 0.6  # a pitch this far from the running median is an octave error
_MEDIAN_HOPS = 15  # the width of that median, in voiced hops
_YIN_TROUGH_THRESHOLD = 0.2
_DECIMATION = 4  # pitch is tracked at 4 kHz, which keeps the first harmonics of any voice at a fraction of the cost
_YIN_FRAME_SAMPLES = 192  # at 4 kHz: 48 ms, enough for two of the longest periods


class Contour(NamedTuple):
    """One value for each hop, taken at its centre."""

    pitch: np.ndarray  # Hz; NaN where unvoiced
    energy: np.ndarray  # dB


def _periodicity(padded: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Each frame's normalized autocorrelation at the lag of its pitch period, which is given in samples."""
    width = _YIN_FRAME_SAMPLES // 2
    segments = np.lib.stride_tricks.sliding_window_view(padded, width)
    lags = np.round(periods).astype(int)
    starts = np.arange(len(periods)) * (HOP_SAMPLES // _DECIMATION) + (_YIN_FRAME_SAMPLES - width - lags) // 2
    early, late = segments[starts], segments[starts + lags]
    return np.vecdot(early, late) / np.sqrt(np.vecdot(early, early) * np.vecdot(late, late) + 1e-20)


def track_contour(samples: np.ndarray) -> Contour:
    """Measure energy, and track pitch with YIN (de Cheveigné and Kawahara 2002).

    A hop counts as unvoiced if it is weakly periodic, quiet, or an octave error.
    """
    import librosa

    hops = len(samples) // HOP_SAMPLES
    rate = SAMPLE_RATE // _DECIMATION
    hop = HOP_SAMPLES // _DECIMATION
    if not hops:
        return Contour(np.zeros(0, np.float32), np.zeros(0, np.float32))
    frames = samples[: hops * HOP_SAMPLES].reshape(hops, HOP_SAMPLES)
    energy = 10 * np.log10(np.vecdot(frames, frames) / HOP_SAMPLES + 1e-10)
    decimated = librosa.resample(frames.ravel(), orig_sr=SAMPLE_RATE, target_sr=rate, res_type="soxr_lq")
    padded = np.pad(decimated, (_YIN_FRAME_SAMPLES - hop) // 2)
    pitch = librosa.yin(
        padded,
        fmin=MIN_PITCH_HZ,
        fmax=MAX_PITCH_HZ,
        sr=rate,
        frame_length=_YIN_FRAME_SAMPLES,
        hop_length=hop,
        trough_threshold=_YIN_TROUGH_THRESHOLD,
        center=False,
    )
    periodic = _periodicity(padded, rate / pitch) > VOICING_THRESHOLD
    voiced = periodic & (energy > np.quantile(energy, 0.95) - _VOICED_RANGE_DB)
    if voiced.any():
        octaves = np.log2(pitch[voiced])
        neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(octaves, _MEDIAN_HOPS // 2, "edge"), _MEDIAN_HOPS)
        voiced[voiced] = np.abs(octaves - np.median(neighbours, axis=1)) < _MAX_DEVIATION_OCTAVES
    return Contour(np.where(voiced, pitch, np.nan).astype(np.float32), energy.astype(np.float32))
