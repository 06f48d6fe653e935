"""The engine alone, with word times and confidences, on random weights of a real model's shape."""

import re
from functools import partial
from unittest.mock import patch

import numpy as np

from asr.device import choose_device
from asr.whisper.checkpoint import Checkpoint, Shape
from asr.whisper.decode import GPU_STRIDE, Request
from asr.whisper.engine import Engine
from asr.whisper.weights import choose_backend, load_weights
from pipeline.worker import cores
from scripts.benchmark.clock import Clock

SHAPES = {"tiny": (80, 384, 6, 4, 4), "small": (80, 768, 12, 12, 12), "large-v3-turbo": (128, 1280, 20, 32, 4)}


def _random_tensor(shape: Shape, name: str) -> np.ndarray | None:
    width = shape.width
    sizes = {
        "proj_out": None,
        r"fc1\.bias": (4 * width,),
        r"bias|norm\.weight": (width,),
        "fc1": (4 * width, width),
        "fc2": (width, 4 * width),
        "conv1": (width, shape.mels, 3),
        "conv2": (width, width, 3),
        "embed_tokens": (shape.vocabulary, width),
        "encoder.embed": (shape.frames, width),
        "decoder.embed": (shape.positions, width),
        "": (width, width),
    }
    size = next(size for pattern, size in sizes.items() if re.search(pattern, name))
    draw = np.random.default_rng(list(name.encode()))
    return None if size is None else 0.02 * draw.standard_normal(size, np.float32) + name.endswith("norm.weight")


def run(model: str, device: str | None, windows: int, tokens: int) -> None:
    """Random weights never end a text, so the decoder's positions are cut to suit."""
    backend, clock = choose_backend(choose_device(device)), Clock()
    heads = tuple((SHAPES[model][-1] - 1 - n // 3, n % 3) for n in range(5, -1, -1))
    shape = Shape(*SHAPES[model], 51865, 99, heads, positions=tokens + 6 + (GPU_STRIDE if backend.on_gpu else 1))
    weights = load_weights(Checkpoint(shape, partial(_random_tensor, shape), None), backend)
    request = Request(np.random.default_rng(0).normal(0, 0.1, 480_000).astype(np.float32), "en")
    with Engine(weights, cores()) as engine, patch("asr.whisper.decode.loops", lambda said: False):
        for name in ("warming up", "timed"):
            with clock(name):
                results = [future.result() for future in [engine.submit(request) for _ in range(windows)]]
    said = np.mean([len(result.tokens) for result in results])
    speed = 30 * windows / clock.seconds["timed"]
    print(f"{model} on {backend.device}: {windows} windows of {said:.0f} tokens, {speed:.0f}x real time")
