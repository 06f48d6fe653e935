"""Choosing the audio track that has the speech."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from asr.audio.decode import BLOCK_SECONDS, AudioTrack
from asr.audio.vad import SPEECH_THRESHOLD, detect_speech
from asr.transcript import SAMPLE_RATE

_PROBE_SECONDS = 600  # tracks are compared on this much of their start
_TRACK_SWITCH_RATIO = 2  # another track must have over this many times the default one's speech
_MAX_UNFILLED_GAP_SAMPLES = SAMPLE_RATE // 50  # 20 ms
_MAX_SILENCE_BLOCK_SAMPLES = 60 * SAMPLE_RATE  # a long gap is filled in pieces, to bound memory


def open_speech_track(path: Path) -> AudioTrack:
    """Open a file's default audio track, unless another has over twice its speech in the first ten minutes."""
    recording = AudioTrack(path)
    if recording.track_count == 1:
        return recording
    with recording:
        counts = [_count_speech_frames(path, track) for track in range(recording.track_count)]
    return AudioTrack(path, 0 if _TRACK_SWITCH_RATIO * counts[0] >= max(counts) else counts.index(max(counts)))


def gapless_samples(path: Path) -> Iterator[np.ndarray]:
    """The speech track's samples from time 0, with silence in the gaps."""
    position = 0
    with open_speech_track(path) as recording:
        for start, samples in recording.blocks():
            first_sample = round(start * SAMPLE_RATE)
            while (gap := min(first_sample - position, _MAX_SILENCE_BLOCK_SAMPLES)) > _MAX_UNFILLED_GAP_SAMPLES:
                position += gap
                yield np.zeros(gap, np.float32)
            position += len(samples)
            yield samples


def _count_speech_frames(path: Path, track: int) -> int:
    """How many VAD frames in the first `_PROBE_SECONDS` of a track are speech."""
    with AudioTrack(path, track) as recording:
        return sum(
            int((chunk.speech_probs > SPEECH_THRESHOLD).sum())
            for chunk in detect_speech(islice(recording.blocks(), _PROBE_SECONDS // BLOCK_SECONDS))
        )
