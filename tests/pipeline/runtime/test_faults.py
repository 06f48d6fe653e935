"""One fault fails only what it concerns, and is named truly."""

import gc
import http.server
import logging
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support import LECSUM, SCRIPTS, TINY, Messages, full_text, lecsum, report_rows, result, speech, write_media

import pipeline
from asr.device import choose_device
from asr.errors import RunError
from asr.whisper import load
from asr.whisper.decode import Decoder
from asr.whisper.engine import Engine
from asr.whisper.fallback import FallbackDecoder
from pipeline.courses import summarizer
from pipeline.runtime import processes
from pipeline.runtime.threads import cores


@pytest.fixture
def archive(tmp_path):
    for name, script in zip("ab", SCRIPTS):
        (tmp_path / "in" / name).mkdir(parents=True)
        (tmp_path / "in" / name / "talk.txt").write_text(script.read_text())
    return tmp_path / "in"


def test_a_window_that_faults_fails_its_own_recording_and_frees_the_reader(tmp_path, monkeypatch):
    """The faulty recording is long, so that its reader is still busy. No cycle search may be needed to free it."""
    add = Decoder.add

    def faulty(decoder, requests):
        if any(len(request.samples) > 20 * 16_000 for request in requests):
            raise ZeroDivisionError("a bug")
        add(decoder, requests)

    monkeypatch.setattr(Decoder, "add", faulty)
    write_media(tmp_path / "in" / "1.wav", np.tile(speech(), 8))
    for name in "234":
        write_media(tmp_path / "in" / f"{name}.wav", speech(0, 4 + int(name)))
    gc.disable()
    try:
        report = pipeline.transcribe(tmp_path / "in", tmp_path / "out", recognition=TINY)
    finally:
        gc.enable()
    assert [outcome.status for outcome in report.outcomes] == ["failed", "done", "done", "done"]
    assert "a fault in lecsum, not in the input (ZeroDivisionError" in report.failed[0].note


def test_speech_that_gives_no_words_is_named(tmp_path, monkeypatch):
    decode = FallbackDecoder.decode

    def deaf_at_times(self, window, *rest, **more):
        hypothesis = decode(self, window, *rest, **more)
        return replace(hypothesis, words=[word for word in hypothesis.words if 20 < word.start < 30 or word.start > 50])

    monkeypatch.setattr(FallbackDecoder, "decode", deaf_at_times)
    paths = write_media(tmp_path / "a.wav", speech(0, 60)), write_media(tmp_path / "b.wav", speech(0, 9))
    some, all_of_it = pipeline.transcribe(paths, tmp_path / "out", recognition=TINY).outcomes
    times = [
        int(second)
        for second in some.note.replace("–", " ").replace(",", "").split(" at ")[1].replace("0:", "").split()
    ]
    assert times == pytest.approx([0, 20, 30, 50], abs=3)
    assert all_of_it.note in ("speech gave no words at 0:00–0:09", "speech gave no words at 0:00–0:10")
    assert result(tmp_path / "out", "b.wav")["warnings"] == [all_of_it.note]


def test_other_speech_on_a_second_track_is_named_but_not_the_same_speech(tmp_path):
    talk, silence = speech(0, 40), np.zeros(20 * 16_000)
    write_media(tmp_path / "in" / "same.mkv", talk, talk / 3, codec="flac")
    write_media(
        tmp_path / "in" / "guest.mkv", np.r_[talk, silence], np.r_[0 * talk, speech(0, 20, lecture=1)], codec="flac"
    )
    write_media(tmp_path / "in" / "dubbed.mkv", talk, speech(0, 40, lecture=1), codec="flac")
    dubbed, guest, same = pipeline.transcribe(tmp_path / "in", tmp_path / "out", recognition=TINY).outcomes
    assert "track 2 has other speech at 0:00–0:39" in dubbed.note
    assert "track 2 has other speech at 0:40–1:00" in guest.note
    assert same.note == ""


def test_a_course_that_fails_does_so_alone(archive, tmp_path, monkeypatch):
    rank = summarizer.Summarizer.rank
    failures = iter([IndexError("a bug")])

    def once(*args):
        if error := next(failures, None):
            raise error
        return rank(*args)

    monkeypatch.setattr(summarizer.Summarizer, "rank", once)
    for statuses in (["failed", "done"], ["done", "reused"]):
        pipeline.summarize(archive, tmp_path / "out", courses=True)
        assert [row["status"] for row in report_rows(tmp_path / "out")] == statuses


def test_a_course_past_the_limit_fails_alone_and_is_not_kept(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(summarizer, "MAX_COURSE_WORDS", 800)
    (archive / "a" / "more.txt").write_text(SCRIPTS[0].read_text() + " More.")
    report = pipeline.summarize(archive, tmp_path / "out", courses=True)
    assert ["limit of 800 words" in outcome.note for outcome in report.outcomes] == [True, True, False]
    (archive / "a" / "more.txt").rename(tmp_path / "more.txt")
    report = pipeline.summarize(archive, tmp_path / "out", courses=True)
    assert not report.failed + report.gone


def test_a_folder_without_permission_fails_alone(archive, tmp_path):
    pipeline.transcribe(archive, tmp_path / "out", courses=True)
    (archive / "lost+found").mkdir(0)
    (archive / "a").chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*as_a_user, *LECSUM, "transcribe", archive, "--courses", "--prune", "--out", tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    (archive / "a").chmod(0o700)
    assert done.returncode == 1, done.stderr
    rows = {row["input"]: row["status"] for row in report_rows(tmp_path / "out")}
    assert rows == {"in/b/talk.txt": "reused", "in/a": "failed", "in/lost+found": "skipped"}
    assert (tmp_path / "out" / "a" / "talk.txt.json").exists()


class Unloadable:
    def __reduce__(self):
        return __import__, ("a_missing_dependency",)


def test_our_own_exception_in_a_child_is_not_the_inputs_fault_and_its_stderr_is_logged(caplog):
    workers = processes.ProcessPool(1)
    with caplog.at_level(logging.DEBUG, "lecsum"):
        with pytest.raises(RunError, match=r"not in the input \(TypeError"):
            list(workers.stream(len, 5))
        with pytest.raises(RunError, match=r"whatever the input \(ModuleNotFoundError"):
            list(workers.stream(Unloadable()))
    workers.close()
    assert "Traceback" in caplog.text


def test_a_traceback_is_shown_only_with_verbose(tmp_path):
    program = "import pipeline.api, pipeline.cli; pipeline.api.search = lambda *_: 1 / 0; pipeline.cli.main()"
    plain, verbose = (
        subprocess.run([sys.executable, "-c", program, "search", tmp_path, "x", *more], capture_output=True, text=True)
        for more in ([], ["--verbose"])
    )
    assert (plain.returncode, len(plain.stderr.splitlines())) == (1, 1)
    assert "a fault in lecsum" in plain.stderr
    assert "Traceback" in verbose.stderr


def test_a_damaged_cache_of_the_summarizers_kernels_is_cleared(tmp_path):
    def run(out):
        return lecsum(
            "summarize",
            SCRIPTS[0],
            "--out",
            tmp_path / out,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "numba")},
        )

    run("first")
    for file in tmp_path.glob("numba/**/*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    damaged = run("second")
    assert (damaged.returncode, "run the command again" in damaged.stderr) == (1, True)
    assert run("second").returncode == 0


@pytest.fixture
def listed_gpu(monkeypatch):
    monkeypatch.setattr("asr.device._may_have_gpu", lambda: True)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
@pytest.mark.parametrize("device", [None, "cuda"])
def test_a_gpu_that_is_listed_but_cannot_compute_gives_way_to_the_cpu(tmp_path, listed_gpu, device):
    path, messages = write_media(tmp_path / "a.wav", speech(0, 4)), Messages()
    assert not pipeline.summarize(path, tmp_path, recognition=replace(TINY, device=device), progress=messages).failed
    assert "The GPU can't be used" in messages.text
    assert "morning" in full_text(result(tmp_path, "a.wav"))
    assert choose_device(device) == "cpu"


def test_a_gpu_without_room_for_the_weights_gives_way_to_the_cpu_and_its_default_model(monkeypatch):
    def no_room(checkpoint, backend, real=load.load_weights):
        if backend.on_gpu:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return real(checkpoint, backend)

    monkeypatch.setattr(load, "choose_device", lambda *_: "cuda")
    monkeypatch.setattr(load, "load_weights", no_room)
    monkeypatch.setattr(load, "DEFAULT_MODELS", {"cuda": "base", "cpu": "tiny"})
    engine, model = load.start_engine(None, None, 1, (messages := Messages()).say)
    engine.close()
    assert (engine.on_gpu, model, "out of memory" in messages.text) == (False, "tiny", True)


def test_ctrl_c_stops_a_download(tmp_path, ctrl_c):
    asked, finished = threading.Event(), threading.Event()

    class Stalling(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.set()
            finished.wait()

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stalling) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "NO_PROXY": "*",
        }
        path = write_media(tmp_path / "a.wav", speech(0, 4))
        command = [*LECSUM, "transcribe", path, "--out", tmp_path / "out", "--model", "tiny"]
        run = subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)
        try:
            assert asked.wait(120)
            run.send_signal(signal.SIGINT)
            assert "Traceback" not in run.communicate(timeout=60)[1]
        finally:
            run.kill()
            finished.set()
            hub.shutdown()
    assert run.returncode == 130


def test_threads_bound_the_engine_and_the_summarizer(tmp_path, monkeypatch):
    seen, start = [], Engine.__init__
    monkeypatch.setattr(
        Engine,
        "__init__",
        lambda self, weights, cores, **more: seen.append(cores) or start(self, weights, cores, **more),
    )
    monkeypatch.setattr("summarize.course.has_words", lambda _: seen.append(torch.get_num_threads()) or True)
    before = torch.get_num_threads()
    pipeline.summarize(write_media(tmp_path / "a.wav", speech(0, 9)), tmp_path, recognition=replace(TINY, threads=1))
    assert (seen, torch.get_num_threads()) == ([1, 1], before)


def test_a_containers_cpu_quota_counts(tmp_path):
    """The quota's file is laid over the real ones, in a mount namespace of the child's own."""
    script = 'mount -t tmpfs none /sys/fs/cgroup && echo "100000 100000" > /sys/fs/cgroup/cpu.max && exec "$@"'
    inside = ["unshare", "-rm", "sh", "-c", script, "sh"]
    if cores() == 1 or not Path("/usr/bin/unshare").exists() or subprocess.run([*inside, "true"]).returncode:
        pytest.skip("this needs two cores and a mount namespace")
    program = "from pipeline.runtime.threads import cores; print(cores(), cores(3))"
    assert subprocess.check_output([*inside, sys.executable, "-c", program], text=True).split() == ["1", "3"]


@pytest.mark.parametrize(
    ("options", "script"),
    [
        *(({"language": code}, "traditional") for code in ("zh-TW", "zh_HK", "zh-Hant", "zh-hant-tw")),
        *(({"language": code}, "simplified") for code in ("zh", "zh-CN", "zh-Hans-HK", None)),
        ({"language": "zh-TW", "script": "simplified"}, "simplified"),
    ],
)
def test_a_language_code_implies_its_script(options, script):
    assert replace(pipeline.Recognition(**options), model="tiny").script == script
