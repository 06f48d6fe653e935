"""A loaded model with the threads that feed it, shared by all open recordings."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from asr.audio.frames import Window
from asr.errors import bad_option
from asr.whisper.fallback import FallbackDecoder
from asr.whisper.load import start_engine
from asr.whisper.recognizer import WindowTranscript, recognize
from pipeline.options import Recognition
from pipeline.runtime.memory import release_free_memory
from pipeline.runtime.threads import shut_down
from pipeline.transcripts.windows import SpeechWindow
from prosody.contour import HOP_SAMPLES, Contour, track_contour
from prosody.features import measure_prosody


class _BoundedPool(ThreadPoolExecutor):
    """A pool whose `submit` waits for a free thread. This bounds the audio in memory across all open recordings."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self._free_threads = threading.Semaphore(threads)

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        self._free_threads.acquire()
        future = super().submit(fn, *args, **kwargs)
        future.add_done_callback(lambda _: self._free_threads.release())
        return future


class RecognizerSession:
    """A loaded Whisper model that turns windows of speech into words with their prosody.

    Pitch is tracked here, beside recognition, so that librosa is loaded once and not in every reading process.
    """

    def __init__(self, options: Recognition, cores: int, say: Callable[[str], None]) -> None:
        with ExitStack() as stack:
            stack.callback(release_free_memory)
            engine, self.model = start_engine(options.model, options.device, cores, say)
            pools = stack.enter_context(ExitStack())  # they close after the engine, for which their threads wait
            stack.enter_context(engine)
            self.on_gpu = engine.on_gpu
            if options.language not in (None, *engine.languages):
                known = ", ".join(engine.languages)
                raise bad_option("language", options.language, f"{self.model} knows only {known}")
            self._language = options.language or engine.language
            self._decoder = FallbackDecoder(engine, options.glossary)
            self._decode_pool = _BoundedPool(engine.capacity)
            self._pitch_pool = ThreadPoolExecutor(max(1, cores // 4))
            for pool in (self._decode_pool, self._pitch_pool):
                pools.callback(shut_down, pool)
            self.close = stack.pop_all().close

    def transcribe_windows(
        self, speech_windows: Iterable[SpeechWindow], done: Sequence[WindowTranscript]
    ) -> Generator[tuple[SpeechWindow, WindowTranscript], None, None]:
        """Yield each window with its transcript, in order. `done` has the transcripts of the windows before these."""
        pending: deque[tuple[SpeechWindow, Future[Contour]]] = deque()

        def windows() -> Iterator[Window]:
            for speech in speech_windows:
                pending.append((speech, self._pitch_pool.submit(track_contour, speech.window.samples)))
                yield speech.window

        with closing(
            recognize(self._decoder, windows(), self._language, self._decode_pool, done)
        ) as window_transcripts:
            for window_transcript in window_transcripts:
                speech, contour = pending.popleft()
                release_free_memory()
                words = measure_prosody(window_transcript.words, contour.result(), speech.window.times(HOP_SAMPLES))
                yield speech, replace(window_transcript, words=words)
