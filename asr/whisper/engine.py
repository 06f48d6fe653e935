"""A queue of windows in front of the model, so that batches fill from any number of recordings."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from types import TracebackType

from asr.errors import RunError
from asr.whisper.checkpoint.assets import languages_of, own_language, tokenizer_for
from asr.whisper.decode import Decoded, Decoder, Request
from asr.whisper.model import Model
from asr.whisper.weights import Weights

log = logging.getLogger("lecsum")
QueuedRequest = tuple[Request, Future[Decoded]]
MAX_LANES = 32
GPU_ENCODER_BATCH = 16
_URGENT, _USUAL, _STOP = range(3)
_BATCH_WAIT_SECONDS = 0.02  # seconds that a batch waits for one more window


class Engine:
    """Runs *lanes*: threads that each take windows from the queue and decode them in a batch of their own.

    A GPU has one lane. A processor has one a core: no lane waits for another, and one's memory-bound decoder runs
    beside another's compute-bound encoder.
    """

    def __init__(
        self, weights: Weights, cores: int, batch: int | None = None, in_float32: Callable[[], Weights] | None = None
    ) -> None:
        """`in_float32` loads the same weights at full precision, for a window whose numbers overflow."""
        self._in_float32, self._widening = cache(in_float32 or (lambda: weights)), threading.Lock()
        self.tokenizer = tokenizer_for(weights.shape)
        self.languages, self.language = languages_of(weights.shape), own_language(weights.shape)
        self._weights, self._backend = weights, weights.backend
        self.on_gpu = weights.backend.on_gpu
        self.batch = batch or weights.backend.batch_size(weights.shape)
        lanes = 1 if weights.backend.on_gpu else min(cores, MAX_LANES)
        self.capacity = lanes * self.batch * 4 // 3 + 2  # windows in hand that keep every lane busy
        self._queue: queue.PriorityQueue[tuple[int, int, QueuedRequest | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._closed, self._closing = False, threading.Lock()
        self._lanes = [threading.Thread(target=self._run, daemon=True) for _ in range(lanes)]
        for lane in self._lanes:
            lane.start()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def submit(self, request: Request, urgent: bool = False) -> Future[Decoded]:
        future: Future[Decoded] = Future()
        with self._closing:
            if self._closed:
                future.cancel()
            else:
                self._queue.put((_URGENT if urgent else _USUAL, next(self._order), (request, future)))
        return future

    def close(self) -> None:
        """Cancel what is queued, and wait for the lanes to stop."""
        with self._closing:
            self._closed = True
        for _ in self._lanes:
            self._queue.put((_STOP, next(self._order), None))
        for lane in self._lanes:
            lane.join()

    def _take(self, most: int, wait: bool) -> list[QueuedRequest] | None:
        """Up to `most` jobs, or None when the engine has closed."""
        jobs: list[QueuedRequest] = []
        while len(jobs) < most:
            try:
                entry = self._queue.get(timeout=None if wait and not jobs else _BATCH_WAIT_SECONDS)
            except queue.Empty:
                break
            if entry[2] is None:
                if wait and not jobs:
                    return None
                self._queue.put(entry)
                break
            jobs.append(entry[2])
        return jobs

    def _run(self) -> None:
        decoder: Decoder | None = None
        while jobs := self._take(1, wait=True):
            try:
                with self._backend.lane():
                    decoder = decoder or Decoder(Model(self._weights, self.batch))
                    results = self._fill_and_decode(decoder, jobs)
            except Exception as error:
                log.debug("A batch of %d windows failed", len(jobs), exc_info=True)
                full = isinstance(error, self._backend.out_of_memory)
            else:
                for job, result in zip(jobs, results):
                    if result.finite:
                        job[1].set_result(result)
                    else:
                        self._decode_alone(job, overflowed=True)
                for _, future in jobs[len(results) :]:
                    future.cancel()
                continue
            decoder = None  # outside the handler, whose traceback would keep the tensors
            self._recover(jobs, full)

    def _fill_and_decode(self, decoder: Decoder, jobs: list[QueuedRequest]) -> list[Decoded]:
        """Encode windows as they come, adding them to `jobs`, until the batch is full or the queue is empty."""
        encoded = 0
        together = GPU_ENCODER_BATCH if self._backend.on_gpu else 1
        while not self._closed:
            jobs += self._take(min(encoded + together, decoder.model.rows) - len(jobs), wait=False) or []
            if len(jobs) == encoded:
                return decoder.finish()
            decoder.add([request for request, _ in jobs[encoded:]])
            encoded = len(jobs)
        return []

    def _recover(self, jobs: list[QueuedRequest], out_of_memory: bool) -> None:
        """Out of memory, try again with half the batch. After any other fault, find the window that causes it."""
        if out_of_memory and self.batch > 1:
            self.batch //= 2
            for job in jobs:
                self._queue.put((_URGENT, next(self._order), job))
        else:
            for job in jobs:
                self._decode_alone(job)

    def _decode_alone(self, job: QueuedRequest, overflowed: bool = False) -> None:
        """Decode one window with caches of its own, and in float32 if its numbers weren't finite."""
        request, future = job
        if self._closed:
            future.cancel()
            return
        try:
            with self._widening:
                weights = self._in_float32() if overflowed else self._weights
            with weights.backend.lane():
                decoder = Decoder(Model(weights, 1))
                decoder.add([request])
                [result] = decoder.finish()
        except Exception as error:
            too_large = MemoryError("there is no memory for even one window; choose a smaller --model")
            future.set_exception(too_large if isinstance(error, self._backend.out_of_memory) else error)
            return
        if result.finite:
            future.set_result(result)
        elif overflowed:
            future.set_exception(
                RunError("the model's output is not finite, even in float32; its weights may be damaged")
            )
        else:
            self._decode_alone(job, overflowed=True)
