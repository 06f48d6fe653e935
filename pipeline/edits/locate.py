"""Finding an edit's anchor in a transcript, which may have changed since or be another recognizer's."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from asr.text import is_word
from pipeline.edits.diff import ANCHOR_TOKENS
from pipeline.edits.records import Anchor
from pipeline.edits.tokens import keys

EDGE_TOKEN = "\n"  # a token before the transcript's first and after its last
LEAST_MATCH = 0.5  # the share of an anchor's words that must be found
SLACK = 3  # tokens by which a different mishearing may be longer than the edit


class Pattern(NamedTuple):
    before: list[str]
    middle: list[str]
    after: list[str]

    @classmethod
    def of(cls, anchor: Anchor, text: str) -> "Pattern":
        before, after = keys(anchor.before), keys(anchor.after)
        return cls(
            [EDGE_TOKEN] * (len(before) < ANCHOR_TOKENS) + before,
            keys(text),
            after + [EDGE_TOKEN] * (len(after) < ANCHOR_TOKENS),
        )

    @property
    def whole(self) -> list[str]:
        return self.before + self.middle + self.after

    def occurrences(self, tokens: list[str], within: range) -> list[range]:
        """Where its middle lies, for each exact match."""
        whole, lead = self.whole, len(self.before)
        starts = (i for i in within if whole and tokens[i] == whole[0] and tokens[i : i + len(whole)] == whole)
        return [range(i + lead, i + lead + len(self.middle)) for i in starts]


class Alignment:
    """A pattern laid over the tokens that are most like it."""

    def __init__(self, pattern: Pattern, tokens: list[str], within: range) -> None:
        self.pattern, self._tokens = pattern, tokens
        steps = Indel.opcodes(pattern.whole, tokens[within.start : within.stop])
        self._matches = {a + k: within.start + b + k for a, b, size in steps.as_matching_blocks() for k in range(size)}
        self.merit = 2 * len(self._matches) - len(pattern.whole)
        self._middle = range(len(pattern.before), len(pattern.before) + len(pattern.middle))

    def _share(self, indexes: Sequence[int]) -> float:
        whole = self.pattern.whole
        words = [i for i in indexes if is_word(whole[i])]
        return sum(i in self._matches for i in words) / len(words) if words else 1.0

    @property
    def fits(self) -> bool:
        return self._share(range(len(self.pattern.whole))) >= LEAST_MATCH

    def intact(self) -> range | None:
        """Where the middle stands unchanged."""
        places = [self._matches.get(i, -1) for i in self._middle]
        return (
            found
            if places and list(found := range(places[0], places[0] + len(places))) == places and places[0] >= 0
            else None
        )

    def between_neighbours(self) -> range | None:
        """What lies between the words on both sides of the middle, if both are found."""
        whole = self.pattern.whole
        sides = range(self._middle.start - 1, -1, -1), range(self._middle.stop, len(whole))
        left, right = (next((i for i in side if is_word(whole[i]) or whole[i] == EDGE_TOKEN), -1) for side in sides)
        if left not in self._matches or right not in self._matches:
            return None
        first = max(self._matches[i] for i in range(left, self._middle.start) if i in self._matches)
        last = min(self._matches[i] for i in range(self._middle.stop, right + 1) if i in self._matches)
        return range(first + 1, last)

    def covered(self) -> range | None:
        """From the first to the last token of the middle that is found, if enough are."""
        places = [self._matches[i] for i in self._middle if i in self._matches]
        return range(places[0], places[-1] + 1) if places and self._share(self._middle) >= LEAST_MATCH else None


class Locator:
    """Looks for one anchor in `tokens`. `nearby` are those around its time, and `distance` ranks equal matches."""

    def __init__(self, anchor: Anchor, tokens: list[str], nearby: range, distance: Callable[[range], float]) -> None:
        self._anchor, self._tokens, self._distance = anchor, tokens, distance
        self._old = Pattern.of(anchor, anchor.text)
        margin = len(self._old.whole)
        self._nearby = range(max(0, nearby.start - margin), min(len(tokens), nearby.stop + margin))

    def _exact(self, *patterns: Pattern) -> range | None:
        found = [span for pattern in patterns for span in pattern.occurrences(self._tokens, self._nearby)]
        return min(found, key=self._distance, default=None)

    def _align(self, *patterns: Pattern) -> list[Alignment]:
        """Each pattern over the nearby stretch that is most like the anchor."""
        best = fuzz.partial_ratio_alignment(self._old.whole, self._tokens[self._nearby.start : self._nearby.stop])  # type: ignore[call-overload]
        assert best
        margin = SLACK + max(len(pattern.middle) for pattern in patterns) // 2
        start, stop = (self._nearby.start + edge for edge in (best.dest_start, best.dest_end))
        return [Alignment(pattern, self._tokens, range(max(0, start - margin), stop + margin)) for pattern in patterns]

    def _last_resort(self) -> range | None:
        """The one exact match at any time, or else the anchor's own cue nearby, between other cues than it had."""
        anywhere = self._old.occurrences(self._tokens, range(len(self._tokens)))
        before, after = self._anchor.before.rpartition("\n")[2], self._anchor.after.partition("\n")[0]
        own_cue = Pattern(keys(before), self._old.middle, keys(after))
        if len(anywhere) == 1:
            return anywhere[0]
        return self._exact(own_cue) if sum(map(is_word, own_cue.whole)) >= 3 else None

    def passage(self) -> range | None:
        """The anchored text, even if some of its words differ now."""
        if found := self._exact(self._old):
            return found
        [alignment] = self._align(self._old)
        if not alignment.fits or not (covered := alignment.covered()):
            return self._last_resort()
        gap = alignment.intact() or alignment.between_neighbours()
        return gap if gap and len(gap) <= len(self._old.middle) + SLACK else covered

    def to_replace(self, text: str) -> range | None:
        """The tokens that `text` should replace: the old text, another mishearing there, or `text` itself."""
        new = Pattern.of(self._anchor, text)
        if (found := self._exact(self._old, new)) is not None:
            return found
        was, now = self._align(self._old, new)
        if not (was.fits or now.fits):
            return self._last_resort()
        if now.merit > was.merit and not new.middle:
            return range(0)  # what was deleted isn't there any more
        if found := (now if now.merit >= was.merit and now.intact() else was).intact():
            return found
        gap = was.between_neighbours()
        if gap is None or len(gap) > len(self._old.middle) + len(new.middle) + SLACK:
            return self._last_resort()
        words = [i for i in gap if is_word(self._tokens[i])]
        if not any(map(is_word, self._old.middle + new.middle)):  # an edit of punctuation never removes a word
            return None if words else gap
        if not words:
            return gap[:0]
        first = gap.start if new.middle and not is_word(new.middle[0]) else words[0]
        return range(first, gap.stop if new.middle and not is_word(new.middle[-1]) else words[-1] + 1)
