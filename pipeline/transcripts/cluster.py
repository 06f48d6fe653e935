"""The `LocalTranscriber` on a Ray cluster: one loaded model for each GPU, or for each group of cores."""

import logging
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple
from unittest.mock import patch

from asr.errors import Option, UsageError, bad_option, cause
from asr.offline import disable_telemetry
from pipeline.options import Recognition
from pipeline.progress import Progress, RunMonitor
from pipeline.runtime.threads import cores
from pipeline.storage.results import ResultStore
from pipeline.transcripts.local import LocalTranscriber, Task, TaskResult

log = logging.getLogger("lecsum")
MAX_CORES_PER_WORKER = 8  # for a worker without a GPU
MAX_RECORDINGS_PER_WORKER = 8  # at a time, so that short ones share batches
MAX_RECORDING_ATTEMPTS = 4  # for a recording whose worker dies
SLOW_START_SECONDS = 20  # the user is told if no worker has started after this long
_POLL_SECONDS = 0.2


class WorkerShape(NamedTuple):
    """The resources that one worker reserves."""

    cores: int
    gpus: int  # 0 or 1


class _RayWorker(Progress):
    """The Ray actor that wraps a `LocalTranscriber`. Its messages for the user are sent along with its next result."""

    def __init__(self, options: Recognition, store: ResultStore, cores: int) -> None:
        self._messages: deque[str] = deque()
        self._transcriber: LocalTranscriber | UsageError  # an error is kept for `transcribe` to raise to the driver
        try:
            if not store.root.is_dir():
                raise UsageError(
                    Option("ray"),
                    f": a worker can't see {store.root}; all nodes must share the output folder and the inputs",
                )
            self._transcriber = LocalTranscriber(options, store, cores, RunMonitor(self, None))
        except UsageError as error:
            self._transcriber = error

    def say(self, message: str) -> None:
        self._messages.append(message)

    def ready(self) -> None:
        """Do nothing. A remote call to this returns once Ray has scheduled and started the worker."""

    def transcribe(self, task: Task) -> tuple[TaskResult, list[str]]:
        """Run a task. Returns its result, and the messages that have gathered since the previous result."""
        if isinstance(self._transcriber, UsageError):
            raise self._transcriber
        result = self._transcriber.transcribe(task)
        messages = []
        with suppress(IndexError):  # one at a time, since other calls add and take messages meanwhile
            while True:
                messages.append(self._messages.popleft())
        return result, messages


def worker_shapes(nodes: Sequence[dict[str, float]], use_gpus: bool) -> list[WorkerShape]:
    """Divide the nodes' resources among workers, largest first: one for each GPU, or for each group of cores.

    If any worker has a GPU, those without are left out, so that all have the same default model.
    """
    shapes = []
    for node in nodes:
        cores = int(node.get("CPU", 0))
        gpus = int(node.get("GPU", 0)) * use_gpus
        if worker_count := gpus or math.ceil(cores / MAX_CORES_PER_WORKER):
            shapes += [WorkerShape(cores // worker_count, min(gpus, 1))] * worker_count
    return sorted([shape for shape in shapes if shape.gpus] or shapes, reverse=True)


@contextmanager
def local_cluster(**settings: Any) -> Iterator[None]:
    """Run a cluster on this machine's loopback interface, without Ray's API server.

    Even with the dashboard and usage statistics off, that server asks the cloud providers' metadata addresses where
    it is running. Ray has no option against starting it.
    """

    # Despite its name, the variable keeps a cluster on loopback on any system. Ray's child processes read it. This
    # process read it into a constant when it imported Ray, so that constant is patched too.
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", "")),
        _connection("local", include_dashboard=False, object_store_memory=100_000_000, **settings),
    ):
        yield


@contextmanager
def _connection(address: str, **settings: Any) -> Iterator[None]:
    """Connect to a cluster, and afterwards restore the SIGTERM handler that Ray replaces."""
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, **settings)
        yield
    finally:
        ray.shutdown()
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


class RayTranscriber:
    """Shares recordings out among Ray actors, each of which runs a `LocalTranscriber`."""

    def __init__(self, options: Recognition, store: ResultStore, monitor: RunMonitor) -> None:
        disable_telemetry()
        try:
            import ray
        except ImportError:
            raise UsageError(Option("ray"), " needs the extra: pip install '.[ray]' in lecsum's folder") from None
        self._ray = ray
        self._say, self._check_cancelled = monitor.say, monitor.check_cancelled
        self._workers: list[Any] = []
        with ExitStack() as stack:
            if not ray.is_initialized():  # otherwise the connection is the caller's, and stays open
                self._connect(options, stack)
            actor: Any = ray.remote(max_restarts=-1)(_RayWorker)
            for shape in self._free_shapes(options):
                core_count = min(shape.cores, options.threads or shape.cores)
                # Ray shows a worker only its own GPU, so a number in the device's name means nothing there.
                worker_options = replace(options, device=None if shape.gpus else "cpu")
                sized_actor = actor.options(
                    num_cpus=core_count, num_gpus=shape.gpus, max_concurrency=MAX_RECORDINGS_PER_WORKER
                )
                self._workers.append(sized_actor.remote(worker_options, store, max(1, core_count)))
                stack.callback(ray.kill, self._workers[-1])
            self.close = stack.pop_all().close

    @staticmethod
    def _connect(options: Recognition, stack: ExitStack) -> None:
        logs: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": log.isEnabledFor(logging.DEBUG)}
        try:
            if options.ray == "local":
                stack.enter_context(local_cluster(num_cpus=cores(options.threads), **logs))
            else:
                stack.enter_context(_connection(str(options.ray), **logs))
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise bad_option("ray", options.ray, cause(error)) from None

    def _free_shapes(self, options: Recognition) -> list[WorkerShape]:
        """The shapes of the workers that fit in the resources that other jobs leave free. Waits until one fits."""
        from ray._private.state import available_resources_per_node

        needs_gpu = (options.device or "").startswith("cuda")
        resource = "GPU" if needs_gpu else "core"

        def shapes(nodes: Iterable[dict[str, float]]) -> list[WorkerShape]:
            candidates = worker_shapes(list(nodes), use_gpus=options.device != "cpu")
            return [shape for shape in candidates if shape.gpus or not needs_gpu]

        if not (whole_cluster := shapes(node["Resources"] for node in self._ray.nodes() if node["Alive"])):
            raise bad_option("ray", options.ray, f"the cluster has no {resource}s")
        if str(options.ray).startswith("ray://"):  # Ray's client can't ask what is free on each node
            return whole_cluster
        if not (free := shapes(available_resources_per_node().values())):
            self._say(f"Waiting for a free {resource} on the Ray cluster; other jobs hold them all")
        while not free:
            self._check_cancelled()
            time.sleep(1)
            free = shapes(available_resources_per_node().values())
        if whole_cluster[0].gpus and not free[0].gpus:
            self._say("Other jobs hold the cluster's GPUs, so its CPUs do the work; asking for cuda would wait for one")
        return free

    def _first_finished(self, calls: list[Any], report_long_wait: bool) -> Any:
        """Wait until one of these remote calls has finished, and return its object reference."""
        began = time.monotonic()
        while not (finished := self._ray.wait(calls, timeout=_POLL_SECONDS)[0]):
            self._check_cancelled()
            if report_long_wait and time.monotonic() > began + SLOW_START_SECONDS:
                self._say("Waiting for Ray to start a worker; other jobs may have taken the cores or GPUs")
                report_long_wait = False
        return finished[0]

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, TaskResult]]:
        """Run the tasks, largest first, and yield each with its result as it finishes.

        A recording whose worker dies goes back in the queue, and resumes from its journal.
        """
        waiting = deque((task, 1) for task in sorted(tasks, key=lambda task: -task.size))
        slots_per_worker = max(1, min(MAX_RECORDINGS_PER_WORKER, len(tasks) // (2 * len(self._workers))))
        starting = {worker.ready.remote(): worker for worker in self._workers}
        free_slots: deque[Any] = deque()  # a worker is in it once for each further task that it can take
        running: dict[Any, tuple[Task, int, Any]] = {}  # by remote call: the task, its attempt's number, the worker
        while waiting or running:
            while waiting and free_slots:
                task, attempt = waiting.popleft()
                worker = free_slots.popleft()
                running[worker.transcribe.remote(task)] = task, attempt, worker
            finished = self._first_finished([*starting, *running], report_long_wait=not running)
            if finished in starting:  # tasks go only to workers that Ray has started
                free_slots.extendleft([starting.pop(finished)] * slots_per_worker)
                continue
            task, attempt, worker = running.pop(finished)
            try:
                result, messages = self._ray.get(finished)
                for message in messages:
                    self._say(message)
                yield task, result
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError as error:
                if attempt < MAX_RECORDING_ATTEMPTS:
                    waiting.appendleft((task, attempt + 1))
                    time.sleep(attempt)  # while the worker starts again, calls to it fail at once
                else:
                    yield task, TaskResult(None, f"its worker died {MAX_RECORDING_ATTEMPTS} times: {cause(error)}")
            free_slots.append(worker)
