"""Finding an edit's anchor in a transcript, which may have changed since or come from another recognizer.

Unless noted otherwise, a `range` holds indexes into the transcript's normalized tokens.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from asr.text import is_word
from pipeline.edits.diff import ANCHOR_TOKENS
from pipeline.edits.records import Anchor
from pipeline.edits.tokens import normalized_tokens

EDGE_TOKEN = "\n"  # a sentinel before the transcript's first token and after its last
MIN_MATCHED_SHARE = 0.5  # of an anchor's words, for an inexact match
SLACK_TOKENS = 3  # by which another recognition of the same speech may be longer than the edit's text
MIN_CUE_MATCH_WORDS = 3  # for a cue to be matched without the context of the cues around it


class Pattern(NamedTuple):
    """The normalized tokens to search for: a text (`middle`) with its left and right context."""

    before: list[str]
    middle: list[str]
    after: list[str]

    @classmethod
    def in_context(cls, anchor: Anchor, text: str) -> "Pattern":
        """`text` in the anchor's context. A short context reached the transcript's edge, so it gets the sentinel."""
        before, after = normalized_tokens(anchor.before), normalized_tokens(anchor.after)
        return cls(
            [EDGE_TOKEN] * (len(before) < ANCHOR_TOKENS) + before,
            normalized_tokens(text),
            after + [EDGE_TOKEN] * (len(after) < ANCHOR_TOKENS),
        )

    @property
    def whole(self) -> list[str]:
        return self.before + self.middle + self.after

    def occurrences(self, tokens: list[str], within: range) -> list[range]:
        """The range of the middle, for each exact match of the whole pattern that starts in `within`."""
        whole = self.whole
        offset = len(self.before)
        starts = (i for i in within if whole and tokens[i] == whole[0] and tokens[i : i + len(whole)] == whole)
        return [range(i + offset, i + offset + len(self.middle)) for i in starts]


class _PatternAlignment:
    """A pattern aligned with a range of the transcript's tokens, by their longest common subsequence."""

    def __init__(self, pattern: Pattern, tokens: list[str], within: range) -> None:
        self.pattern = pattern
        blocks = Indel.opcodes(pattern.whole, tokens[within.start : within.stop]).as_matching_blocks()
        # For each matched token, from its index in the pattern to its index in the transcript.
        self._matches = {a + k: within.start + b + k for a, b, size in blocks for k in range(size)}
        self.score = 2 * len(self._matches) - len(pattern.whole)  # the pattern's matched tokens less its unmatched ones
        self._middle = range(len(pattern.before), len(pattern.before) + len(pattern.middle))  # in the pattern

    def _matched_share(self, indexes: Sequence[int]) -> float:
        """The share of the words at these indexes of the pattern that are matched. Punctuation doesn't count."""
        whole = self.pattern.whole
        words = [i for i in indexes if is_word(whole[i])]
        return sum(i in self._matches for i in words) / len(words) if words else 1.0

    @property
    def is_match(self) -> bool:
        """Whether enough of the whole pattern's words are matched."""
        return self._matched_share(range(len(self.pattern.whole))) >= MIN_MATCHED_SHARE

    def exact_middle(self) -> range | None:
        """The range of the middle, if all its tokens are matched with none between them."""
        positions = [self._matches.get(i, -1) for i in self._middle]
        if not positions or positions[0] < 0:
            return None
        span = range(positions[0], positions[0] + len(positions))
        return span if list(span) == positions else None

    def between_neighbours(self) -> range | None:
        """The range between the left and right context, if the nearest word on each side of the middle is matched."""
        whole = self.pattern.whole
        sides = range(self._middle.start - 1, -1, -1), range(self._middle.stop, len(whole))
        left, right = (next((i for i in side if is_word(whole[i]) or whole[i] == EDGE_TOKEN), -1) for side in sides)
        if left not in self._matches or right not in self._matches:
            return None
        last_before = max(self._matches[i] for i in range(left, self._middle.start) if i in self._matches)
        first_after = min(self._matches[i] for i in range(self._middle.stop, right + 1) if i in self._matches)
        return range(last_before + 1, first_after)

    def partial_middle(self) -> range | None:
        """The range from the middle's first matched token to its last, if enough of its words are matched."""
        positions = [self._matches[i] for i in self._middle if i in self._matches]
        if not positions or self._matched_share(self._middle) < MIN_MATCHED_SHARE:
            return None
        return range(positions[0], positions[-1] + 1)


class Locator:
    """Searches `tokens` for one anchor.

    `nearby` is the range in which the anchor is expected. Of several exact matches, the one of least `distance` wins.
    """

    def __init__(self, anchor: Anchor, tokens: list[str], nearby: range, distance: Callable[[range], float]) -> None:
        self._anchor = anchor
        self._tokens = tokens
        self._distance = distance
        self._old = Pattern.in_context(anchor, anchor.text)
        margin = len(self._old.whole)
        self._nearby = range(max(0, nearby.start - margin), min(len(tokens), nearby.stop + margin))

    def _exact_match(self, *patterns: Pattern) -> range | None:
        """The middle of the closest exact match nearby, of any of the patterns."""
        spans = [span for pattern in patterns for span in pattern.occurrences(self._tokens, self._nearby)]
        return min(spans, key=self._distance, default=None)

    def _align(self, *patterns: Pattern) -> list[_PatternAlignment]:
        """Align each pattern with the nearby tokens that are most similar to the anchor."""
        candidates = self._tokens[self._nearby.start : self._nearby.stop]
        best = fuzz.partial_ratio_alignment(self._old.whole, candidates)  # type: ignore[call-overload]
        assert best
        margin = SLACK_TOKENS + max(len(pattern.middle) for pattern in patterns) // 2
        start, stop = (self._nearby.start + edge for edge in (best.dest_start, best.dest_end))
        within = range(max(0, start - margin), stop + margin)
        return [_PatternAlignment(pattern, self._tokens, within) for pattern in patterns]

    def _fallback_match(self) -> range | None:
        """The anchor's exact match anywhere, if it has just one; otherwise an exact match nearby of its cue alone."""
        anywhere = self._old.occurrences(self._tokens, range(len(self._tokens)))
        before, after = self._anchor.before.rpartition("\n")[2], self._anchor.after.partition("\n")[0]
        cue = Pattern(normalized_tokens(before), self._old.middle, normalized_tokens(after))
        if len(anywhere) == 1:
            return anywhere[0]
        return self._exact_match(cue) if sum(map(is_word, cue.whole)) >= MIN_CUE_MATCH_WORDS else None

    def find_passage(self) -> range | None:
        """The range of the anchored text, even if this transcript has some of its words differently."""
        if span := self._exact_match(self._old):
            return span
        [alignment] = self._align(self._old)
        if not alignment.is_match or not (partial := alignment.partial_middle()):
            return self._fallback_match()
        span = alignment.exact_middle() or alignment.between_neighbours()
        return span if span and len(span) <= len(self._old.middle) + SLACK_TOKENS else partial

    def find_replaced(self, text: str) -> range | None:
        """The range that `text` should replace: the old text, another misrecognition in its place, or `text` itself.

        An empty range is a point of insertion. None means that the anchor isn't found.
        """
        old, new = self._old, Pattern.in_context(self._anchor, text)
        if (span := self._exact_match(old, new)) is not None:
            return span
        old_alignment, new_alignment = self._align(old, new)
        if not (old_alignment.is_match or new_alignment.is_match):
            return self._fallback_match()
        if new_alignment.score > old_alignment.score and not new.middle:
            return range(0)  # a deletion of text that this transcript doesn't have
        already_correct = new_alignment.score >= old_alignment.score and new_alignment.exact_middle()
        if span := already_correct or old_alignment.exact_middle():
            return span
        gap = old_alignment.between_neighbours()
        if gap is None or len(gap) > len(old.middle) + len(new.middle) + SLACK_TOKENS:
            return self._fallback_match()
        words = [i for i in gap if is_word(self._tokens[i])]
        if not any(map(is_word, old.middle + new.middle)):  # an edit of punctuation never removes a word
            return None if words else gap
        if not words:
            return gap[:0]
        # Punctuation at either end of the gap stays, unless `text` has punctuation at that end.
        first = gap.start if new.middle and not is_word(new.middle[0]) else words[0]
        end = gap.stop if new.middle and not is_word(new.middle[-1]) else words[-1] + 1
        return range(first, end)
