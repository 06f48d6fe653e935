"""Checking the int8 kernels against floats, once for each processor and each build of the kernels.

The check runs in a child process, because wrong machine code may crash rather than raise an error.
"""

import hashlib
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import llvmlite.binding
import numba
import numpy as np
from platformdirs import user_cache_path

from asr.files import write_atomically
from asr.subprocesses import python_command
from asr.whisper.align import token_edges
from asr.whisper.backends.int8 import products
from asr.whisper.backends.int8.backend import Int8Backend
from asr.whisper.backends.int8.tile import Isa, best_isa
from asr.whisper.backends.interface import Backend
from asr.whisper.checkpoint.dimensions import ModelDimensions
from asr.whisper.checkpoint.reader import random_checkpoint
from asr.whisper.model import Model
from asr.whisper.weights import load_weights

log = logging.getLogger("lecsum")
MAX_RELATIVE_ERROR = 0.1  # of the logits; correct kernels give 0.04
CHECK_TIMEOUT_SECONDS = 900  # compiling takes under one minute
_CHECK_SHAPE = ModelDimensions(80, 128, 2, 1, 1, 64, 0, ((0, 0),), frames=100, positions=16)
_PASSED = "passed"


def _random_model_logits(backend: Backend) -> np.ndarray:
    """The logits of a small random model, which runs every kernel that a real one does."""
    model = Model(load_weights(random_checkpoint(_CHECK_SHAPE, scale=0.1), backend), rows=1, merges=False)
    model.encode([np.random.default_rng(0).standard_normal(16_000, np.float32)], 0)
    tokens = backend.arange(9)[None]
    return backend.to_numpy(model.logits(model.decode(tokens, tokens, 9)[0]))


def _compare_with_floats() -> None:
    """Exit with a message if the int8 logits are far from the float ones, or if the DTW kernel is wrong."""
    from asr.whisper.backends.floats import FloatBackend

    isa = best_isa()
    assert isa
    quantized, reference = _random_model_logits(Int8Backend(isa)), _random_model_logits(FloatBackend("cpu"))
    error = np.linalg.norm(quantized - reference) / np.linalg.norm(reference)
    diagonal_attention = 2 * np.eye(3, dtype=np.float32) - 1
    if not error < MAX_RELATIVE_ERROR or token_edges(diagonal_attention).tolist() != [0, 0.02, 0.04]:
        sys.exit(f"their results are {error:.0%} off")


def _compiled_files() -> list[Path]:
    """numba's cache files for the kernels, for this version of Python."""
    folders = {Path(str(kernel.stats.cache_path)) for kernel in (products.linear, token_edges)}
    return sorted(file for folder in folders for file in folder.glob(f"*.py3{sys.version_info.minor}.*nb[ic]"))


def _verdict_file(isa: Isa) -> Path:
    """The file that caches the check's result.

    Its name is a hash of the processor, the source and the compiled code, so damaged compiled code is checked again.
    """
    target = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten(), isa
    key = hashlib.sha256(repr((target, numba.__version__, sys.version, os.environ.get("NUMBA_CPU_NAME"))).encode())
    for file in (*sorted(Path(__file__).parent.glob("*.py")), *_compiled_files()):
        with suppress(OSError):
            key.update(file.read_bytes())
    return user_cache_path("lecsum") / f"kernels-{key.hexdigest()[:24]}.txt"


def _run_check() -> str:
    """Run the comparison in a child process. Returns `_PASSED`, or the reason for the failure."""
    command, environment = python_command(__name__)
    try:
        child = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=CHECK_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "they hung"
    log.debug("The kernel check ended with status %s: %s", child.returncode, child.stderr)
    killed = -child.returncode in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGKILL", None))
    if killed or "KeyboardInterrupt" in child.stderr:
        raise InterruptedError("the check of the int8 kernels was stopped")
    return (child.stderr.strip() or "they crashed").splitlines()[-1] if child.returncode else _PASSED


def kernel_fault(isa: Isa, say: Callable[[str], None]) -> str | None:
    """Why the kernels can't be used here, or None if they can."""
    try:
        verdict = _verdict_file(isa).read_text("utf-8")
    except (OSError, ValueError):
        was_compiled = _compiled_files()
        if not was_compiled:
            say("Compiling the int8 kernels for this processor, once")
        if (verdict := _run_check()) != _PASSED and was_compiled:
            say("The compiled kernels failed their check; compiling them again")
            for file in _compiled_files():
                with suppress(OSError):
                    file.unlink()
            verdict = _run_check()
        with suppress(OSError):
            write_atomically(_verdict_file(isa), verdict.encode(), durable=True)
    return None if verdict == _PASSED else f"{verdict}; delete {_verdict_file(isa)} to check again"


def working_isa(say: Callable[[str], None]) -> Isa | None:
    """The best instruction set for the kernels, or None if this processor has none or they fail their check."""
    if (isa := best_isa()) and (fault := kernel_fault(isa, say)):
        say(f"The int8 kernels don't work here, so slower floating-point ones are used: {fault}")
        return None
    return isa


if __name__ == "__main__":
    _compare_with_floats()
