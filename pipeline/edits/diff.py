"""Comparing an edited export with what it held before, to make edit records."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel, Levenshtein

from asr.errors import InputError
from asr.language.unicode import UNSPACED
from asr.text import is_word, separator, units
from asr.transcript import Seconds, format_time
from pipeline.edits.exports import Export, ListedChapter, Segment
from pipeline.edits.records import AddedCue, Anchor, ChapterEdit, Edit, SpeakerEdit, TimeEdit, WordEdit
from pipeline.edits.tokens import EDIT_TOKEN

ANCHOR_TOKENS = 10  # tokens that an anchor keeps on each side
FEW_WORDS = 20  # so many may always change; beyond that, half of the text must stay
# Segments are paired by each of these in turn. What is left has changed in both its text and its times.
_PAIRINGS: tuple[Callable[[Segment], Hashable], ...] = (
    lambda segment: segment[:3],
    lambda segment: segment.text,
    lambda segment: object() if segment.start is None else segment[1:3],
)


class Group(NamedTuple):
    """Old segments, and the new ones that stand in their place."""

    old: list[Segment]
    new: list[Segment]


def _groups(old: Sequence[Segment], new: Sequence[Segment], pairing: int = 0) -> Iterator[Group]:
    if pairing == len(_PAIRINGS) or not old or not new:
        yield from [Group(list(old), list(new))] if old or new else []
        return
    numbers: dict[Hashable, int] = {}
    sides = ([numbers.setdefault(_PAIRINGS[pairing](s), len(numbers)) for s in side] for side in (old, new))
    i = j = 0
    for a, b, size in Indel.opcodes(*sides).as_matching_blocks():
        yield from _groups(old[i:a], new[j:b], pairing + 1)
        i, j = a + size, b + size
        yield from (Group([before], [after]) for before, after in zip(old[a:i], new[b:j]))


class _Tokens:
    """Segments as one text, a line for each, with its tokens."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        self.text = "\n".join(segment.text for segment in segments)
        self.spans = [token.span() for token in EDIT_TOKEN.finditer(self.text)]
        counts = [len(EDIT_TOKEN.findall(segment.text)) for segment in segments]
        self.firsts = list(accumulate(counts, initial=0))
        self.owners = [number for number, count in enumerate(counts) for _ in range(count)]

    def forms(self, first: int, end: int) -> list[str]:
        """Tokens as they are compared: a token with no space before it differs from one with a space."""
        text = self.text
        return [
            text[a:b] if a and not (text[a - 1].isspace() or UNSPACED.search(text[a - 1 : a + 1])) else " " + text[a:b]
            for a, b in self.spans[first:end]
        ]

    def _gap(self, token: int) -> tuple[int, int]:
        """The white space before a token."""
        return self.spans[token - 1][1] if token > 0 else 0, self.spans[token][0] if token < len(self.spans) else len(
            self.text
        )

    def between(self, first: int, end: int) -> str:
        """These tokens with the white space on both sides."""
        return self.text[self._gap(max(first, 0))[0] : self._gap(min(end, len(self.spans)))[1]]

    def time(self, token: int) -> float | None:
        if not self.owners:
            return None
        number = self.owners[min(token, len(self.owners) - 1)]
        _, start, end, *_ = self.segments[number]
        first, last = self.firsts[number : number + 2]
        return (
            None if start is None or end is None else round(start + (end - start) * (token - first) / (last - first), 2)
        )

    def anchor(self, first: int, end: int, after: str | None = None) -> Anchor:
        following = self.between(end, end + ANCHOR_TOKENS) if after is None else after
        return Anchor(
            self.between(first - ANCHOR_TOKENS, first),
            self.between(first, end).strip(),
            following,
            self.time(first),
            first,
        )

    def segment_anchor(self, number: int) -> Anchor:
        return self.anchor(self.firsts[number], self.firsts[number + 1])


def _is_added(segment: Segment, old: Sequence[Segment]) -> bool:
    """Whether a new segment lies at a time, and has words, that the old ones in its place didn't."""
    if segment.start is None or segment.end is None:
        return False
    if any((o.start or 0) < segment.end and segment.start < (o.end or 0) for o in old):
        return False
    words = Counter(units(segment.text))
    return 2 * (words & Counter(units(" ".join(o.text for o in old)))).total() <= words.total()


def _span(segment: Segment) -> tuple[Seconds, Seconds]:
    if segment.start is None or segment.end is None or segment.end <= segment.start:
        raise InputError(f"the text at {format_time(segment.start or 0)} doesn't end after it starts")
    return segment.start, segment.end


def _lies_over(segment: Segment, others: Sequence[Segment]) -> bool:
    start, end = _span(segment)
    return any((other.start or 0) < (start + end) / 2 < (other.end or 0) for other in others)


def _unfolded(lines: str, before: str, after: str) -> str:
    """Text with each line break as the space, if any, that belongs there. `before` and `after` are its neighbours."""
    first, *rest = lines.split("\n")
    for number, line in enumerate(rest):
        first += separator(before + first, "".join(rest[number:]) + after) + line
    return first


def _word_edit(old: _Tokens, new: _Tokens, was: range, now: range, script: str) -> WordEdit:
    joins: Literal["previous", "next", "neither"] = "previous"
    if now and now.stop not in new.firsts[new.owners[now[-1]] + 1 :][:1]:  # its last segment goes on after it
        joins = "next"
    elif now and not was and new.firsts[new.owners[now[0]]] == now.start and new.time(now.start) is None:
        joins = "neither"
    neighbours = new.between(now.start - 1, now.start).strip(), new.between(now.stop, now.stop + 1).strip()
    anchor = old.anchor(was.start, was.stop, after=new.between(now.stop, now.stop + ANCHOR_TOKENS))
    return WordEdit(anchor, _unfolded(new.between(now.start, now.stop), *neighbours), joins, script)


def _speaker_edits(new: _Tokens, pairs: Sequence[tuple[int, Segment]], names: set[str | None]) -> Iterator[SpeakerEdit]:
    """A name replaced throughout by a new one is a renaming. Any other change holds only where it was made."""
    by_name: dict[str | None, list[int]] = defaultdict(list)
    for number, partner in pairs:
        by_name[partner.speaker].append(number)
    mostly_voiced = 2 * len(by_name.get(None, ())) < len(pairs)
    if mostly_voiced and not any(segment.speaker for segment in new.segments):  # saved by a program that drops voices
        return
    for name, numbers in by_name.items():
        given = {new.segments[number].speaker for number in numbers}
        if len(given) == 1 and not given & {*names, None}:
            longest = max(numbers, key=lambda number: len(new.segments[number].text))
            yield SpeakerEdit(new.segment_anchor(longest), name, given.pop(), everywhere=True)
        else:
            for number in (number for number in numbers if new.segments[number].speaker != name):
                yield SpeakerEdit(new.segment_anchor(number), name, new.segments[number].speaker, everywhere=False)


def transcript_edits(before: Sequence[Segment], after: Sequence[Segment], is_captions: bool, script: str) -> list[Edit]:
    """The records that turn one into the other, in the order in which they must be applied."""
    added: list[Segment] = []
    groups = []
    for group in _groups(before, [segment for segment in after if segment.text.strip()]):
        paired = len(group.old) == len(group.new) == 1 and group.old[0].text == group.new[0].text
        extra = [] if paired else [segment for segment in group.new if _is_added(segment, group.old)]
        added += extra
        groups.append(Group(group.old, [segment for segment in group.new if segment not in extra]))
    old, new = _Tokens(before), _Tokens([segment for group in groups for segment in group.new])
    words: list[Edit] = []
    partners: dict[int, Segment] = {}  # for each new segment, the old one that it began as
    i = j = 0
    for group in groups:
        a, b, first_new = old.firsts[i], new.firsts[j], j
        i, j = i + len(group.old), j + len(group.new)
        steps = Levenshtein.opcodes(old.forms(a, old.firsts[i]), new.forms(b, new.firsts[j]), score_hint=8)
        for equal, run in groupby(steps, key=lambda step: step.tag == "equal"):
            parts = list(run)
            was = range(a + parts[0].src_start, a + parts[-1].src_end)
            now = range(b + parts[0].dest_start, b + parts[-1].dest_end)
            if not equal:
                words.append(_word_edit(old, new, was, now, script))
            for source, target in zip(was, now):
                partners.setdefault(new.owners[target], before[old.owners[source]])
        for number in range(first_new, j) if group.old else ():
            partners.setdefault(number, group.old[0])
    pairs = sorted(partners.items())
    retimed = [(n, partner) for n, partner in pairs if new.segments[n][1:3] != partner[1:3]]
    times = [
        TimeEdit(replace(new.segment_anchor(number), time=partner.start), *_span(new.segments[number]), is_captions)
        for number, partner in retimed
        if new.segments[number].start is not None
    ]
    cues = [AddedCue(s.text, *_span(s), s.speaker, is_captions, script, _lies_over(s, new.segments)) for s in added]
    # Word edits go last to first, so that each finds the text before it unchanged.
    return [*reversed(words), *times, *_speaker_edits(new, pairs, {s.speaker for s in before}), *cues]


def _with_word_corrections(before: Sequence[Segment], after: Sequence[Segment]) -> list[Segment]:
    """In JSON, a correction may be made in a sentence's words and not in its text."""
    texts, spellings = {s.text for s in before}, {(s.text, s.spelled) for s in before}
    return [
        s._replace(text=s.spelled) if s.text in texts and s.spelled and (s.text, s.spelled) not in spellings else s
        for s in after
    ]


def same_lecture(first: str, second: str) -> bool:
    """Whether two texts share at least half of the words of each."""
    a, b = Counter(units(first)), Counter(units(second))
    return 2 * (a & b).total() >= max(a.total(), b.total())


def _outline(export: Export, known: Sequence[ListedChapter]) -> dict[tuple[int, bool], str]:
    """Titles by `ChapterEdit`'s position. In JSON, a chapter may be moved by its start or by its first sentence."""
    outline, segments = {}, export.segments or ()
    for title, start, sentence in export.chapters or ():
        moved = start is None or (start in {c.start for c in known} and (start, sentence) not in {c[1:] for c in known})
        if moved and sentence is not None and 0 <= sentence < len(segments):
            start = segments[sentence].start
        if start is not None or sentence is not None:
            outline[(sentence or 0, False) if start is None else (int(start), True)] = title
    return outline


def chapter_edits(before: Export, after: Export, has_outline: bool) -> list[ChapterEdit]:
    """The first edit of a lecture's chapters also records the starts that it left alone, so that they stay too."""
    old, new = (_outline(export, before.chapters or ()) for export in (before, after))
    if not new or old == new:
        return []
    kept = [] if has_outline else [ChapterEdit(*place) for place in old if place in new]
    removed = [ChapterEdit(*place, removed=True) for place in old if place not in new]
    titled = [ChapterEdit(*place, title or None) for place, title in new.items() if old.get(place) != title]
    return [*kept, *removed, *titled]


def find_edits(before: Export, after: Export, script: str, has_outline: bool) -> list[Edit]:
    edits: list[Edit] = list(chapter_edits(before, after, has_outline))
    if before.segments is None or after.segments is None:
        return edits
    segments = _with_word_corrections(before.segments, after.segments)
    old, new = (" ".join(segment.text for segment in side) for side in (before.segments, segments))
    if not is_word(new) or not (same_lecture(old, new) or len(units(old)) <= FEW_WORDS):
        raise InputError("less than half of it matches the transcript")
    return [*transcript_edits(before.segments, segments, after.is_captions, script), *edits]
