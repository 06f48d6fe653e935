"""Playable copies and the summary reel. These run in a worker process."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from asr.audio.tracks import gapless_samples
from asr.transcript import SAMPLE_RATE, Seconds

FADE, BREATH, LEEWAY = 0.015, 0.3, 0.2  # seconds: at each cut; between sentences; searched for the quietest moment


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
    return _mp3(gapless_samples(path), 32_000)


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
    leeway = int(LEEWAY * SAMPLE_RATE)
    fade = np.sin(np.linspace(0, np.pi / 2, int(FADE * SAMPLE_RATE), dtype=np.float32)) ** 2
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
    return _mp3(cut_reel(gapless_samples(path), spans), 64_000)
