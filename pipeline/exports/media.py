"""Checking whether browsers can play a recording, and taking stills from its video. This runs in a worker process."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av

from asr.audio.decode import open_media
from asr.audio.tracks import open_speech_track
from asr.transcript import Seconds

STILL_WIDTH_PIXELS = 320
STILL_JPEG_QUALITY = 72
# The codecs that current Chrome, Firefox and Safari play in each container, by FFmpeg's names.
_PLAYABLE_AUDIO = {
    "mov": {"aac", "mp3", "opus", "flac"},
    "matroska": {"opus", "vorbis"},
    "ogg": {"opus", "vorbis", "flac"},
    "wav": {"pcm_s16le", "pcm_s24le", "pcm_u8", "pcm_f32le"},
    "mp3": {"mp3"},
    "flac": {"flac"},
}
_PLAYABLE_VIDEO = {"mov": {"h264", "vp9", "av1"}, "matroska": {"vp8", "vp9", "av1"}}
# FFmpeg reports these as "matroska" or "mov", like WebM and MP4, but not all browsers play them.
_UNPLAYABLE_SUFFIXES = (".mkv", ".mka", ".3gp", ".3g2")
_MAX_PLAYABLE_CHANNELS = 2


class MediaInfo(NamedTuple):
    """What a lecture's page needs to know about its recording."""

    playable: bool  # in a browser
    shows_video: bool  # it is playable, and has video
    stills: list[bytes | None]  # a JPEG for each requested time, or None where decoding failed; empty without video


def _still(file: Any, stream: Any, time: Seconds) -> bytes | None:
    """The first video frame at or after `time`, or else the last one, as a JPEG. None if it can't be decoded."""
    from PIL import Image

    target_time = time + (file.start_time or 0) / av.time_base
    frame = None
    try:
        file.seek(int(target_time / stream.time_base), stream=stream)
        for frame in file.decode(stream):
            if frame.time is None or frame.time >= target_time:
                break
    except av.FFmpegError:
        return None
    if frame is None:
        return None
    buffer = io.BytesIO()
    height = max(2, round(STILL_WIDTH_PIXELS * frame.height / frame.width))
    pixels = frame.to_ndarray(width=STILL_WIDTH_PIXELS, height=height, format="rgb24")
    Image.fromarray(pixels).save(buffer, "JPEG", quality=STILL_JPEG_QUALITY)
    return buffer.getvalue()


def probe_media(path: Path, times: Sequence[Seconds]) -> Iterator[MediaInfo | None]:
    """Check whether browsers can play the file's speech, and for a video take a still at each time.

    Yields None as a heartbeat after each still, and then the result.
    """
    with open_speech_track(path) as recording, open_media(path) as file:
        container = file.format.name.split(",")[0]
        videos = [
            s for s in file.streams.video if s.codec_context and not s.disposition & av.stream.Disposition.attached_pic
        ]
        audio = file.streams.audio[0]  # the track that a browser plays
        has_speech = recording.stream_index == audio.index
        playable = has_speech and audio.codec.canonical_name in _PLAYABLE_AUDIO.get(container, ())
        playable &= path.suffix.lower() not in _UNPLAYABLE_SUFFIXES and audio.channels <= _MAX_PLAYABLE_CHANNELS
        playable &= not videos or videos[0].codec.canonical_name in _PLAYABLE_VIDEO.get(container, ())
        stills = []
        for time in times if videos else ():
            stills.append(_still(file, videos[0], time))
            yield None
    yield MediaInfo(playable, playable and bool(videos), stills)
