"""Transcribing a recording's windows in order, each in the language that is spoken in it."""

import queue
import threading
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass

from asr.audio.frames import Window
from asr.audio.missed import TimeSpan, speech_without_words
from asr.sentences import make_sentences
from asr.transcript import Json, Seconds, Sentence, Word
from asr.whisper.fallback import FallbackDecoder, Hypothesis
from asr.whisper.language import LANGUAGE_LOOKAHEAD, with_smoothed_languages

# Recorded in each transcript; raise it when results change. It is not in the cache key, so stored transcripts stay in
# use until the user asks to redo them.
RECOGNIZER_VERSION = 2


@dataclass(frozen=True)
class WindowTranscript:
    """The transcript of one window. Its JSON is stored, so that an interrupted run can resume."""

    words: list[Word]
    language: str
    seconds: Seconds  # the window's length, not counting the pauses that were removed from it
    missed: Sequence[TimeSpan] = ()  # speech that gave no words

    def to_json(self) -> Json:
        return vars(self) | {"words": [word.to_json() for word in self.words]}

    @classmethod
    def from_json(cls, data: Json) -> "WindowTranscript":
        return cls(list(map(Word.from_json, data["words"])), data["language"], data["seconds"], data.get("missed", ()))


def main_language(window_transcripts: Iterable[WindowTranscript]) -> str | None:
    """The language of the most seconds of speech, counting only windows with words. None if there are none."""
    language_seconds: Counter[str] = Counter()
    for transcript in window_transcripts:
        language_seconds[transcript.language] += round(transcript.seconds) + 1 if transcript.words else 0
    return max(+language_seconds, key=language_seconds.__getitem__, default=None)  # unary + drops zero counts


def _decode_ahead(
    decoder: FallbackDecoder, windows: Iterable[Window], language: str | None, pool: Executor
) -> Generator[tuple[Window, Hypothesis], None, None]:
    """Yield each window with its hypothesis, in order, while a thread submits later ones to keep the engine busy."""
    # The thread ends the queue with None, or with the exception that stopped it.
    pending: queue.SimpleQueue[tuple[Window, Future[Hypothesis]] | BaseException | None] = queue.SimpleQueue()
    free_slots = threading.Semaphore(decoder.engine.capacity + LANGUAGE_LOOKAHEAD)
    stopped = threading.Event()

    def submit_windows() -> None:
        try:
            for window in windows:
                free_slots.acquire()
                if stopped.is_set():
                    break
                pending.put((window, pool.submit(decoder.decode, window, language)))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=submit_windows, daemon=True).start()
    try:
        while item := pending.get():
            if isinstance(item, BaseException):
                raise item
            window, future = item
            yield window, future.result()
            free_slots.release()
    finally:
        stopped.set()
        free_slots.release()  # wake the thread if it is waiting, so that it can stop


def recognize(
    decoder: FallbackDecoder,
    windows: Iterable[Window],
    language: str | None,
    pool: Executor,
    done: Sequence[WindowTranscript] = (),
) -> Generator[WindowTranscript, None, None]:
    """Yield each window's transcript, in order. If `language` is None, it is detected for each window.

    When an interrupted run resumes, `done` has the transcripts of the windows before these.
    """
    language_seconds: dict[str, float] = {}
    for transcript in done:
        language_seconds[transcript.language] = language_seconds.get(transcript.language, 0) + transcript.seconds
    previous_language = next((transcript.language for transcript in reversed(done) if transcript.words), None)
    with closing(_decode_ahead(decoder, windows, language, pool)) as unsmoothed:
        hypotheses = (
            unsmoothed
            if language
            else with_smoothed_languages(decoder, unsmoothed, language_seconds, previous_language)
        )
        for window, hypothesis in hypotheses:
            missed = speech_without_words(window, hypothesis.words)
            yield WindowTranscript(hypothesis.words, hypothesis.language, window.seconds, missed)


def to_sentences(window_transcripts: Iterable[WindowTranscript]) -> list[Sentence]:
    """Join the windows' words, and segment them into sentences."""
    words: list[Word] = []
    for transcript in window_transcripts:
        # Whisper ends a window with a full stop even in mid-sentence. Remove it if the next one starts in lower case.
        if words and transcript.words and transcript.words[0].text[0].islower():
            words[-1] = words[-1]._replace(text=words[-1].text.rstrip("."))
        words += transcript.words
    return make_sentences(words)
