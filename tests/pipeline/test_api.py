"""What the Python API promises a program that embeds it."""

import dataclasses
import gc
import inspect
import shutil
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import EXAMPLES, RECORDINGS, SCRIPTS, TINY, result

import pipeline
from asr.threads import limit_torch_threads
from pipeline import Cancelled, Progress
from pipeline.progress import RunMonitor
from pipeline.runtime.memory import gc_paused
from pipeline.storage.output_folder import OutputFolder

PUBLIC = [getattr(pipeline, name) for name in pipeline.__all__]
LEFT_BEHIND = """
import ctypes, gc, logging, os, signal, sys, threading, warnings
from pathlib import Path
import torch
import pipeline

def state():
    for thread in threading.enumerate():
        if thread.daemon:
            thread.join(10)
    in_new_thread = []
    (thread := threading.Thread(target=lambda: in_new_thread.append(torch.get_num_threads()))).start()
    thread.join()
    return {
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "environment": dict(os.environ),
        "torch": (torch.get_num_threads(), in_new_thread, torch.is_grad_enabled(), torch.get_rng_state().tolist()),
        "threads": threading.active_count(),
        "children": [path.read_text() for path in Path("/proc/self/task").glob("*/children") if path.read_text()],
        "open files": len(list(Path("/proc/self/fd").glob("*"))),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": (logging.root.level, logging.root.handlers[:], logging.getLogger("lecsum").level),
    }

before = state()
report = pipeline.summarize(*sys.argv[1:], reel=True, recognition=pipeline.Recognition("tiny", device="cpu", threads=1))
assert not report.failed
after = state()
print({name: (before[name], after[name]) for name in before if before[name] != after[name]})
"""


class CancelAt(Progress):
    """Cancels at the first progress in the stage whose name starts so."""

    def __init__(self, stage):
        self.wanted, self.current, self.event = stage, "", threading.Event()

    def stage(self, name):
        self.current = name

    def advance(self, share):
        if self.current.startswith(self.wanted):
            self.event.set()


@pytest.mark.parametrize("item", [*filter(inspect.isfunction, PUBLIC), pipeline.Recognition, pipeline.Design])
def test_every_parameter_is_documented(item):
    assert [name for name in inspect.signature(item).parameters if f"    {name}: " not in item.__doc__] == []


def test_every_record_that_the_api_returns_is_exported():
    def ours(hint):
        packages = ("asr.", "summarize.", "pipeline.")
        found = [hint] if inspect.isclass(hint) and hint.__module__.startswith(packages) else []
        return found + [kind for argument in typing.get_args(hint) for kind in ours(argument)]

    returned = [kind for f in filter(inspect.isfunction, PUBLIC) for kind in ours(typing.get_type_hints(f)["return"])]
    for record in returned:
        assert dataclasses.is_dataclass(record) or hasattr(record, "_fields")
        returned += {kind for hint in typing.get_type_hints(record).values() for kind in ours(hint)} - set(returned)
    assert pipeline.Prosody in returned
    assert set(returned) <= set(PUBLIC)


def test_a_call_leaves_no_setting_changed_and_nothing_open(tmp_path):
    done = subprocess.run([sys.executable, "-c", LEFT_BEHIND, RECORDINGS[0], tmp_path], capture_output=True, text=True)
    assert done.stdout == "{}\n", done.stderr


def test_overlapping_limits_on_torch_restore_its_threads():
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    first, second = limit_torch_threads(1), limit_torch_threads(2)
    for step in (first.__enter__, second.__enter__):
        step()
    for limit in (first, second):
        limit.__exit__(None, None, None)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 3


@pytest.mark.parametrize("stage", ["Looking", "Transcribing", "Writing"])
def test_a_cancelled_run_stops_and_the_same_call_finishes_it(example_notes, tmp_path, stage):
    def run(**options):
        return pipeline.summarize(EXAMPLES / "course", tmp_path, ratio=0.25, recognition=TINY, **options)

    progress = CancelAt(stage)
    threads_before = set(threading.enumerate())
    with pytest.raises(Cancelled):
        run(progress=progress, cancel=progress.event)
    assert progress.current.startswith(stage)
    assert not [thread for thread in set(threading.enumerate()) - threads_before if not thread.daemon]
    assert not (tmp_path / f"{RECORDINGS[1].name}.json").exists()
    assert not run().failed
    assert all(result(tmp_path, path.name) == result(example_notes / "notes", path.name) for path in RECORDINGS)


def test_a_cancelled_prune_is_finished_by_the_same_call(tmp_path):
    class CancelOnRemoval(Progress):
        def say(self, message):
            cancel.set()

    cancel, notes = threading.Event(), tmp_path / "notes"
    course = shutil.copytree(SCRIPTS[0].parent, tmp_path / "course")
    pipeline.summarize(course, notes)
    pipeline.study(course, notes, design=pipeline.Design(errors=[0.1], methods=["lead"], ratios=[0.1]))
    shutil.rmtree(course)
    with pytest.raises(Cancelled):
        pipeline.summarize(course, notes, prune=True, progress=CancelOnRemoval(), cancel=cancel)
    pipeline.summarize(course, notes, prune=True)
    assert [path for path in notes.rglob("*") if path.is_file() and b"load factor" in path.read_bytes()] == []


def test_overlapping_pauses_of_the_collector_end_with_the_last():
    first, second = gc_paused(), gc_paused()
    for pause in (first, second):
        pause.__enter__()
    first.__exit__(None, None, None)
    still_paused = not gc.isenabled()
    second.__exit__(None, None, None)
    assert still_paused and gc.isenabled()


def test_a_run_that_waits_for_another_can_be_cancelled(tmp_path):
    class CancelOnWaiting(Progress):
        def say(self, message):
            cancel.set()

    cancel = threading.Event()
    with ThreadPoolExecutor() as pool, OutputFolder(tmp_path, RunMonitor(None, None)), pytest.raises(Cancelled):
        pool.submit(pipeline.transcribe, SCRIPTS, tmp_path, progress=CancelOnWaiting(), cancel=cancel).result(60)


def test_a_study_and_training_can_be_cancelled(tmp_path):
    (cancel := threading.Event()).set()
    (terms := tmp_path / "terms.txt").write_text("hash table\nload factor\nbucket\n")
    with pytest.raises(Cancelled):
        pipeline.study(SCRIPTS, tmp_path, cancel=cancel)
    with pytest.raises(Cancelled):
        pipeline.train_ranker(SCRIPTS, terms, tmp_path / "ranker.npz", cancel=cancel)
    assert not list(tmp_path.glob("r*"))
