"""What a worker process makes of a recording before Whisper sees it."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asr.audio.frames import Window
from asr.audio.missed import check_other_tracks
from asr.audio.tracks import open_speech_track
from asr.audio.windows import cut_windows
from asr.transcript import Seconds


class SpeechWindow(NamedTuple):
    window: Window
    share: float  # of the recording, up to this window's end


class RecordingEnd(NamedTuple):
    duration: Seconds
    warnings: list[str]


def stream_windows(path: Path) -> Iterator[SpeechWindow | RecordingEnd | None]:
    """The windows of speech, then the `RecordingEnd`."""
    with open_speech_track(path) as recording:
        alive = time.monotonic()
        for window in cut_windows(recording.blocks()):
            if len(window):
                yield SpeechWindow(
                    window, min(1.0, window.clock[-1] / recording.duration) if recording.duration else 0.0
                )
            elif time.monotonic() > alive + 10:
                alive = time.monotonic()
                yield None
        warnings = list(recording.warnings)
        for warning in check_other_tracks(path, recording):
            warnings += [warning] if warning else []
            yield None
        yield RecordingEnd(round(recording.played, 3), warnings)
