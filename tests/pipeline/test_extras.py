"""Speakers by a real pyannote pipeline, and a real Ray cluster on loopback."""

import glob
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import RECORDINGS, TINY, Messages, lectures, result, speech, srt, transcript, write_media

import pipeline
from asr.speakers import Diarizer, with_roles, with_speakers
from asr.transcript import Sentence, Word
from pipeline.cluster import keep_to_loopback, start_local, worker_shapes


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


def test_a_late_failure_keeps_the_transcript(speaker_model, workspace, deaf, monkeypatch):
    monkeypatch.setattr(Diarizer, "turns", lambda *_: 1 / 0)
    options = replace(TINY, speakers=True, speaker_model=speaker_model)
    report = pipeline.transcribe(workspace / "course", workspace / "notes", recognition=options)
    assert all(
        "speakers" in outcome.note and pipeline.read_notes(outcome.result).transcript.sentences
        for outcome in report.failed
    )
    assert len(report.failed) == 2


def test_what_speakers_lack_is_said_before_recognition(tmp_path, deaf, monkeypatch):
    options = replace(TINY, speakers=True, speaker_model=str(tmp_path))
    with pytest.raises(pipeline.UsageError, match="HF_TOKEN"):
        pipeline.transcribe(RECORDINGS, tmp_path, recognition=options)
    monkeypatch.setitem(sys.modules, "pyannote.audio", None)
    with pytest.raises(pipeline.UsageError, match=r"\[speakers\]"):
        pipeline.transcribe(RECORDINGS, tmp_path, recognition=options)


def test_a_sentence_is_cut_at_a_real_change_of_speaker_but_not_at_a_flicker():
    sentence = Sentence("", 0, 12, words=tuple(Word(f"w{i}", i, i + 1) for i in range(12)))
    turns = [(0, 2, "x"), (2, 3, "y"), (3, 7, "x"), (7, 12, "y")]
    assert [(s.speaker, len(s.words)) for s in with_speakers(transcript(sentence), turns).sentences] == [
        ("Speaker 1", 7),
        ("Speaker 2", 5),
    ]
    equals = transcript(*(replace(s, speaker="ab"[i % 2]) for i, s in enumerate(lectures()[0].sentences)))
    assert with_roles(equals).lecturer is None


def test_one_worker_for_each_gpu_or_group_of_cores():
    nodes = [{"CPU": 32, "GPU": 2}, {"CPU": 12}]
    assert worker_shapes(nodes, True) == [(16, 1)] * 2
    assert worker_shapes(nodes, False) == [(8, 0)] * 4 + [(6, 0)] * 2


def test_a_cluster_that_loses_its_worker_gives_a_single_machines_results(example_notes, tmp_path):
    def listening():  # the worker is whoever has a journal open
        for link in map(Path, glob.glob("/proc/[0-9]*/fd/*")):  # noqa: PTH207 (pathlib's stops at an ended process)
            with suppress(OSError):
                if (target := link.readlink()).is_relative_to(tmp_path) and target.suffix == ".journal":
                    return int(link.parts[2])
        return None

    def kill_worker():
        for _ in range(1200):
            if (worker := next(tmp_path.glob(".lecsum/*/*.journal"), None) and listening()) and worker != os.getpid():
                import ray

                addresses = [node["NodeManagerAddress"] for node in ray.nodes()]
                os.kill(worker, signal.SIGKILL)
                return addresses
            time.sleep(0.1)

    if not Path("/proc").is_dir():
        pytest.skip("the worker is found through /proc")
    with ThreadPoolExecutor(1) as pool:
        killer = pool.submit(kill_worker)
        report = pipeline.summarize(
            example_notes / "course", tmp_path, ratio=0.25, recognition=replace(TINY, ray="local")
        )
    assert killer.result() == ["127.0.0.1"]
    assert not report.failed
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    assert all(result(tmp_path, path.name) == result(example_notes / "notes", path.name) for path in RECORDINGS)


def test_captions_get_speakers_without_recognition(speaker_model, tmp_path, deaf):
    write_media(tmp_path / "a.wav", speech(0, 12))
    (tmp_path / "a.srt").write_text(srt(["Good morning.", "Can you hear me?", "We start now."]))
    options = replace(TINY, captions=True, speakers=True, speaker_model=speaker_model, max_speakers=1)
    assert not pipeline.transcribe(tmp_path, tmp_path, recognition=options).failed
    assert [sentence["speaker"] for sentence in result(tmp_path, "a.wav")["sentences"]] == ["Speaker 1"] * 3


@pytest.fixture
def cluster():
    """Two cores and a GPU that exists only in Ray's books, as on a head node whose workers have the GPUs."""
    keep_to_loopback()
    import ray

    start_local(num_cpus=2, num_gpus=1)
    yield ray
    ray.shutdown()


def test_a_busy_cluster_is_waited_for_and_then_gives_what_is_free(cluster, tmp_path):
    class Other:
        def started(self):
            return True

    def occupy(**resources):
        actor = cluster.remote(**resources)(Other).remote()
        cluster.get(actor.started.remote())
        return actor

    class Freeing(Messages):
        def say(self, message):
            super().say(message)
            if "Waiting" in message:
                cluster.kill(on_gpu)

    on_core, on_gpu = occupy(num_cpus=1), occupy(num_cpus=1, num_gpus=1)
    while cluster.available_resources().get("GPU"):
        time.sleep(0.1)
    path, options = write_media(tmp_path / "a.wav", speech(0, 9)), replace(TINY, ray="auto", device="cuda")
    assert not pipeline.summarize(path, tmp_path, recognition=options, progress=(messages := Freeing())).failed
    assert "Waiting for a free GPU" in messages.text
    assert cluster.get(on_core.started.remote())
