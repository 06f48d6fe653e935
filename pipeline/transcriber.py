"""Recordings to stored transcripts on this machine: the slow line of the pipeline."""

import ctypes
import platform
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asr.speakers import Diarizer
from asr.transcript import InputError, Transcript, UsageError, Word
from pipeline.files import cause
from pipeline.options import Recognition
from pipeline.reading import Ending, Heard, read_recording, read_samples
from pipeline.store import DEFAULT_MODELS, Store, transcript_key, turns_key
from pipeline.worker import Workers

if TYPE_CHECKING:
    from asr.listen import Listener

NO_SPEECH = "no speech was found"
OPEN_RECORDINGS = 32  # at a time, so that short ones fill batches together


@dataclass(frozen=True)
class Task:
    path: Path
    digest: str


@dataclass(frozen=True)
class Done:
    key: str | None  # of the stored transcript
    problem: str | None = None


def _free_blocks_from(size: int) -> None:
    """Have glibc give freed blocks of this size back at once.

    Else each of our threads keeps its own, by the hundred MB.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(-3, size)  # M_MMAP_THRESHOLD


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


class Transcriber:
    """Loads its models when the first recording needs them, and keeps them."""

    def __init__(self, options: Recognition, store: Store, cores: int, say: Callable[[str], None]) -> None:
        self._options, self._store, self._cores, self._say = options, store, cores, say
        self._workers = Workers(max(1, cores // 4))
        self._loading, self._diarizing = threading.Lock(), threading.Lock()
        self._loaded: tuple[str, Listener, _BoundedPool] | UsageError | None = None
        self._diarizer: Diarizer | None = None
        if options.speakers:  # so that what it lacks is known before the long work
            self._diarizer = Diarizer(options.speaker_model, options.device, options.min_speakers, options.max_speakers)

    def close(self) -> None:
        self._workers.close()
        with self._loading:
            loaded, self._loaded = self._loaded, UsageError("stopped")
        if isinstance(loaded, tuple):
            loaded[1].engine.close()
            loaded[2].shutdown(wait=False)
            _free_blocks_from(1 << 25)  # as high as glibc takes it by itself

    def _load(self) -> tuple[str, "Listener", _BoundedPool]:
        from asr.listen import Listener
        from asr.whisper.checkpoint import open_checkpoint, reading
        from asr.whisper.engine import Engine
        from asr.whisper.weights import choose_device, load_weights

        _free_blocks_from(1 << 20)
        device = choose_device(self._options.device)
        model = self._options.model or DEFAULT_MODELS[device.type]
        checkpoint = open_checkpoint(model, self._say)
        with reading(model):
            engine = Engine(load_weights(checkpoint, device), self._cores)
        if self._options.language not in (None, *engine.languages):
            engine.close()
            raise UsageError(f"--language {self._options.language}: {model} knows only {', '.join(engine.languages)}")
        if device.type == "cuda":  # a GPU outruns the readers, and leaves the cores to them
            self._workers.grow(self._cores - 2)
        return model, Listener(engine, self._options.glossary), _BoundedPool(engine.capacity)

    def _models(self) -> tuple[str, "Listener", _BoundedPool]:
        with self._loading:
            try:
                self._loaded = self._loaded or self._load()
            except UsageError as error:
                self._loaded = error
            if isinstance(self._loaded, UsageError):
                raise self._loaded
            return self._loaded

    def _recognize(self, task: Task, advance: Callable[[float], None]) -> str:
        results = self._workers.stream(read_recording, task.path)  # it reads while the model loads
        model, listener, pool = self._models()

        from asr.recognize import Passage, main_language, recognize, to_sentences
        from prosody.features import measure, normalize

        key = transcript_key(task.digest, model, self._options)
        with self._store.journal(key) as journal:
            passages = [
                Passage(list(map(Word.from_json, e["words"])), e["language"], e["seconds"]) for e in journal.entries
            ]
            done_until = journal.entries[-1]["until"] if journal.entries else -1.0
            waiting: deque[Heard] = deque()
            endings: list[Ending] = []

            def windows() -> Iterator[Any]:
                for result in results:
                    if isinstance(result, Ending):
                        endings.append(result)
                    elif result.window.clock[-1] > done_until:
                        waiting.append(result)
                        yield result.window

            language = self._options.language or listener.engine.language
            for passage in recognize(listener, windows(), language, pool, tuple(passages)):
                heard = waiting.popleft()
                words = measure(passage.words, heard.contour, heard.hop_times)
                passages.append(Passage(words, passage.language, passage.seconds))
                about = {"until": heard.window.clock[-1], "language": passage.language, "seconds": passage.seconds}
                journal.add(about | {"words": [word.to_json() for word in words]})
                advance(heard.share)
        sentences = tuple(normalize(to_sentences(passages)))
        warnings = (*endings[0].warnings, *([] if sentences else [NO_SPEECH]))
        transcript = Transcript(sentences, main_language(passages), endings[0].duration, warnings=warnings)
        self._store.save(key, transcript.to_json())
        return key

    def transcribe(self, task: Task, advance: Callable[[float], None] = lambda share: None) -> Done:
        """Store whatever the recording still lacks: its transcript, and its speakers' turns if they are wanted."""
        try:
            key = self._store.find(task.digest, self._options) or self._recognize(task, advance)
        except (UsageError, OSError, MemoryError):  # the next recording would fare no better
            raise
        except Exception as error:
            return Done(None, str(error) if isinstance(error, InputError) else f"recognition failed: {error!r}")
        if self._diarizer and not self._store.has(turns := turns_key(task.digest, self._options)):
            try:
                with self._diarizing:
                    self._store.save(turns, self._diarizer.turns(self._workers.stream(read_samples, task.path)))
            except Exception as error:  # whatever goes wrong in pyannote, the transcript stands
                return Done(key, f"its speakers could not be told apart: {cause(error)}")
        return Done(key)

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, Done]]:
        """Each task with its result, as they finish."""
        pool = ThreadPoolExecutor(OPEN_RECORDINGS)
        try:
            futures = {pool.submit(self.transcribe, t, lambda share, t=t: advance(t, share)): t for t in tasks}  # type: ignore[misc]
            for future in as_completed(futures):
                yield futures[future], future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
