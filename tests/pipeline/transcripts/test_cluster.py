import glob
import importlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from support import RECORDINGS, TINY, Messages, result, speech, write_media

import pipeline
from pipeline.transcripts.cluster import local_cluster, worker_shapes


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


@pytest.fixture
def cluster():
    """Two cores and a GPU that exists only in Ray's books, as on a head node whose workers have the GPUs."""
    with local_cluster(num_cpus=2, num_gpus=1):
        yield importlib.import_module("ray")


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
