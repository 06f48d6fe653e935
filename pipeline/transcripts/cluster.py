"""The `LocalTranscriber` on a Ray cluster: one loaded model for each GPU, or for each group of cores."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from asr.errors import Option, UsageError, bad_option, cause
from asr.offline import disable_telemetry
from pipeline.options import Recognition
from pipeline.progress import Progress, RunMonitor
from pipeline.runtime.threads import cores
from pipeline.storage.results import ResultStore
from pipeline.transcripts.local import LocalTranscriber, Task, TaskResult

log = logging.getLogger("lecsum")
CORES_A_WORKER = 8  # at most, without a GPU
AT_ONCE = 8  # recordings on one worker, so that short ones share batches
ATTEMPTS = 4  # of a recording whose worker dies
SLOW_START = 20  # seconds without any worker, after which the user is told
_POLL_SECONDS = 0.2


class _RayWorker(Progress):
    """An actor. It keeps its messages until it next returns a result."""

    def __init__(self, options: Recognition, store: ResultStore, cores: int) -> None:
        self._messages: deque[str] = deque()
        self._made: LocalTranscriber | UsageError
        try:
            if not store.root.is_dir():
                raise UsageError(
                    Option("ray"),
                    f": a worker can't see {store.root}; all nodes must share the output folder and the inputs",
                )
            self._made = LocalTranscriber(options, store, cores, RunMonitor(self, None))
        except UsageError as error:
            self._made = error

    def say(self, message: str) -> None:
        self._messages.append(message)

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


@contextmanager
def local_cluster(**settings: Any) -> Iterator[None]:
    """Run a cluster on this machine's loopback interface, without Ray's API server.

    Even with the dashboard and usage statistics off, that server asks the cloud providers' metadata addresses where
    it is running. Ray has no option against starting it.
    """

    # Despite its name, the variable keeps a cluster on loopback on any system. Ray's child processes read it; this
    # one read it into the constant when it imported Ray.
    with (
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server", lambda node, **_: setattr(node, "_webui_url", "")),
        _connection("local", include_dashboard=False, object_store_memory=100_000_000, **settings),
    ):
        yield


@contextmanager
def _connection(address: str, **settings: Any) -> Iterator[None]:
    """Connect to a cluster, and afterwards take back the SIGTERM handler that Ray installs."""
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
            for count, gpus in self._free_shapes(options):
                count = min(count, options.threads or count)
                # Ray shows a worker only its own GPU, so a number in the device's name means nothing there.
                worker_options = replace(options, device=None if gpus else "cpu")
                placed = actor.options(num_cpus=count, num_gpus=gpus, max_concurrency=AT_ONCE)
                self._workers.append(placed.remote(worker_options, store, max(1, count)))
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

    def _free_shapes(self, options: Recognition) -> list[tuple[int, int]]:
        """Workers for what other jobs leave free. If that is nothing, this waits."""
        from ray._private.state import available_resources_per_node

        needs_gpu = (options.device or "").startswith("cuda")
        wanted = "GPU" if needs_gpu else "core"

        def shapes(nodes: Iterable[dict[str, float]]) -> list[tuple[int, int]]:
            return [s for s in worker_shapes(list(nodes), options.device != "cpu") if s[1] or not needs_gpu]

        if not (whole := shapes(node["Resources"] for node in self._ray.nodes() if node["Alive"])):
            raise bad_option("ray", options.ray, f"the cluster has no {wanted}s")
        if str(options.ray).startswith("ray://"):  # Ray's client can't ask what is free on each node
            return whole
        if not (free := shapes(available_resources_per_node().values())):
            self._say(f"Waiting for a free {wanted} on the Ray cluster; other jobs hold them all")
        while not free:
            self._check_cancelled()
            time.sleep(1)
            free = shapes(available_resources_per_node().values())
        if whole[0][1] and not free[0][1]:
            self._say("Other jobs hold the cluster's GPUs, so its CPUs do the work; asking for cuda would wait for one")
        return free

    def _first_finished(self, calls: list[Any], idle: bool) -> Any:
        """Wait for one of these remote calls. `idle` says that no recording has started, so a long wait is reported."""
        began = time.monotonic()
        while not (finished := self._ray.wait(calls, timeout=_POLL_SECONDS)[0]):
            self._check_cancelled()
            if idle and time.monotonic() > began + SLOW_START:
                self._say("Waiting for Ray to start a worker; other jobs may have taken the cores or GPUs")
                idle = False
        return finished[0]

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
            finished = self._first_finished([*starting, *running], idle=not running)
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
