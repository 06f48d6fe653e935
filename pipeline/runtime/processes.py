"""Child processes for everything that runs FFmpeg, so that a file which crashes or hangs it fails alone."""

import gc
import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from asr.errors import InputError, RunError, cause
from asr.subprocesses import python_command
from pipeline.runtime.faults import explain

log = logging.getLogger("lecsum")
HANG_TIMEOUT_SECONDS = 300.0  # seconds without a sign of life before a child counts as hung
_AHEAD = 4  # results that a child makes before they are asked for


class _Child:
    """A process that runs `_serve`. What it prints goes to the log."""

    def __init__(self) -> None:
        command, environment = python_command(__name__)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        self._last_line: deque[str] = deque(maxlen=1)
        self._relay = threading.Thread(target=self._log_stderr, daemon=True)
        self._relay.start()

    def stop(self) -> None:
        """Kill the process, and close its pipes."""
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            self._relay.join()

    def _log_stderr(self) -> None:
        assert self.process.stderr
        for line in self.process.stderr:
            self._last_line.append(line.decode(errors="replace").rstrip())
            log.debug("worker %d: %s", self.process.pid, self._last_line[0])

    def send(self, message: Any) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # `receive` says why it ended
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> tuple[str, Any]:
        assert self.process.stdout
        watchdog = threading.Timer(HANG_TIMEOUT_SECONDS, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError, ValueError):  # the last if `stop` has closed the pipe
            status = self.process.wait()
            self._relay.join(1)
            watchdog.join(0.05)
            if not watchdog.is_alive():
                raise InputError("the decoder hung on it") from None
            said = "".join(f" ({line})" for line in self._last_line)
            if status == 1:  # how Python ends on an exception, such as a failed import
                raise RunError(f"lecsum's worker process failed, whatever the input{said}") from None
            if -status == getattr(signal, "SIGKILL", None):
                raise RunError("the decoder was killed, perhaps for want of memory") from None
            raise InputError(f"the decoder crashed on it{said}") from None
        finally:
            watchdog.cancel()


class Stream(Iterator[Any]):
    """A child's results. It holds the child until they end or it is closed, which any thread may do."""

    def __init__(self, child: _Child, release: Callable[[_Child | None], None], check: Callable[[], None]) -> None:
        self._child, self._release, self._check_cancelled = child, release, check
        self._open = threading.Semaphore()
        self._ended = False

    def __next__(self) -> Any:
        try:
            while not self._ended:
                self._check_cancelled()
                kind, value = self._child.receive()
                if kind == "end":
                    self._ended = True
                    if value:
                        raise value
                elif value is not None:
                    return value
            raise StopIteration
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._open.acquire(blocking=False):
            if not self._ended:
                self._child.process.kill()
            self._release(self._child if self._ended else None)


class ProcessPool:
    """Up to `count` children, started when needed and reused."""

    def __init__(self, count: int, check_cancelled: Callable[[], None] = lambda: None) -> None:
        self._check_cancelled = check_cancelled
        self._idle: queue.LifoQueue[_Child | None] = queue.LifoQueue()
        self._started: list[_Child] = []
        self._closed, self._count, self._starting = False, 0, threading.Lock()
        self.grow(count)

    def grow(self, count: int) -> None:
        while self._count < count:
            self._count += 1
            self._idle.put(None)

    def close(self) -> None:
        with self._starting:
            self._closed = True
        self._idle.put(None)
        for child in self._started:
            child.stop()

    def _ready(self, child: _Child | None) -> _Child:
        with self._starting:
            if self._closed:
                raise RunError("stopped")
            if not child or child.process.poll() is not None:
                child = _Child()
                self._started = [*(other for other in self._started if other.process.poll() is None), child]
            return child

    def stream(self, function: Callable[..., Iterator[Any]], *args: Any) -> Stream:
        """Start a generator function in a child now, and give its results. A None is only a sign of life."""
        idle = self._idle.get()
        try:
            child = self._ready(idle)
            child.send((function, args))
        except BaseException:
            self._idle.put(None)
            raise
        return Stream(child, self._idle.put, self._check_cancelled)


def _for_parent(error: BaseException) -> Exception:
    of_ffmpeg = type(error).__module__ == "av.error"
    return InputError(cause(error)) if of_ffmpeg or isinstance(error, InputError) else RunError(explain(error))


def _end_on_thread_error(failure: threading.ExceptHookArgs) -> None:
    parent_is_gone = issubclass(failure.exc_type, EOFError | OSError)
    if not parent_is_gone:
        threading.__excepthook__(failure)
    os._exit(0 if parent_is_gone else 1)


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.DEBUG)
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

    threading.excepthook = _end_on_thread_error
    for relay in (send, receive):
        threading.Thread(target=relay, daemon=True).start()
    while True:
        function, args = inbox.get()
        try:
            for result in function(*args):
                outbox.put(pickle.dumps(("result", result), pickle.HIGHEST_PROTOCOL))
            outbox.put(pickle.dumps(("end", None)))
        except (Exception, SystemExit) as error:
            outbox.put(pickle.dumps(("end", _for_parent(error))))
        gc.collect()  # a closed file's buffers hang on a few objects in a cycle, too few to start a search
        gc.freeze()  # what is left is modules and models, which the next search can skip


if __name__ == "__main__":
    _serve()
