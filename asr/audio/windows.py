"""Packing speech into the windows of up to 30 s that Whisper decodes."""

from collections.abc import Iterable, Iterator

from asr.audio.decode import Block
from asr.audio.frames import EMPTY_WINDOW, VAD_FRAME_SAMPLES, Window
from asr.audio.vad import SPEECH_THRESHOLD, detect_speech, drop_silence
from asr.transcript import SAMPLE_RATE

WINDOW_FRAMES = 30 * SAMPLE_RATE // VAD_FRAME_SAMPLES


def cut_windows(blocks: Iterable[Block]) -> Iterator[Window]:
    """The speech in a stream, cut at pauses into windows of up to 30 s. Empty ones mark progress through silence."""
    held = EMPTY_WINDOW
    for part in drop_silence(detect_speech(blocks)):
        if not len(part):
            yield part
        held += part
        while len(held) > WINDOW_FRAMES:
            cut = held[: WINDOW_FRAMES + 8].best_cut(3 * WINDOW_FRAMES // 4, WINDOW_FRAMES + 1, lateness=0.8)
            yield held[:cut]
            held = held[cut:]
    if (held.speech_probs > SPEECH_THRESHOLD).sum() >= 4:
        yield held
