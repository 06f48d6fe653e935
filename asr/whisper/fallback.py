"""One window to words, decoding it again, differently, when the first hypothesis is suspect."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from asr.audio.frames import VAD_FRAME_SECONDS, Window, normalize_gain
from asr.audio.vad import SPEECH_THRESHOLD, SURE_SPEECH_THRESHOLD
from asr.language import to_script, writing_for
from asr.text import count_words, join, units
from asr.transcript import Word
from asr.whisper.decode import Decoded, Request
from asr.whisper.engine import Engine
from asr.whisper.words import decoded_words

LOGPROB_THRESHOLD = -0.9  # mean log probability of a token
NO_SPEECH_THRESHOLD = 0.6
COMPRESSION_RATIO_THRESHOLD = 2.4  # how many times zlib shrinks the text
MAX_SECONDS_PER_TOKEN = 2.5  # seconds of speech under one token
MIN_SPLIT_FRAMES = round(1.5 / VAD_FRAME_SECONDS)
LANGUAGE_THRESHOLD = 0.9  # of a language


@dataclass(frozen=True)
class Hypothesis:
    words: list[Word]
    language: str
    languages: dict[str, float]
    avg_logprob: float
    suspect_seconds: float  # 0 for a sound hypothesis; otherwise about the seconds of speech that it gets wrong

    @property
    def language_prob(self) -> float:
        """The probability of its language. Only the likeliest few are kept, and a given language may not be one."""
        return self.languages.get(self.language, 0.0)

    def __add__(self, other: "Hypothesis") -> "Hypothesis":
        avg_logprob = (self.avg_logprob + other.avg_logprob) / 2
        return replace(
            self,
            words=self.words + other.words,
            avg_logprob=avg_logprob,
            suspect_seconds=self.suspect_seconds + other.suspect_seconds,
        )


@dataclass(frozen=True)
class FallbackDecoder:
    engine: Engine
    glossary: tuple[str, ...] = ()

    def prompt(self, language: str) -> str:
        terms = ", ".join(self.glossary) + "." if self.glossary else ""
        return " ".join(filter(None, (terms, writing_for(language).whisper_prompt)))

    def decode(self, window: Window, language: str | None, urgent: bool = False, splits: int = 2) -> Hypothesis:
        """Read a window. If the hypothesis is flawed, read its two halves, and keep whichever is better."""
        decoded = self._run_engine(window, language, urgent)
        whole = self._assess(decoded, window)
        if not whole.suspect_seconds:
            return whole
        if splits and len(window) >= 3 * MIN_SPLIT_FRAMES:
            cut = window.best_cut(len(window) // 3, 2 * len(window) // 3)
            first, second = (
                self._decode_part(part, language, whole, splits - 1) for part in (window[:cut], window[cut:])
            )
            halves = replace(first + second, language=whole.language, languages=whole.languages)
            return halves if halves.suspect_seconds <= whole.suspect_seconds or decoded.looped else whole
        request = Request(normalize_gain(window.samples), decoded.language, no_repeats=True)
        again = self._assess(self.engine.submit(request, urgent=True).result(), window)
        best = again if again.suspect_seconds < whole.suspect_seconds or decoded.looped else whole
        # Words that stay repetitive or wild after all this were not said.
        return replace(best, words=[]) if best.avg_logprob < 2 * LOGPROB_THRESHOLD or _repetitive(best.words) else best

    def _decode_part(self, part: Window, given: str | None, whole: Hypothesis, splits: int) -> Hypothesis:
        """A part may be what the whole left out for being in another language."""
        if given is None:
            free = self.decode(part, None, True, splits)
            if free.language == whole.language or free.language_prob >= LANGUAGE_THRESHOLD:
                return free
        return self.decode(part, whole.language, True, splits)

    def _run_engine(self, window: Window, language: str | None, urgent: bool) -> Decoded:
        request = Request(normalize_gain(window.samples), language, self.prompt)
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
        if style := writing_for(decoded.language).whisper_prompt:
            runs += [style[i : i + 18] for i in (0, 12, 20)]
        spoken = f" {' '.join(said)} "
        copied = any(f" {' '.join(units(to_script(run)))} " in spoken for run in runs)
        return copied or sum(unit in prompt for unit in said) > 0.6 * len(said)

    def _assess(self, decoded: Decoded, window: Window) -> Hypothesis:
        words = decoded_words(decoded, window, self.engine.tokenizer)
        avg_logprob = float(np.log(decoded.probs + 1e-9).mean()) if decoded.tokens else -10.0
        speech = np.concatenate([[0], np.cumsum(window.speech_probs > SPEECH_THRESHOLD)]) * VAD_FRAME_SECONDS
        guessed = avg_logprob < LOGPROB_THRESHOLD or (len(words) <= 3 and decoded.probs.min() < 0.1)
        certain = (window.speech_probs > SURE_SPEECH_THRESHOLD).sum() * VAD_FRAME_SECONDS
        if guessed and (
            certain < 0.2 * window.seconds
            or (decoded.no_speech_prob > NO_SPEECH_THRESHOLD and certain < MAX_SECONDS_PER_TOKEN)
        ):
            return Hypothesis([], decoded.language, decoded.languages, avg_logprob, 0.0)
        frames = np.clip(np.round(decoded.edges / VAD_FRAME_SECONDS).astype(int), 0, len(window))
        under = np.diff(speech[[0, *frames[1:], len(window)]])
        suspect_seconds = under[under > MAX_SECONDS_PER_TOKEN].sum() + window.seconds * max(
            0.0, LOGPROB_THRESHOLD - avg_logprob
        )
        if decoded.looped or _repetitive(words) or count_words(join(w.text for w in words)) > 12 * window.seconds + 4:
            suspect_seconds += window.seconds
        return Hypothesis(words, decoded.language, decoded.languages, avg_logprob, float(suspect_seconds))


def _repetitive(words: list[Word]) -> bool:
    text = join(word.text for word in words)
    wide = len(text.encode()) / max(1, len(text))  # scripts of several bytes a letter shrink more
    return len(text.encode()) > COMPRESSION_RATIO_THRESHOLD * wide**0.5 * len(zlib.compress(text.encode()))
