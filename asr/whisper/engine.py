"""A queue of windows in front of the model, so that batches fill from any number of recordings."""

import itertools
import queue
import threading
from concurrent.futures import Future
from types import TracebackType

import torch
from whisper.tokenizer import LANGUAGES, TO_LANGUAGE_CODE

from asr.whisper.decode import Decoded, Decoder, Request, tokenizer_for
from asr.whisper.model import Model
from asr.whisper.weights import Weights

Job = tuple[Request, Future[Decoded]]
CPU_BATCH = 6  # windows: one full tile of the int8 kernels
CPU_CACHE_BYTES = 250_000_000  # for each core's batch
MAX_LANES = 32
_PATIENCE = 0.02  # seconds that a batch waits for one more window


def _batch_size(weights: Weights) -> int:
    shape = weights.shape
    values = 2 * shape.decoder_layers * shape.width * shape.frames
    if weights.device.type == "cuda":
        free = torch.cuda.mem_get_info(weights.device)[0]
        return max(1, min(128, int(free / 2 / (1.5 * values * weights.dtype.itemsize))))
    return max(2, min(CPU_BATCH, CPU_CACHE_BYTES // (values if weights.ops.__name__ == "Int8Ops" else 4 * values)))


class Engine:
    """Runs *lanes*: threads that each take windows from the queue and decode them in a batch of their own.

    A GPU has one lane. A processor has one a core: no lane waits for another, and one's memory-bound decoder runs
    beside another's compute-bound encoder.
    """

    def __init__(self, weights: Weights, cores: int, batch: int | None = None) -> None:
        self.tokenizer, self.languages = tokenizer_for(weights.shape), list(LANGUAGES)[: weights.shape.languages or 1]
        self.language = TO_LANGUAGE_CODE.get(weights.shape.language, weights.shape.language)  # a fine-tune's own
        self._weights, self.batch = weights, batch or _batch_size(weights)
        lanes = 1 if weights.device.type == "cuda" else min(cores, MAX_LANES)
        self.capacity = lanes * self.batch * 4 // 3 + 2  # windows in hand that keep every lane busy
        self._queue: queue.PriorityQueue[tuple[int, int, Job | None]] = queue.PriorityQueue()
        self._order, self._closed, self._closing = itertools.count(), False, threading.Lock()
        self._torch_threads = torch.get_num_threads()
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
                self._queue.put((0 if urgent else 1, next(self._order), (request, future)))
        return future

    def close(self) -> None:
        """Cancel what is queued, and wait for the lanes to stop."""
        with self._closing:
            self._closed = True
        for _ in self._lanes:
            self._queue.put((2, next(self._order), None))
        for lane in self._lanes:
            lane.join()
        torch.set_num_threads(self._torch_threads)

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
        torch.set_num_threads(1)
        decoder: Decoder | None = None
        if self._weights.device.index is not None:
            torch.cuda.set_device(self._weights.device)
        while jobs := self._take(1, wait=True):
            try:
                with torch.inference_mode():
                    decoder = decoder or Decoder(Model(self._weights, self.batch))
                    results = self._fill_and_decode(decoder, jobs)
            except Exception as error:
                decoder = None
                self._recover(jobs, error)
                continue
            for (_, future), result in itertools.zip_longest(jobs, results):
                future.set_result(result) if result else future.cancel()

    def _fill_and_decode(self, decoder: Decoder, jobs: list[Job]) -> list[Decoded]:
        """Encode windows as they come, adding them to `jobs`, until the batch is full or the queue is empty."""
        encoded, together = 0, decoder.model.ops.encoder_batch
        while not self._closed:
            jobs += self._take(min(encoded + together, decoder.model.rows) - len(jobs), wait=False) or []
            if len(jobs) == encoded:
                return decoder.finish()
            decoder.add([request for request, _ in jobs[encoded:]])
            encoded = len(jobs)
        return []

    def _recover(self, jobs: list[Job], error: Exception) -> None:
        """Out of memory, try again with half the batch. Any other fault goes to those who wait."""
        if isinstance(error, torch.OutOfMemoryError) and self.batch > 1:
            self.batch //= 2
            error.__traceback__ = None  # its frames hold the tensors
            torch.cuda.empty_cache()
            for job in jobs:
                self._queue.put((0, next(self._order), job))
        else:
            too_large = MemoryError("the GPU has no room for even one window; choose a smaller --model")
            for _, future in jobs:
                future.set_exception(too_large if isinstance(error, torch.OutOfMemoryError) else error)
