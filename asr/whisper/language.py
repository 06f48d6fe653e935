"""Deciding each window's language from Whisper's guesses for it and for its neighbours."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from asr.audio.frames import Window
from asr.whisper.fallback import LANGUAGE_THRESHOLD, MIN_SPLIT_FRAMES, FallbackDecoder, Hypothesis

LANGUAGE_LOOKAHEAD = 6  # later windows whose language counts in settling a window's


def smooth_language(
    decoder: FallbackDecoder, window: Window, hypothesis: Hypothesis, votes: dict[str, float]
) -> Hypothesis:
    """An accent or a few words can pass for another language. A window keeps its own only on good evidence."""
    usual = max(votes, key=votes.__getitem__)
    language_prob = hypothesis.language_prob
    if (
        hypothesis.language == usual
        or not hypothesis.words
        or (language_prob >= LANGUAGE_THRESHOLD and window.seconds >= 5)
    ):
        return hypothesis
    other = decoder.decode(window, usual, urgent=True)
    return hypothesis if language_prob >= 0.6 and hypothesis.avg_logprob > other.avg_logprob + 0.2 else other


def _foreign_frames(decoder: FallbackDecoder, window: Window, own: str, other: str, at_end: bool) -> int:
    """How many frames at one end of the window are in the `other` language, listening pause by pause."""
    taken = 0
    while len(window) - taken >= 2 * MIN_SPLIT_FRAMES + 1:
        rest = window[: len(window) - taken] if at_end else window[taken:]
        reach = min(4 * MIN_SPLIT_FRAMES, len(rest) - MIN_SPLIT_FRAMES)
        low, high = (len(rest) - reach, len(rest) - MIN_SPLIT_FRAMES) if at_end else (MIN_SPLIT_FRAMES, reach)
        cut = rest.best_cut(low, high + 1)
        piece = rest[cut:] if at_end else rest[:cut]
        heard = decoder.decode(piece, None, urgent=True, splits=0).languages
        if heard.get(other, 0) < max(0.5, 4 * heard.get(own, 0)):
            break
        taken += len(piece)
    return taken


def split_at_language_change(
    decoder: FallbackDecoder, window: Window, hypothesis: Hypothesis, before: str | None, after: str | None
) -> Hypothesis:
    """Next to a passage in another language, the window may hold some of it, which Whisper would translate or drop."""
    own = hypothesis.language
    head = _foreign_frames(decoder, window, own, before, False) if before and before != own else 0
    tail = _foreign_frames(decoder, window[head:], own, after, True) if after and after != own else 0
    if not head and not tail:
        return hypothesis
    parts = (window[:head], before), (window[head : len(window) - tail], own), (window[len(window) - tail :], after)
    return replace(
        hypothesis, words=[w for part, code in parts if len(part) for w in decoder.decode(part, code, True).words]
    )


def with_smoothed_languages(
    decoder: FallbackDecoder,
    hypotheses: Iterator[tuple[Window, Hypothesis]],
    votes: dict[str, float],
    before: str | None,
) -> Iterator[tuple[Window, Hypothesis]]:
    """`votes` has the seconds of each language so far, and `before` is the language of the window before these."""
    lookahead: deque[tuple[Window, Hypothesis]] = deque()
    while True:
        while len(lookahead) <= LANGUAGE_LOOKAHEAD and (entry := next(hypotheses, None)):
            lookahead.append(entry)
            for code, chance in entry[1].languages.items():
                votes[code] = votes.get(code, 0) + chance * entry[0].seconds
        if not lookahead:
            return
        window, hypothesis = lookahead.popleft()
        hypothesis = smooth_language(decoder, window, hypothesis, votes)
        if lookahead:
            lookahead[0] = lookahead[0][0], smooth_language(decoder, *lookahead[0], votes)
        if hypothesis.words:
            after = lookahead[0][1].language if lookahead and lookahead[0][1].words else None
            hypothesis, before = (
                split_at_language_change(decoder, window, hypothesis, before, after),
                hypothesis.language,
            )
        yield window, hypothesis
