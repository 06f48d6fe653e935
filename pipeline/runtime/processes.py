"""Child processes for everything that runs FFmpeg, so that a crash or a hang fails only the file that caused it."""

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
from pipeline.runtime.messages import Ended, Yielded

log = logging.getLogger("lecsum")
HANG_TIMEOUT_SECONDS = 300.0  # a child that sends no message for this long counts as hung, and is killed
_MAX_QUEUED_MESSAGES = 4  # how far a child may run ahead of its parent


class _Child:
    """A process that runs `_serve`. What it prints goes to the log."""

    def __init__(self) -> None:
        command, environment = python_command(__name__)
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        self._last_stderr_line: deque[str] = deque(maxlen=1)
        self._stderr_thread = threading.Thread(target=self._log_stderr, daemon=True)
        self._stderr_thread.start()

    def stop(self) -> None:
        """Kill the process, and close its pipes."""
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            self._stderr_thread.join()

    def _log_stderr(self) -> None:
        assert self.process.stderr
        for line in self.process.stderr:
            self._last_stderr_line.append(line.decode(errors="replace").rstrip())
            log.debug("worker %d: %s", self.process.pid, self._last_stderr_line[0])

    def send(self, message: Any) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):  # the child has ended, and `receive` will report why
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def receive(self) -> Yielded | Ended:
        """Wait for the next message. If the child dies or hangs, raise an error that gives the likely cause."""
        assert self.process.stdout
        watchdog = threading.Timer(HANG_TIMEOUT_SECONDS, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError, ValueError):  # ValueError if `stop` has closed the pipe
            status = self.process.wait()
            self._stderr_thread.join(1)
            watchdog.join(0.05)
            if not watchdog.is_alive():  # the timer has fired
                raise InputError("the decoder hung on it") from None
            stderr_note = "".join(f" ({line})" for line in self._last_stderr_line)
            if status == 1:  # how Python ends on an exception, such as a failed import
                raise RunError(f"lecsum's worker process failed, whatever the input{stderr_note}") from None
            if -status == getattr(signal, "SIGKILL", None):
                raise RunError("the decoder was killed, perhaps for want of memory") from None
            raise InputError(f"the decoder crashed on it{stderr_note}") from None
        finally:
            watchdog.cancel()


class Stream(Iterator[Any]):
    """Iterates over what a generator yields in a child, which is reserved until the stream ends or is closed."""

    def __init__(
        self, child: _Child, release: Callable[[_Child | None], None], check_cancelled: Callable[[], None]
    ) -> None:
        self._child, self._release, self._check_cancelled = child, release, check_cancelled
        self._open = threading.Semaphore()  # taken by the first `close`, so that the child is released only once
        self._ended = False

    def __next__(self) -> Any:
        try:
            while not self._ended:
                self._check_cancelled()
                message = self._child.receive()
                if isinstance(message, Ended):
                    self._ended = True
                    if message.error:
                        raise message.error
                elif message.value is not None:
                    return message.value
            raise StopIteration
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Return the child to the pool, or kill it if its generator is unfinished. Any thread may call this."""
        if self._open.acquire(blocking=False):
            if not self._ended:
                self._child.process.kill()
            self._release(self._child if self._ended else None)


class ProcessPool:
    """Up to `count` children, started when needed and reused."""

    def __init__(self, count: int, check_cancelled: Callable[[], None] = lambda: None) -> None:
        self._check_cancelled = check_cancelled
        self._idle: queue.LifoQueue[_Child | None] = queue.LifoQueue()  # None is a free slot without a child
        self._started: list[_Child] = []
        self._count = 0
        self._closed = False
        self._start_lock = threading.Lock()
        self.grow(count)

    def grow(self, count: int) -> None:
        """Raise the limit on the number of children to `count`, if it is lower."""
        while self._count < count:
            self._count += 1
            self._idle.put(None)

    def close(self) -> None:
        with self._start_lock:
            self._closed = True
        self._idle.put(None)  # wakes the threads that wait in `stream`, each of which raises and wakes the next
        for child in self._started:
            child.stop()

    def _running_child(self, child: _Child | None) -> _Child:
        """This child if it is still running, or else a new one."""
        with self._start_lock:
            if self._closed:
                raise RunError("stopped")
            if not child or child.process.poll() is not None:
                child = _Child()
                self._started = [*(other for other in self._started if other.process.poll() is None), child]
            return child

    def stream(self, function: Callable[..., Iterator[Any]], *args: Any) -> Stream:
        """Start a generator function in a child, waiting for a free one, and return a stream of what it yields.

        The function may yield None as a heartbeat, which restarts the hang timeout and is left out of the stream.
        """
        idle = self._idle.get()
        try:
            child = self._running_child(idle)
            child.send((function, args))
        except BaseException:
            self._idle.put(None)
            raise
        return Stream(child, self._idle.put, self._check_cancelled)


def _error_for_parent(error: BaseException) -> Exception:
    """Convert an error in the child to one that can be pickled: an `InputError` if the file is the cause."""
    from_ffmpeg = type(error).__module__ == "av.error"
    return InputError(cause(error)) if from_ffmpeg or isinstance(error, InputError) else RunError(explain(error))


def _exit_on_thread_error(failure: threading.ExceptHookArgs) -> None:
    """End the child when one of its threads raises. A closed pipe means that the parent is gone, and isn't reported."""
    parent_is_gone = issubclass(failure.exc_type, EOFError | OSError)
    if not parent_is_gone:
        threading.__excepthook__(failure)
    os._exit(0 if parent_is_gone else 1)


def _serve() -> None:
    """The child's main loop: read each (function, args) from stdin, run it, and write the messages to stdout."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.DEBUG)
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever is printed goes to stderr, so that it can't corrupt the messages
    outbox: queue.Queue[bytes] = queue.Queue(_MAX_QUEUED_MESSAGES)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def send() -> None:
        while channel.write(outbox.get()):
            channel.flush()

    def receive() -> None:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))

    threading.excepthook = _exit_on_thread_error
    for relay in (send, receive):
        threading.Thread(target=relay, daemon=True).start()
    while True:
        function, args = inbox.get()
        try:
            for result in function(*args):
                outbox.put(pickle.dumps(Yielded(result), pickle.HIGHEST_PROTOCOL))
            outbox.put(pickle.dumps(Ended()))
        except (Exception, SystemExit) as error:
            outbox.put(pickle.dumps(Ended(_error_for_parent(error))))
        gc.collect()  # a closed file's buffers are held by a reference cycle too small to trigger a collection
        gc.freeze()  # what is left is modules and models, which later collections can skip


if __name__ == "__main__":
    _serve()
