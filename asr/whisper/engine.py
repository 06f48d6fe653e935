"""A queue of windows in front of the model, so that batches fill from any number of recordings."""

import itertools
import queue
import threading
from concurrent.futures import Future
from types import TracebackType

from asr.whisper.assets import languages_of, own_language, tokenizer_for
from asr.whisper.decode import Decoded, Decoder, Request
from asr.whisper.model import Model
from asr.whisper.weights import Weights

Job = tuple[Request, Future[Decoded]]
MAX_LANES = 32
GPU_ENCODER_BATCH = 16
_URGENT, _USUAL, _STOP = range(3)
_PATIENCE = 0.02  # seconds that a batch waits for one more window


class Engine:
    """Runs *lanes*: threads that each take windows from the queue and decode them in a batch of their own.

    A GPU has one lane. A processor has one a core: no lane waits for another, and one's memory-bound decoder runs
    beside another's compute-bound encoder.
    """

    def __init__(self, weights: Weights, cores: int, batch: int | None = None) -> None:
        self.tokenizer = tokenizer_for(weights.shape)
        self.languages, self.language = languages_of(weights.shape), own_language(weights.shape)
        self._weights, self._backend = weights, weights.backend
        self.batch = batch or weights.backend.batch_size(weights.shape)
        lanes = 1 if weights.backend.on_gpu else min(cores, MAX_LANES)
        self.capacity = lanes * self.batch * 4 // 3 + 2  # windows in hand that keep every lane busy
        self._queue: queue.PriorityQueue[tuple[int, int, Job | None]] = queue.PriorityQueue()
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

    def _take(self, most: int, wait: bool) -> list[Job] | None:
        """Up to `most` jobs, or None when the engine has closed."""
        jobs: list[Job] = []
        while len(jobs) < most:
            try:
                entry = self._queue.get(timeout=None if wait and not jobs else _PATIENCE)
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
                decoder = None
                self._recover(jobs, error)
                continue
            for (_, future), result in zip(jobs, results):
                future.set_result(result)
            for _, future in jobs[len(results) :]:
                future.cancel()

    def _fill_and_decode(self, decoder: Decoder, jobs: list[Job]) -> list[Decoded]:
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

    def _recover(self, jobs: list[Job], error: Exception) -> None:
        """Out of memory, try again with half the batch. Any other fault goes to those who wait."""
        if (full := isinstance(error, self._backend.out_of_memory)) and self.batch > 1:
            self.batch //= 2
            error.__traceback__ = None  # its frames hold the tensors
            for job in jobs:
                self._queue.put((_URGENT, next(self._order), job))
        else:
            too_large = MemoryError("there is no memory for even one window; choose a smaller --model")
            for _, future in jobs:
                future.set_exception(too_large if full else error)
