"""Stills, playable copies and the summary reel. These run in a worker process."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from asr.media import open_media
from asr.speech import continuous, open_speech
from asr.transcript import SAMPLE_RATE, Seconds

STILL_WIDTH = 320
FADE, BREATH, LEEWAY = 0.015, 0.3, 0.2  # seconds: at each cut; between sentences; searched for the quietest moment
# What current Chrome, Firefox and Safari play, by FFmpeg's names.
_AUDIO = {
    "mov": {"aac", "mp3", "opus", "flac"},
    "matroska": {"opus", "vorbis"},
    "ogg": {"opus", "vorbis", "flac"},
    "wav": {"pcm_s16le", "pcm_s24le", "pcm_u8", "pcm_f32le"},
    "mp3": {"mp3"},
    "flac": {"flac"},
}
_VIDEO = {"mov": {"h264", "vp9", "av1"}, "matroska": {"vp8", "vp9", "av1"}}


class Media(NamedTuple):
    playable: bool
    shows_video: bool  # in a browser
    stills: list[bytes | None]


def _still(file: Any, stream: Any, time: Seconds) -> bytes | None:
    from PIL import Image

    wanted, frame = time + (file.start_time or 0) / av.time_base, None
    try:
        file.seek(int(wanted / stream.time_base), stream=stream)
        for frame in file.decode(stream):
            if frame.time is None or frame.time >= wanted:
                break
    except av.FFmpegError:
        return None
    if frame is None:
        return None
    buffer, height = io.BytesIO(), max(2, round(STILL_WIDTH * frame.height / frame.width))
    Image.fromarray(frame.to_ndarray(width=STILL_WIDTH, height=height, format="rgb24")).save(buffer, "JPEG", quality=72)
    return buffer.getvalue()


def inspect(path: Path, times: Sequence[Seconds]) -> Iterator[Media | None]:
    """Whether browsers can play the file's speech, and for a video a still at each time."""
    with open_speech(path) as recording, open_media(path) as file:
        kind = file.format.name.split(",")[0]
        videos = [
            s for s in file.streams.video if s.codec_context and not s.disposition & av.stream.Disposition.attached_pic
        ]
        sound, stills = file.streams.audio[0], []
        playable = recording.stream_index == sound.index and sound.codec.canonical_name in _AUDIO.get(kind, ())
        playable &= path.suffix.lower() not in (".mkv", ".mka", ".3gp", ".3g2") and sound.channels <= 2
        playable &= not videos or videos[0].codec.canonical_name in _VIDEO.get(kind, ())
        for time in times if videos else ():
            stills.append(_still(file, videos[0], time))
            yield None
    yield Media(playable, playable and bool(videos), stills)


def _mp3(pieces: Iterable[np.ndarray], bit_rate: int) -> Iterator[bytes | None]:
    """At a constant bit rate, so that browsers seek exactly."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", "mp3") as file:
        stream = file.add_stream(
            "libmp3lame", SAMPLE_RATE, {"compression_level": "7"}, layout="mono", bit_rate=bit_rate
        )
        for samples in pieces:
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], "fltp", "mono")
                frame.sample_rate = SAMPLE_RATE
                file.mux(stream.encode(frame))
            yield None
        file.mux(stream.encode(None))
    yield buffer.getvalue()


def audio_copy(path: Path) -> Iterator[bytes | None]:
    return _mp3(continuous(path), 32_000)


def _quietest(samples: np.ndarray) -> int:
    hop = SAMPLE_RATE // 100
    return (
        hop * int(np.square(samples[: len(samples) // hop * hop]).reshape(-1, hop).sum(1).argmin())
        if len(samples) >= hop
        else 0
    )


def cut_reel(blocks: Iterable[np.ndarray], spans: Sequence[tuple[Seconds, Seconds]]) -> Iterator[np.ndarray]:
    """Each span, widened to the quietest moment on either side and faded there. Spans that nearly touch are one."""
    merged: list[list[int]] = []
    leeway, fade = (
        int(LEEWAY * SAMPLE_RATE),
        np.sin(np.linspace(0, np.pi / 2, int(FADE * SAMPLE_RATE), dtype=np.float32)) ** 2,
    )
    for start, end in sorted((max(0, round(a * SAMPLE_RATE)), round(b * SAMPLE_RATE)) for a, b in spans):
        if merged and start - merged[-1][1] < 3 * leeway:
            merged[-1][1] = max(end, merged[-1][1])
        else:
            merged.append([start, end])
    held, at, source = list[np.ndarray](), 0, iter(blocks)  # `at` is where the held samples start
    for start, end in merged:
        low = max(0, start - leeway)
        while at + sum(map(len, held)) < end + leeway and (block := next(source, None)) is not None:
            held.append(block)
            while held and at + len(held[0]) <= low:
                at += len(held.pop(0))
            yield block[:0]
        samples = np.concatenate([np.zeros(0, np.float32), *held])
        first = low - at + _quietest(samples[low - at : start - at])
        piece = samples[first : end - at + _quietest(samples[end - at : end - at + leeway]) + len(fade)].copy()
        if len(piece) > 2 * len(fade):
            piece[: len(fade)] *= fade
            piece[-len(fade) :] *= fade[::-1]
            yield np.pad(piece, (0, int(BREATH * SAMPLE_RATE)))


def reel(path: Path, spans: Sequence[tuple[Seconds, Seconds]]) -> Iterator[bytes | None]:
    return _mp3(cut_reel(continuous(path), spans), 64_000)
