"""The `LocalTranscriber` on a Ray cluster: one loaded model for each GPU, or for each group of cores."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from asr.errors import UsageError, cause
from asr.offline import disable_telemetry
from pipeline.options import Recognition
from pipeline.runtime.threads import cores
from pipeline.transcripts.cache import TranscriptCache
from pipeline.transcripts.local import LocalTranscriber, Task, TaskResult

log = logging.getLogger("lecsum")
CORES_A_WORKER = 8  # at most, without a GPU
AT_ONCE = 8  # recordings on one worker, so that short ones share batches
ATTEMPTS = 4  # of a recording whose worker dies
SLOW_START = 20  # seconds without any worker, after which the user is told


class _RayWorker:
    def __init__(self, options: Recognition, store: TranscriptCache, cores: int) -> None:
        self._messages: deque[str] = deque()
        self._made: LocalTranscriber | UsageError
        try:
            if not store.folder.parent.is_dir():
                raise UsageError(
                    f"--ray: a worker can't see {store.folder.parent}; all nodes must share --out and the inputs"
                )
            self._made = LocalTranscriber(options, store, cores, self._messages.append)
        except UsageError as error:
            self._made = error

    def ready(self) -> None:
        """Returns once Ray has found room for this worker."""

    def transcribe(self, task: Task) -> tuple[TaskResult, list[str]]:
        """The result, and what the worker has had to say since its last."""
        if isinstance(self._made, UsageError):
            raise self._made
        done = self._made.transcribe(task)
        messages = list(self._messages)
        self._messages.clear()
        return done, messages


def worker_shapes(nodes: Sequence[dict[str, float]], use_gpus: bool) -> list[tuple[int, int]]:
    """The (cores, GPUs) of each worker, from each node's resources."""
    shapes = []
    for node in nodes:
        cores = int(node.get("CPU", 0))
        gpus = int(node.get("GPU", 0)) * use_gpus
        if count := gpus or -(-cores // CORES_A_WORKER):
            shapes += [(cores // count, min(gpus, 1))] * count
    return sorted([shape for shape in shapes if shape[1]] or shapes, reverse=True)  # one default model for all


def keep_to_loopback() -> None:
    """On any system, this switch keeps a cluster that starts here on loopback. Ray reads it when it is imported."""
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"


def start_local(**settings: Any) -> None:
    """Start a cluster on this machine, without Ray's API server.

    Even with the dashboard and usage statistics off, that process asks the cloud providers' metadata addresses where
    it is running. Ray has no option against starting it.
    """
    import ray

    with patch("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", "")):
        ray.init("local", include_dashboard=False, object_store_memory=100_000_000, **settings)


class RayTranscriber:
    def __init__(self, options: Recognition, store: TranscriptCache, say: Callable[[str], None]) -> None:
        disable_telemetry()
        self._say = say
        if local := options.ray == "local":
            keep_to_loopback()
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs the extra: pip install '.[ray]' in lecsum's folder") from None
        self._ray, self._ours = ray, not ray.is_initialized()
        logs: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": log.isEnabledFor(logging.DEBUG)}
        try:
            if self._ours and local:
                start_local(num_cpus=cores(options.threads), **logs)
            elif self._ours:
                ray.init(options.ray, **logs)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UsageError(f"--ray {options.ray}: {cause(error)}") from None
        self._workers: list[Any] = []
        try:
            shapes = self._free_shapes(options)
        except BaseException:
            self.close()
            raise
        actor: Any = ray.remote(max_restarts=-1)(_RayWorker)
        for count, gpus in shapes:
            count = min(count, options.threads or count)
            worker = actor.options(num_cpus=count, num_gpus=gpus, max_concurrency=AT_ONCE)
            # Ray shows a worker only its own GPU, so a number in --device means nothing there.
            self._workers.append(worker.remote(replace(options, device=None if gpus else "cpu"), store, max(1, count)))

    def _free_shapes(self, options: Recognition) -> list[tuple[int, int]]:
        """Workers for what other jobs leave free. If that is nothing, this waits."""
        from ray._private.state import available_resources_per_node

        needs_gpu = (options.device or "").startswith("cuda")
        wanted = "GPU" if needs_gpu else "core"

        def shapes(nodes: Iterable[dict[str, float]]) -> list[tuple[int, int]]:
            return [s for s in worker_shapes(list(nodes), options.device != "cpu") if s[1] or not needs_gpu]

        if not (whole := shapes(node["Resources"] for node in self._ray.nodes() if node["Alive"])):
            raise UsageError(f"--ray {options.ray}: the cluster has no {wanted}s")
        if str(options.ray).startswith("ray://"):  # Ray's client can't ask what is free on each node
            return whole
        if not (free := shapes(available_resources_per_node().values())):
            self._say(f"Waiting for a free {wanted} on the Ray cluster; other jobs hold them all")
        while not free:
            time.sleep(1)
            free = shapes(available_resources_per_node().values())
        if whole[0][1] and not free[0][1]:
            self._say("Other jobs hold the cluster's GPUs, so its CPUs do the work; --device cuda would wait for one")
        return free

    def close(self) -> None:
        for worker in self._workers:
            self._ray.kill(worker)
        if self._ours:
            self._ray.shutdown()

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, TaskResult]]:
        """Longest first. A recording whose worker dies goes back in the queue, and carries on from its journal."""
        waiting = deque((task, 1) for task in sorted(tasks, key=lambda task: -task.size))
        places = max(1, min(AT_ONCE, len(tasks) // (2 * len(self._workers))))
        starting, free = {worker.ready.remote(): worker for worker in self._workers}, deque[Any]()
        running: dict[Any, tuple[Task, int, Any]] = {}
        while waiting or running:
            while waiting and free:
                (task, attempt), worker = waiting.popleft(), free.popleft()
                running[worker.transcribe.remote(task)] = task, attempt, worker
            if not running and not self._ray.wait(list(starting), timeout=SLOW_START)[0]:
                self._say("Waiting for Ray to start a worker; other jobs may have taken the cores or GPUs")
            [finished], _ = self._ray.wait([*starting, *running])
            if finished in starting:  # work goes only to workers that have found room
                free.extendleft([starting.pop(finished)] * places)
                continue
            task, attempt, worker = running.pop(finished)
            try:
                done, messages = self._ray.get(finished)
                for message in messages:
                    self._say(message)
                yield task, done
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError as error:
                if attempt < ATTEMPTS:
                    waiting.appendleft((task, attempt + 1))
                    time.sleep(attempt)  # while the worker starts again, calls to it fail at once
                else:
                    yield task, TaskResult(None, f"its worker died {ATTEMPTS} times: {cause(error)}")
            free.append(worker)
