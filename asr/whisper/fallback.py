"""Decoding one window into words, with fallbacks for when the first hypothesis is suspect."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from asr.audio.frames import VAD_FRAME_SECONDS, Window, normalize_gain
from asr.audio.vad import CONFIDENT_SPEECH_THRESHOLD, SPEECH_THRESHOLD
from asr.language import to_script, writing_for
from asr.text import count_words, join, units
from asr.transcript import Word
from asr.whisper.decode import Decoded, Request
from asr.whisper.engine import Engine
from asr.whisper.words import decoded_words

LOGPROB_THRESHOLD = -0.9  # a hypothesis with a lower mean log probability per token is suspect
DISCARD_LOGPROB_THRESHOLD = 2 * LOGPROB_THRESHOLD  # below this after the last fallback, its words are discarded
NO_SPEECH_THRESHOLD = 0.6  # on the probability of Whisper's no-speech token
COMPRESSION_RATIO_THRESHOLD = 2.4  # text that zlib shrinks by a larger factor is repetitive
MAX_SECONDS_PER_TOKEN = 2.5  # more speech than this aligned to one token means that words were skipped
MAX_SPLIT_DEPTH = 2  # a suspect window is halved at most this many times over
MIN_SPLIT_FRAMES = round(1.5 / VAD_FRAME_SECONDS)  # the shortest part that a window is split into
LANGUAGE_THRESHOLD = 0.9  # a detected language with at least this probability is trusted
_MAX_WORDS_PER_SECOND, _EXTRA_WORDS_ALLOWED = 12, 4  # a hypothesis with more words is too fast to be real speech
# A hypothesis of at most this many words also has low confidence if any token's probability is below this threshold.
_SHORT_HYPOTHESIS_WORDS = 3
_TOKEN_PROB_THRESHOLD = 0.1
_MIN_SPEECH_SHARE = 0.2  # of a window; with less confident speech, a low-confidence hypothesis is a hallucination
_EMPTY_HYPOTHESIS_LOGPROB = -10.0  # stands in for the mean over no tokens
_ECHO_GLOSSARY_ENTRIES = 3  # a hypothesis with this many consecutive entries is taken to echo the prompt
_ECHO_WORD_SHARE_THRESHOLD = 0.6  # a hypothesis with a larger share of its words in the prompt is taken to echo it


@dataclass(frozen=True)
class Hypothesis:
    """The words decoded from a window, and how far they can be trusted."""

    words: list[Word]
    language: str  # the one that it was decoded in
    language_probs: dict[str, float]  # the likeliest by language detection, with their probabilities
    avg_logprob: float  # per token
    suspect_seconds: float  # roughly how many seconds of speech it gets wrong; 0 if it passes every check

    @property
    def language_prob(self) -> float:
        """The detected probability of its language, or 0 if that was forced and isn't among the likeliest few."""
        return self.language_probs.get(self.language, 0.0)

    def __add__(self, other: "Hypothesis") -> "Hypothesis":
        """Concatenate the hypotheses of two consecutive parts of a window, keeping the first one's language."""
        avg_logprob = (self.avg_logprob + other.avg_logprob) / 2
        return replace(
            self,
            words=self.words + other.words,
            avg_logprob=avg_logprob,
            suspect_seconds=self.suspect_seconds + other.suspect_seconds,
        )


@dataclass(frozen=True)
class FallbackDecoder:
    """Decodes windows on an engine, checks each hypothesis, and decodes a suspect one again in another way."""

    engine: Engine
    glossary: tuple[str, ...] = ()  # terms to prompt Whisper with

    def prompt(self, language: str) -> str:
        """Whisper's prompt: the glossary, then the language's sample of the style to continue."""
        terms = ", ".join(self.glossary) + "." if self.glossary else ""
        return " ".join(filter(None, (terms, writing_for(language).whisper_prompt)))

    def decode(
        self, window: Window, language: str | None, urgent: bool = False, splits: int = MAX_SPLIT_DEPTH
    ) -> Hypothesis:
        """Decode a window, detecting its language if `language` is None.

        If the hypothesis is suspect, the window is split in two and each half is decoded likewise, up to `splits`
        levels deep. A window that can't be split is decoded again with repeated n-grams forbidden. The less suspect
        result is kept, but never a first attempt that looped. `urgent` puts it at the front of the engine's queue.
        """
        decoded = self._run_engine(window, language, urgent)
        whole = self._assess(decoded, window)
        if not whole.suspect_seconds:
            return whole
        if splits and len(window) >= 3 * MIN_SPLIT_FRAMES:
            cut = window.best_cut(len(window) // 3, 2 * len(window) // 3)
            first, second = (
                self._decode_part(part, language, whole, splits - 1) for part in (window[:cut], window[cut:])
            )
            halves = replace(first + second, language=whole.language, language_probs=whole.language_probs)
            return halves if halves.suspect_seconds <= whole.suspect_seconds or decoded.looped else whole
        request = Request(normalize_gain(window.samples), decoded.language, no_repeats=True)
        retry = self._assess(self.engine.submit(request, urgent=True).result(), window)
        best = retry if retry.suspect_seconds < whole.suspect_seconds or decoded.looped else whole
        # Text that is still very unlikely or repetitive after the last fallback is a hallucination.
        hallucinated = best.avg_logprob < DISCARD_LOGPROB_THRESHOLD or _is_repetitive(best.words)
        return replace(best, words=[]) if hallucinated else best

    def _decode_part(self, part: Window, forced_language: str | None, whole: Hypothesis, splits: int) -> Hypothesis:
        """Decode part of a window in the whole window's language, unless another is confidently detected.

        The hypothesis for the whole window may have skipped this part because it is in another language.
        """
        if forced_language is None:
            hypothesis = self.decode(part, None, True, splits)
            if hypothesis.language == whole.language or hypothesis.language_prob >= LANGUAGE_THRESHOLD:
                return hypothesis
        return self.decode(part, whole.language, True, splits)

    def _run_engine(self, window: Window, language: str | None, urgent: bool) -> Decoded:
        """Decode with the prompt, and again without it if the output echoes the prompt."""
        request = Request(normalize_gain(window.samples), language, self.prompt)
        decoded = self.engine.submit(request, urgent).result()
        if self._echoes_prompt(self.engine.tokenizer.decode(decoded.tokens), decoded.language):
            return self.engine.submit(replace(request, prompt=None), urgent=True).result()
        return decoded

    def _echoes_prompt(self, text: str, language: str) -> bool:
        """Whether the text may be copied from the prompt: it has an excerpt of it, or consists mostly of its words."""
        prompt_units = units(to_script(self.prompt(language)))
        text_units = units(to_script(text))
        if not prompt_units or not text_units:
            return False
        size = _ECHO_GLOSSARY_ENTRIES
        excerpts = [" ".join(self.glossary[i : i + size]) for i in range(len(self.glossary) - size + 1)]
        excerpts += writing_for(language).prompt_excerpts
        padded_text = f" {' '.join(text_units)} "  # the spaces make an excerpt match only whole words
        if any(f" {' '.join(units(to_script(excerpt)))} " in padded_text for excerpt in excerpts):
            return True
        return sum(unit in prompt_units for unit in text_units) > _ECHO_WORD_SHARE_THRESHOLD * len(text_units)

    def _assess(self, decoded: Decoded, window: Window) -> Hypothesis:
        """Turn the decoder's output into a hypothesis, and estimate how many seconds of speech it gets wrong.

        Low-confidence output for a window with little speech is a hallucination: it gives no words and needs no retry.
        """
        words = decoded_words(decoded, window, self.engine.tokenizer)
        avg_logprob = float(np.log(decoded.probs + 1e-9).mean()) if decoded.tokens else _EMPTY_HYPOTHESIS_LOGPROB
        low_confidence = avg_logprob < LOGPROB_THRESHOLD or (
            len(words) <= _SHORT_HYPOTHESIS_WORDS and decoded.probs.min() < _TOKEN_PROB_THRESHOLD
        )
        confident_speech_seconds = (window.speech_probs > CONFIDENT_SPEECH_THRESHOLD).sum() * VAD_FRAME_SECONDS
        if low_confidence and (
            confident_speech_seconds < _MIN_SPEECH_SHARE * window.seconds
            or (decoded.no_speech_prob > NO_SPEECH_THRESHOLD and confident_speech_seconds < MAX_SECONDS_PER_TOKEN)
        ):
            return Hypothesis([], decoded.language, decoded.language_probs, avg_logprob, 0.0)
        token_seconds = _speech_seconds_per_token(decoded, window)
        skipped_seconds = token_seconds[token_seconds > MAX_SECONDS_PER_TOKEN].sum()
        suspect_seconds = skipped_seconds + window.seconds * max(0.0, LOGPROB_THRESHOLD - avg_logprob)
        max_words = _MAX_WORDS_PER_SECOND * window.seconds + _EXTRA_WORDS_ALLOWED
        if decoded.looped or _is_repetitive(words) or count_words(join(word.text for word in words)) > max_words:
            suspect_seconds += window.seconds
        return Hypothesis(words, decoded.language, decoded.language_probs, avg_logprob, float(suspect_seconds))


def _speech_seconds_per_token(decoded: Decoded, window: Window) -> np.ndarray:
    """The seconds of VAD speech aligned to each token (the first from the window's start), and after the last."""
    speech_before_frame = np.concatenate([[0], np.cumsum(window.speech_probs > SPEECH_THRESHOLD)]) * VAD_FRAME_SECONDS
    edge_frames = np.clip(np.round(decoded.edges / VAD_FRAME_SECONDS).astype(int), 0, len(window))
    return np.diff(speech_before_frame[[0, *edge_frames[1:], len(window)]])


def _is_repetitive(words: list[Word]) -> bool:
    """Whisper's compression ratio test, with a higher threshold for multi-byte scripts, which compress more."""
    text = join(word.text for word in words)
    encoded = text.encode()
    bytes_per_character = len(encoded) / max(1, len(text))
    return len(encoded) > COMPRESSION_RATIO_THRESHOLD * bytes_per_character**0.5 * len(zlib.compress(encoded))
