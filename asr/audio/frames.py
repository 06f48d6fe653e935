"""Audio as 32 ms frames, each with its time in the recording."""

import math
from dataclasses import dataclass

import numpy as np

from asr.transcript import SAMPLE_RATE, Seconds

VAD_FRAME_SAMPLES = 512  # samples that the detector judges at a time
VAD_FRAME_SECONDS = VAD_FRAME_SAMPLES / SAMPLE_RATE


@dataclass(frozen=True)
class Window:
    """Frames of audio without their long pauses. Each frame has its time on the player's clock."""

    samples: np.ndarray
    clock: np.ndarray
    speech_probs: np.ndarray  # each frame's probability of being speech

    def __len__(self) -> int:
        return len(self.clock)

    def __getitem__(self, frames: slice | np.ndarray) -> "Window":
        return Window(
            self.samples.reshape(-1, VAD_FRAME_SAMPLES)[frames].ravel(), self.clock[frames], self.speech_probs[frames]
        )

    def __add__(self, other: "Window") -> "Window":
        pairs = (self.samples, other.samples), (self.clock, other.clock), (self.speech_probs, other.speech_probs)
        return Window(*map(np.concatenate, pairs))

    @property
    def seconds(self) -> Seconds:
        return len(self) * VAD_FRAME_SECONDS

    def times(self, hop: int) -> np.ndarray:
        """The player's time of every `hop`-th sample."""
        return (self.clock[:, None] + np.arange(0, VAD_FRAME_SAMPLES, hop) / SAMPLE_RATE).ravel()

    def on_clock(self, offset: float) -> Seconds:
        """The player's time of an offset, in seconds, into the samples."""
        frame = min(int(offset / VAD_FRAME_SECONDS), len(self) - 1)
        return round(float(self.clock[frame] + min(offset - frame * VAD_FRAME_SECONDS, VAD_FRAME_SECONDS)), 3)

    def span(self, start: float, end: float) -> tuple[Seconds, Seconds]:
        """A word's offsets on the player's clock. Across a long pause, it lies on the side most surely speech."""
        first = int(start / VAD_FRAME_SECONDS)
        last = math.ceil(end / VAD_FRAME_SECONDS)
        clock = self.clock[first:last]
        if len(clock) > 1 and clock[-1] - clock[0] > 1 and np.diff(clock).max() > 1:
            piece = np.cumsum(np.diff(self.clock, prepend=self.clock[0]) > 1)
            sure = self.speech_probs**4
            merits = (np.bincount(piece, sure) / np.bincount(piece))[piece] * sure
            own = np.flatnonzero(piece == np.bincount(piece[first:last], merits[first:last] + 1e-9).argmax())
            start = max(start, own[0] * VAD_FRAME_SECONDS + 1e-6)
            end = min(end, (own[-1] + 1) * VAD_FRAME_SECONDS)
        return self.on_clock(start), self.on_clock(max(start, end - 1e-4))

    def pauses(self) -> np.ndarray:
        """How good a place each frame's start is for a cut: 0 in loud speech, 1 in a short pause, 2 in a long one."""
        power = np.log(np.square(self.samples.reshape(-1, VAD_FRAME_SAMPLES)).mean(axis=1) + 1e-10)
        quiet = 0.7 * (1 - self.speech_probs) + 0.3 * (power.max() - power) / (np.ptp(power) + 1e-6)
        smooth = np.convolve(np.pad(quiet, (4, 3), "edge"), np.hanning(10)[1:-1] / 4.5, "valid")
        return smooth + np.minimum(np.diff(self.clock, prepend=self.clock[0]) - VAD_FRAME_SECONDS, 1).clip(0)

    def best_cut(self, low: int, high: int, lateness: float = 0.0) -> int:
        """The best pause between two frames; `lateness` is what the last is worth over the first."""
        return low + int((self.pauses()[low:high] + np.linspace(0, lateness, high - low)).argmax())


EMPTY_WINDOW = Window(np.zeros(0, np.float32), np.zeros(0), np.zeros(0, np.float32))


def normalize_gain(samples: np.ndarray) -> np.ndarray:
    """Whole frames, lifted by up to 50 dB if they are quieter than ordinary speech."""
    peaks = np.abs(samples).reshape(-1, VAD_FRAME_SAMPLES).max(axis=1)
    gain = min(0.3 / (float(np.quantile(peaks, 0.95)) + 1e-9), 300)
    return samples * np.float32(gain) if gain > 1 else samples
