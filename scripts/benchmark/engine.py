"""The engine alone, with word times and confidences, on random weights of a real model's shape."""

from unittest.mock import patch

import numpy as np

from asr.device import choose_device
from asr.whisper.checkpoint.dimensions import ModelDimensions
from asr.whisper.checkpoint.reader import random_checkpoint
from asr.whisper.decode import GPU_STRIDE, Request
from asr.whisper.engine import Engine
from asr.whisper.load import choose_backend
from asr.whisper.weights import load_weights
from pipeline.runtime.threads import cores
from scripts.benchmark.clock import Clock

SHAPES = {"tiny": (80, 384, 6, 4, 4), "small": (80, 768, 12, 12, 12), "large-v3-turbo": (128, 1280, 20, 32, 4)}


def run(model: str, device: str | None, windows: int, tokens: int) -> None:
    """Random weights never end a text, so the decoder's positions are cut to suit."""
    backend, clock = choose_backend(choose_device(device)), Clock()
    heads = tuple((SHAPES[model][-1] - 1 - n // 3, n % 3) for n in range(5, -1, -1))
    shape = ModelDimensions(
        *SHAPES[model], 51865, 99, heads, positions=tokens + 6 + (GPU_STRIDE if backend.on_gpu else 1)
    )
    weights = load_weights(random_checkpoint(shape), backend)
    request = Request(np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32), "en")
    with Engine(weights, cores()) as engine, patch("asr.whisper.decode.loops", lambda said: False):
        for name in ("warming up", "timed"):
            with clock(name):
                results = [future.result() for future in [engine.submit(request) for _ in range(windows)]]
    said = np.mean([len(result.tokens) for result in results])
    speed = 30 * windows / clock.seconds["timed"]
    print(f"{model} on {backend.device}: {windows} windows of {said:.0f} tokens, {speed:.0f}x real time")
