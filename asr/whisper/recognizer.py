"""A recording's windows to passages, in order, each in the language that was spoken."""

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
from asr.transcript import Seconds, Sentence, Word
from asr.whisper.fallback import FallbackDecoder, Hypothesis
from asr.whisper.language import LANGUAGE_LOOKAHEAD, with_smoothed_languages

RECOGNIZER_VERSION = 2  # of the recognizer, which each transcript records; raise it when results change


@dataclass(frozen=True)
class WindowTranscript:
    """What one window held."""

    words: list[Word]
    language: str
    seconds: Seconds
    missed: Sequence[TimeSpan] = ()  # speech that gave no words


def main_language(passages: Iterable[WindowTranscript]) -> str | None:
    spoken: Counter[str] = Counter()
    for passage in passages:
        spoken[passage.language] += round(passage.seconds) + 1 if passage.words else 0
    return max(+spoken, key=spoken.__getitem__, default=None)


def _read_ahead(
    decoder: FallbackDecoder, windows: Iterable[Window], language: str | None, pool: Executor
) -> Generator[tuple[Window, Hypothesis], None, None]:
    """Each window with its first hypothesis. A thread keeps the engine's queue full meanwhile."""
    pending: queue.SimpleQueue[tuple[Window, Future[Hypothesis]] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(decoder.engine.capacity + LANGUAGE_LOOKAHEAD)
    stopped = threading.Event()

    def feed() -> None:
        try:
            for window in windows:
                room.acquire()
                if stopped.is_set():
                    break
                pending.put((window, pool.submit(decoder.decode, window, language)))
            pending.put(None)
        except BaseException as error:
            pending.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while item := pending.get():
            if isinstance(item, BaseException):
                raise item
            yield item[0], item[1].result()
            room.release()
    finally:
        stopped.set()
        room.release()


def recognize(
    decoder: FallbackDecoder,
    windows: Iterable[Window],
    language: str | None,
    pool: Executor,
    done: Sequence[WindowTranscript] = (),
) -> Generator[WindowTranscript, None, None]:
    """One passage for each window. `done` are the passages before these windows, when a run carries on."""
    votes: dict[str, float] = {}
    for passage in done:
        votes[passage.language] = votes.get(passage.language, 0) + passage.seconds
    before = done[-1].language if done else None
    with closing(_read_ahead(decoder, windows, language, pool)) as hypotheses:
        heard = hypotheses if language else with_smoothed_languages(decoder, hypotheses, votes, before)
        for window, hypothesis in heard:
            missed = speech_without_words(window, hypothesis.words)
            yield WindowTranscript(hypothesis.words, hypothesis.language, window.seconds, missed)


def to_sentences(passages: Iterable[WindowTranscript]) -> list[Sentence]:
    words: list[Word] = []
    for passage in passages:
        if words and passage.words and passage.words[0].text[0].islower():  # Whisper ends a window with a full stop
            words[-1] = words[-1]._replace(text=words[-1].text.rstrip("."))
        words += passage.words
    return make_sentences(words)
