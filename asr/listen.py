"""One window to words, decoding it again, differently, when the first reading is suspect."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from asr.speech import CERTAIN, FRAME_SECONDS, SPEECH, Window, lifted
from asr.text import count_words, join, to_script, units
from asr.transcript import Word
from asr.whisper.decode import Decoded, Request
from asr.whisper.engine import Engine
from asr.words import timed_words

LOW_SCORE = -0.9  # mean log probability of a token
NO_SPEECH = 0.6
REPETITIVE = 2.4  # how many times zlib shrinks the text
UNCOVERED = 2.5  # seconds of speech under one token
SHORTEST_PART = round(1.5 / FRAME_SECONDS)
SURE = 0.9  # of a language
# Without it Whisper mixes the two scripts, seldom punctuates, and turns English terms into Chinese.
STYLES = {"zh": "好，我们来看一下这个 example，它的 idea 其实很 simple。"}


@dataclass(frozen=True)
class Reading:
    words: list[Word]
    language: str
    languages: dict[str, float]
    score: float
    flaw: float  # 0 for a sound reading; otherwise about the seconds of speech that it gets wrong

    @property
    def sureness(self) -> float:
        """The probability of its language. Only the likeliest few are kept, and a given language may not be one."""
        return self.languages.get(self.language, 0.0)

    def __add__(self, other: "Reading") -> "Reading":
        score = (self.score + other.score) / 2
        return replace(self, words=self.words + other.words, score=score, flaw=self.flaw + other.flaw)


@dataclass(frozen=True)
class Listener:
    engine: Engine
    glossary: tuple[str, ...] = ()

    def prompt(self, language: str) -> str:
        terms = ", ".join(self.glossary) + "." if self.glossary else ""
        return " ".join(filter(None, (terms, STYLES.get(language))))

    def hear(self, window: Window, language: str | None, urgent: bool = False, splits: int = 2) -> Reading:
        """Read a window. If the reading is flawed, read its two halves, and keep whichever is better."""
        decoded = self._decode(window, language, urgent)
        whole = self._judge(decoded, window)
        if not whole.flaw:
            return whole
        if splits and len(window) >= 3 * SHORTEST_PART:
            cut = window.best_cut(len(window) // 3, 2 * len(window) // 3)
            first, second = (
                self._hear_part(part, language, whole, splits - 1) for part in (window[:cut], window[cut:])
            )
            halves = replace(first + second, language=whole.language, languages=whole.languages)
            return halves if halves.flaw <= whole.flaw or decoded.looped else whole
        request = Request(lifted(window.samples), decoded.language, no_repeats=True)
        again = self._judge(self.engine.submit(request, urgent=True).result(), window)
        best = again if again.flaw < whole.flaw or decoded.looped else whole
        # Words that stay repetitive or wild after all this were not said.
        return replace(best, words=[]) if best.score < 2 * LOW_SCORE or _repetitive(best.words) else best

    def _hear_part(self, part: Window, given: str | None, whole: Reading, splits: int) -> Reading:
        """A part may be what the whole left out for being in another language."""
        if given is None:
            free = self.hear(part, None, True, splits)
            if free.language == whole.language or free.sureness >= SURE:
                return free
        return self.hear(part, whole.language, True, splits)

    def _decode(self, window: Window, language: str | None, urgent: bool) -> Decoded:
        request = Request(lifted(window.samples), language, self.prompt)
        decoded = self.engine.submit(request, urgent).result()
        if self._echoes(self.engine.tokenizer.decode(decoded.tokens), decoded):
            return self.engine.submit(replace(request, prompt=None), urgent=True).result()
        return decoded

    def _echoes(self, text: str, decoded: Decoded) -> bool:
        """Whether the text may come from the prompt: it holds three entries in their order, or little else."""
        prompt = units(to_script(self.prompt(decoded.language)))
        said = units(to_script(text))
        if not prompt or not said:
            return False
        runs = [" ".join(self.glossary[i : i + 3]) for i in range(len(self.glossary) - 2)]
        runs += [STYLES[decoded.language][i : i + 18] for i in (0, 12, 20) if decoded.language in STYLES]
        spoken = f" {' '.join(said)} "
        copied = any(f" {' '.join(units(to_script(run)))} " in spoken for run in runs)
        return copied or sum(unit in prompt for unit in said) > 0.6 * len(said)

    def _judge(self, decoded: Decoded, window: Window) -> Reading:
        words = timed_words(decoded, window, self.engine.tokenizer)
        score = float(np.log(decoded.probabilities + 1e-9).mean()) if decoded.tokens else -10.0
        speech = np.concatenate([[0], np.cumsum(window.speech > SPEECH)]) * FRAME_SECONDS
        guessed = score < LOW_SCORE or (len(words) <= 3 and decoded.probabilities.min() < 0.1)
        certain = (window.speech > CERTAIN).sum() * FRAME_SECONDS
        if guessed and (certain < 0.2 * window.seconds or (decoded.no_speech > NO_SPEECH and certain < UNCOVERED)):
            return Reading([], decoded.language, decoded.languages, score, 0.0)
        frames = np.clip(np.round(decoded.edges / FRAME_SECONDS).astype(int), 0, len(window))
        under = np.diff(speech[[0, *frames[1:], len(window)]])
        flaw = under[under > UNCOVERED].sum() + window.seconds * max(0.0, LOW_SCORE - score)
        if decoded.looped or _repetitive(words) or count_words(join(w.text for w in words)) > 12 * window.seconds + 4:
            flaw += window.seconds
        return Reading(words, decoded.language, decoded.languages, score, float(flaw))


def _repetitive(words: list[Word]) -> bool:
    text = join(word.text for word in words)
    wide = len(text.encode()) / max(1, len(text))  # scripts of several bytes a letter shrink more
    return len(text.encode()) > REPETITIVE * wide**0.5 * len(zlib.compress(text.encode()))
