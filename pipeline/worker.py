"""Child processes for everything that runs FFmpeg, so that a file which crashes or hangs it fails alone."""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from asr.transcript import InputError, cause

PATIENCE = 300.0  # seconds without a sign of life before a child counts as hung
_AHEAD = 4  # results that a child makes before they are asked for
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """Up to `count` children, started when needed and reused."""

    def __init__(self, count: int) -> None:
        self._idle: queue.LifoQueue[subprocess.Popen[bytes] | None] = queue.LifoQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._closed, self._count = False, 0
        self.grow(count)

    def grow(self, count: int) -> None:
        while self._count < count:
            self._count += 1
            self._idle.put(None)

    def close(self) -> None:
        self._closed = True
        self._idle.put(None)
        for child in self._started:
            child.kill()
            child.wait()

    def _start(self) -> "subprocess.Popen[bytes]":
        paths = os.pathsep.join([str(Path(__file__).parents[1]), *filter(None, sys.path)])
        command = [sys.executable, "-P", "-m", __name__]
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": paths}
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
        self._started = [*(other for other in self._started if other.poll() is None), child]
        return child

    def stream(self, function: Callable[..., Iterator[Any]], *args: Any) -> Iterator[Any]:
        """Start a generator function in a child now, and give its results. A None is only a sign of life."""
        results = self._stream(function, args)
        next(results)
        return results

    def _stream(self, function: Callable[..., Iterator[Any]], args: tuple[Any, ...]) -> Iterator[Any]:
        child, reusable = self._idle.get(), False
        try:
            if self._closed:
                raise InputError("stopped")
            child = child if child and child.poll() is None else self._start()
            assert child.stdin
            pickle.dump((function, args), child.stdin)
            child.stdin.flush()
            yield None
            while (message := _receive(child))[0] == "result":
                if message[1] is not None:
                    yield message[1]
            reusable = True
            if message[1]:
                raise InputError(message[1])
        finally:
            if child and not reusable:
                child.kill()
            self._idle.put(child if reusable else None)


def _receive(child: "subprocess.Popen[bytes]") -> tuple[str, Any]:
    assert child.stdout
    watchdog = threading.Timer(PATIENCE, child.kill)
    watchdog.daemon = True
    watchdog.start()
    try:
        return pickle.load(child.stdout)
    except (EOFError, pickle.UnpicklingError):
        child.wait()
        watchdog.join(0.05)
        raise InputError("the decoder crashed on it" if watchdog.is_alive() else "the decoder hung on it") from None
    finally:
        watchdog.cancel()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    outbox: queue.Queue[bytes] = queue.Queue(_AHEAD)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def send() -> None:
        while channel.write(outbox.get()):
            channel.flush()

    def receive() -> None:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))

    threading.excepthook = lambda _: os._exit(0)  # a closed pipe: the parent is gone
    for relay in (send, receive):
        threading.Thread(target=relay, daemon=True).start()
    while True:
        function, args = inbox.get()
        try:
            for result in function(*args):
                outbox.put(pickle.dumps(("result", result), pickle.HIGHEST_PROTOCOL))
            outbox.put(pickle.dumps(("end", None)))
        except Exception as error:
            outbox.put(pickle.dumps(("end", cause(error))))
        gc.collect()  # a closed file's buffers hang on a few objects in a cycle, too few to start a search
        gc.freeze()  # what is left is modules and models, which the next search can skip


if __name__ == "__main__":
    _serve()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
