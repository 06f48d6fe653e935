"""Starting an engine on the quickest backend that works on this machine."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from asr.device import choose_device, gpu_fallback_warning
from asr.errors import RunError
from asr.transcript import SAMPLE_RATE
from asr.whisper.backends.interface import Backend
from asr.whisper.checkpoint.reader import checkpoint_errors, open_checkpoint
from asr.whisper.decode import Request
from asr.whisper.engine import Engine
from asr.whisper.weights import Weights, load_weights

log = logging.getLogger("lecsum")
DEFAULT_MODELS = {"cuda": "large-v3-turbo", "cpu": "small"}


def choose_backend(device: str, say: Callable[[str], None] = log.warning) -> Backend:
    """The int8 backend on a CPU where its kernels pass their check, and otherwise the floating-point one."""
    if device == "cpu":
        from asr.whisper.backends.int8.backend import Int8Backend
        from asr.whisper.backends.int8.check import working_isa

        if isa := working_isa(say):
            return Int8Backend(isa)
    from asr.whisper.backends.floats import FloatBackend

    return FloatBackend(device)


def _start_on_device(model: str, device: str, cores: int, say: Callable[[str], None]) -> Engine:
    checkpoint = open_checkpoint(model, say)
    backend = choose_backend(device, say)

    def in_float32() -> Weights:
        from asr.whisper.backends.floats import FloatBackend

        return load_weights(checkpoint, FloatBackend(device, half=False))

    log.debug("Loading %s on %s with %s, for %d cores", model, device, type(backend).__name__, cores)
    with checkpoint_errors(model):
        return Engine(load_weights(checkpoint, backend), cores, in_float32=in_float32)


def start_engine(model: str | None, device: str | None, cores: int, say: Callable[[str], None]) -> tuple[Engine, str]:
    """Start an engine, and return it with its model's name.

    Falls back to the CPU if the GPU can't load the model and decode one window.
    """
    if (device := choose_device(device, say)) != "cpu":
        import torch

        name = model or DEFAULT_MODELS["cuda"]
        try:
            with ExitStack() as stack:
                engine = stack.enter_context(_start_on_device(name, device, cores, say))
                engine.submit(Request(np.zeros(SAMPLE_RATE, np.float32))).result()
                stack.pop_all()  # the trial succeeded, so leave the engine open
                return engine, name
        except (RuntimeError, MemoryError, RunError) as error:
            say(gpu_fallback_warning(error))
        torch.cuda.empty_cache()
    name = model or DEFAULT_MODELS["cpu"]
    return _start_on_device(name, "cpu", cores, say), name
