"""Any command's wall time, and the peak memory of its processes together."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def _memory(process: int) -> int:
    """Bytes resident in a process and its children, on Linux. Pages that they share count once for each."""
    with suppress(OSError):
        children = " ".join(path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")).split()
        return 4096 * int(Path(f"/proc/{process}/statm").read_text().split()[1]) + sum(map(_memory, map(int, children)))
    return 0


def measure(command: Sequence[str], output: int | None = None) -> str:
    peak, began = 0, time.perf_counter()
    with subprocess.Popen(command, stdout=output, stderr=output) as child:
        while child.poll() is None:
            peak = max(peak, _memory(child.pid))
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.1)
    failure = f", exit status {child.returncode}" if child.returncode else ""
    return f"{time.perf_counter() - began:6.2f} s, {peak / 1e9:.2f} GB{failure}"


def run(command: Sequence[str]) -> None:
    print(measure(command))
