"""What a worker process makes of a recording before Whisper sees it."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asr.missed import other_tracks
from asr.speech import Window, find_windows, open_speech
from asr.transcript import Seconds


class Found(NamedTuple):
    window: Window
    share: float  # of the recording, up to this window's end


class Ending(NamedTuple):
    duration: Seconds
    warnings: list[str]


def read_recording(path: Path) -> Iterator[Found | Ending | None]:
    """The windows of speech, then the `Ending`."""
    with open_speech(path) as recording:
        alive = time.monotonic()
        for window in find_windows(recording.blocks()):
            if len(window):
                yield Found(window, min(1.0, window.clock[-1] / recording.duration) if recording.duration else 0.0)
            elif time.monotonic() > alive + 10:
                alive = time.monotonic()
                yield None
        warnings = list(recording.warnings)
        for warning in other_tracks(path, recording):
            warnings += [warning] if warning else []
            yield None
        yield Ending(round(recording.played, 3), warnings)
