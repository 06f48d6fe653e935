"""Choosing between the CPU and a GPU."""

import logging
import platform
import warnings
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from asr.errors import Option, bad_option, cause

log = logging.getLogger("lecsum")


def _may_have_gpu() -> bool:
    """False if a GPU can be ruled out without the cost of importing torch. /dev/dxg is the GPU under WSL."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return True
    return any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg")) or "rocm" in version("torch")


def require_device(name: str | None) -> None:
    """Raise `UsageError` if `name` is a CUDA device that doesn't exist."""
    if name and name.startswith("cuda"):
        import torch

        if (torch.device(name).index or 0) >= torch.cuda.device_count():
            raise bad_option("device", name, "torch finds no such GPU; use ", Option("device"), " cpu")


def gpu_fallback_warning(error: BaseException) -> str:
    """The warning to show when a GPU error makes the work fall back to the CPU."""
    return f"The GPU can't be used ({cause(error)}), so the CPU does the work"


def choose_device(name: str | None, say: Callable[[str], None] = log.warning) -> str:
    """Resolve a requested device, or None for the best, to "cpu", "cuda" or "cuda:N".

    torch also lists GPUs that its build has no kernels for, and ones that are out of memory, so a GPU is first tested
    with a small matrix product. If that fails, `say` is given a warning and the CPU is chosen.
    """
    automatic = name in (None, "auto")
    if name == "cpu" or (automatic and not _may_have_gpu()):
        return "cpu"
    import torch

    require_device(name)
    with warnings.catch_warnings(action="ignore"):  # torch warns of the same faults that are handled here
        if automatic and not torch.cuda.is_available():
            return "cpu"
        device = "cuda" if automatic else str(name)
        try:
            ones = torch.ones(8, 8, device=device)
            (ones @ ones).sum().item()
        except (RuntimeError, AssertionError) as error:
            say(gpu_fallback_warning(error))
            return "cpu"
    return device
