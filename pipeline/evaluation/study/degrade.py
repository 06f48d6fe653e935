"""Noise, reverberation and telephone bandwidth, by torchaudio. This runs in a worker process."""

import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asr.audio.tracks import gapless_samples
from asr.files import replacing
from asr.transcript import SAMPLE_RATE

_FILTER_WARMUP_SAMPLES = 1024  # samples of the block before, for the filters to settle on


def room_response(rt60: float, draw: np.random.Generator) -> np.ndarray:
    """The direct sound, and as much again in a tail of noise that falls by 60 dB in `rt60` seconds."""
    time = np.arange(int(rt60 * SAMPLE_RATE) + 100) / SAMPLE_RATE
    tail = draw.standard_normal(len(time)) * 10 ** (-3 * time / rt60) * (time > 0.005)
    return np.float32(np.sqrt(0.5)) * (tail / np.linalg.norm(tail) + (time == 0)).astype(np.float32)


def degraded(path: Path, kind: str, amount: float, seed: int) -> Iterator[np.ndarray]:
    """`kind` is "snr" (pink noise, `amount` dB below the whole recording), "reverb" (RT60) or "telephone"."""
    import torch
    from torchaudio import functional

    draw, past = np.random.default_rng(seed), torch.zeros(_FILTER_WARMUP_SAMPLES)
    if kind == "snr":
        energy, count = np.sum(
            [(np.square(block, dtype=float).sum(), len(block)) for block in gapless_samples(path)], 0
        )
    elif kind == "reverb":
        response = torch.from_numpy(room_response(amount, draw))
        past = torch.zeros(len(response))
    for block in map(torch.tensor, gapless_samples(path)):
        joined = torch.cat([past, block])
        if kind == "snr":
            spectrum = np.fft.rfft(draw.standard_normal(len(joined)))
            noise = torch.from_numpy(
                np.fft.irfft(spectrum / np.sqrt(np.fft.rfftfreq(len(joined)).clip(0.005)), len(joined))
            ).float()
            joined = joined + 1e-7  # `add_noise` measures against this block, which may be silent
            local = amount + 10 * torch.log10(joined.square().mean() * count / (energy + 1e-12))
            result = functional.add_noise(joined, noise, local.float())
        elif kind == "reverb":
            result = functional.fftconvolve(joined, response)
        else:
            narrow = functional.resample(joined, SAMPLE_RATE, 8000, lowpass_filter_width=32, rolloff=0.85)
            coded = functional.mu_law_encoding(functional.highpass_biquad(narrow, 8000, 300), 256)
            result = functional.resample(
                functional.mu_law_decoding(coded, 256), 8000, SAMPLE_RATE, lowpass_filter_width=32
            )
        yield result[len(past) : len(joined)].numpy()
        past = torch.cat([past, block])[-len(past) :]


def write_degraded(path: Path, target: Path, kind: str, amount: float, seed: int) -> Iterator[None]:
    with replacing(target) as raw, wave.open(raw, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in degraded(path, kind, amount, seed):
            file.writeframes((block.clip(-2, 2) * 16383).astype("<i2").tobytes())  # 6 dB of room for the noise
            yield None
