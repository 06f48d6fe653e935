"""What a worker process makes of a recording before Whisper sees it."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.speech import FRAME, Window, find_windows, open_speech
from asr.transcript import SAMPLE_RATE, Seconds
from prosody.contour import HOP, Contour, track


class Heard(NamedTuple):
    window: Window
    contour: Contour
    share: float  # of the recording, up to this window's end

    @property
    def hop_times(self) -> np.ndarray:
        return (self.window.clock[:, None] + np.arange(0, FRAME, HOP) / SAMPLE_RATE).ravel()


class Ending(NamedTuple):
    duration: Seconds
    warnings: list[str]


def read_recording(path: Path) -> Iterator[Heard | Ending | None]:
    """The windows with their contours, then the `Ending`."""
    with open_speech(path) as recording:
        alive = time.monotonic()
        for window in find_windows(recording.blocks()):
            if len(window):
                share = min(1.0, window.clock[-1] / recording.duration) if recording.duration else 0.0
                yield Heard(window, track(window.samples), share)
            elif time.monotonic() > alive + 10:
                alive = time.monotonic()
                yield None
        yield Ending(round(recording.played, 3), recording.warnings)


def read_samples(path: Path) -> Iterator[tuple[Seconds, np.ndarray]]:
    with open_speech(path) as recording:
        yield from recording.blocks()
