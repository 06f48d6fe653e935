"""Recordings to stored transcripts on this machine: the slow line of the pipeline."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from asr.missed import name_times
from asr.speakers import Diarizer
from asr.speech import continuous
from asr.transcript import Recognizer, RunError, Transcript, Word
from pipeline.faults import ends_the_run, explain
from pipeline.options import Recognition
from pipeline.reading import Ending, Found, read_recording
from pipeline.store import Store, model_name, transcript_key, turns_key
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
    size: int  # bytes, which stand for its length
    recognize: bool  # False if it lacks only its speakers


@dataclass(frozen=True)
class Done:
    key: str | None  # of the stored transcript
    problem: str | None = None


class Transcriber:
    """Loads its models when the first recording needs them, and keeps them."""

    def __init__(self, options: Recognition, store: Store, cores: int, say: Callable[[str], None]) -> None:
        self._options, self._store, self._cores, self._say = options, store, cores, say
        self._workers = Workers(max(1, cores // 4))
        self._diarizing, self._loading = threading.Lock(), threading.Condition()
        self._loader: threading.Thread | None = None
        self._hearing: Hearing | Exception | None = None
        self._diarizer: Diarizer | None = None
        if options.speakers:  # so that what it lacks is known before the long work
            self._diarizer = Diarizer(options.speaker_model, options.device, options.min_speakers, options.max_speakers)

    def close(self) -> None:
        self._workers.close()
        self._set_hearing(RunError("stopped"))

    def _set_hearing(self, new: "Hearing | Exception") -> None:
        """An error is final: a model that finishes loading after `close` is closed at once."""
        with self._loading:
            unwanted = new if isinstance(self._hearing, Exception) else self._hearing
            if not isinstance(self._hearing, Exception):
                self._hearing = new
            self._loading.notify_all()
        if unwanted and not isinstance(unwanted, Exception):
            unwanted.close()

    def _load(self) -> None:
        try:
            from pipeline.hearing import Hearing

            hearing = Hearing(self._options, self._cores, self._say)
        except Exception as error:
            self._set_hearing(
                error if ends_the_run(error) else RunError(f"the model could not be loaded: {explain(error)}")
            )
            return
        if hearing.on_gpu:  # it outruns the readers, and leaves the cores to them
            self._workers.grow(self._cores - 2)
        self._set_hearing(hearing)

    def _loaded(self) -> "Hearing":
        """The model loads in a thread that nothing waits for, so Ctrl-C is heard during a download too."""
        with self._loading:
            if not self._loader and not self._hearing:
                self._loader = threading.Thread(target=self._load, daemon=True)
                self._loader.start()
            hearing = self._loading.wait_for(lambda: self._hearing)
        if isinstance(hearing, Exception):
            raise hearing
        assert hearing
        return hearing

    def _recognize(self, task: Task, advance: Callable[[float], None]) -> str:
        with closing(self._workers.stream(read_recording, task.path)) as results:  # it reads while the model loads
            hearing = self._loaded()

            from asr.recognize import VERSION, Passage, main_language, to_sentences

            key = transcript_key(task.digest, hearing.model, self._options)
            endings: list[Ending] = []
            with self._store.journal(key) as journal:
                passages = [
                    Passage(list(map(Word.from_json, e["words"])), e["language"], e["seconds"], e.get("missed", ()))
                    for e in journal.entries
                ]
                done_until = journal.entries[-1]["until"] if journal.entries else -1.0

                def unheard() -> Iterator[Found]:
                    for result in results:
                        if isinstance(result, Ending):
                            endings.append(result)
                        elif result.window.clock[-1] > done_until:
                            yield result

                with closing(hearing.passages(unheard(), tuple(passages))) as heard:
                    for found, passage in heard:
                        passages.append(passage)
                        words = [word.to_json() for word in passage.words]
                        journal.add(vars(passage) | {"until": found.window.clock[-1], "words": words})
                        advance(found.share)
        sentences = tuple(normalize(to_sentences(passages)))
        duration, warnings = endings[0]
        if missed := [span for passage in passages for span in passage.missed]:
            warnings.append(f"speech gave no words at {name_times(missed)}")
        elif not sentences:
            warnings.append(NO_SPEECH)
        recognizer = Recognizer(model_name(hearing.model), VERSION)
        transcript = Transcript(sentences, main_language(passages), duration, None, tuple(warnings), recognizer)
        self._store.save(key, transcript.to_json())
        return key

    def transcribe(self, task: Task, advance: Callable[[float], None] = lambda share: None) -> Done:
        """Store whatever the recording lacks: its transcript, and its speakers' turns if they are wanted."""
        key, context = None, ""
        try:
            key = self._recognize(task, advance) if task.recognize else None
            if self._diarizer and not self._store.is_sound(turns := turns_key(task.digest, self._options)):
                context = "its speakers could not be told apart: "
                with self._diarizing, closing(self._workers.stream(continuous, task.path)) as samples:
                    self._store.save(turns, self._diarizer.turns(samples))
        except Exception as error:
            if ends_the_run(error):
                raise
            return Done(key, context + explain(error))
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
