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
from pipeline.edits.readback import Export, ListedChapter, Segment
from pipeline.edits.records import AddedCue, Anchor, ChapterEdit, Edit, SpeakerEdit, TimeEdit, WordEdit
from pipeline.edits.tokens import EDIT_TOKEN

ANCHOR_TOKENS = 10  # of context that an anchor keeps on each side
MAX_REWRITE_WORDS = 20  # a text of up to this length may be rewritten entirely; a longer one must keep half its words
# Old and new segments are paired by each of these keys in turn. Those left unpaired differ in both text and times.
_PAIRING_KEYS: tuple[Callable[[Segment], Hashable], ...] = (
    lambda segment: (segment.text, segment.start, segment.end),
    lambda segment: segment.text,
    lambda segment: object() if segment.start is None else (segment.start, segment.end),  # untimed ones never match
)


class _SegmentGroup(NamedTuple):
    """Consecutive old segments, and the new ones that replace them. Either list may be empty."""

    old: list[Segment]
    new: list[Segment]


def _align_segments(old: Sequence[Segment], new: Sequence[Segment], level: int = 0) -> Iterator[_SegmentGroup]:
    """Pair segments by `_PAIRING_KEYS[level]`, and those between the pairs by the later keys. Groups come in order."""
    if level == len(_PAIRING_KEYS) or not old or not new:
        if old or new:
            yield _SegmentGroup(list(old), list(new))
        return
    key = _PAIRING_KEYS[level]
    ids: dict[Hashable, int] = {}
    old_ids, new_ids = ([ids.setdefault(key(segment), len(ids)) for segment in side] for side in (old, new))
    old_end = new_end = 0  # of the previous matching block
    for old_start, new_start, size in Indel.opcodes(old_ids, new_ids).as_matching_blocks():
        yield from _align_segments(old[old_end:old_start], new[new_end:new_start], level + 1)
        old_end, new_end = old_start + size, new_start + size
        for before, after in zip(old[old_start:old_end], new[new_start:new_end]):
            yield _SegmentGroup([before], [after])


class _TokenizedSegments:
    """Segments joined into one text, a line for each, and tokenized. `first` and `end` are token indexes."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = segments
        self.text = "\n".join(segment.text for segment in segments)
        self.spans = [token.span() for token in EDIT_TOKEN.finditer(self.text)]
        counts = [len(EDIT_TOKEN.findall(segment.text)) for segment in segments]
        self.first_tokens = list(accumulate(counts, initial=0))  # of each segment, followed by the number of tokens
        self.segment_of = [number for number, count in enumerate(counts) for _ in range(count)]  # for each token

    def spaced_tokens(self, first: int, end: int) -> list[str]:
        """The tokens for the diff, with a leading space unless attached to the previous one, so that spacing counts."""
        text = self.text
        return [
            text[a:b] if a and not (text[a - 1].isspace() or UNSPACED.search(text[a - 1 : a + 1])) else " " + text[a:b]
            for a, b in self.spans[first:end]
        ]

    def _space_before(self, token: int) -> tuple[int, int]:
        """The character offsets of the white space before a token."""
        start = self.spans[token - 1][1] if token > 0 else 0
        end = self.spans[token][0] if token < len(self.spans) else len(self.text)
        return start, end

    def excerpt(self, first: int, end: int) -> str:
        """The text of these tokens, with the white space on both sides."""
        return self.text[self._space_before(max(first, 0))[0] : self._space_before(min(end, len(self.spans)))[1]]

    def time(self, token: int) -> Seconds | None:
        """A token's start, interpolated within its segment. None for untimed text."""
        if not self.segment_of:
            return None
        number = self.segment_of[min(token, len(self.segment_of) - 1)]
        segment = self.segments[number]
        if segment.start is None or segment.end is None:
            return None
        first, end = self.first_tokens[number : number + 2]
        return round(segment.start + (segment.end - segment.start) * (token - first) / (end - first), 2)

    def anchor(self, first: int, end: int, after: str | None = None) -> Anchor:
        """An anchor for these tokens. `after`, if given, is its right context."""
        return Anchor(
            before=self.excerpt(first - ANCHOR_TOKENS, first),
            text=self.excerpt(first, end).strip(),
            after=self.excerpt(end, end + ANCHOR_TOKENS) if after is None else after,
            time=self.time(first),
            offset=first,
        )

    def segment_anchor(self, number: int) -> Anchor:
        return self.anchor(self.first_tokens[number], self.first_tokens[number + 1])


def _is_added(segment: Segment, old: Sequence[Segment]) -> bool:
    """Whether a new segment is an addition: it overlaps no old one in time, and at most half its words are theirs."""
    if segment.start is None or segment.end is None:
        return False
    if any((other.start or 0) < segment.end and segment.start < (other.end or 0) for other in old):
        return False
    words = Counter(units(segment.text))
    shared = words & Counter(units(" ".join(other.text for other in old)))
    return 2 * shared.total() <= words.total()


def _checked_times(segment: Segment) -> tuple[Seconds, Seconds]:
    """The segment's start and end. Raises InputError unless it has a positive duration."""
    if segment.start is None or segment.end is None or segment.end <= segment.start:
        raise InputError(f"the text at {format_time(segment.start or 0)} doesn't end after it starts")
    return segment.start, segment.end


def _overlaps_speech(segment: Segment, others: Sequence[Segment]) -> bool:
    """Whether the segment's midpoint lies inside one of the others."""
    start, end = _checked_times(segment)
    return any((other.start or 0) < (start + end) / 2 < (other.end or 0) for other in others)


def _join_lines(lines: str, before: str, after: str) -> str:
    """Replace each line break by a space, or by nothing beside Chinese. `before` and `after` are the adjacent text."""
    joined, *rest = lines.split("\n")
    for number, line in enumerate(rest):
        joined += separator(before + joined, "".join(rest[number:]) + after) + line
    return joined


def _word_edit(
    old: _TokenizedSegments, new: _TokenizedSegments, deleted: range, inserted: range, script: str
) -> WordEdit:
    """The record that replaces the `deleted` tokens of `old` by the `inserted` tokens of `new`."""
    first, end = inserted.start, inserted.stop
    joins: Literal["previous", "next", "neither"] = "previous"
    if inserted:
        starts_segment = first == new.first_tokens[new.segment_of[first]]
        ends_segment = end == new.first_tokens[new.segment_of[end - 1] + 1]
        if not ends_segment:
            joins = "next"
        elif starts_segment and not deleted and new.time(first) is None:  # a new sentence in untimed text
            joins = "neither"
    # Word edits are applied last to first, so the right context is that of the new text.
    anchor = old.anchor(deleted.start, deleted.stop, after=new.excerpt(end, end + ANCHOR_TOKENS))
    neighbours = new.excerpt(first - 1, first).strip(), new.excerpt(end, end + 1).strip()
    return WordEdit(anchor, _join_lines(new.excerpt(first, end), *neighbours), joins, script)


def _speaker_edits(
    new: _TokenizedSegments, pairs: Sequence[tuple[int, Segment]], old_names: set[str | None]
) -> Iterator[SpeakerEdit]:
    """The records for changed speakers. `pairs` has each new segment's index with the old segment that it came from.

    A name that is replaced throughout by an unused one renames the speaker. Any other change is for its segment only.
    """
    by_old_name: dict[str | None, list[int]] = defaultdict(list)
    for number, original in pairs:
        by_old_name[original.speaker].append(number)
    most_had_speakers = 2 * len(by_old_name.get(None, ())) < len(pairs)
    if most_had_speakers and not any(segment.speaker for segment in new.segments):
        return  # the file was saved by a program that drops voice tags
    for old_name, numbers in by_old_name.items():
        new_names = {new.segments[number].speaker for number in numbers}
        if len(new_names) == 1 and not new_names & {*old_names, None}:
            longest = max(numbers, key=lambda number: len(new.segments[number].text))
            yield SpeakerEdit(new.segment_anchor(longest), old_name, new_names.pop(), everywhere=True)
        else:
            for number in numbers:
                if (new_name := new.segments[number].speaker) != old_name:
                    yield SpeakerEdit(new.segment_anchor(number), old_name, new_name, everywhere=False)


def transcript_edits(before: Sequence[Segment], after: Sequence[Segment], is_captions: bool, script: str) -> list[Edit]:
    """The records that turn `before` into `after`, in the order in which they must be applied."""
    # Align the segments, and set aside those that the user added.
    added: list[Segment] = []
    groups = []
    for group in _align_segments(before, [segment for segment in after if segment.text.strip()]):
        same_text = len(group.old) == len(group.new) == 1 and group.old[0].text == group.new[0].text
        additions = [] if same_text else [segment for segment in group.new if _is_added(segment, group.old)]
        added += additions
        groups.append(_SegmentGroup(group.old, [segment for segment in group.new if segment not in additions]))
    old = _TokenizedSegments(before)
    new = _TokenizedSegments([segment for group in groups for segment in group.new])

    # Diff the tokens of each group.
    word_edits: list[Edit] = []
    originals: dict[int, Segment] = {}  # by a new segment's index, the old segment that it came from
    old_numbers = new_numbers = range(0)  # the indexes of the group's segments
    for group in groups:
        old_numbers = range(old_numbers.stop, old_numbers.stop + len(group.old))
        new_numbers = range(new_numbers.stop, new_numbers.stop + len(group.new))
        old_first, new_first = old.first_tokens[old_numbers.start], new.first_tokens[new_numbers.start]
        opcodes = Levenshtein.opcodes(
            old.spaced_tokens(old_first, old.first_tokens[old_numbers.stop]),
            new.spaced_tokens(new_first, new.first_tokens[new_numbers.stop]),
            score_hint=8,
        )
        for equal, run in groupby(opcodes, key=lambda opcode: opcode.tag == "equal"):
            steps = list(run)
            old_tokens = range(old_first + steps[0].src_start, old_first + steps[-1].src_end)
            new_tokens = range(new_first + steps[0].dest_start, new_first + steps[-1].dest_end)
            if not equal:
                word_edits.append(_word_edit(old, new, old_tokens, new_tokens, script))
            for source, target in zip(old_tokens, new_tokens):
                originals.setdefault(new.segment_of[target], before[old.segment_of[source]])
        for number in new_numbers if group.old else ():
            originals.setdefault(number, group.old[0])

    # Compare each new segment's times and speaker with its original's.
    pairs = sorted(originals.items())
    time_edits = []
    for number, original in pairs:
        segment = new.segments[number]
        if segment.start is not None and (segment.start, segment.end) != (original.start, original.end):
            anchor = replace(new.segment_anchor(number), time=original.start)
            time_edits.append(TimeEdit(anchor, *_checked_times(segment), is_captions))
    added_cues = [
        AddedCue(s.text, *_checked_times(s), s.speaker, is_captions, script, _overlaps_speech(s, new.segments))
        for s in added
    ]
    speaker_edits = _speaker_edits(new, pairs, {segment.speaker for segment in before})
    # Word edits go last to first, so that each finds the text before it unchanged.
    return [*reversed(word_edits), *time_edits, *speaker_edits, *added_cues]


def _with_word_corrections(before: Sequence[Segment], after: Sequence[Segment]) -> list[Segment]:
    """`after`, with the text taken from `words` in each JSON sentence whose `words` were edited but not its `text`."""
    old_texts = {s.text for s in before}
    unedited = {(s.text, s.joined_words) for s in before}
    return [
        s._replace(text=s.joined_words)
        if s.text in old_texts and s.joined_words and (s.text, s.joined_words) not in unedited
        else s
        for s in after
    ]


def same_lecture(first: str, second: str) -> bool:
    """Whether two texts share at least half of the words of each."""
    a, b = Counter(units(first)), Counter(units(second))
    return 2 * (a & b).total() >= max(a.total(), b.total())


def _chapter_titles(export: Export, old_chapters: Sequence[ListedChapter]) -> dict[tuple[int, bool], str]:
    """The export's chapter titles, by `ChapterEdit`'s (position, timed).

    A chapter in JSON has a start and a first sentence. The sentence counts if only it was edited, or there is no start.
    """
    old_starts = {chapter.start for chapter in old_chapters}
    old_places = {(chapter.start, chapter.sentence) for chapter in old_chapters}
    segments = export.segments or ()
    titles = {}
    for title, start, sentence in export.chapters or ():
        by_sentence = start is None or (start in old_starts and (start, sentence) not in old_places)
        if by_sentence and sentence is not None and 0 <= sentence < len(segments):
            start = segments[sentence].start
        if start is not None or sentence is not None:
            titles[(sentence or 0, False) if start is None else (int(start), True)] = title
    return titles


def chapter_edits(before: Export, after: Export, has_outline: bool) -> list[ChapterEdit]:
    """The records that turn the chapters of `before` into those of `after`.

    `has_outline` says that the lecture has chapter edits already. If not, the unchanged starts are recorded too, so
    that the whole outline stays.
    """
    old, new = (_chapter_titles(export, before.chapters or ()) for export in (before, after))
    if not new or old == new:
        return []
    kept = [] if has_outline else [ChapterEdit(*place) for place in old if place in new]
    removed = [ChapterEdit(*place, removed=True) for place in old if place not in new]
    titled = [ChapterEdit(*place, title or None) for place, title in new.items() if old.get(place) != title]
    return [*kept, *removed, *titled]


def find_edits(before: Export, after: Export, script: str, has_outline: bool) -> list[Edit]:
    """All the records that turn `before` into `after`. Raises InputError if `after` is no correction of it.

    `script` is the transcript's Chinese script, and `has_outline` says that the lecture has chapter edits already.
    """
    outline_edits: list[Edit] = list(chapter_edits(before, after, has_outline))
    if before.segments is None or after.segments is None:
        return outline_edits
    segments = _with_word_corrections(before.segments, after.segments)
    old_text, new_text = (" ".join(segment.text for segment in side) for side in (before.segments, segments))
    if not is_word(new_text) or not (same_lecture(old_text, new_text) or len(units(old_text)) <= MAX_REWRITE_WORDS):
        raise InputError("less than half of it matches the transcript")
    return [*transcript_edits(before.segments, segments, after.is_captions, script), *outline_edits]
