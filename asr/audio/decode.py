"""Decoding any audio or video file to a stream of mono 16 kHz samples, timed as a media player would time them."""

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
MIN_GAP_SECONDS = 0.1  # a timestamp further ahead of the decoded samples than this marks a gap, not jitter
_TIMESTAMP_RESET_SECONDS = 1  # a timestamp further behind them than this marks the start of a concatenated file
# A file counts as cut off if it decodes to less than this share of its declared duration, less this margin.
_MIN_DECODED_SHARE, _DURATION_MARGIN_SECONDS = 0.98, 1
_CHANNEL_GAINS = {"FC": 2.0, "LFE": 0.0}  # in a surround mix, speech is in the centre channel
_INVERTED_CORRELATION_THRESHOLD = -0.3  # a correlation with the loudest channel below this means inverted polarity
_SILENT_POWER_RATIO = 1e-5  # a channel below this share of the loudest one's power (-50 dB) is silent
_MAX_AMPLITUDE = 2.0**31  # float files may hold unscaled integer samples; larger values overflow the spectrogram
# Before PyAV 19, a tag that isn't UTF-8 is an error unless this is given. From 19 on, the argument is gone.
_IGNORE_BAD_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_OGG_MAX_PAGE_BYTES, _OGG_END_OF_STREAM_FLAG = 65_307, 0x04  # RFC 3533
_WAV_UNKNOWN_SIZE_BYTES = 0x7FFF0000  # a RIFF size of this or more stands for "unknown"


class Block(NamedTuple):
    """Contiguous mono samples, and the playback time of the first."""

    start: Seconds
    samples: np.ndarray


class _AudioFormat(NamedTuple):
    sample_format: str
    channel_layout: str
    sample_rate: int


def open_media(path: Path) -> Any:
    """Open a local file. A playlist that names a URL is not followed."""
    if not path.stat().st_size:
        raise InputError("the file is empty")
    try:
        return av.open(f"file:{path.absolute()}", options={"protocol_whitelist": "file"}, **_IGNORE_BAD_TAGS)
    except av.FFmpegError as error:
        raise InputError(f"not readable as audio or video ({error.strerror})") from None


def _ogg_is_cut_off(path: Path) -> bool:
    """Whether an Ogg file lacks a complete last page with the end-of-stream flag. Ogg declares no duration to check."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2 * _OGG_MAX_PAGE_BYTES))
        tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    # A page header has 27 bytes, with the flags in byte 5 and the number of segments in byte 26. Their sizes follow.
    segments = page[27 : 27 + page[26]] if len(page) > 26 else None
    return segments is None or not page[5] & _OGG_END_OF_STREAM_FLAG or len(page) < 27 + page[26] + sum(segments)


def _tagged_duration(stream: Any) -> Seconds | None:
    """The time in a stream's DURATION tag, which is the only place where Matroska gives a track's length."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)(?:\.(\d+))?", stream.metadata.get("DURATION", ""))
    return stamp_seconds(*match.groups()) if match else None


class AudioTrack:
    """One audio track of a file. `track` indexes the decodable tracks, with the default one first.

    `played` is the playback time up to which `blocks` has decoded. Once that has finished, `warnings` says whether
    the file was cut off or damaged.
    """

    def __init__(self, path: Path, track: int | None = None) -> None:
        self._file = open_media(path)
        streams = [s for s in self._file.streams.audio if s.codec_context]
        streams.sort(key=lambda stream: not stream.disposition & av.stream.Disposition.default)
        if not streams:
            self._file.close()
            raise InputError("it has no audio track that FFmpeg can decode")
        self.track_count = len(streams)
        self._stream = stream = streams[track or 0]
        self.stream_index: int = stream.index
        # Counted from 1 and in file order, as media players show it.
        self.track_number: int = 1 + [s.index for s in self._file.streams.audio].index(stream.index)
        self._start_time = (self._file.start_time or 0) / av.time_base
        self.duration: Seconds | None = self._file.duration / av.time_base if self._file.duration else None
        self._declared_duration = float(stream.duration * stream.time_base) if stream.duration else None
        if self._file.format.name == "wav" and self._declared_duration:
            # FFmpeg shortens the duration to what the file holds. Scale it back up to the size in the header.
            with path.open("rb") as file:
                riff_size = int.from_bytes(file.read(8)[4:], "little")
            self._declared_duration *= riff_size / path.stat().st_size if riff_size < _WAV_UNKNOWN_SIZE_BYTES else 1
        if self._declared_duration is None and len(self._file.streams) == 1:
            self._declared_duration = self.duration
        elif self._declared_duration is None and self.duration and (tagged := _tagged_duration(stream)):
            # A trimmed file may still carry the tag of the original.
            self._declared_duration = min(tagged - self._start_time, self.duration)
        self._ogg_cut_off = self._file.format.name == "ogg" and _ogg_is_cut_off(path)
        self.decoded_seconds: Seconds = 0.0
        self.warnings: list[str] = []
        self._decode_errors = 0

    def __enter__(self) -> "AudioTrack":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._file.close()

    def blocks(self) -> Iterator[Block]:
        """Decode the track into blocks, in order. A late start or a gap isn't filled: the next block starts later."""
        run: _GaplessRun | None = None
        timestamp_offset = 0.0
        for frame in self._frames():
            time = self.decoded_seconds if frame.time is None else frame.time - self._start_time + timestamp_offset
            if (
                time < self.decoded_seconds - _TIMESTAMP_RESET_SECONDS
            ):  # carry on from the current time, as a player does
                timestamp_offset = timestamp_offset + self.decoded_seconds - time
                time = self.decoded_seconds
            audio_format = frame.format.name, frame.layout.name, frame.sample_rate
            if run is None or audio_format != run.audio_format or time > self.decoded_seconds + MIN_GAP_SECONDS:
                if run:
                    yield from run.drain(last=True)
                self.decoded_seconds = max(time, self.decoded_seconds)
                run = _GaplessRun(frame, _AudioFormat(*audio_format), self.decoded_seconds)
            self.decoded_seconds += frame.samples / frame.sample_rate
            if self.decoded_seconds > 3600 * MAX_RECORDING_HOURS:
                raise InputError(f"longer than the limit of {MAX_RECORDING_HOURS} hours; split it")
            frame.pts = None
            run.fifo.write(frame)
            if run.fifo.samples >= BLOCK_SECONDS * frame.sample_rate:
                yield from run.drain()
        if run is None:
            raise InputError(
                "its audio can't be decoded" if self._decode_errors else "its audio track holds no samples"
            )
        yield from run.drain(last=True)
        declared = self._declared_duration
        if declared and self.decoded_seconds < _MIN_DECODED_SHARE * declared - _DURATION_MARGIN_SECONDS:
            self.warnings.append(
                f"cut off: the audio ends at {format_time(self.decoded_seconds)} of {format_time(declared)}"
            )
        elif self._ogg_cut_off:
            self.warnings.append(f"cut off: the audio breaks off at {format_time(self.decoded_seconds)}")
        elif self._decode_errors:
            self.warnings.append(f"damaged or cut off: {self._decode_errors} pieces of the audio could not be decoded")

    def _frames(self) -> Iterator[Any]:
        """The track's decoded PyAV frames. Packets that fail to decode are counted and skipped."""
        if (self.duration or 0) > 3600 * MAX_RECORDING_HOURS:
            raise InputError(f"longer than the limit of {MAX_RECORDING_HOURS} hours; split it")
        try:
            for packet in self._file.demux(self._stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    self._decode_errors += 1
        except av.FFmpegError:
            self._decode_errors += 1


class _GaplessRun:
    """A run of frames with one format and no gap, buffered so that many are resampled at a time."""

    def __init__(self, frame: Any, audio_format: _AudioFormat, start: Seconds) -> None:
        self.audio_format = audio_format
        self.fifo = av.AudioFifo()
        self._start = start
        self._resampler: Any = av.AudioResampler("flt", frame.layout, SAMPLE_RATE)
        self._gains = np.array([_CHANNEL_GAINS.get(channel.name, 1.0) for channel in frame.layout.channels], np.float32)

    def drain(self, last: bool = False) -> Iterator[Block]:
        """Resample and downmix the buffered frames. `last` flushes the resampler too."""
        buffered = self.fifo.read()
        frames = self._resampler.resample(buffered) if buffered else []
        if last:
            frames += self._resampler.resample(None)
        for frame in frames:
            channels = np.frombuffer(frame.planes[0], np.float32, frame.samples * len(self._gains))
            channels = np.nan_to_num(channels, posinf=0, neginf=0).clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE)
            yield Block(self._start, downmix(channels.reshape(frame.samples, -1), self._gains))
            self._start += frame.samples / SAMPLE_RATE


def downmix(channels: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Mix [samples, channels] to mono. Silent channels are left out, and those of inverted polarity are flipped."""
    if channels.shape[1] == 1:
        return channels[:, 0]
    products = channels.T @ channels
    power = np.diag(products)
    loudest = power.argmax()
    inverted = products[loudest] < _INVERTED_CORRELATION_THRESHOLD * np.sqrt(power * power[loudest])
    signs = np.where(inverted, -1, 1)
    active_gains = gains * (power >= _SILENT_POWER_RATIO * power[loudest])
    return channels @ (signs * active_gains / max(active_gains.sum(), 1)).astype(np.float32)
