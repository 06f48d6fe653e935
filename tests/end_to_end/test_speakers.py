"""Speakers by a real pyannote pipeline, and a real Ray cluster on loopback."""

import sys
from dataclasses import replace

import numpy as np
import pytest
from support import RECORDINGS, TINY, result, speech, srt, write_media

import pipeline
from asr.speakers import Diarizer


def test_two_voices_get_their_sentences_their_own_prosody_and_their_roles(
    speaker_model, example_notes, tmp_path, monkeypatch
):
    sentences = result(example_notes / "notes", RECORDINGS[0].name)["sentences"]
    at = next(i for i, s in enumerate(sentences) if "what happens" in s["text"])
    start, middle, end = (sentences[i]["start"] - 0.2 for i in (at - 4, at, at + 2))
    question = speech(middle, end)
    deep = np.interp(np.arange(0, len(question), 0.74), np.arange(len(question)), question)  # another, deeper voice
    path = write_media(tmp_path / "a.wav", np.concatenate([speech(start, middle), deep, speech(end, end + 15)]))
    monkeypatch.setenv("PYANNOTE_METRICS_ENABLED", "1")
    options = replace(TINY, speakers=True, speaker_model=speaker_model, min_speakers=2, max_speakers=2)
    assert not pipeline.transcribe(path, tmp_path, recognition=options).failed

    from pyannote.audio.telemetry.metrics import is_metrics_enabled

    assert not is_metrics_enabled()
    notes = result(tmp_path, "a.wav")
    [asked] = [s for s in notes["sentences"] if s.get("audience_question")]
    assert asked["start"] == pytest.approx(middle - start, abs=1)
    assert (asked["speaker"], notes["lecturer"]) == ("Speaker 2", "Speaker 1")
    pitches = [
        w["prosody"]["pitch_mean"] for s in notes["sentences"] if s["speaker"] == "Speaker 2" for w in s["words"]
    ]
    assert np.nanmean(np.array(pitches, float)) == pytest.approx(0, abs=0.02)


def test_a_late_failure_keeps_the_transcript(speaker_model, workspace, forbid_recognition, monkeypatch):
    monkeypatch.setattr(Diarizer, "turns", lambda *_: 1 / 0)
    options = replace(TINY, speakers=True, speaker_model=speaker_model)
    report = pipeline.transcribe(workspace / "course", workspace / "notes", recognition=options)
    assert all(
        "speakers" in outcome.note and pipeline.read_notes(outcome.result).transcript.sentences
        for outcome in report.failed
    )
    assert len(report.failed) == 2


def test_what_speakers_lack_is_said_before_recognition(tmp_path, forbid_recognition, monkeypatch):
    options = replace(TINY, speakers=True, speaker_model=str(tmp_path))
    with pytest.raises(pipeline.UsageError, match="HF_TOKEN"):
        pipeline.transcribe(RECORDINGS, tmp_path, recognition=options)
    monkeypatch.setitem(sys.modules, "pyannote.audio", None)
    with pytest.raises(pipeline.UsageError, match=r"\[speakers\]"):
        pipeline.transcribe(RECORDINGS, tmp_path, recognition=options)


def test_captions_get_speakers_without_recognition(speaker_model, tmp_path, forbid_recognition):
    write_media(tmp_path / "a.wav", speech(0, 12))
    (tmp_path / "a.srt").write_text(srt(["Good morning.", "Can you hear me?", "We start now."]))
    options = replace(TINY, captions=True, speakers=True, speaker_model=speaker_model, max_speakers=1)
    assert not pipeline.transcribe(tmp_path, tmp_path, recognition=options).failed
    assert [sentence["speaker"] for sentence in result(tmp_path, "a.wav")["sentences"]] == ["Speaker 1"] * 3
