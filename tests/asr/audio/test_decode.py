import numpy as np
import pytest
from support import speech, write_media

from asr.audio.decode import AudioTrack, downmix
from asr.audio.tracks import open_speech_track
from asr.audio.windows import cut_windows
from asr.errors import InputError


def windows(path):
    """A file's non-empty windows, and its recording after decoding."""
    with open_speech_track(path) as recording:
        return [window for window in cut_windows(recording.blocks()) if len(window)], recording


def test_downmixing_keeps_two_voices_and_flips_an_inverted_channel():
    a, b = np.random.default_rng(0).standard_normal((2, 9999), np.float32)
    assert downmix(np.stack([a, 0.5 * b], 1), np.ones(2)) == pytest.approx(a / 2 + b / 4, abs=1e-5)
    assert np.abs(downmix(np.stack([a, -a], 1), np.ones(2))) == pytest.approx(np.abs(a), abs=1e-5)


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.m4a", "a.ogg", "a.wav", "a.aiff", "a.ts", "http: a #1.wav"])
def test_formats_decode_to_the_same_speech(tmp_path, name):
    [window], recording = windows(write_media(tmp_path / name, speech(0, 9), codec="flac" if name == "a.ogg" else None))
    assert recording.decoded_seconds == pytest.approx(9, abs=0.25)
    assert window.seconds > 6
    assert not recording.warnings


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.wav", "a.opus", "a.ogg", "a.mka", "a.mkv"])
def test_a_cut_off_file_is_decoded_to_its_end_with_a_warning(tmp_path, name):
    codec = {"a.ogg": "flac", "a.opus": "libopus", "a.mka": "flac", "a.mkv": "flac"}.get(name)
    path = write_media(tmp_path / name, speech(0, 20), codec=codec, video="mpeg4" if name == "a.mkv" else None)
    assert not windows(path)[1].warnings
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    [window], recording = windows(path)
    assert 7 < window.frame_times[-1] < 13
    assert "cut off" in recording.warnings[0]


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path = write_media(tmp_path / "a.wav", speech(0, 9))
    title = "第一讲\0\0".encode("gbk")
    tag = b"INFOINAM" + len(title).to_bytes(4, "little") + title
    body = path.read_bytes()[8:].replace(b"data", b"LIST" + len(tag).to_bytes(4, "little") + tag + b"data", 1)
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert windows(path)[1].decoded_seconds == pytest.approx(9, abs=0.01)


def test_non_finite_samples_become_silence(tmp_path):
    samples = speech(0, 9).copy()
    samples[[20_000, 30_000, 40_000]] = np.nan, np.inf, -np.inf
    [window], _ = windows(write_media(tmp_path / "a.wav", samples, codec="pcm_f32le"))
    assert np.abs(window.samples).max() < 2


def test_files_without_sound_are_refused_with_the_cause(tmp_path):
    (tmp_path / "empty.mp3").touch()
    (tmp_path / "text.mp4").write_text("Please sign in.\n" * 50)
    write_media(tmp_path / "mute.mp4", video="mpeg4")
    for name, cause in (("empty.mp3", "empty"), ("text.mp4", "not readable"), ("mute.mp4", "no audio track")):
        with pytest.raises(InputError, match=cause):
            windows(tmp_path / name)


def test_a_recording_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("asr.audio.decode.MAX_RECORDING_HOURS", 0.001)
    with (
        pytest.raises(InputError, match="limit"),
        AudioTrack(write_media(tmp_path / "a.wav", speech(0, 9))) as recording,
    ):
        next(recording.blocks())
