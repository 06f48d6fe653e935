"""Reading a recording and cutting its speech into windows for Whisper. This runs in a worker process."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asr.audio.frames import Window
from asr.audio.missed import check_other_tracks
from asr.audio.tracks import open_speech_track
from asr.audio.windows import cut_windows
from asr.transcript import Seconds

_HEARTBEAT_SECONDS = 10  # between heartbeats while no speech is found


class SpeechWindow(NamedTuple):
    window: Window
    share: float  # of the recording that lies before this window's end, from 0 to 1


class RecordingEnd(NamedTuple):
    """What is known only once the whole recording has been read."""

    duration: Seconds
    warnings: list[str]


def stream_windows(path: Path) -> Iterator[SpeechWindow | RecordingEnd | None]:
    """Yield the windows of speech, and then the `RecordingEnd`. None is a heartbeat for the `ProcessPool`."""
    with open_speech_track(path) as recording:
        last_heartbeat = time.monotonic()
        for window in cut_windows(recording.blocks()):
            if len(window):
                share = min(1.0, window.frame_times[-1] / recording.duration) if recording.duration else 0.0
                yield SpeechWindow(window, share)
            elif time.monotonic() > last_heartbeat + _HEARTBEAT_SECONDS:
                last_heartbeat = time.monotonic()
                yield None
        warnings = list(recording.warnings)
        for warning in check_other_tracks(path, recording):
            if warning:
                warnings.append(warning)
            yield None
        yield RecordingEnd(round(recording.decoded_seconds, 3), warnings)
