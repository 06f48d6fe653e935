"""A queue of windows in front of the model, so that batches fill from any number of recordings."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from types import TracebackType
from typing import NamedTuple

from asr.errors import RunError
from asr.whisper.checkpoint.assets import fine_tune_language, languages_of, tokenizer_for
from asr.whisper.decode import Decoded, Decoder, Request
from asr.whisper.model import Model
from asr.whisper.weights import Weights

log = logging.getLogger("lecsum")
MAX_LANES = 32
GPU_ENCODER_BATCH = 16  # windows encoded at a time
_URGENT, _NORMAL, _STOP = range(3)  # queue priorities; the lowest is served first
_BATCH_WAIT_SECONDS = 0.02  # how long a batch waits for one more window


class QueuedRequest(NamedTuple):
    request: Request
    future: Future[Decoded]


class Engine:
    """Decodes submitted windows on *lanes*: worker threads that each fill a separate batch from one queue.

    A GPU has one lane. A CPU has one per core: no lane waits for another, and one lane's memory-bound decoder runs
    beside another's compute-bound encoder.
    """

    def __init__(
        self, weights: Weights, cores: int, batch: int | None = None, in_float32: Callable[[], Weights] | None = None
    ) -> None:
        """`in_float32` loads the same weights at full precision, to retry a window whose output isn't finite."""
        self._in_float32 = cache(in_float32 or (lambda: weights))
        self._float32_lock = threading.Lock()  # so that they are loaded only once
        self.tokenizer = tokenizer_for(weights.shape)
        self.languages = languages_of(weights.shape)
        self.language = fine_tune_language(weights.shape)  # None unless the model is a fine-tune for one language
        self._weights = weights
        self._backend = weights.backend
        self.on_gpu = weights.backend.on_gpu
        self.batch = batch or weights.backend.batch_size(weights.shape)
        lanes = 1 if weights.backend.on_gpu else min(cores, MAX_LANES)
        self.capacity = lanes * self.batch * 4 // 3 + 2  # how many pending windows keep every lane busy
        # Entries are (priority, sequence number, request). A request of None tells one lane to stop.
        self._queue: queue.PriorityQueue[tuple[int, int, QueuedRequest | None]] = queue.PriorityQueue()
        self._sequence = itertools.count()
        self._closed = False
        self._close_lock = threading.Lock()
        self._lanes = [threading.Thread(target=self._run_lane, daemon=True) for _ in range(lanes)]
        for lane in self._lanes:
            lane.start()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def submit(self, request: Request, urgent: bool = False) -> Future[Decoded]:
        """Queue a window, ahead of the others if it is `urgent`. After `close`, the future is returned cancelled."""
        future: Future[Decoded] = Future()
        with self._close_lock:
            if self._closed:
                future.cancel()
            else:
                self._queue.put((_URGENT if urgent else _NORMAL, next(self._sequence), QueuedRequest(request, future)))
        return future

    def close(self) -> None:
        """Cancel what is queued, and wait for the lanes to stop."""
        with self._close_lock:
            self._closed = True
        for _ in self._lanes:
            self._queue.put((_STOP, next(self._sequence), None))
        for lane in self._lanes:
            lane.join()

    def _take_requests(self, limit: int, wait: bool) -> list[QueuedRequest] | None:
        """Take up to `limit` queued requests. With `wait`, block for the first, and return None on a stop signal."""
        requests: list[QueuedRequest] = []
        while len(requests) < limit:
            try:
                entry = self._queue.get(timeout=None if wait and not requests else _BATCH_WAIT_SECONDS)
            except queue.Empty:
                break
            _, _, queued = entry
            if queued is None:
                if wait and not requests:
                    return None
                self._queue.put(entry)  # finish the current batch before stopping
                break
            requests.append(queued)
        return requests

    def _run_lane(self) -> None:
        """Decode batches until the engine closes."""
        decoder: Decoder | None = None
        while requests := self._take_requests(1, wait=True):
            try:
                with self._backend.lane():
                    decoder = decoder or Decoder(Model(self._weights, self.batch))
                    results = self._fill_and_decode(decoder, requests)
            except Exception as error:
                log.debug("A batch of %d windows failed", len(requests), exc_info=True)
                out_of_memory = isinstance(error, self._backend.out_of_memory)
            else:
                for queued, result in zip(requests, results):
                    if result.finite:
                        queued.future.set_result(result)
                    else:
                        self._decode_alone(queued, overflowed=True)
                for queued in requests[len(results) :]:
                    queued.future.cancel()
                continue
            decoder = None  # recover outside the `except` block, whose traceback would keep the tensors alive
            self._recover(requests, out_of_memory)

    def _fill_and_decode(self, decoder: Decoder, requests: list[QueuedRequest]) -> list[Decoded]:
        """Encode windows as they arrive, until the batch is full or the queue is empty, and then decode them.

        Each request taken from the queue is added to `requests`. If the engine closes meanwhile, there are no results.
        """
        encoded = 0
        encoder_batch = GPU_ENCODER_BATCH if self._backend.on_gpu else 1
        while not self._closed:
            requests += (
                self._take_requests(min(encoded + encoder_batch, decoder.model.rows) - len(requests), wait=False) or []
            )
            if len(requests) == encoded:
                return decoder.finish()
            decoder.add([queued.request for queued in requests[encoded:]])
            encoded = len(requests)
        return []

    def _recover(self, requests: list[QueuedRequest], out_of_memory: bool) -> None:
        """Retry a failed batch: at half the size if memory ran out, or else window by window to isolate the fault."""
        if out_of_memory and self.batch > 1:
            self.batch //= 2
            for queued in requests:
                self._queue.put((_URGENT, next(self._sequence), queued))
        else:
            for queued in requests:
                self._decode_alone(queued)

    def _decode_alone(self, queued: QueuedRequest, overflowed: bool = False) -> None:
        """Decode one window with fresh KV caches, and in float32 if an earlier attempt `overflowed`."""
        request, future = queued
        if self._closed:
            future.cancel()
            return
        try:
            with self._float32_lock:
                weights = self._in_float32() if overflowed else self._weights
            with weights.backend.lane():
                decoder = Decoder(Model(weights, 1))
                decoder.add([request])
                [result] = decoder.finish()
        except Exception as error:
            too_large = MemoryError("there is no memory for even one window; choose a smaller model")
            future.set_exception(too_large if isinstance(error, self._backend.out_of_memory) else error)
            return
        if result.finite:
            future.set_result(result)
        elif overflowed:
            future.set_exception(
                RunError("the model's output is not finite, even in float32; its weights may be damaged")
            )
        else:
            self._decode_alone(queued, overflowed=True)
