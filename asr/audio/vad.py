"""Finding speech, and packing it into the windows that Whisper reads."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from asr.audio.decode import Block
from asr.audio.frames import EMPTY_WINDOW, VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window, normalize_gain
from asr.transcript import SAMPLE_RATE, Seconds

SPEECH_THRESHOLD, SILENCE_THRESHOLD = 0.5, 0.15  # a stretch is speech if it stays above MAYBE and reaches SPEECH
SURE_SPEECH_THRESHOLD = (
    0.9  # and if this is reached within two seconds: music and rain make the detector flicker, but not as high
)
PAD_BEFORE_FRAMES, PAD_AFTER_FRAMES = 6, 6  # frames kept before and after speech; the rest of a pause is left out
_CONTEXT_SAMPLES = 64
_LOOKAHEAD_FRAMES = 64


@cache
def _detector() -> Any:
    """Silero's whole-sequence model. Its package would import torch, which a reading process does without."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # on Windows; elsewhere only the switch in `asr.offline` stops them
    spec = find_spec("silero_vad")
    assert spec and spec.origin
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    model = Path(spec.origin).parent / "data" / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def detect_speech(blocks: Iterable[Block]) -> Iterator[Window]:
    """All the audio, in whole frames, with each frame's probability of speech."""
    state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
    context = np.zeros(_CONTEXT_SAMPLES, np.float32)

    def judge(start: Seconds, samples: np.ndarray) -> Window:
        nonlocal context
        loud = np.concatenate([context, np.clip(normalize_gain(samples), -1, 1)])
        frames = np.lib.stride_tricks.sliding_window_view(loud, VAD_FRAME_SAMPLES + _CONTEXT_SAMPLES)[
            ::VAD_FRAME_SAMPLES
        ]
        speech, state["h"], state["c"] = _detector().run(
            ["speech_probs", "hn", "cn"], {"input": frames.copy(), **state}
        )
        context = loud[-_CONTEXT_SAMPLES:]
        return Window(samples, start + VAD_FRAME_SECONDS * np.arange(len(frames)), speech.ravel())

    start, rest = 0.0, EMPTY_WINDOW.samples
    for block in blocks:
        if abs(block.start - start - len(rest) / SAMPLE_RATE) > 0.05:
            if len(rest):
                yield judge(start, np.pad(rest, (0, -len(rest) % VAD_FRAME_SAMPLES)))
            start, rest = block.start, EMPTY_WINDOW.samples
        rest = np.concatenate([rest, block.samples])
        if (whole := len(rest) // VAD_FRAME_SAMPLES * VAD_FRAME_SAMPLES) >= SAMPLE_RATE:
            yield judge(start, rest[:whole])
            start, rest = start + whole / SAMPLE_RATE, rest[whole:]
    if len(rest):
        yield judge(start, np.pad(rest, (0, -len(rest) % VAD_FRAME_SAMPLES)))


def _near_speech(speech: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(np.diff(speech > SILENCE_THRESHOLD, prepend=False, append=False))
    keep = np.zeros(len(speech), bool)
    for start, end in edges.reshape(-1, 2):
        around = speech[max(0, start - _LOOKAHEAD_FRAMES) : end + _LOOKAHEAD_FRAMES]
        if (speech[start:end] > SPEECH_THRESHOLD).sum() >= 2 and (around > SURE_SPEECH_THRESHOLD).sum() >= 5:
            keep[max(0, start - PAD_BEFORE_FRAMES) : end + PAD_AFTER_FRAMES] = True
    return keep


def drop_silence(parts: Iterable[Window]) -> Iterator[Window]:
    """Only the frames near speech. A frame's fate waits until the frames after it are known."""
    held, settled = EMPTY_WINDOW, 0
    for part in parts:
        held += part
        if (ready := len(held) - 2 * _LOOKAHEAD_FRAMES) > settled:
            yield held[settled + np.flatnonzero(_near_speech(held.speech_probs)[settled:ready])]
            settled = min(ready, 2 * _LOOKAHEAD_FRAMES)
            held = held[ready - settled :]
    yield held[settled + np.flatnonzero(_near_speech(held.speech_probs)[settled:])]
