"""Choosing the audio track that has the speech."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from asr.audio.decode import BLOCK_SECONDS, Recording
from asr.audio.vad import SPEECH_THRESHOLD, detect_speech
from asr.transcript import SAMPLE_RATE


def open_speech_track(path: Path) -> Recording:
    """Open a file's default audio track, unless another has over twice its speech in the first ten minutes."""
    recording = Recording(path)
    if recording.tracks == 1:
        return recording
    with recording:
        amounts = [_amount_of_speech(path, track) for track in range(recording.tracks)]
    return Recording(path, 0 if 2 * amounts[0] >= max(amounts) else amounts.index(max(amounts)))


def gapless_samples(path: Path) -> Iterator[np.ndarray]:
    """The speech track's samples from time 0, with silence in the gaps."""
    at = 0
    with open_speech_track(path) as recording:
        for start, samples in recording.blocks():
            while (gap := min(round(start * SAMPLE_RATE) - at, 60 * SAMPLE_RATE)) > SAMPLE_RATE // 50:
                at += gap
                yield np.zeros(gap, np.float32)
            at += len(samples)
            yield samples


def _amount_of_speech(path: Path, track: int) -> int:
    with Recording(path, track) as recording:
        return sum(
            int((part.speech_probs > SPEECH_THRESHOLD).sum())
            for part in detect_speech(islice(recording.blocks(), 600 // BLOCK_SECONDS))
        )
