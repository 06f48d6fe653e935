"""The `Transcriber` on a Ray cluster: one loaded model for each GPU, or for each group of cores."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from asr.transcript import UsageError, cause
from pipeline.options import Recognition
from pipeline.store import Store
from pipeline.transcriber import Done, Task, Transcriber

CORES_A_WORKER = 8  # at most, without a GPU
AT_ONCE = 8  # recordings on one worker, so that short ones share batches
ATTEMPTS = 4  # of a recording whose worker dies


class _Worker:
    def __init__(self, options: Recognition, store: Store, cores: int) -> None:
        self._made: Transcriber | UsageError
        try:
            if not store.folder.parent.is_dir():
                raise UsageError(
                    f"--ray: a worker can't see {store.folder.parent}; all nodes must share --out and the inputs"
                )
            self._made = Transcriber(options, store, cores, lambda message: None)
        except UsageError as error:
            self._made = error

    def transcribe(self, task: Task) -> Done:
        if isinstance(self._made, UsageError):
            raise self._made
        return self._made.transcribe(task)


def worker_shapes(nodes: Sequence[dict[str, float]], use_gpus: bool) -> list[tuple[int, int]]:
    """The (cores, GPUs) of each worker, from each node's resources."""
    shapes = []
    for node in nodes:
        cores = int(node.get("CPU", 0))
        gpus = int(node.get("GPU", 0)) * use_gpus
        if count := gpus or -(-cores // CORES_A_WORKER):
            shapes += [(cores // count, min(gpus, 1))] * count
    return sorted([shape for shape in shapes if shape[1]] or shapes, reverse=True)  # one default model for all


class Cluster:
    def __init__(self, options: Recognition, store: Store) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if local := options.ray == "local":
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this keeps Ray on loopback
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs the extra: pip install '.[ray]' in lecsum's folder") from None
        self._ray, self._ours = ray, not ray.is_initialized()
        own: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 100_000_000} if local else {}
        try:
            if self._ours:
                ray.init(options.ray, logging_level=logging.ERROR, log_to_driver=False, **own)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise UsageError(f"--ray {options.ray}: {cause(error)}") from None
        actor: Any = ray.remote(max_restarts=-1)(_Worker)
        shapes = worker_shapes([node["Resources"] for node in ray.nodes() if node["Alive"]], options.device != "cpu")
        self._workers = [
            actor.options(num_cpus=c, num_gpus=g, max_concurrency=AT_ONCE).remote(options, store, max(1, c))
            for c, g in shapes
        ]
        if not self._workers:
            self.close()
            raise UsageError(f"--ray {options.ray}: the cluster has no cores")

    def close(self) -> None:
        for worker in self._workers:
            self._ray.kill(worker)
        if self._ours:
            self._ray.shutdown()

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, Done]]:
        """Longest first. A recording whose worker dies goes back in the queue, and carries on from its journal."""
        waiting = deque((task, 1) for task in sorted(tasks, key=lambda task: -task.path.stat().st_size))
        free = deque(self._workers * max(1, min(AT_ONCE, len(tasks) // (2 * len(self._workers)))))
        running: dict[Any, tuple[Task, int, Any]] = {}
        while waiting or running:
            while waiting and free:
                (task, attempt), worker = waiting.popleft(), free.popleft()
                running[worker.transcribe.remote(task)] = task, attempt, worker
            [finished], _ = self._ray.wait(list(running))
            task, attempt, worker = running.pop(finished)
            try:
                yield task, self._ray.get(finished)
            except self._ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except self._ray.exceptions.RayError as error:
                if attempt < ATTEMPTS:
                    waiting.appendleft((task, attempt + 1))
                    time.sleep(attempt)  # while the worker starts again, calls to it fail at once
                else:
                    yield task, Done(None, f"its worker died {ATTEMPTS} times: {cause(error)}")
            free.append(worker)
