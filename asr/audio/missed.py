"""Speech that the transcript lacks, and the warnings that name its times."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from asr.audio.decode import Recording
from asr.audio.frames import VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window
from asr.audio.vad import SURE_SPEECH_THRESHOLD, detect_speech
from asr.errors import InputError
from asr.transcript import Seconds, Word, format_time

TimeSpan = tuple[Seconds, Seconds]
WORD_REACH = 1.0  # seconds around a word that it accounts for, since word times are rough
SHORTEST_MISS = 1.5  # seconds of certain speech; less may be a cough or a hesitation
SAME_STRETCH = 3.0  # seconds; speech with shorter pauses is reported as one stretch
SAME_SOUND = 0.7  # the correlation of loudness above which two tracks carry the same voice
MOST_SPANS = 20  # named in one warning


def _stretches(times: np.ndarray) -> list[np.ndarray]:
    """Frames' times, grouped into stretches that are long enough to report."""
    groups = np.split(times, np.flatnonzero(np.diff(times) > SAME_STRETCH) + 1)
    return [group for group in groups if len(group) * VAD_FRAME_SECONDS >= SHORTEST_MISS]


def _span(stretch: np.ndarray) -> TimeSpan:
    return round(float(stretch[0]), 2), round(float(stretch[-1]) + VAD_FRAME_SECONDS, 2)


def speech_without_words(window: Window, words: Sequence[Word]) -> list[TimeSpan]:
    uncovered = window.speech_probs > SURE_SPEECH_THRESHOLD
    for word in words:
        assert word.start is not None and word.end is not None
        uncovered[slice(*window.clock.searchsorted([word.start - WORD_REACH, word.end + WORD_REACH]))] = False
    return list(map(_span, _stretches(window.clock[uncovered])))


def format_spans(spans: Iterable[TimeSpan]) -> str:
    """Such as "0:10–0:41, 3:05–3:09". Spans that nearly touch are joined."""
    joined: list[TimeSpan] = []
    for start, end in spans:
        if joined and start - joined[-1][1] <= SAME_STRETCH:
            start = joined.pop()[0]
        joined.append((start, end))
    named = ", ".join(f"{format_time(start)}–{format_time(end + 0.99)}" for start, end in joined[:MOST_SPANS])
    rest = joined[MOST_SPANS:]
    return named + (f" and {len(rest)} more places up to {format_time(rest[-1][1])}" if rest else "")


def _profile(parts: Iterable[Window], frames: list[np.ndarray]) -> Iterator[None]:
    """Add each part's times, speech probabilities and loudness to `frames`."""
    for part in parts:
        loudness = np.sqrt(np.square(part.samples.reshape(-1, VAD_FRAME_SAMPLES)).mean(axis=1))
        frames.append(np.stack([part.clock, part.speech_probs, loudness]))
        yield None


def check_other_tracks(path: Path, heard: Recording) -> Iterator[str | None]:
    """A warning for each other audio track with speech that the transcribed one lacks. None is a sign of life."""
    profiles = {}
    for track in range(heard.tracks) if heard.tracks > 1 else ():
        frames: list[np.ndarray] = []
        with Recording(path, track) as recording:
            try:
                yield from _profile(detect_speech(recording.blocks()), frames)
            except InputError as error:
                yield f"audio track {recording.number} was not checked for speech: {error}"
            if frames:
                profiles[recording.number] = np.concatenate(frames, axis=1)
    own = profiles.pop(heard.number, np.zeros((3, 1)))
    for number, (times, speech, loudness) in profiles.items():
        lacking = []
        for stretch in _stretches(times[speech > SURE_SPEECH_THRESHOLD]):
            frames_in = slice(*times.searchsorted(_span(stretch)))
            there = np.interp(times[frames_in], own[0], own[2], left=0, right=0)
            if not there.std() or np.corrcoef(loudness[frames_in], there)[0, 1] < SAME_SOUND:
                lacking.append(_span(stretch))
        if lacking:
            where = format_spans(lacking)
            yield f"only audio track {heard.number} was transcribed; track {number} has other speech at {where}"
