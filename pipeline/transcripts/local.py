"""Recognizing and diarizing recordings on this machine, and storing the results."""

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
from asr.transcript import Recognizer, Transcript
from pipeline.options import Recognition
from pipeline.progress import RunMonitor
from pipeline.runtime.faults import catch_input_errors, ends_the_run, explain
from pipeline.runtime.processes import ProcessPool
from pipeline.runtime.threads import shut_down
from pipeline.storage.results import SPEAKER_TURNS, TRANSCRIPTS, ResultStore
from pipeline.transcripts.cache import TranscriptCache, model_name, transcript_key, turns_key
from pipeline.transcripts.windows import RecordingEnd, SpeechWindow, stream_windows
from prosody.features import normalize_prosody

if TYPE_CHECKING:
    from pipeline.transcripts.session import RecognizerSession

NO_SPEECH_WARNING = "no speech was found"
MAX_OPEN_RECORDINGS = 32  # at a time, so that short ones fill batches together
_RESULT_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Task:
    """A recording to recognize, to diarize, or both."""

    path: Path
    digest: str
    size: int  # in bytes, as a proxy for its duration
    recognize: bool  # False if it needs only diarization


@dataclass(frozen=True)
class TaskResult:
    key: str | None  # of the transcript that the task stored, if it stored one
    problem: str | None = None


class LocalTranscriber:
    """Runs `Task`s on this machine. Whisper is loaded when the first recording needs it, and kept until `close`."""

    def __init__(self, options: Recognition, store: ResultStore, cores: int, monitor: RunMonitor) -> None:
        self._options, self._store, self._cores, self._monitor = options, store, cores, monitor
        self._workers = ProcessPool(max(1, cores // 4))
        self._task_threads = ThreadPoolExecutor(MAX_OPEN_RECORDINGS)
        self._diarizer_lock = threading.Lock()
        self._session_changed = threading.Condition()
        self._load_thread: threading.Thread | None = None
        self._session: RecognizerSession | Exception | None = None
        self._diarizer: Diarizer | None = None
        self._closed = False
        if options.speakers:  # loaded here, so that a missing extra or model is reported before recognition starts
            self._diarizer = Diarizer(options.speaker_model, options.device, options.min_speakers, options.max_speakers)

    def _check_open(self) -> None:
        if self._closed:
            raise RunError("stopped")

    def close(self) -> None:
        self._closed = True
        self._workers.close()
        self._set_session(RunError("stopped"))
        shut_down(self._task_threads)

    def _set_session(self, new: "RecognizerSession | Exception") -> None:
        """Set the session, or the error that takes its place, and wake the threads that wait for it.

        An error is never replaced, so a session that finishes loading after `close` is closed at once.
        """
        with self._session_changed:
            unwanted = new if isinstance(self._session, Exception) else self._session
            if not isinstance(self._session, Exception):
                self._session = new
            self._session_changed.notify_all()
        if unwanted and not isinstance(unwanted, Exception):
            unwanted.close()

    def _load_session(self) -> None:
        try:
            from pipeline.transcripts.session import RecognizerSession

            session = RecognizerSession(self._options, self._cores, self._monitor.say)
        except Exception as error:
            self._set_session(
                error if ends_the_run(error) else RunError(f"the model could not be loaded: {explain(error)}")
            )
            return
        if session.on_gpu:  # a GPU recognizes faster than audio is read, so most cores go to the reading processes
            self._workers.grow(self._cores - 2)
        self._set_session(session)

    def _wait_for_session(self) -> "RecognizerSession":
        """Return the session once it is loaded. It loads in a daemon thread, so that Ctrl-C works during a download."""
        with self._session_changed:
            if not self._load_thread and not self._session:
                self._load_thread = threading.Thread(target=self._load_session, daemon=True)
                self._load_thread.start()
            session = self._session_changed.wait_for(lambda: self._session)
        if isinstance(session, Exception):
            raise session
        assert session
        return session

    def _recognize(self, task: Task, advance: Callable[[float], None]) -> str:
        """Recognize a recording, resuming from its journal if it has one. Store the transcript, and return its key."""
        with closing(self._workers.stream(stream_windows, task.path)) as stream:
            session = self._wait_for_session()  # meanwhile, the child process starts reading

            from asr.whisper.recognizer import RECOGNIZER_VERSION, WindowTranscript, main_language, to_sentences

            key = transcript_key(task.digest, session.model, self._options)
            endings: list[RecordingEnd] = []
            with self._store.journal(TRANSCRIPTS, key) as journal:
                window_transcripts = list(map(WindowTranscript.from_json, journal.entries))
                done_until = journal.entries[-1]["until"] if journal.entries else -1.0

                def remaining_windows() -> Iterator[SpeechWindow]:
                    for item in stream:
                        if isinstance(item, RecordingEnd):
                            endings.append(item)
                        elif item.window.frame_times[-1] > done_until:
                            yield item

                with closing(session.transcribe_windows(remaining_windows(), tuple(window_transcripts))) as results:
                    for speech, window_transcript in results:
                        window_transcripts.append(window_transcript)
                        journal.add(window_transcript.to_json() | {"until": speech.window.frame_times[-1]})
                        advance(speech.share)
        sentences = tuple(normalize_prosody(to_sentences(window_transcripts)))
        duration, warnings = endings[0]
        if missed := [span for window_transcript in window_transcripts for span in window_transcript.missed]:
            warnings.append(f"speech gave no words at {format_spans(missed)}")
        elif not sentences:
            warnings.append(NO_SPEECH_WARNING)
        recognizer = Recognizer(model_name(session.model), RECOGNIZER_VERSION)
        language = main_language(window_transcripts)
        transcript = Transcript(sentences, language, duration, warnings=tuple(warnings), recognizer=recognizer)
        self._store.save(TRANSCRIPTS, key, transcript.to_json())
        return key

    def transcribe(self, task: Task, advance: Callable[[float], None] = lambda share: None) -> TaskResult:
        """Store whatever the recording lacks: its transcript, and its speaker turns if they are wanted."""
        key = None
        problems: list[str] = []
        if task.recognize:
            with catch_input_errors(problems.append):
                key = self._recognize(task, advance)
        if self._diarizer and not problems:
            with catch_input_errors(problems.append, "its speakers could not be told apart: "):
                self._diarize(task, self._diarizer)
        return TaskResult(key, problem=next(iter(problems), None))

    def _diarize(self, task: Task, diarizer: Diarizer) -> None:
        key = turns_key(task.digest, self._options)
        if not TranscriptCache(self._store).has_turns(key):
            with self._diarizer_lock, closing(self._workers.stream(gapless_samples, task.path)) as samples:
                self._store.save(SPEAKER_TURNS, key, diarizer.turns(samples, self._check_open))

    def run(self, tasks: Sequence[Task], advance: Callable[[Task, float], None]) -> Iterator[tuple[Task, TaskResult]]:
        """Run the tasks in threads, and yield each with its result as it finishes."""
        finished: queue.SimpleQueue[Future[TaskResult]] = queue.SimpleQueue()
        futures = {self._task_threads.submit(self.transcribe, task, partial(advance, task)): task for task in tasks}
        for future in futures:
            future.add_done_callback(finished.put)
        while futures:
            self._monitor.check_cancelled()
            with suppress(queue.Empty):  # a Ctrl-C that lands on another thread is seen only when this one wakes
                future = finished.get(timeout=_RESULT_POLL_SECONDS)
                yield futures.pop(future), future.result()
