"""Deciding each window's language from Whisper's guesses for it and for its neighbours."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from asr.audio.frames import Window
from asr.whisper.fallback import LANGUAGE_THRESHOLD, MIN_SPLIT_FRAMES, FallbackDecoder, Hypothesis

LANGUAGE_LOOKAHEAD = 6  # how many later windows count towards the majority language when a window's is decided
_MIN_TRUSTED_WINDOW_SECONDS = 5  # in a shorter window, even a confident language detection is checked
# A checked window keeps its detected language if that has at least this probability, and its average logprob beats the
# one in the majority language by more than this margin.
_PLAUSIBLE_LANGUAGE_THRESHOLD = 0.6
_LANGUAGE_LOGPROB_MARGIN = 0.2
# A piece at a window's edge is in the neighbouring window's language if that has at least this probability, and is at
# least this many times as likely as the window's language.
_NEIGHBOUR_LANGUAGE_THRESHOLD = 0.5
_MIN_NEIGHBOUR_LANGUAGE_RATIO = 4
_MAX_EDGE_PIECE_FRAMES = 4 * MIN_SPLIT_FRAMES  # about 6 s


def smooth_language(
    decoder: FallbackDecoder, window: Window, hypothesis: Hypothesis, language_seconds: dict[str, float]
) -> Hypothesis:
    """Decode the window again in the recording's majority language, unless there is good evidence for the detected one.

    An accent, or a window of only a few words, can make Whisper detect the wrong language.
    """
    majority_language = max(language_seconds, key=language_seconds.__getitem__)
    language_prob = hypothesis.language_prob
    if (
        hypothesis.language == majority_language
        or not hypothesis.words
        or (language_prob >= LANGUAGE_THRESHOLD and window.seconds >= _MIN_TRUSTED_WINDOW_SECONDS)
    ):
        return hypothesis
    alternative = decoder.decode(window, majority_language, urgent=True)
    scores_better = hypothesis.avg_logprob > alternative.avg_logprob + _LANGUAGE_LOGPROB_MARGIN
    return hypothesis if language_prob >= _PLAUSIBLE_LANGUAGE_THRESHOLD and scores_better else alternative


def _count_edge_frames(
    decoder: FallbackDecoder, window: Window, window_language: str, neighbour_language: str, at_end: bool
) -> int:
    """Count the frames at the window's start, or at its end, that are in the neighbouring window's language.

    Short pieces are cut off at pauses, and each one's language is detected, until one is not in that language.
    """
    count = 0
    while len(window) - count >= 2 * MIN_SPLIT_FRAMES + 1:
        rest = window[: len(window) - count] if at_end else window[count:]
        longest = min(_MAX_EDGE_PIECE_FRAMES, len(rest) - MIN_SPLIT_FRAMES)
        low, high = (len(rest) - longest, len(rest) - MIN_SPLIT_FRAMES) if at_end else (MIN_SPLIT_FRAMES, longest)
        cut = rest.best_cut(low, high + 1)
        piece = rest[cut:] if at_end else rest[:cut]
        probs = decoder.decode(piece, None, urgent=True, splits=0).language_probs
        threshold = max(_NEIGHBOUR_LANGUAGE_THRESHOLD, _MIN_NEIGHBOUR_LANGUAGE_RATIO * probs.get(window_language, 0))
        if probs.get(neighbour_language, 0) < threshold:
            break
        count += len(piece)
    return count


def split_at_language_change(
    decoder: FallbackDecoder,
    window: Window,
    hypothesis: Hypothesis,
    previous_language: str | None,
    next_language: str | None,
) -> Hypothesis:
    """If the window starts or ends in a neighbouring window's language, decode each part in its language.

    Whisper decodes a window in one language, and would translate or drop the speech in the other.
    """
    language = hypothesis.language
    head_frames = tail_frames = 0
    if previous_language and previous_language != language:
        head_frames = _count_edge_frames(decoder, window, language, previous_language, at_end=False)
    if next_language and next_language != language:
        tail_frames = _count_edge_frames(decoder, window[head_frames:], language, next_language, at_end=True)
    if not head_frames and not tail_frames:
        return hypothesis
    tail_start = len(window) - tail_frames
    parts = (
        (window[:head_frames], previous_language),
        (window[head_frames:tail_start], language),
        (window[tail_start:], next_language),
    )
    words = [word for part, code in parts if len(part) for word in decoder.decode(part, code, True).words]
    return replace(hypothesis, words=words)


def with_smoothed_languages(
    decoder: FallbackDecoder,
    hypotheses: Iterator[tuple[Window, Hypothesis]],
    language_seconds: dict[str, float],
    previous_language: str | None,
) -> Iterator[tuple[Window, Hypothesis]]:
    """Yield each window with its hypothesis, after `smooth_language` and `split_at_language_change`.

    `language_seconds` has the seconds of each language so far. Each window's length is added to it, divided among the
    languages by their probabilities. `previous_language` is that of the window before these.
    """
    lookahead: deque[tuple[Window, Hypothesis]] = deque()
    while True:
        while len(lookahead) <= LANGUAGE_LOOKAHEAD and (entry := next(hypotheses, None)):
            lookahead.append(entry)
            later_window, later_hypothesis = entry
            for code, prob in later_hypothesis.language_probs.items():
                language_seconds[code] = language_seconds.get(code, 0) + prob * later_window.seconds
        if not lookahead:
            return
        window, hypothesis = lookahead.popleft()
        hypothesis = smooth_language(decoder, window, hypothesis, language_seconds)
        next_language = None
        if lookahead:
            next_window, next_hypothesis = lookahead[0]
            next_hypothesis = smooth_language(decoder, next_window, next_hypothesis, language_seconds)
            lookahead[0] = next_window, next_hypothesis
            next_language = next_hypothesis.language if next_hypothesis.words else None
        if hypothesis.words:
            hypothesis = split_at_language_change(decoder, window, hypothesis, previous_language, next_language)
            previous_language = hypothesis.language
        yield window, hypothesis
