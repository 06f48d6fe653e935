"""Pitch and energy along a stretch of audio."""

from typing import NamedTuple

import numpy as np

from asr.transcript import SAMPLE_RATE

HOP_SAMPLES = 256  # samples: 16 ms
MIN_PITCH_HZ, MAX_PITCH_HZ = 55.0, 500.0  # Hz
VOICING_THRESHOLD = 0.55  # the least correlation between a voiced frame and itself one period later
_DECIMATION = 4  # pitch is found at 4 kHz, which keeps the first harmonics of any voice at a fraction of the cost
_YIN_FRAME_SAMPLES = 192  # at 4 kHz: 48 ms, enough for two of the longest periods


class Contour(NamedTuple):
    """One value for each hop, taken at its centre."""

    pitch: np.ndarray  # Hz; NaN where unvoiced
    energy: np.ndarray  # dB


def _periodicity(padded: np.ndarray, periods: np.ndarray) -> np.ndarray:
    width = _YIN_FRAME_SAMPLES // 2
    stretches = np.lib.stride_tricks.sliding_window_view(padded, width)
    lags = np.round(periods).astype(int)
    starts = np.arange(len(periods)) * (HOP_SAMPLES // _DECIMATION) + (_YIN_FRAME_SAMPLES - width - lags) // 2
    early, late = stretches[starts], stretches[starts + lags]
    return np.vecdot(early, late) / np.sqrt(np.vecdot(early, early) * np.vecdot(late, late) + 1e-20)


def track_contour(samples: np.ndarray) -> Contour:
    """YIN (de Cheveigné and Kawahara 2002), gated by periodicity and level, with stray octaves dropped."""
    import librosa

    hops = len(samples) // HOP_SAMPLES
    rate = SAMPLE_RATE // _DECIMATION
    hop = HOP_SAMPLES // _DECIMATION
    if not hops:
        return Contour(np.zeros(0, np.float32), np.zeros(0, np.float32))
    frames = samples[: hops * HOP_SAMPLES].reshape(hops, HOP_SAMPLES)
    energy = 10 * np.log10(np.vecdot(frames, frames) / HOP_SAMPLES + 1e-10)
    low = librosa.resample(frames.ravel(), orig_sr=SAMPLE_RATE, target_sr=rate, res_type="soxr_lq")
    padded = np.pad(low, (_YIN_FRAME_SAMPLES - hop) // 2)
    pitch = librosa.yin(
        padded,
        fmin=MIN_PITCH_HZ,
        fmax=MAX_PITCH_HZ,
        sr=rate,
        frame_length=_YIN_FRAME_SAMPLES,
        hop_length=hop,
        trough_threshold=0.2,
        center=False,
    )
    voiced = (_periodicity(padded, rate / pitch) > VOICING_THRESHOLD) & (energy > np.quantile(energy, 0.95) - 35)
    if voiced.any():
        octaves = np.log2(pitch[voiced])
        around = np.lib.stride_tricks.sliding_window_view(np.pad(octaves, 7, "edge"), 15)
        voiced[voiced] = np.abs(octaves - np.median(around, axis=1)) < 0.6
    return Contour(np.where(voiced, pitch, np.nan).astype(np.float32), energy.astype(np.float32))
