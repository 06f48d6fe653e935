"""The log-mel spectrogram that Whisper takes as input."""

from collections.abc import Sequence

import numpy as np

from asr.transcript import SAMPLE_RATE
from asr.whisper.backends.interface import Array, Backend
from asr.whisper.checkpoint.assets import mel_filters
from asr.whisper.checkpoint.dimensions import ModelDimensions

HOP_LENGTH, N_FFT = 160, 400  # the STFT's hop and window, in samples
ENCODER_FRAME_SAMPLES = 2 * HOP_LENGTH  # samples for each of the encoder's frames
FRAMES_PER_SECOND = SAMPLE_RATE // ENCODER_FRAME_SAMPLES
_DYNAMIC_RANGE_BELS = 8  # the log-mel floor is 80 dB below a window's peak


class LogMel:
    """Computes log-mel spectrograms on any backend.

    openai-whisper's function needs torch, and would set the floor from the peak of a whole batch, not of each window.
    """

    def __init__(self, backend: Backend, shape: ModelDimensions) -> None:
        self._backend = backend
        self._window_samples = shape.frames * ENCODER_FRAME_SAMPLES
        self._hann = backend.array(np.hanning(N_FFT + 1)[:-1], backend.xp.float32)
        self._filters = backend.array(mel_filters(shape.mels))

    def __call__(self, windows: Sequence[np.ndarray]) -> Array:
        """The spectrograms, [windows, STFT frames, mels], of windows of up to 30 s, each zero-padded to 30 s."""
        xp = self._backend.xp
        half = N_FFT // 2  # this many samples are reflected at each end, as in a centred STFT
        end = half + self._window_samples
        padded = np.zeros((len(windows), self._window_samples + 3 * HOP_LENGTH), np.float32)
        for row, samples in zip(padded, windows):
            row[half : half + len(samples)] = samples
            row[:half] = row[2 * half : half : -1]
            row[end : end + half] = row[end - 2 : end - 2 - half : -1]
        hops = self._backend.array(padded).reshape(len(windows), -1, HOP_LENGTH)
        stft_frames = xp.concat([hops[:, :-3], hops[:, 1:-2], hops[:, 2:-1, : N_FFT - 2 * HOP_LENGTH]], -1)
        stft_frames *= self._hann
        spectra = xp.fft.rfft(stft_frames)
        mel_power = self._backend.product(spectra.real**2 + spectra.imag**2, self._filters)
        log_mel = xp.log10(mel_power.clip(min=1e-10))
        log_mel = xp.maximum(log_mel, xp.amax(log_mel, axis=(1, 2), keepdims=True) - _DYNAMIC_RANGE_BELS)
        return self._backend.array((log_mel + 4) / 4, self._backend.dtype)
