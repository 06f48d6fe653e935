"""Recordings to stored transcripts on this machine: the slow line of the pipeline."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from asr.speakers import Diarizer
from asr.speech import continuous
from asr.transcript import InputError, Transcript, UsageError, Word, cause
from pipeline.options import Recognition
from pipeline.reading import Ending, Found, read_recording
from pipeline.store import Store, transcript_key, turns_key
from pipeline.worker import Workers
from prosody.features import normalize

if TYPE_CHECKING:
    from pipeline.hearing import Hearing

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


class Transcriber:
    """Loads its models when the first recording needs them, and keeps them."""

    def __init__(self, options: Recognition, store: Store, cores: int, say: Callable[[str], None]) -> None:
        self._options, self._store, self._cores, self._say = options, store, cores, say
        self._workers = Workers(max(1, cores // 4))
        self._loading, self._diarizing = threading.Lock(), threading.Lock()
        self._hearing: Hearing | None = None
        self._refusal: UsageError | None = None
        self._diarizer: Diarizer | None = None
        if options.speakers:  # so that what it lacks is known before the long work
            self._diarizer = Diarizer(options.speaker_model, options.device, options.min_speakers, options.max_speakers)

    def close(self) -> None:
        self._workers.close()
        with self._loading:
            self._refusal = UsageError("stopped")
            hearing, self._hearing = self._hearing, None
        if hearing:
            hearing.close()

    def _loaded(self) -> "Hearing":
        with self._loading:
            if self._refusal:
                raise self._refusal
            if not self._hearing:
                from pipeline.hearing import Hearing

                try:
                    self._hearing = Hearing(self._options, self._cores, self._say)
                except UsageError as error:
                    self._refusal = error
                    raise
                if self._hearing.on_gpu:  # it outruns the readers, and leaves the cores to them
                    self._workers.grow(self._cores - 2)
            return self._hearing

    def _recognize(self, task: Task, advance: Callable[[float], None]) -> str:
        results = self._workers.stream(read_recording, task.path)  # it reads while the model loads
        hearing = self._loaded()

        from asr.recognize import Passage, main_language, to_sentences

        key = transcript_key(task.digest, hearing.model, self._options)
        endings: list[Ending] = []
        with self._store.journal(key) as journal:
            passages = [
                Passage(list(map(Word.from_json, e["words"])), e["language"], e["seconds"]) for e in journal.entries
            ]
            done_until = journal.entries[-1]["until"] if journal.entries else -1.0

            def unheard() -> Iterator[Found]:
                for result in results:
                    if isinstance(result, Ending):
                        endings.append(result)
                    elif result.window.clock[-1] > done_until:
                        yield result

            for found, passage in hearing.passages(unheard(), tuple(passages)):
                passages.append(passage)
                about = {"until": found.window.clock[-1], "language": passage.language, "seconds": passage.seconds}
                journal.add(about | {"words": [word.to_json() for word in passage.words]})
                advance(found.share)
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
                    self._store.save(turns, self._diarizer.turns(self._workers.stream(continuous, task.path)))
            except Exception as error:  # whatever goes wrong in pyannote, the transcript stands
                return Done(key, f"its speakers could not be told apart: {cause(error)}")
        return Done(key)

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, Done]]:
        """Each task with its result, as they finish."""
        pool = ThreadPoolExecutor(OPEN_RECORDINGS)
        finished: queue.SimpleQueue[Future[Done]] = queue.SimpleQueue()
        try:
            futures = {pool.submit(self.transcribe, task, partial(advance, task)): task for task in tasks}
            for future in futures:
                future.add_done_callback(finished.put)
            while futures:
                with suppress(queue.Empty):  # a Ctrl-C that lands on another thread is seen only when this one wakes
                    future = finished.get(timeout=0.1)
                    yield futures.pop(future), future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
