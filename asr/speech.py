"""Finding speech, and packing it into the windows that Whisper reads."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from asr.media import BLOCK_SECONDS, Block, Recording
from asr.transcript import SAMPLE_RATE, Seconds

FRAME = 512  # samples that the detector judges at a time
FRAME_SECONDS = FRAME / SAMPLE_RATE
WINDOW_FRAMES = 30 * SAMPLE_RATE // FRAME
SPEECH, MAYBE = 0.5, 0.15  # a stretch is speech if it stays above MAYBE and reaches SPEECH
CERTAIN = 0.9  # and if this is reached within two seconds: music and rain make the detector flicker, but not as high
LEAD, TAIL = 6, 6  # frames kept before and after speech; the rest of a pause is left out
_CONTEXT = 64
_LOOKAHEAD = 64


@dataclass(frozen=True)
class Window:
    """Frames of audio without their long pauses. Each frame has its time on the player's clock."""

    samples: np.ndarray
    clock: np.ndarray
    speech: np.ndarray  # each frame's probability of being speech

    def __len__(self) -> int:
        return len(self.clock)

    def __getitem__(self, frames: slice | np.ndarray) -> "Window":
        return Window(self.samples.reshape(-1, FRAME)[frames].ravel(), self.clock[frames], self.speech[frames])

    def __add__(self, other: "Window") -> "Window":
        pairs = (self.samples, other.samples), (self.clock, other.clock), (self.speech, other.speech)
        return Window(*map(np.concatenate, pairs))

    @property
    def seconds(self) -> Seconds:
        return len(self) * FRAME_SECONDS

    def times(self, hop: int) -> np.ndarray:
        """The player's time of every `hop`-th sample."""
        return (self.clock[:, None] + np.arange(0, FRAME, hop) / SAMPLE_RATE).ravel()

    def on_clock(self, offset: float) -> Seconds:
        """The player's time of an offset, in seconds, into the samples."""
        frame = min(int(offset / FRAME_SECONDS), len(self) - 1)
        return round(float(self.clock[frame] + min(offset - frame * FRAME_SECONDS, FRAME_SECONDS)), 3)

    def span(self, start: float, end: float) -> tuple[Seconds, Seconds]:
        """A word's offsets on the player's clock. Across a long pause, it lies on the side most surely speech."""
        first = int(start / FRAME_SECONDS)
        last = math.ceil(end / FRAME_SECONDS)
        clock = self.clock[first:last]
        if len(clock) > 1 and clock[-1] - clock[0] > 1 and np.diff(clock).max() > 1:
            piece = np.cumsum(np.diff(self.clock, prepend=self.clock[0]) > 1)
            sure = self.speech**4
            merits = (np.bincount(piece, sure) / np.bincount(piece))[piece] * sure
            own = np.flatnonzero(piece == np.bincount(piece[first:last], merits[first:last] + 1e-9).argmax())
            start = max(start, own[0] * FRAME_SECONDS + 1e-6)
            end = min(end, (own[-1] + 1) * FRAME_SECONDS)
        return self.on_clock(start), self.on_clock(max(start, end - 1e-4))

    def pauses(self) -> np.ndarray:
        """How good a place each frame's start is for a cut: 0 in loud speech, 1 in a short pause, 2 in a long one."""
        power = np.log(np.square(self.samples.reshape(-1, FRAME)).mean(axis=1) + 1e-10)
        quiet = 0.7 * (1 - self.speech) + 0.3 * (power.max() - power) / (np.ptp(power) + 1e-6)
        smooth = np.convolve(np.pad(quiet, (4, 3), "edge"), np.hanning(10)[1:-1] / 4.5, "valid")
        return smooth + np.minimum(np.diff(self.clock, prepend=self.clock[0]) - FRAME_SECONDS, 1).clip(0)

    def best_cut(self, low: int, high: int, lateness: float = 0.0) -> int:
        """The best pause between two frames; `lateness` is what the last is worth over the first."""
        return low + int((self.pauses()[low:high] + np.linspace(0, lateness, high - low)).argmax())


_EMPTY = Window(np.zeros(0, np.float32), np.zeros(0), np.zeros(0, np.float32))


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


def lifted(samples: np.ndarray) -> np.ndarray:
    """Whole frames, lifted by up to 50 dB if they are quieter than ordinary speech."""
    peaks = np.abs(samples).reshape(-1, FRAME).max(axis=1)
    gain = min(0.3 / (float(np.quantile(peaks, 0.95)) + 1e-9), 300)
    return samples * np.float32(gain) if gain > 1 else samples


def judged(blocks: Iterable[Block]) -> Iterator[Window]:
    """All the audio, in whole frames, with each frame's probability of speech."""
    state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
    context = np.zeros(_CONTEXT, np.float32)

    def judge(start: Seconds, samples: np.ndarray) -> Window:
        nonlocal context
        loud = np.concatenate([context, np.clip(lifted(samples), -1, 1)])
        frames = np.lib.stride_tricks.sliding_window_view(loud, FRAME + _CONTEXT)[::FRAME]
        speech, state["h"], state["c"] = _detector().run(
            ["speech_probs", "hn", "cn"], {"input": frames.copy(), **state}
        )
        context = loud[-_CONTEXT:]
        return Window(samples, start + FRAME_SECONDS * np.arange(len(frames)), speech.ravel())

    start, rest = 0.0, _EMPTY.samples
    for block in blocks:
        if abs(block.start - start - len(rest) / SAMPLE_RATE) > 0.05:
            if len(rest):
                yield judge(start, np.pad(rest, (0, -len(rest) % FRAME)))
            start, rest = block.start, _EMPTY.samples
        rest = np.concatenate([rest, block.samples])
        if (whole := len(rest) // FRAME * FRAME) >= SAMPLE_RATE:
            yield judge(start, rest[:whole])
            start, rest = start + whole / SAMPLE_RATE, rest[whole:]
    if len(rest):
        yield judge(start, np.pad(rest, (0, -len(rest) % FRAME)))


def _near_speech(speech: np.ndarray) -> np.ndarray:
    edges = np.flatnonzero(np.diff(speech > MAYBE, prepend=False, append=False))
    keep = np.zeros(len(speech), bool)
    for start, end in edges.reshape(-1, 2):
        around = speech[max(0, start - _LOOKAHEAD) : end + _LOOKAHEAD]
        if (speech[start:end] > SPEECH).sum() >= 2 and (around > CERTAIN).sum() >= 5:
            keep[max(0, start - LEAD) : end + TAIL] = True
    return keep


def _spoken(parts: Iterable[Window]) -> Iterator[Window]:
    """Only the frames near speech. A frame's fate waits until the frames after it are known."""
    held, settled = _EMPTY, 0
    for part in parts:
        held += part
        if (ready := len(held) - 2 * _LOOKAHEAD) > settled:
            yield held[settled + np.flatnonzero(_near_speech(held.speech)[settled:ready])]
            settled = min(ready, 2 * _LOOKAHEAD)
            held = held[ready - settled :]
    yield held[settled + np.flatnonzero(_near_speech(held.speech)[settled:])]


def find_windows(blocks: Iterable[Block]) -> Iterator[Window]:
    """The speech in a stream, cut at pauses into windows of up to 30 s. Empty ones mark progress through silence."""
    held = _EMPTY
    for part in _spoken(judged(blocks)):
        if not len(part):
            yield part
        held += part
        while len(held) > WINDOW_FRAMES:
            cut = held[: WINDOW_FRAMES + 8].best_cut(3 * WINDOW_FRAMES // 4, WINDOW_FRAMES + 1, lateness=0.8)
            yield held[:cut]
            held = held[cut:]
    if (held.speech > SPEECH).sum() >= 4:
        yield held


def open_speech(path: Path) -> Recording:
    """Open a file's default audio track, unless another has over twice its speech in the first ten minutes."""
    recording = Recording(path)
    if recording.tracks == 1:
        return recording
    with recording:
        amounts = [_amount_of_speech(path, track) for track in range(recording.tracks)]
    return Recording(path, 0 if 2 * amounts[0] >= max(amounts) else amounts.index(max(amounts)))


def continuous(path: Path) -> Iterator[np.ndarray]:
    """The speech track's samples from time 0, with silence in the gaps."""
    at = 0
    with open_speech(path) as recording:
        for start, samples in recording.blocks():
            while (gap := min(round(start * SAMPLE_RATE) - at, 60 * SAMPLE_RATE)) > SAMPLE_RATE // 50:
                at += gap
                yield np.zeros(gap, np.float32)
            at += len(samples)
            yield samples


def _amount_of_speech(path: Path, track: int) -> int:
    with Recording(path, track) as recording:
        return sum(
            int((part.speech > SPEECH).sum()) for part in judged(islice(recording.blocks(), 600 // BLOCK_SECONDS))
        )
