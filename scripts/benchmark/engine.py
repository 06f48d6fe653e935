"""The engine alone, with word times and confidences, on random weights of a real model's shape."""

import json
import subprocess
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from asr.device import choose_device
from asr.transcript import SAMPLE_RATE
from asr.whisper.checkpoint.dimensions import ModelDimensions
from asr.whisper.checkpoint.reader import random_checkpoint
from asr.whisper.decode import GPU_STRIDE, Request
from asr.whisper.engine import Engine
from asr.whisper.load import choose_backend
from asr.whisper.weights import load_weights
from pipeline.runtime.threads import cores
from scripts.benchmark.clock import Clock
from scripts.benchmark.peers import peer_command


class ModelSize(NamedTuple):
    mels: int
    width: int
    heads: int
    encoder_layers: int
    decoder_layers: int


SHAPES = {
    "tiny": ModelSize(80, 384, 6, 4, 4),
    "small": ModelSize(80, 768, 12, 12, 12),
    "large-v3-turbo": ModelSize(128, 1280, 20, 32, 4),
}
VOCABULARY_SIZE = 51865
LANGUAGE_COUNT = 99
WINDOW_SECONDS = 30


def _time_engine(model: str, device: str, windows: int, tokens: int) -> int:
    """Print the engine's speed, and return how many tokens it decoded for each window.

    Random weights never emit the end token, so the decoder's context is sized to stop it after about `tokens`.
    Its check for repetition, which would stop it sooner, is switched off.
    """
    backend = choose_backend(device)
    clock = Clock()
    size = SHAPES[model]
    # Three heads in each of the last two layers.
    alignment_heads = tuple((size.decoder_layers - 1 - n // 3, n % 3) for n in range(5, -1, -1))
    positions = tokens + 6 + (GPU_STRIDE if backend.on_gpu else 1)
    shape = ModelDimensions(*size, VOCABULARY_SIZE, LANGUAGE_COUNT, alignment_heads, positions=positions)
    weights = load_weights(random_checkpoint(shape), backend)
    request = Request(np.random.default_rng(0).normal(0, 0.1, WINDOW_SECONDS * SAMPLE_RATE).astype(np.float32), "en")
    with Engine(weights, cores()) as engine, patch("asr.whisper.decode.ends_in_loop", lambda _: False):
        for name in ("warming up", "timed"):
            with clock(name):
                results = [future.result() for future in [engine.submit(request) for _ in range(windows)]]
    decoded_tokens = round(np.mean([len(result.tokens) for result in results]))
    speed = WINDOW_SECONDS * windows / clock.seconds["timed"]
    print(
        f"{model} on {backend.device}: {windows} windows of {decoded_tokens} tokens, {speed:.0f}x real time", flush=True
    )
    return decoded_tokens


def _transformers_config(size: ModelSize) -> dict[str, int]:
    config = {"vocab_size": VOCABULARY_SIZE, "num_mel_bins": size.mels, "d_model": size.width}
    for half, layers in (("encoder", size.encoder_layers), ("decoder", size.decoder_layers)):
        config |= {f"{half}_layers": layers, f"{half}_attention_heads": size.heads, f"{half}_ffn_dim": 4 * size.width}
    return config


def run(model: str, device: str | None, windows: int, tokens: int, peer_python: str | None) -> None:
    device = choose_device(device)
    decoded_tokens = _time_engine(model, device, windows, tokens)
    if peer_python:
        config = json.dumps(_transformers_config(SHAPES[model]))
        subprocess.run(peer_command(peer_python, "engine", config, device, windows, decoded_tokens), check=True)
