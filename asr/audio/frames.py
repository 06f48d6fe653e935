"""Audio as 32 ms frames, each with its time in the recording."""

import math
from dataclasses import dataclass

import numpy as np

from asr.transcript import SAMPLE_RATE, Seconds

VAD_FRAME_SAMPLES = 512  # the VAD gives one speech probability for each frame of this length
VAD_FRAME_SECONDS = VAD_FRAME_SAMPLES / SAMPLE_RATE
_LONG_PAUSE_SECONDS = 1  # no word may span a longer jump between the times of consecutive frames
_TARGET_PEAK_AMPLITUDE = 0.3  # of ordinary speech: the 95th percentile of its frames' peaks
_MAX_GAIN_FACTOR = 300  # about 50 dB


@dataclass(frozen=True)
class Window:
    """A sequence of VAD frames, from which long pauses may have been removed. Lengths and indices count frames."""

    samples: np.ndarray
    frame_times: np.ndarray  # each frame's playback time: its start in the recording, in seconds
    speech_probs: np.ndarray  # each frame's probability of being speech

    def __len__(self) -> int:
        return len(self.frame_times)

    def __getitem__(self, frames: slice | np.ndarray) -> "Window":
        return Window(
            self.samples.reshape(-1, VAD_FRAME_SAMPLES)[frames].ravel(),
            self.frame_times[frames],
            self.speech_probs[frames],
        )

    def __add__(self, other: "Window") -> "Window":
        pairs = (
            (self.samples, other.samples),
            (self.frame_times, other.frame_times),
            (self.speech_probs, other.speech_probs),
        )
        return Window(*map(np.concatenate, pairs))

    @property
    def seconds(self) -> Seconds:
        return len(self) * VAD_FRAME_SECONDS

    def times(self, hop: int) -> np.ndarray:
        """The playback time of every `hop`-th sample."""
        return (self.frame_times[:, None] + np.arange(0, VAD_FRAME_SAMPLES, hop) / SAMPLE_RATE).ravel()

    def playback_time(self, offset: float) -> Seconds:
        """Convert an offset into the samples, in seconds, to playback time."""
        frame = min(int(offset / VAD_FRAME_SECONDS), len(self) - 1)
        return round(float(self.frame_times[frame] + min(offset - frame * VAD_FRAME_SECONDS, VAD_FRAME_SECONDS)), 3)

    def span(self, start: float, end: float) -> tuple[Seconds, Seconds]:
        """Convert a word's start and end offsets to playback times.

        Long pauses divide the window into segments. A word that is aligned across such a pause is clipped to the
        segment that is most likely speech, judged both by the word's frames in it and by the segment as a whole.
        """
        first = int(start / VAD_FRAME_SECONDS)
        last = math.ceil(end / VAD_FRAME_SECONDS)
        times = self.frame_times[first:last]
        if len(times) > 1 and times[-1] - times[0] > _LONG_PAUSE_SECONDS and np.diff(times).max() > _LONG_PAUSE_SECONDS:
            segment_ids = np.cumsum(np.diff(self.frame_times, prepend=self.frame_times[0]) > _LONG_PAUSE_SECONDS)
            sharpened_probs = self.speech_probs**4
            segment_means = np.bincount(segment_ids, sharpened_probs) / np.bincount(segment_ids)
            frame_scores = segment_means[segment_ids] * sharpened_probs
            best_segment = np.bincount(segment_ids[first:last], frame_scores[first:last] + 1e-9).argmax()
            segment_frames = np.flatnonzero(segment_ids == best_segment)
            start = max(start, segment_frames[0] * VAD_FRAME_SECONDS + 1e-6)
            end = min(end, (segment_frames[-1] + 1) * VAD_FRAME_SECONDS)
        return self.playback_time(start), self.playback_time(max(start, end - 1e-4))

    def cut_scores(self) -> np.ndarray:
        """Score each frame's start as a place to cut: 0 in loud speech, 1 in a short pause, 2 in a long one."""
        log_power = np.log(np.square(self.samples.reshape(-1, VAD_FRAME_SAMPLES)).mean(axis=1) + 1e-10)
        quietness = 0.7 * (1 - self.speech_probs) + 0.3 * (log_power.max() - log_power) / (np.ptp(log_power) + 1e-6)
        smoothed = np.convolve(np.pad(quietness, (4, 3), "edge"), np.hanning(10)[1:-1] / 4.5, "valid")
        removed_seconds = np.diff(self.frame_times, prepend=self.frame_times[0]) - VAD_FRAME_SECONDS
        return smoothed + np.minimum(removed_seconds, 1).clip(0)

    def best_cut(self, low: int, high: int, late_bonus: float = 0.0) -> int:
        """The frame in `range(low, high)` with the best cut score, after adding a ramp from 0 to `late_bonus`."""
        return low + int((self.cut_scores()[low:high] + np.linspace(0, late_bonus, high - low)).argmax())


EMPTY_WINDOW = Window(np.zeros(0, np.float32), np.zeros(0), np.zeros(0, np.float32))


def normalize_gain(samples: np.ndarray) -> np.ndarray:
    """Amplify audio that is quieter than ordinary speech, by up to 50 dB. It must be a whole number of frames."""
    peaks = np.abs(samples).reshape(-1, VAD_FRAME_SAMPLES).max(axis=1)
    gain = min(_TARGET_PEAK_AMPLITUDE / (float(np.quantile(peaks, 0.95)) + 1e-9), _MAX_GAIN_FACTOR)
    return samples * np.float32(gain) if gain > 1 else samples
