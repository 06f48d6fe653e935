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

from asr.audio.missed import format_spans
from asr.audio.tracks import gapless_samples
from asr.errors import RunError
from asr.speakers import Diarizer
from asr.transcript import Recognizer, Transcript, Word
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.faults import contained, ends_the_run, explain
from pipeline.runtime.processes import ProcessPool
from pipeline.storage.results import SPEAKER_TURNS, TRANSCRIPTS, ResultStore
from pipeline.transcripts.cache import TranscriptCache, model_name, transcript_key, turns_key
from pipeline.transcripts.windows import RecordingEnd, SpeechWindow, stream_windows
from prosody.features import normalize_prosody

if TYPE_CHECKING:
    from pipeline.transcripts.session import RecognizerSession

NO_SPEECH_WARNING = "no speech was found"
MAX_OPEN_RECORDINGS = 32  # at a time, so that short ones fill batches together


@dataclass(frozen=True)
class Task:
    path: Path
    digest: str
    size: int  # bytes, which stand for its length
    recognize: bool  # False if it lacks only its speakers


@dataclass(frozen=True)
class TaskResult:
    key: str | None  # of the stored transcript
    problem: str | None = None


class LocalTranscriber:
    """Loads its models when the first recording needs them, and keeps them."""

    def __init__(self, options: Recognition, store: ResultStore, cores: int, monitor: RunMonitor) -> None:
        self._options, self._store, self._cores, self._monitor = options, store, cores, monitor
        self._workers = ProcessPool(max(1, cores // 4))
        self._diarizing, self._loading = threading.Lock(), threading.Condition()
        self._loader: threading.Thread | None = None
        self._session: RecognizerSession | Exception | None = None
        self._diarizer: Diarizer | None = None
        self._closed = False
        if options.speakers:  # so that what it lacks is known before the long work
            self._diarizer = Diarizer(options.speaker_model, options.device, options.min_speakers, options.max_speakers)

    def _check_open(self) -> None:
        if self._closed:
            raise RunError("stopped")

    def close(self) -> None:
        self._closed = True
        self._workers.close()
        self._set_session(RunError("stopped"))

    def _set_session(self, new: "RecognizerSession | Exception") -> None:
        """An error is final: a model that finishes loading after `close` is closed at once."""
        with self._loading:
            unwanted = new if isinstance(self._session, Exception) else self._session
            if not isinstance(self._session, Exception):
                self._session = new
            self._loading.notify_all()
        if unwanted and not isinstance(unwanted, Exception):
            unwanted.close()

    def _load(self) -> None:
        try:
            from pipeline.transcripts.session import RecognizerSession

            session = RecognizerSession(self._options, self._cores, self._monitor.say)
        except Exception as error:
            self._set_session(
                error if ends_the_run(error) else RunError(f"the model could not be loaded: {explain(error)}")
            )
            return
        if session.on_gpu:  # it outruns the readers, and leaves the cores to them
            self._workers.grow(self._cores - 2)
        self._set_session(session)

    def _loaded(self) -> "RecognizerSession":
        """The model loads in a thread that nothing waits for, so Ctrl-C is heard during a download too."""
        with self._loading:
            if not self._loader and not self._session:
                self._loader = threading.Thread(target=self._load, daemon=True)
                self._loader.start()
            session = self._loading.wait_for(lambda: self._session)
        if isinstance(session, Exception):
            raise session
        assert session
        return session

    def _recognize(self, task: Task, advance: Callable[[float], None]) -> str:
        with closing(self._workers.stream(stream_windows, task.path)) as results:  # it reads while the model loads
            session = self._loaded()

            from asr.whisper.recognizer import RECOGNIZER_VERSION, WindowTranscript, main_language, to_sentences

            key = transcript_key(task.digest, session.model, self._options)
            endings: list[RecordingEnd] = []
            with self._store.journal(TRANSCRIPTS, key) as journal:
                passages = [
                    WindowTranscript(
                        list(map(Word.from_json, e["words"])), e["language"], e["seconds"], e.get("missed", ())
                    )
                    for e in journal.entries
                ]
                done_until = journal.entries[-1]["until"] if journal.entries else -1.0

                def unheard() -> Iterator[SpeechWindow]:
                    for result in results:
                        if isinstance(result, RecordingEnd):
                            endings.append(result)
                        elif result.window.clock[-1] > done_until:
                            yield result

                with closing(session.passages(unheard(), tuple(passages))) as heard:
                    for found, passage in heard:
                        passages.append(passage)
                        words = [word.to_json() for word in passage.words]
                        journal.add(vars(passage) | {"until": found.window.clock[-1], "words": words})
                        advance(found.share)
        sentences = tuple(normalize_prosody(to_sentences(passages)))
        duration, warnings = endings[0]
        if missed := [span for passage in passages for span in passage.missed]:
            warnings.append(f"speech gave no words at {format_spans(missed)}")
        elif not sentences:
            warnings.append(NO_SPEECH_WARNING)
        recognizer = Recognizer(model_name(session.model), RECOGNIZER_VERSION)
        transcript = Transcript(sentences, main_language(passages), duration, None, tuple(warnings), recognizer)
        self._store.save(TRANSCRIPTS, key, transcript.to_json())
        return key

    def transcribe(self, task: Task, advance: Callable[[float], None] = lambda share: None) -> TaskResult:
        """Store whatever the recording lacks: its transcript, and its speakers' turns if they are wanted."""
        key = None
        problems: list[str] = []
        if task.recognize:
            with contained(problems.append):
                key = self._recognize(task, advance)
        if self._diarizer and not problems:
            with contained(problems.append, "its speakers could not be told apart: "):
                self._diarize(task, self._diarizer)
        return TaskResult(key, *problems)

    def _diarize(self, task: Task, diarizer: Diarizer) -> None:
        key = turns_key(task.digest, self._options)
        if not TranscriptCache(self._store).has_turns(key):
            with self._diarizing, closing(self._workers.stream(gapless_samples, task.path)) as samples:
                self._store.save(SPEAKER_TURNS, key, diarizer.turns(samples, self._check_open))

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, TaskResult]]:
        """Each task with its result, as they finish."""
        pool = ThreadPoolExecutor(MAX_OPEN_RECORDINGS)
        finished: queue.SimpleQueue[Future[TaskResult]] = queue.SimpleQueue()
        try:
            futures = {pool.submit(self.transcribe, task, partial(advance, task)): task for task in tasks}
            for future in futures:
                future.add_done_callback(finished.put)
            while futures:
                self._monitor.check_cancelled()
                with suppress(queue.Empty):  # a Ctrl-C that lands on another thread is seen only when this one wakes
                    future = finished.get(timeout=0.1)
                    yield futures.pop(future), future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
