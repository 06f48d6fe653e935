"""Degrading audio by noise, reverberation or telephone bandwidth, with torchaudio. This runs in a worker process."""

import wave
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.audio.tracks import gapless_samples
from asr.files import replacing
from asr.transcript import SAMPLE_RATE

_FILTER_WARMUP_SAMPLES = 1024  # of the previous block, prepended so that the filters' start-up transient is cut off
_REVERB_PREDELAY_SECONDS = 0.005
_PINK_NOISE_CORNER = 0.005  # in cycles per sample (80 Hz); the spectrum is flat below it
_TELEPHONE_RATE_HZ = 8000
_TELEPHONE_HIGHPASS_HZ = 300
_MU_LAW_LEVELS = 256


class Degradation(NamedTuple):
    """One way to degrade a recording. It is a tuple, so that it enters cache keys as [kind, amount]."""

    kind: str  # "snr" (pink noise), "reverb" or "telephone"
    amount: float  # the SNR over the whole recording in dB, or the RT60 in seconds; unused for "telephone"


def room_response(rt60: float, rng: np.random.Generator) -> np.ndarray:
    """A synthetic room impulse response: an impulse, then noise of equal energy that decays 60 dB in `rt60` seconds."""
    time = np.arange(int(rt60 * SAMPLE_RATE) + 100) / SAMPLE_RATE
    tail = rng.standard_normal(len(time)) * 10 ** (-3 * time / rt60) * (time > _REVERB_PREDELAY_SECONDS)
    return np.float32(np.sqrt(0.5)) * (tail / np.linalg.norm(tail) + (time == 0)).astype(np.float32)


def _pink_noise(length: int, rng: np.random.Generator) -> np.ndarray:
    white_spectrum = np.fft.rfft(rng.standard_normal(length))
    return np.fft.irfft(white_spectrum / np.sqrt(np.fft.rfftfreq(length).clip(_PINK_NOISE_CORNER)), length)


def degraded_blocks(path: Path, degradation: Degradation, seed: int) -> Iterator[np.ndarray]:
    """Yield a recording's samples, degraded, one block at a time."""
    import torch
    from torchaudio import functional

    rng = np.random.default_rng(seed)
    history = torch.zeros(_FILTER_WARMUP_SAMPLES)  # the input just before the current block
    if degradation.kind == "snr":
        total_energy, total_samples = np.sum(
            [(np.square(block, dtype=float).sum(), len(block)) for block in gapless_samples(path)], 0
        )
    elif degradation.kind == "reverb":
        response = torch.from_numpy(room_response(degradation.amount, rng))
        history = torch.zeros(len(response))
    for block in map(torch.tensor, gapless_samples(path)):
        signal = torch.cat([history, block])
        if degradation.kind == "snr":
            noise = torch.from_numpy(_pink_noise(len(signal), rng)).float()
            # `add_noise` scales the noise to this block's power, which must not be zero. Adjust the SNR by the block's
            # power relative to the whole recording's, so that the noise has one level throughout.
            signal = signal + 1e-7
            relative_power = signal.square().mean() * total_samples / (total_energy + 1e-12)
            block_snr = degradation.amount + 10 * torch.log10(relative_power)
            result = functional.add_noise(signal, noise, block_snr.float())
        elif degradation.kind == "reverb":
            result = functional.fftconvolve(signal, response)
        else:
            narrow = functional.resample(signal, SAMPLE_RATE, _TELEPHONE_RATE_HZ, lowpass_filter_width=32, rolloff=0.85)
            narrow = functional.highpass_biquad(narrow, _TELEPHONE_RATE_HZ, _TELEPHONE_HIGHPASS_HZ)
            quantized = functional.mu_law_decoding(functional.mu_law_encoding(narrow, _MU_LAW_LEVELS), _MU_LAW_LEVELS)
            result = functional.resample(quantized, _TELEPHONE_RATE_HZ, SAMPLE_RATE, lowpass_filter_width=32)
        yield result[len(history) : len(signal)].numpy()
        history = torch.cat([history, block])[-len(history) :]


def write_degraded(path: Path, target: Path, degradation: Degradation, seed: int) -> Iterator[None]:
    """Write a degraded copy of a recording as 16-bit mono WAV. Yields after each block, as the worker's heartbeat."""
    with replacing(target) as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in degraded_blocks(path, degradation, seed):
            wav.writeframes((block.clip(-2, 2) * 16383).astype("<i2").tobytes())  # 6 dB of headroom for the noise
            yield None
