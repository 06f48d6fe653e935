"""Choosing between the processor and a GPU."""

import platform
from importlib.metadata import version
from pathlib import Path

from asr.transcript import UsageError


def _may_have_gpu() -> bool:
    """False where that is plain without importing torch. /dev/dxg is the GPU under WSL."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return True
    return any(Path("/dev", name).exists() for name in ("nvidiactl", "dxg")) or "rocm" in version("torch")


def choose_device(name: str | None) -> str:
    """What `--device` was given, as cpu, cuda or cuda:N."""
    automatic = name in (None, "auto")
    if name == "cpu" or (automatic and not _may_have_gpu()):
        return "cpu"
    import torch

    if automatic:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if (torch.device(str(name)).index or 0) >= torch.cuda.device_count():
        raise UsageError(f"--device {name}: torch finds no such GPU; use --device cpu")
    return str(name)
