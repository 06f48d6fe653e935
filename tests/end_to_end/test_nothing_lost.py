import errno
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from support import LECSUM, RECORDINGS, SCRIPTS, TINY, full_text, lecsum, result, speech, write_media

import pipeline
from asr.whisper.fallback import FallbackDecoder
from pipeline.progress import RunMonitor
from pipeline.runtime import processes
from pipeline.storage import output_folder

SOURCE = RECORDINGS[0].name


def again(workspace, **options):
    return pipeline.summarize(
        workspace / "course", workspace / "notes", **{"ratio": 0.25, "recognition": TINY} | options
    )


def files(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def test_a_rerun_neither_hashes_nor_writes(workspace, forbid_recognition, monkeypatch):
    again(workspace)
    again(workspace)
    monkeypatch.setattr("hashlib.file_digest", lambda *_: pytest.fail("hashed"))
    monkeypatch.setattr(output_folder, "write_atomically", lambda *_: pytest.fail("wrote"))
    assert [outcome.status for outcome in again(workspace).outcomes] == ["reused"] * 2


def test_a_renamed_file_is_reused_and_a_deleted_output_restored(workspace, forbid_recognition):
    before = full_text(result(workspace / "notes", SOURCE))
    (workspace / "course" / SOURCE).rename(workspace / "course" / "new.opus")
    (page := workspace / "notes" / f"{RECORDINGS[1].name}.html").unlink()
    again(workspace)
    assert full_text(result(workspace / "notes", "new.opus")) == before
    assert not list(workspace.glob(f"notes/{SOURCE}*"))
    assert page.exists()


def test_new_content_or_settings_are_redone(tmp_path):
    def status(options):
        return pipeline.transcribe(tmp_path / "a.wav", tmp_path, recognition=options).outcomes[0].status

    write_media(tmp_path / "a.wav", speech(0, 4))
    assert [status(options) for options in (TINY, TINY, replace(TINY, glossary=("Trie",)), TINY)] == [
        "done",
        "reused",
        "done",
        "reused",
    ]
    write_media(tmp_path / "a.wav", speech(10, 14))
    assert status(TINY) == "done"
    assert "table" in full_text(result(tmp_path, "a.wav"))


def test_other_peoples_files_stay_even_when_the_output_is_the_input_folder(tmp_path):
    shutil.copy(SCRIPTS[0], tmp_path / "talk.txt")
    for name in ("talk.txt.md", "index.html", "report.csv"):
        (tmp_path / name).write_text("mine")
    for ratio in (0.1, 0.2, 0.3):
        assert len(pipeline.summarize(tmp_path, tmp_path, ratio=ratio).outcomes) == 1
        if ratio == 0.1:
            (tmp_path / "course.md").write_text("mine")
    assert {name for name, content in files(tmp_path).items() if content == b"mine"} == {
        "talk.txt.md",
        "index.html",
        "report.csv",
        "course.md",
    }
    assert 'href="index.lecsum.html"' in (tmp_path / "talk.txt.html").read_text()
    assert (tmp_path / "talk.txt.lecsum.md").exists()


@pytest.mark.parametrize(("edited", "read"), [(".srt", ".json"), (".vtt", ".json"), (".json", ".lecsum.json")])
def test_a_correction_reaches_the_notes_without_recognition(workspace, forbid_recognition, edited, read):
    path, before = workspace / "notes" / (SOURCE + edited), result(workspace / "notes", SOURCE)
    for old, new in (("paradox", "problem"), ("library", "book shop")):
        path.write_text(text := path.read_text().replace(old, new, 1))
        again(workspace)
        assert path.read_text() == text
    after = json.loads((workspace / "notes" / (SOURCE + read)).read_bytes())
    assert full_text(after) == full_text(before).replace("paradox", "problem").replace("library", "book shop")
    assert [s["start"] for s in after["sentences"]] == [s["start"] for s in before["sentences"]]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_carries_on_inside_the_recording(tmp_path, monkeypatch, ctrl_c, stop):
    path = write_media(tmp_path / "long.wav", np.concatenate([speech(), speech(lecture=1)] * 6))
    run = subprocess.Popen(
        [*LECSUM, "transcribe", path, "--out", tmp_path / "out", "--model", "tiny"], stderr=subprocess.PIPE, text=True
    )
    while not any(journal.read_bytes().count(b"\n") for journal in tmp_path.glob("out/.lecsum/*/*.journal")):
        assert run.poll() is None
        time.sleep(0.02)
    run.send_signal(stop)
    assert "Traceback" not in run.communicate()[1]
    assert run.returncode == (130 if stop == signal.SIGINT else -stop)
    [journal] = tmp_path.glob("out/.lecsum/*/*.journal")
    journal.write_bytes(journal.read_bytes() + b'{"until": 99')
    decode, starts = FallbackDecoder.decode, []
    monkeypatch.setattr(
        FallbackDecoder,
        "decode",
        lambda self, window, *rest, **more: starts.append(window.frame_times[0]) or decode(self, window, *rest, **more),
    )
    pipeline.transcribe(path, tmp_path / "out", recognition=TINY)
    assert min(starts) > 20
    if stop == signal.SIGKILL:
        pipeline.transcribe(path, tmp_path / "whole", recognition=TINY)
        assert files(tmp_path / "out") == files(tmp_path / "whole")


def test_ctrl_c_stops_a_run_whichever_thread_the_system_gives_it_to(tmp_path, ctrl_c):
    class Impatient(pipeline.Progress):
        pressed = False

        def advance(self, share):
            if not self.pressed and threading.current_thread() is not threading.main_thread():
                self.pressed = True
                signal.pthread_kill(threading.get_ident(), signal.SIGINT)

    path = write_media(tmp_path / "long.wav", np.concatenate([speech(), speech(lecture=1)] * 6))
    with pytest.raises(KeyboardInterrupt):
        pipeline.transcribe(path, tmp_path / "out", recognition=TINY, progress=Impatient())
    assert [path.suffix for path in tmp_path.glob("out/.lecsum/transcripts/*")] == [".journal"]


@pytest.mark.parametrize("failing", range(6))
def test_a_full_disk_at_any_write_loses_nothing(workspace, forbid_recognition, monkeypatch, failing):
    write, count = output_folder.write_atomically, iter(range(99))

    def full(path, content):
        if next(count) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    whole = shutil.copytree(workspace, workspace.parent / "whole")
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(output_folder, "write_atomically", full)
        again(workspace, ratio=0.5)
    for root in (workspace, whole):
        again(root, ratio=0.5)
    assert files(workspace / "notes") | {"report.csv": 0} == files(whole / "notes") | {"report.csv": 0}


@pytest.mark.parametrize("damage", ["{", '{"sentences": 3}', ""])
def test_a_damaged_transcript_is_recognized_again(tmp_path, damage):
    path = write_media(tmp_path / "a.wav", speech(0, 4))
    pipeline.transcribe(path, tmp_path, recognition=TINY)
    before = result(tmp_path, "a.wav")
    next(tmp_path.glob(".lecsum/transcripts/*.json")).write_text(damage)
    assert pipeline.transcribe(path, tmp_path, recognition=TINY).outcomes[0].status == "done"
    assert result(tmp_path, "a.wav") == before


def test_a_second_run_waits_for_the_first(tmp_path):
    with output_folder.OutputFolder(tmp_path, RunMonitor(None, None)):
        second = subprocess.Popen(
            [*LECSUM, "transcribe", SCRIPTS[0], "--out", tmp_path], stderr=subprocess.PIPE, text=True
        )
        assert "Waiting" in second.stderr.readline()
        assert not files(tmp_path)
    second.communicate()
    assert second.returncode == 0
    assert lecsum("transcribe", SCRIPTS[0], "--out", tmp_path).stderr.startswith("1 reused")


@pytest.mark.parametrize(("function", "argument", "cause"), [(os._exit, 9, "crashed"), (time.sleep, 60, "hung")])
def test_a_decoder_that_crashes_or_hangs_fails_alone(monkeypatch, function, argument, cause):
    monkeypatch.setattr(processes, "HANG_TIMEOUT_SECONDS", 3)
    workers = processes.ProcessPool(1)
    with pytest.raises(pipeline.InputError, match=cause):
        list(workers.stream(function, argument))
    monkeypatch.undo()
    assert list(workers.stream(range, 3)) == [0, 1, 2]
    workers.close()
