"""Any command's wall time, and the peak memory of its processes together."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

LECSUM = str(Path(sys.executable).with_name("lecsum"))
EXAMPLES = Path(__file__).parents[2] / "examples"
PAGE_BYTES = 4096
POLL_SECONDS = 0.1


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int
    exit_status: int | None  # None if it was killed at its timeout

    def __str__(self) -> str:
        ending = {0: "", None: ", stopped unfinished"}.get(self.exit_status, f", exit status {self.exit_status}")
        return f"{self.seconds:6.2f} s, {self.peak_bytes / 1e9:.2f} GB{ending}"


def _resident_bytes(pid: int) -> int:
    """Bytes resident in a process and its children, on Linux. Pages that they share count once for each."""
    with suppress(OSError):
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return PAGE_BYTES * pages + sum(_resident_bytes(int(child)) for child in children)
    return 0


def measure(
    command: Sequence[object], output: IO[bytes] | int | None = None, timeout: float | None = None
) -> Measurement:
    """Run a command with its stdout and stderr sent to `output`, and kill it after `timeout` seconds."""
    peak_bytes = 0
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=output, stderr=output) as child:
        while child.poll() is None:
            if timeout is not None and time.perf_counter() - began > timeout:
                child.kill()
                return Measurement(time.perf_counter() - began, peak_bytes, None)
            peak_bytes = max(peak_bytes, _resident_bytes(child.pid))
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
    return Measurement(time.perf_counter() - began, peak_bytes, child.returncode)


def measure_or_exit(command: Sequence[object], timeout: float | None = None) -> Measurement:
    """Measure a command silently. If it fails, exit with its output, so that a failure never becomes a figure."""
    with tempfile.TemporaryFile() as output:
        measurement = measure(command, output, timeout)
        if measurement.exit_status:
            output.seek(0)
            sys.exit(f"{output.read().decode(errors='replace')}{command[0]}: exit status {measurement.exit_status}")
    return measurement


def run(command: Sequence[str]) -> None:
    print(measure(command))
