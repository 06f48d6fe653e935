"""Finding speech that is missing from the transcript, and formatting its times for warnings."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from asr.audio.decode import AudioTrack
from asr.audio.frames import VAD_FRAME_SAMPLES, VAD_FRAME_SECONDS, Window
from asr.audio.vad import CONFIDENT_SPEECH_THRESHOLD, detect_speech
from asr.errors import InputError
from asr.transcript import Seconds, Word, format_time

TimeSpan = tuple[Seconds, Seconds]
WORD_MARGIN_SECONDS = 1.0  # speech this close to a word counts as transcribed, since word times are rough
MIN_MISSED_SECONDS = 1.5  # of confidently detected speech; less may be a cough or a hesitation
MAX_STRETCH_GAP_SECONDS = 3.0  # speech with no longer pause is reported as one stretch
SAME_VOICE_CORRELATION_THRESHOLD = 0.7  # two tracks whose loudness correlates this well carry the same voice
MAX_LISTED_SPANS = 20  # in one warning


class _TrackProfile(NamedTuple):
    """One value for each VAD frame of an audio track."""

    times: np.ndarray
    speech_probs: np.ndarray
    loudness: np.ndarray  # RMS


def _reportable_stretches(times: np.ndarray) -> list[np.ndarray]:
    """Group frame times into stretches, and keep those that are long enough to report."""
    groups = np.split(times, np.flatnonzero(np.diff(times) > MAX_STRETCH_GAP_SECONDS) + 1)
    return [group for group in groups if len(group) * VAD_FRAME_SECONDS >= MIN_MISSED_SECONDS]


def _time_span(stretch: np.ndarray) -> TimeSpan:
    return round(float(stretch[0]), 2), round(float(stretch[-1]) + VAD_FRAME_SECONDS, 2)


def speech_without_words(window: Window, words: Sequence[Word]) -> list[TimeSpan]:
    """The time spans in which the VAD is confident of speech, but no word is near."""
    uncovered = window.speech_probs > CONFIDENT_SPEECH_THRESHOLD
    for word in words:
        assert word.start is not None and word.end is not None
        first, end = window.frame_times.searchsorted([word.start - WORD_MARGIN_SECONDS, word.end + WORD_MARGIN_SECONDS])
        uncovered[first:end] = False
    return list(map(_time_span, _reportable_stretches(window.frame_times[uncovered])))


def format_spans(spans: Iterable[TimeSpan]) -> str:
    """Format time spans like "0:10–0:41, 3:05–3:09". Spans that nearly touch are joined, and ends are rounded up."""
    joined: list[TimeSpan] = []
    for start, end in spans:
        if joined and start - joined[-1][1] <= MAX_STRETCH_GAP_SECONDS:
            start = joined.pop()[0]
        joined.append((start, end))
    listed = ", ".join(f"{format_time(start)}–{format_time(end + 0.99)}" for start, end in joined[:MAX_LISTED_SPANS])
    rest = joined[MAX_LISTED_SPANS:]
    return listed + (f" and {len(rest)} more places up to {format_time(rest[-1][1])}" if rest else "")


def _collect_profile(chunks: Iterable[Window], chunk_profiles: list[np.ndarray]) -> Iterator[None]:
    """Append each chunk's times, speech probabilities and loudness to `chunk_profiles`, yielding None after each."""
    for chunk in chunks:
        loudness = np.sqrt(np.square(chunk.samples.reshape(-1, VAD_FRAME_SAMPLES)).mean(axis=1))
        chunk_profiles.append(np.stack([chunk.frame_times, chunk.speech_probs, loudness]))
        yield None


def check_other_tracks(path: Path, transcribed: AudioTrack) -> Iterator[str | None]:
    """Yield a warning for each other audio track with speech that the transcribed one lacks.

    None is yielded in between as a heartbeat, so that the caller can tell a long check from a hang.
    """
    profiles: dict[int, _TrackProfile] = {}  # by track number
    for track in range(transcribed.track_count) if transcribed.track_count > 1 else ():
        chunk_profiles: list[np.ndarray] = []
        with AudioTrack(path, track) as recording:
            try:
                yield from _collect_profile(detect_speech(recording.blocks()), chunk_profiles)
            except InputError as error:
                yield f"audio track {recording.track_number} was not checked for speech: {error}"
            if chunk_profiles:
                profiles[recording.track_number] = _TrackProfile(*np.concatenate(chunk_profiles, axis=1))
    main_number = transcribed.track_number
    main = profiles.pop(main_number, _TrackProfile(*np.zeros((3, 1))))
    for number, other in profiles.items():
        missed = []
        for stretch in _reportable_stretches(other.times[other.speech_probs > CONFIDENT_SPEECH_THRESHOLD]):
            frames = slice(*other.times.searchsorted(_time_span(stretch)))
            main_loudness = np.interp(other.times[frames], main.times, main.loudness, left=0, right=0)
            if (
                not main_loudness.std()
                or np.corrcoef(other.loudness[frames], main_loudness)[0, 1] < SAME_VOICE_CORRELATION_THRESHOLD
            ):
                missed.append(_time_span(stretch))
        if missed:
            where = format_spans(missed)
            yield f"only audio track {main_number} was transcribed; track {number} has other speech at {where}"
