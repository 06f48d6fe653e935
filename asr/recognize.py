"""A recording's windows to passages, in order, each in the language that was spoken."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import dataclass, replace

from asr.listen import SHORTEST_PART, SURE, Listener, Reading
from asr.missed import Span, speech_without_words
from asr.sentences import make_sentences
from asr.speech import Window
from asr.transcript import Seconds, Sentence, Word

VERSION = 2  # of the recognizer, which each transcript records; raise it when results change
JURY = 6  # later windows whose language counts in settling a window's


@dataclass(frozen=True)
class Passage:
    """What one window held."""

    words: list[Word]
    language: str
    seconds: Seconds
    missed: Sequence[Span] = ()  # speech that gave no words


def main_language(passages: Iterable[Passage]) -> str | None:
    spoken: Counter[str] = Counter()
    for passage in passages:
        spoken[passage.language] += round(passage.seconds) + 1 if passage.words else 0
    return max(+spoken, key=spoken.__getitem__, default=None)


def _read_ahead(
    listener: Listener, windows: Iterable[Window], language: str | None, pool: Executor
) -> Generator[tuple[Window, Reading], None, None]:
    """Each window with its first reading. A thread keeps the engine's queue full meanwhile."""
    pending: queue.SimpleQueue[tuple[Window, Future[Reading]] | BaseException | None] = queue.SimpleQueue()
    room = threading.Semaphore(listener.engine.capacity + JURY)
    stopped = threading.Event()

    def feed() -> None:
        try:
            for window in windows:
                room.acquire()
                if stopped.is_set():
                    break
                pending.put((window, pool.submit(listener.hear, window, language)))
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


def _settle(listener: Listener, window: Window, reading: Reading, votes: dict[str, float]) -> Reading:
    """An accent or a few words can pass for another language. A window keeps its own only on good evidence."""
    usual = max(votes, key=votes.__getitem__)
    sureness = reading.sureness
    if reading.language == usual or not reading.words or (sureness >= SURE and window.seconds >= 5):
        return reading
    other = listener.hear(window, usual, urgent=True)
    return reading if sureness >= 0.6 and reading.score > other.score + 0.2 else other


def _foreign_edge(listener: Listener, window: Window, own: str, other: str, at_end: bool) -> int:
    """How many frames at one end of the window are in the `other` language, listening pause by pause."""
    taken = 0
    while len(window) - taken >= 2 * SHORTEST_PART + 1:
        rest = window[: len(window) - taken] if at_end else window[taken:]
        reach = min(4 * SHORTEST_PART, len(rest) - SHORTEST_PART)
        low, high = (len(rest) - reach, len(rest) - SHORTEST_PART) if at_end else (SHORTEST_PART, reach)
        cut = rest.best_cut(low, high + 1)
        piece = rest[cut:] if at_end else rest[:cut]
        heard = listener.hear(piece, None, urgent=True, splits=0).languages
        if heard.get(other, 0) < max(0.5, 4 * heard.get(own, 0)):
            break
        taken += len(piece)
    return taken


def _at_change(listener: Listener, window: Window, reading: Reading, before: str | None, after: str | None) -> Reading:
    """Next to a passage in another language, the window may hold some of it, which Whisper would translate or drop."""
    own = reading.language
    head = _foreign_edge(listener, window, own, before, False) if before and before != own else 0
    tail = _foreign_edge(listener, window[head:], own, after, True) if after and after != own else 0
    if not head and not tail:
        return reading
    parts = (window[:head], before), (window[head : len(window) - tail], own), (window[len(window) - tail :], after)
    return replace(
        reading, words=[w for part, code in parts if len(part) for w in listener.hear(part, code, True).words]
    )


def recognize(
    listener: Listener, windows: Iterable[Window], language: str | None, pool: Executor, done: Sequence[Passage] = ()
) -> Generator[Passage, None, None]:
    """One passage for each window. `done` are the passages before these windows, when a run carries on."""
    with closing(_read_ahead(listener, windows, language, pool)) as readings:
        heard = readings if language else _with_settled_languages(listener, readings, done)
        for window, reading in heard:
            missed = speech_without_words(window, reading.words)
            yield Passage(reading.words, reading.language, window.seconds, missed)


def _with_settled_languages(
    listener: Listener, readings: Iterator[tuple[Window, Reading]], done: Sequence[Passage]
) -> Iterator[tuple[Window, Reading]]:
    votes: dict[str, float] = {}
    for passage in done:
        votes[passage.language] = votes.get(passage.language, 0) + passage.seconds
    before = done[-1].language if done else None
    jury: deque[tuple[Window, Reading]] = deque()
    while True:
        while len(jury) <= JURY and (entry := next(readings, None)):
            jury.append(entry)
            for code, chance in entry[1].languages.items():
                votes[code] = votes.get(code, 0) + chance * entry[0].seconds
        if not jury:
            return
        window, reading = jury.popleft()
        reading = _settle(listener, window, reading, votes)
        if jury:
            jury[0] = jury[0][0], _settle(listener, *jury[0], votes)
        if reading.words:
            after = jury[0][1].language if jury and jury[0][1].words else None
            reading, before = _at_change(listener, window, reading, before, after), reading.language
        yield window, reading


def to_sentences(passages: Iterable[Passage]) -> list[Sentence]:
    words: list[Word] = []
    for passage in passages:
        if words and passage.words and passage.words[0].text[0].islower():  # Whisper ends a window with a full stop
            words[-1] = words[-1]._replace(text=words[-1].text.rstrip("."))
        words += passage.words
    return make_sentences(words)
