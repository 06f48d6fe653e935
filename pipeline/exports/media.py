"""What a page needs to know of a recording: whether browsers play it, and its stills. This runs in a worker process."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import av

from asr.audio.decode import open_media
from asr.audio.tracks import open_speech_track
from asr.transcript import Seconds

STILL_WIDTH = 320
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
    buffer = io.BytesIO()
    height = max(2, round(STILL_WIDTH * frame.height / frame.width))
    Image.fromarray(frame.to_ndarray(width=STILL_WIDTH, height=height, format="rgb24")).save(buffer, "JPEG", quality=72)
    return buffer.getvalue()


def inspect(path: Path, times: Sequence[Seconds]) -> Iterator[Media | None]:
    """Whether browsers can play the file's speech, and for a video a still at each time."""
    with open_speech_track(path) as recording, open_media(path) as file:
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
