"""Samples to the spectrogram that Whisper reads."""

from collections.abc import Sequence

import numpy as np

from asr.transcript import SAMPLE_RATE
from asr.whisper.backends.interface import Array, Backend
from asr.whisper.checkpoint.assets import mel_filters
from asr.whisper.checkpoint.dimensions import ModelDimensions

HOP_LENGTH, N_FFT = 160, 400  # samples between spectra, and in each
ENCODER_FRAME_SAMPLES = 2 * HOP_LENGTH  # samples for each of the encoder's frames
FRAMES_PER_SECOND = SAMPLE_RATE // ENCODER_FRAME_SAMPLES


class LogMel:
    """openai-whisper's own needs torch, and would take one floor for a whole batch."""

    def __init__(self, backend: Backend, shape: ModelDimensions) -> None:
        self._backend = backend
        self._length = shape.frames * ENCODER_FRAME_SAMPLES
        self._taper = backend.array(np.hanning(N_FFT + 1)[:-1], backend.xp.float32)
        self._filters = backend.array(mel_filters(shape.mels))

    def __call__(self, windows: Sequence[np.ndarray]) -> Array:
        """Windows of up to 30 s to [windows, spectra, mels]."""
        xp, half, end = self._backend.xp, N_FFT // 2, N_FFT // 2 + self._length
        padded = np.zeros((len(windows), self._length + 3 * HOP_LENGTH), np.float32)
        for row, samples in zip(padded, windows):
            row[half : half + len(samples)] = samples
            row[:half] = row[2 * half : half : -1]
            row[end : end + half] = row[end - 2 : end - 2 - half : -1]
        hops = self._backend.array(padded).reshape(len(windows), -1, HOP_LENGTH)
        spans = xp.concat([hops[:, :-3], hops[:, 1:-2], hops[:, 2:-1, : N_FFT - 2 * HOP_LENGTH]], -1)
        spans *= self._taper
        spectra = xp.fft.rfft(spans)
        levels = xp.log10(self._backend.product(spectra.real**2 + spectra.imag**2, self._filters).clip(min=1e-10))
        levels = xp.maximum(levels, xp.amax(levels, axis=(1, 2), keepdims=True) - 8)
        return self._backend.array((levels + 4) / 4, self._backend.dtype)
