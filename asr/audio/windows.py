"""Packing speech into the windows of up to 30 s that Whisper decodes."""

from collections.abc import Iterable, Iterator

from asr.audio.decode import Block
from asr.audio.frames import EMPTY_WINDOW, VAD_FRAME_SAMPLES, Window
from asr.audio.vad import SPEECH_THRESHOLD, detect_speech, drop_silence
from asr.transcript import SAMPLE_RATE

WINDOW_FRAMES = 30 * SAMPLE_RATE // VAD_FRAME_SAMPLES
_EARLIEST_CUT_FRAME = 3 * WINDOW_FRAMES // 4
_CUT_CONTEXT_FRAMES = 8  # scored beyond the last possible cut, since cut scores are smoothed
_LATE_CUT_BONUS = 0.8  # added to the score of the last possible cut, to favour full windows
_MIN_LAST_WINDOW_SPEECH_FRAMES = 4  # a remainder with less speech is dropped


def cut_windows(blocks: Iterable[Block]) -> Iterator[Window]:
    """Cut the speech in a stream, at pauses, into windows of up to 30 s.

    During silence, empty windows are yielded so that the caller can see progress.
    """
    buffer = EMPTY_WINDOW
    for chunk in drop_silence(detect_speech(blocks)):
        if not len(chunk):
            yield chunk
        buffer += chunk
        while len(buffer) > WINDOW_FRAMES:
            head = buffer[: WINDOW_FRAMES + _CUT_CONTEXT_FRAMES]
            cut = head.best_cut(_EARLIEST_CUT_FRAME, WINDOW_FRAMES + 1, _LATE_CUT_BONUS)
            yield buffer[:cut]
            buffer = buffer[cut:]
    if (buffer.speech_probs > SPEECH_THRESHOLD).sum() >= _MIN_LAST_WINDOW_SPEECH_FRAMES:
        yield buffer
