"""MP3s of a recording: a copy that browsers can play, the summary reel, and single clips.

These run in a worker process. They yield None as a heartbeat while they work, and then the file's bytes.
"""

import io
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from asr.audio.tracks import gapless_samples
from asr.transcript import SAMPLE_RATE, Seconds

COPY_BITS_PER_SECOND, REEL_BITS_PER_SECOND = 32_000, 64_000
FADE_SECONDS = 0.015  # at both ends of each clip of the reel
CLIP_GAP_SECONDS = 0.3  # of silence after each clip
CUT_SEARCH_SECONDS = 0.2  # how far outside a span the quietest point to cut is searched for
MERGE_GAP_SECONDS = 0.6  # spans that are closer than this become one clip


def _encode_mp3(blocks: Iterable[np.ndarray], bit_rate: int) -> Iterator[bytes | None]:
    """Encode mono samples as MP3. The bit rate is constant, so that browsers seek exactly."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", "mp3") as file:
        stream = file.add_stream(
            "libmp3lame", SAMPLE_RATE, {"compression_level": "7"}, layout="mono", bit_rate=bit_rate
        )
        for samples in blocks:
            if len(samples):
                frame = av.AudioFrame.from_ndarray(samples.clip(-1, 1)[None], "fltp", "mono")
                frame.sample_rate = SAMPLE_RATE
                file.mux(stream.encode(frame))
            yield None
        file.mux(stream.encode(None))
    yield buffer.getvalue()


def audio_copy(path: Path) -> Iterator[bytes | None]:
    """The whole recording as MP3, for one that browsers can't play."""
    return _encode_mp3(gapless_samples(path), COPY_BITS_PER_SECOND)


def _quietest_offset(samples: np.ndarray) -> int:
    """The offset, in samples, of the 10 ms frame with the least energy."""
    hop = SAMPLE_RATE // 100
    if len(samples) < hop:
        return 0
    energies = np.square(samples[: len(samples) // hop * hop]).reshape(-1, hop).sum(1)
    return hop * int(energies.argmin())


def _cut_clips(blocks: Iterable[np.ndarray], spans: Sequence[tuple[Seconds, Seconds]]) -> Iterator[np.ndarray | None]:
    """Cut a clip for each span from a stream of sample blocks. The spans are sorted, and may overlap.

    Each clip is widened to the quietest point on either side, and faded there; one with no audio is empty. None is
    yielded for each block that is read, so that the caller can send a heartbeat.
    """
    margin = int(CUT_SEARCH_SECONDS * SAMPLE_RATE)
    fade = np.sin(np.linspace(0, np.pi / 2, int(FADE_SECONDS * SAMPLE_RATE), dtype=np.float32)) ** 2
    source = iter(blocks)
    buffered: list[np.ndarray] = []
    offset = 0  # of the first buffered sample in the recording
    for start, end in ((max(0, round(a * SAMPLE_RATE)), round(b * SAMPLE_RATE)) for a, b in spans):
        earliest = max(0, start - margin)
        while offset + sum(map(len, buffered)) < end + margin and (block := next(source, None)) is not None:
            buffered.append(block)
            while buffered and offset + len(buffered[0]) <= earliest:
                offset += len(buffered.pop(0))
            yield None
        samples = np.concatenate([np.zeros(0, np.float32), *buffered])
        cut_in = earliest - offset + _quietest_offset(samples[earliest - offset : start - offset])
        cut_out = end - offset + _quietest_offset(samples[end - offset : end - offset + margin])
        clip = samples[cut_in : cut_out + len(fade)].copy()
        if len(clip) > 2 * len(fade):
            clip[: len(fade)] *= fade
            clip[-len(fade) :] *= fade[::-1]
            yield clip
        else:
            yield clip[:0]


def cut_reel(blocks: Iterable[np.ndarray], spans: Sequence[tuple[Seconds, Seconds]]) -> Iterator[np.ndarray]:
    """The spans' clips, each followed by silence, among empty arrays. Spans that nearly touch are merged."""
    merged: list[tuple[Seconds, Seconds]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] < MERGE_GAP_SECONDS:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    for clip in _cut_clips(blocks, merged):
        if clip is None:
            yield np.zeros(0, np.float32)
        elif len(clip):
            yield np.pad(clip, (0, int(CLIP_GAP_SECONDS * SAMPLE_RATE)))


def separate_clips(
    path: Path, spans: Iterable[tuple[Seconds, Seconds]]
) -> Generator[None, None, dict[tuple[Seconds, Seconds], bytes]]:
    """Yield heartbeats, and then return an MP3 for each span that has audio."""
    distinct = sorted(set(spans))
    clips = []
    for clip in _cut_clips(gapless_samples(path), distinct):
        if clip is not None:
            clips.append(b"".join(filter(None, _encode_mp3([clip], REEL_BITS_PER_SECOND))) if len(clip) else b"")
        yield None
    return {span: mp3 for span, mp3 in zip(distinct, clips) if mp3}


def reel(path: Path, spans: Sequence[tuple[Seconds, Seconds]]) -> Iterator[bytes | None]:
    """These spans of the recording, one after another, as MP3."""
    return _encode_mp3(cut_reel(gapless_samples(path), spans), REEL_BITS_PER_SECOND)
