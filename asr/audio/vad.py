"""Voice activity detection (VAD) with Silero's model, and dropping the audio that isn't near speech."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from asr.audio.decode import Block
from asr.audio.frames import EMPTY_WINDOW, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window, normalize_gain
from asr.transcript import SAMPLE_RATE, Seconds

# Thresholds on a frame's speech probability. `_near_speech` says how they combine.
SILENCE_THRESHOLD = 0.15
SPEECH_THRESHOLD = 0.5
CONFIDENT_SPEECH_THRESHOLD = 0.9  # music and rain cause brief peaks above SPEECH_THRESHOLD, but not this high
_MIN_SPEECH_FRAMES = 2
_MIN_CONFIDENT_FRAMES = 5
_LOOKAHEAD_FRAMES = 64  # about two seconds
PAD_BEFORE_FRAMES, PAD_AFTER_FRAMES = 6, 6  # frames kept before and after speech; the rest of a pause is left out
_CONTEXT_SAMPLES = 64  # the model takes each frame with this much of the audio before it
_MAX_DRIFT_SECONDS = 0.05  # a block that starts further from the end of the previous one is not contiguous with it


@cache
def _vad_model() -> Any:
    """Load Silero's whole-sequence ONNX model by its path.

    Importing its package would import torch, which the processes that decode audio don't otherwise need.
    """
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # on Windows; elsewhere only the switch in `asr.offline` stops them
    spec = find_spec("silero_vad")
    assert spec and spec.origin
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    model = Path(spec.origin).parent / "data" / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def detect_speech(blocks: Iterable[Block]) -> Iterator[Window]:
    """Yield all the audio in chunks of whole frames, with each frame's probability of speech."""
    lstm_state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
    context = np.zeros(_CONTEXT_SAMPLES, np.float32)

    def run_vad(start: Seconds, samples: np.ndarray) -> Window:
        nonlocal context
        normalized = np.concatenate([context, np.clip(normalize_gain(samples), -1, 1)])
        sliding = np.lib.stride_tricks.sliding_window_view(normalized, VAD_FRAME_SAMPLES + _CONTEXT_SAMPLES)
        frames = sliding[::VAD_FRAME_SAMPLES]
        speech_probs, lstm_state["h"], lstm_state["c"] = _vad_model().run(
            ["speech_probs", "hn", "cn"], {"input": frames.copy(), **lstm_state}
        )
        context = normalized[-_CONTEXT_SAMPLES:]
        return Window(samples, start + VAD_FRAME_SECONDS * np.arange(len(frames)), speech_probs.ravel())

    pending = EMPTY_WINDOW.samples  # not yet given to the model
    start = 0.0  # the playback time of `pending`
    for block in blocks:
        if abs(block.start - start - len(pending) / SAMPLE_RATE) > _MAX_DRIFT_SECONDS:
            if len(pending):
                yield run_vad(start, np.pad(pending, (0, -len(pending) % VAD_FRAME_SAMPLES)))
            start, pending = block.start, EMPTY_WINDOW.samples
        pending = np.concatenate([pending, block.samples])
        if (usable := len(pending) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES) >= SAMPLE_RATE:  # at least one second
            yield run_vad(start, pending[:usable])
            start, pending = start + usable / SAMPLE_RATE, pending[usable:]
    if len(pending):
        yield run_vad(start, np.pad(pending, (0, -len(pending) % VAD_FRAME_SAMPLES)))


def _near_speech(speech_probs: np.ndarray) -> np.ndarray:
    """A mask of the frames that are speech, or padding around it.

    A run of frames above `SILENCE_THRESHOLD` is speech if enough of them are above `SPEECH_THRESHOLD`, and enough
    frames in it or within `_LOOKAHEAD_FRAMES` on either side are above `CONFIDENT_SPEECH_THRESHOLD`.
    """
    edges = np.flatnonzero(np.diff(speech_probs > SILENCE_THRESHOLD, prepend=False, append=False))
    keep = np.zeros(len(speech_probs), bool)
    for start, end in edges.reshape(-1, 2):
        nearby_probs = speech_probs[max(0, start - _LOOKAHEAD_FRAMES) : end + _LOOKAHEAD_FRAMES]
        has_speech = (speech_probs[start:end] > SPEECH_THRESHOLD).sum() >= _MIN_SPEECH_FRAMES
        if has_speech and (nearby_probs > CONFIDENT_SPEECH_THRESHOLD).sum() >= _MIN_CONFIDENT_FRAMES:
            keep[max(0, start - PAD_BEFORE_FRAMES) : end + PAD_AFTER_FRAMES] = True
    return keep


def drop_silence(chunks: Iterable[Window]) -> Iterator[Window]:
    """Yield only the frames near speech.

    Whether a frame is kept depends on the frames on both sides, so the output lags the input by twice
    `_LOOKAHEAD_FRAMES`, and as many earlier frames stay in the buffer as context.
    """
    buffer = EMPTY_WINDOW
    decided = 0  # this many frames at the start of the buffer have already been yielded or dropped
    for chunk in chunks:
        buffer += chunk
        if (decidable := len(buffer) - 2 * _LOOKAHEAD_FRAMES) > decided:
            yield buffer[decided + np.flatnonzero(_near_speech(buffer.speech_probs)[decided:decidable])]
            decided = min(decidable, 2 * _LOOKAHEAD_FRAMES)
            buffer = buffer[decidable - decided :]
    yield buffer[decided + np.flatnonzero(_near_speech(buffer.speech_probs)[decided:])]
