"""A loaded model with the threads that feed it, shared by all open recordings."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from asr.errors import bad_option
from asr.whisper.fallback import FallbackDecoder
from asr.whisper.load import start_engine
from asr.whisper.recognizer import WindowTranscript, recognize
from pipeline.options import Recognition
from pipeline.runtime.memory import release_free_memory
from pipeline.transcripts.windows import SpeechWindow
from prosody.contour import HOP_SAMPLES, Contour, track_contour
from prosody.features import measure_prosody


class _BoundedPool(ThreadPoolExecutor):
    """`submit` waits for a free thread, which bounds the audio in memory across all open recordings."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._room = threading.Semaphore(threads)

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._room.acquire()
        future = super().submit(fn, *args, **kwargs)
        future.add_done_callback(lambda _: self._room.release())
        return future


class RecognizerSession:
    """Pitch is tracked here, beside recognition, so that librosa is loaded once and not in every reading process."""

    def __init__(self, options: Recognition, cores: int, say: Callable[[str], None]) -> None:
        with ExitStack() as stack:
            stack.callback(release_free_memory)
            engine, self.model = start_engine(options.model, options.device, cores, say)
            stack.enter_context(engine)
            self.on_gpu = engine.on_gpu
            if options.language not in (None, *engine.languages):
                known = ", ".join(engine.languages)
                raise bad_option("language", options.language, f"{self.model} knows only {known}")
            self._language = options.language or engine.language
            self._decoder = FallbackDecoder(engine, options.glossary)
            self._listening = _BoundedPool(engine.capacity)
            self._tracking = ThreadPoolExecutor(max(1, cores // 4))
            for pool in (self._listening, self._tracking):
                stack.callback(pool.shutdown, wait=False)
            self.close = stack.pop_all().close

    def passages(
        self, found: Iterable[SpeechWindow], done: Sequence[WindowTranscript]
    ) -> Generator[tuple[SpeechWindow, WindowTranscript], None, None]:
        """Each window with what was said in it and how. `done` are the recording's passages before these."""
        waiting: deque[tuple[SpeechWindow, Future[Contour]]] = deque()

        def windows() -> Iterator[Any]:
            for item in found:
                waiting.append((item, self._tracking.submit(track_contour, item.window.samples)))
                yield item.window

        with closing(recognize(self._decoder, windows(), self._language, self._listening, done)) as passages:
            for passage in passages:
                item, contour = waiting.popleft()
                release_free_memory()
                yield (
                    item,
                    replace(
                        passage, words=measure_prosody(passage.words, contour.result(), item.window.times(HOP_SAMPLES))
                    ),
                )
