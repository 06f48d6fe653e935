import numpy as np
import pytest
from support import SAMPLE_RATE, speech, write_media

from asr.media import Block, Recording, downmix
from asr.speech import FRAME, FRAME_SECONDS, Window, find_windows, open_speech
from asr.transcript import InputError


def windows(path):
    with open_speech(path) as recording:
        return [window for window in find_windows(recording.blocks()) if len(window)], recording


def test_windows_are_full_cut_in_pauses_and_lose_no_speech():
    samples = speech()
    found = [
        w
        for w in find_windows(Block(at / SAMPLE_RATE, samples[at : at + 77777]) for at in range(0, len(samples), 77777))
        if len(w)
    ]
    assert all(22 < window.seconds <= 30 for window in found[:-1])
    assert all(np.abs(window.samples[:160]).max() < 0.05 for window in found)
    assert sum(np.square(window.samples).sum() for window in found) > 0.999 * np.square(samples).sum()
    assert np.all(np.diff(np.concatenate([window.clock for window in found])) > 0)


def test_a_long_pause_is_left_out_and_times_step_over_it():
    [window] = [
        w
        for w in find_windows(
            [Block(0, np.concatenate([speech(0, 9), np.zeros(60 * SAMPLE_RATE, "f"), speech(9, 15)]))]
        )
        if len(w)
    ]
    assert window.seconds < 15
    assert window.on_clock(window.seconds) == pytest.approx(75, abs=0.5)


def test_a_word_that_the_alignment_stretches_over_a_flicker_in_music_lies_in_the_speech():
    clock, sure = np.r_[0:60, 1000:1100] * FRAME_SECONDS, np.r_[[0.95] * 8, [0.3] * 52, [0.99] * 100]
    window = Window(np.zeros(160 * FRAME, "f"), clock, sure)
    assert window.span(0, 70 * FRAME_SECONDS) == pytest.approx((32, 32.32), abs=0.002)


def test_downmixing_keeps_two_voices_and_turns_over_an_inverted_one():
    a, b = np.random.default_rng(0).standard_normal((2, 9999), np.float32)
    assert downmix(np.stack([a, 0.5 * b], 1), np.ones(2)) == pytest.approx(a / 2 + b / 4, abs=1e-5)
    assert np.abs(downmix(np.stack([a, -a], 1), np.ones(2))) == pytest.approx(np.abs(a), abs=1e-5)


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.m4a", "a.ogg", "a.wav", "a.aiff", "a.ts", "http: a #1.wav"])
def test_formats_decode_to_the_same_speech(tmp_path, name):
    [window], recording = windows(write_media(tmp_path / name, speech(0, 9), codec="flac" if name == "a.ogg" else None))
    assert recording.played == pytest.approx(9, abs=0.25)
    assert window.seconds > 6
    assert not recording.warnings


@pytest.mark.parametrize("name", ["a.mp3", "a.flac", "a.wav", "a.opus", "a.ogg", "a.mka", "a.mkv"])
def test_a_cut_off_file_gives_what_it_holds_and_says_so(tmp_path, name):
    codec = {"a.ogg": "flac", "a.opus": "libopus", "a.mka": "flac", "a.mkv": "flac"}.get(name)
    path = write_media(tmp_path / name, speech(0, 20), codec=codec, video="mpeg4" if name == "a.mkv" else None)
    assert not windows(path)[1].warnings
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    [window], recording = windows(path)
    assert 7 < window.clock[-1] < 13
    assert "cut off" in recording.warnings[0]


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    path, title = write_media(tmp_path / "a.wav", speech(0, 9)), "第一讲\0\0".encode("gbk")
    tag = b"INFOINAM" + len(title).to_bytes(4, "little") + title
    body = path.read_bytes()[8:].replace(b"data", b"LIST" + len(tag).to_bytes(4, "little") + tag + b"data", 1)
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    assert windows(path)[1].played == pytest.approx(9, abs=0.01)


def test_samples_that_are_no_numbers_become_silence(tmp_path):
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
    monkeypatch.setattr("asr.media.MAX_HOURS", 0.001)
    with (
        pytest.raises(InputError, match="limit"),
        Recording(write_media(tmp_path / "a.wav", speech(0, 9))) as recording,
    ):
        next(recording.blocks())
