"""Any audio or video file as a stream of mono 16 kHz samples on the player's clock."""

import re
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

import av
import numpy as np

from asr.documents.cues import stamp_seconds
from asr.errors import InputError
from asr.transcript import SAMPLE_RATE, Seconds, format_time

BLOCK_SECONDS = 10
MAX_RECORDING_HOURS = 100
MIN_GAP_SECONDS = 0.1  # seconds; timestamps that run further ahead of the samples mark a gap, not jitter
_CHANNEL_GAINS = {"FC": 2.0, "LFE": 0.0}  # speech sits in a surround mix's centre
_LOUDEST = 2.0**31  # float files may hold integers' values; beyond these, the spectrogram would overflow
# Before PyAV 19, a tag that isn't UTF-8 is an error unless this is given. From 19 on, the argument is gone.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_OGG_PAGE, _OGG_LAST_PAGE = 65_307, 0x04  # the most bytes in a page, and the flag on a stream's last (RFC 3533)


class Block(NamedTuple):
    start: Seconds
    samples: np.ndarray


def open_media(path: Path) -> Any:
    """Open a local file. A playlist that names a URL is not followed."""
    if not path.stat().st_size:
        raise InputError("the file is empty")
    try:
        return av.open(f"file:{path.absolute()}", options={"protocol_whitelist": "file"}, **_ANY_TAGS)
    except av.FFmpegError as error:
        raise InputError(f"not readable as audio or video ({error.strerror})") from None


def _ogg_is_cut_off(path: Path) -> bool:
    """Ogg states no length, but a whole file has a whole page that is marked as the last."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2 * _OGG_PAGE))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    segments = page[27 : 27 + page[26]] if len(page) > 26 else None
    return segments is None or not page[5] & _OGG_LAST_PAGE or len(page) < 27 + page[26] + sum(segments)


def _tagged_duration(stream: Any) -> Seconds | None:
    """Matroska gives a track's length only in a tag."""
    found = re.fullmatch(r"(\d+):(\d+):(\d+)(?:\.(\d+))?", stream.metadata.get("DURATION", ""))
    return stamp_seconds(*found.groups()) if found else None


class Recording:
    """One audio track of a file. After `blocks` has run, `played` and `warnings` say how it went."""

    def __init__(self, path: Path, track: int | None = None) -> None:
        self._file = open_media(path)
        streams = [s for s in self._file.streams.audio if s.codec_context]
        streams.sort(key=lambda stream: not stream.disposition & av.stream.Disposition.default)
        if not streams:
            self._file.close()
            raise InputError("it has no audio track that FFmpeg can decode")
        self.tracks = len(streams)
        self._stream = stream = streams[track or 0]
        self.stream_index: int = stream.index
        self.number: int = 1 + [s.index for s in self._file.streams.audio].index(stream.index)  # as players count
        self._origin = (self._file.start_time or 0) / av.time_base
        self.duration: Seconds | None = self._file.duration / av.time_base if self._file.duration else None
        self._promised = float(stream.duration * stream.time_base) if stream.duration else None
        if self._file.format.name == "wav" and self._promised:  # FFmpeg shortens the promise to what the file holds
            with path.open("rb") as file:
                size = int.from_bytes(file.read(8)[4:], "little")
            self._promised *= size / path.stat().st_size if size < 0x7FFF0000 else 1  # larger stands for "unknown"
        if self._promised is None and len(self._file.streams) == 1:
            self._promised = self.duration
        elif self._promised is None and self.duration and (tagged := _tagged_duration(stream)):
            self._promised = min(tagged - self._origin, self.duration)  # a tag outlives the trimming of its file
        self._unfinished = self._file.format.name == "ogg" and _ogg_is_cut_off(path)
        self.played: Seconds = 0.0
        self.warnings: list[str] = []
        self._damaged = 0

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._file.close()

    def blocks(self) -> Iterator[Block]:
        """Consecutive blocks. Where the audio starts late or has a gap, a block starts after the last one's end."""
        run: _Run | None = None
        correction = 0.0
        for frame in self._frames():
            time = self.played if frame.time is None else frame.time - self._origin + correction
            if time < self.played - 1:  # joined files: timestamps start again, and a player carries on
                correction, time = correction + self.played - time, self.played
            shape = frame.format.name, frame.layout.name, frame.sample_rate
            if run is None or shape != run.shape or time > self.played + MIN_GAP_SECONDS:
                if run:
                    yield from run.drain(last=True)
                self.played = max(time, self.played)
                run = _Run(frame, shape, self.played)
            self.played += frame.samples / frame.sample_rate
            if self.played > 3600 * MAX_RECORDING_HOURS:
                raise InputError(f"longer than the limit of {MAX_RECORDING_HOURS} hours; split it")
            frame.pts = None
            run.fifo.write(frame)
            if run.fifo.samples >= BLOCK_SECONDS * frame.sample_rate:
                yield from run.drain()
        if run is None:
            raise InputError("its audio can't be decoded" if self._damaged else "its audio track holds no samples")
        yield from run.drain(last=True)
        if self._promised and self.played < 0.98 * self._promised - 1:
            self.warnings.append(
                f"cut off: the audio ends at {format_time(self.played)} of {format_time(self._promised)}"
            )
        elif self._unfinished:
            self.warnings.append(f"cut off: the audio breaks off at {format_time(self.played)}")
        elif self._damaged:
            self.warnings.append(f"damaged or cut off: {self._damaged} pieces of the audio could not be decoded")

    def _frames(self) -> Iterator[Any]:
        if (self.duration or 0) > 3600 * MAX_RECORDING_HOURS:
            raise InputError(f"longer than the limit of {MAX_RECORDING_HOURS} hours; split it")
        try:
            for packet in self._file.demux(self._stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    self._damaged += 1
        except av.FFmpegError:
            self._damaged += 1


class _Run:
    """Gapless frames of one format, resampled many at a time."""

    def __init__(self, frame: Any, shape: tuple[str, str, int], start: Seconds) -> None:
        self.shape, self.fifo, self._start = shape, av.AudioFifo(), start
        self._resampler: Any = av.AudioResampler("flt", frame.layout, SAMPLE_RATE)
        self._weights = np.array(
            [_CHANNEL_GAINS.get(channel.name, 1.0) for channel in frame.layout.channels], np.float32
        )

    def drain(self, last: bool = False) -> Iterator[Block]:
        held = self.fifo.read()
        frames = (self._resampler.resample(held) if held else []) + (self._resampler.resample(None) if last else [])
        for frame in frames:
            channels = np.frombuffer(frame.planes[0], np.float32, frame.samples * len(self._weights))
            channels = np.nan_to_num(channels, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
            yield Block(self._start, downmix(channels.reshape(frame.samples, -1), self._weights))
            self._start += frame.samples / SAMPLE_RATE


def downmix(channels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mix [samples, channels] to mono. A channel that opposes the loudest is turned over, and silent ones left out."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    products = channels.T @ channels
    power = np.diag(products)
    loudest = power.argmax()
    signs = np.where(products[loudest] < -0.3 * np.sqrt(power * power[loudest]), -1, 1)
    heard = weights * (power >= 1e-5 * power[loudest])
    return channels @ (signs * heard / max(heard.sum(), 1)).astype(np.float32)
