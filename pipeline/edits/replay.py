"""Applying a lecture's edit records to its transcript, one after another."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz import fuzz

from asr.language import to_script
from asr.text import OPENING_MARKS, is_word, join, separator
from asr.transcript import Seconds, Sentence, Transcript
from pipeline.edits.locate import EDGE_TOKEN, Locator, Pattern
from pipeline.edits.outline import Outline
from pipeline.edits.records import AddedCue, Anchor, ChapterEdit, Edit, SpeakerEdit, TimeEdit, WordEdit
from pipeline.edits.splice import from_words, replace_text, retimed, split_words, spread, words_within
from pipeline.edits.tokens import EDIT_TOKEN, keys
from pipeline.exports.captions import timed_words
from summarize.notes import FixedChapter

NEARBY_SECONDS, NEARBY_TOKENS = 10, 300  # how far from its time, or in untimed text its offset, an anchor is sought
WORD_JITTER = 0.5  # seconds by which two transcripts may differ on a word's time
_CLOSING = re.compile(r"[.,;:?!。，；：？！、]+(?![A-Za-z0-9])")
SAME_CUE = 60  # percent of likeness from which a transcript's words are taken for an added cue's


class Corrected(NamedTuple):
    transcript: Transcript
    chapters: list[FixedChapter]  # empty unless the user has edited them
    unplaced: list[Edit]


class Piece(NamedTuple):
    """Characters of one sentence."""

    sentence: int
    start: int
    end: int


def _natural_space(before: str, after: str) -> str:
    return (
        ""
        if before[-1:] in OPENING_MARKS or not (is_word(after[:1]) or after[:1] in OPENING_MARKS)
        else separator(before, after)
    )


class Draft:
    """A transcript under correction. Each method applies one kind of edit, and says whether it found its place."""

    def __init__(self, transcript: Transcript, script: str) -> None:
        self.sentences: list[Sentence] = []
        self.fixed_cues: list[tuple[Seconds, Seconds]] = []
        self.outline = Outline()
        self._script = script
        self._tokens, self._sizes = [EDGE_TOKEN, EDGE_TOKEN], list[int]()
        self._firsts = [1]  # each sentence's first token, and the last edge
        self._put(0, 0, transcript.sentences)

    def _put(self, first: int, end: int, sentences: Sequence[Sentence]) -> None:
        tokens = [keys(sentence.text) for sentence in sentences]
        self._tokens[self._firsts[first] : self._firsts[end]] = [token for own in tokens for token in own]
        self.sentences[first:end] = sentences
        self.outline.follow(first, end, len(sentences))
        if (sizes := list(map(len, tokens))) != self._sizes[first:end]:
            self._sizes[first:end] = sizes
            self._firsts = list(accumulate(self._sizes, initial=1))

    def _sentence_of(self, token: int) -> int:
        return min(max(bisect_right(self._firsts, token) - 1, 0), len(self.sentences) - 1)

    def _time(self, token: int) -> Seconds | None:
        sentence = self.sentences[number := self._sentence_of(token)]
        if sentence.start is None or sentence.end is None:
            return None
        return sentence.start + (sentence.end - sentence.start) * (token - self._firsts[number]) / max(
            1, self._sizes[number]
        )

    def _locator(self, anchor: Anchor) -> Locator:
        expected = anchor.offset + 1
        nearby = range(expected - NEARBY_TOKENS, expected + NEARBY_TOKENS)
        pattern, time = Pattern.of(anchor, anchor.text), anchor.time
        start = expected - len(pattern.before)
        unmoved = self._tokens[start : start + len(pattern.whole)] == pattern.whole
        if unmoved:
            nearby = range(expected, expected)
        elif time is not None:
            around = [
                number
                for number, s in enumerate(self.sentences)
                if s.start is not None and s.start - NEARBY_SECONDS <= time <= (s.end or s.start) + NEARBY_SECONDS
            ]
            nearby = range(self._firsts[around[0]], self._firsts[around[-1] + 1]) if around else nearby

        def distance(span: range) -> float:
            said = None if unmoved else self._time(span.start)
            return abs(span.start - expected) if said is None or time is None else abs(said - time)

        return Locator(anchor, self._tokens, nearby, distance)

    def _pieces(self, span: range) -> Iterator[Piece]:
        for number in range(self._sentence_of(span.start), self._sentence_of(span[-1]) + 1):
            first = self._firsts[number]
            if tokens := list(EDIT_TOKEN.finditer(self.sentences[number].text))[
                max(0, span.start - first) : span.stop - first
            ]:
                yield Piece(number, tokens[0].start(), tokens[-1].end())

    def _typed(self, text: str, script: str) -> str:
        return text if script == self._script else to_script(text, self._script)

    def _replace(self, span: range, text: str, joins_next: bool, anchor: Anchor | None = None) -> None:
        """`text` keeps its own spacing on a side where the neighbouring token is the one in its anchor."""
        if span:
            pieces = list(self._pieces(span))
        else:
            after_last = span.start >= self._firsts[-1]
            ahead = (joins_next or span.start == 1) and not after_last
            [piece] = self._pieces(range(span.start, span.start + 1) if ahead else range(span.start - 1, span.start))
            pieces = [piece._replace(end=piece.start) if ahead else piece._replace(start=piece.end)]
        neighbours = self._tokens[span.start - 1], self._tokens[span.stop]
        as_typed = (
            (keys(anchor.before)[-1:] == [neighbours[0]], keys(anchor.after)[:1] == [neighbours[1]])
            if anchor
            else (False, False)
        )
        texts = dict.fromkeys(pieces, "") | {pieces[-1 if joins_next else 0]: text}
        if joins_next and not pieces[-1].start and (closing := _CLOSING.match(text)) and span.start > 1:
            # This transcript starts a sentence here, which the mark typed to end the one before must not open.
            texts[pieces[-1]] = text[closing.end() :]
            texts |= {pieces[0]: closing[0]} if len(pieces) > 1 else {}
        for piece, text in reversed(texts.items()):
            sentence = self.sentences[piece.sentence]
            head, tail = sentence.text[: piece.start].rstrip(), sentence.text[piece.end :].lstrip()
            if new := text.strip():
                left = " " * text[0].isspace() if as_typed[0] else _natural_space(head, new)
                new = left + new + (" " * text[-1].isspace() if as_typed[1] else _natural_space(new, tail))
            else:
                new = text[:1] if all(as_typed) and len(pieces) == 1 else _natural_space(head, tail)
            changed = replace_text(sentence, len(head), len(sentence.text) - len(tail), new, joins_next)
            self._put(piece.sentence, piece.sentence + 1, [changed] if changed.text else [])

    def words(self, edit: WordEdit) -> bool:
        text = self._typed(edit.text, edit.script)
        if (span := self._locator(edit.anchor).to_replace(text)) is None:
            return False
        if edit.joins == "neither" and not span and span.start in self._firsts:
            number = self._firsts.index(span.start)
            self._put(number, number, [Sentence(text.strip())])
        elif span or text.strip():
            self._replace(span, text, edit.joins == "next", edit.anchor)
        return True

    def _words_of(self, span: range) -> Iterator[tuple[int, Sentence, range]]:
        """For each sentence of the span: its number, itself with words that spell it, and which of them are meant."""
        for piece in self._pieces(span):
            sentence = self.sentences[piece.sentence]
            words = timed_words(sentence) or sentence.words or spread(split_words(sentence.text), None, None)
            sentence = replace(sentence, words=tuple(words))
            yield piece.sentence, sentence, words_within(sentence, piece.start, piece.end)

    def times(self, edit: TimeEdit) -> bool:
        if not (span := self._locator(edit.anchor).passage()):
            return False
        parts = list(self._words_of(span))
        moved = iter(retimed([s.words[i] for _, s, meant in parts for i in meant], edit.start, edit.end))
        for number, sentence, meant in parts:
            words = tuple(next(moved) if i in meant else word for i, word in enumerate(sentence.words))
            times = [time for word in words for time in word[1:3] if time is not None]
            self.sentences[number] = replace(sentence, start=min(times), end=max(times), words=words)
        self.fixed_cues += [(edit.start, edit.end)] * edit.is_cue
        return True

    def speaker(self, edit: SpeakerEdit) -> bool:
        span = self._locator(edit.anchor).passage()
        if edit.everywhere:
            old = self.sentences[self._sentence_of(span[len(span) // 2])].speaker if span else edit.old
            if (old is None and (edit.old or not span)) or all(s.speaker != old for s in self.sentences):
                return False
            self.sentences = [replace(s, speaker=edit.name) if s.speaker == old else s for s in self.sentences]
            return True
        for number, sentence, meant in reversed(list(self._words_of(span))) if span else ():
            if sentence.speaker == edit.name:
                continue
            if len(meant) == len(sentence.words):
                self.sentences[number] = replace(self.sentences[number], speaker=edit.name)
                continue
            edges = pairwise((0, meant.start, meant.stop, len(sentence.words)))
            names = sentence.speaker, edit.name, sentence.speaker
            parts = [
                from_words(sentence.words[a:b], replace(sentence, speaker=name))
                for (a, b), name in zip(edges, names)
                if a < b
            ]
            self._put(number, number + 1, parts)
        return bool(span)

    def _said_during(self, start: Seconds, end: Seconds) -> range:
        """The tokens of the words whose middles lie in this span."""
        found: list[int] = []
        for first, sentence in zip(self._firsts, self.sentences):
            if sentence.start is not None and sentence.start < end and start < (sentence.end or 0):
                for word in timed_words(sentence):
                    size = len(keys(word.text))
                    found += (
                        range(first, first + size)
                        if 2 * start <= (word.start or 0) + (word.end or 0) <= 2 * end
                        else ()
                    )
                    first += size
        return range(found[0], found[-1] + 1) if found else range(0)

    def cue(self, edit: AddedCue) -> bool:
        text = self._typed(edit.text, edit.script)
        heard = self._said_during(edit.start, edit.end)
        around = self._said_during(edit.start - WORD_JITTER, edit.end + WORD_JITTER)
        said, near, typed = (
            list(filter(is_word, own))
            for own in (self._tokens[heard.start : heard.stop], self._tokens[around.start : around.stop], keys(text))
        )
        if any(s.start == edit.start and keys(s.text) == keys(text) for s in self.sentences):
            return True
        if heard and not edit.overlaps and fuzz.ratio(said, typed) >= SAME_CUE:  # type: ignore[call-overload]
            if f" {' '.join(typed)} " not in f" {' '.join(near)} ":  # this transcript has the cue's speech, misheard
                self._replace(heard, text, joins_next=False)
            return True
        self.fixed_cues += [(edit.start, edit.end)] * edit.is_cue
        number = next((i for i, s in enumerate(self.sentences) if (s.start or 0) > edit.start), len(self.sentences))
        earlier = self.sentences[number - 1] if number else Sentence("")
        like = earlier.words[0]._replace(prosody=None) if earlier.words else None
        words = spread(split_words(text), edit.start, edit.end, like)
        theirs = timed_words(earlier)
        before = sum((word.start or 0) <= edit.start for word in theirs)
        if (
            0 < before < len(theirs)
            and edit.speaker in (None, earlier.speaker)
            and not self._said_during(edit.start, edit.end)
        ):
            words = [*theirs[:before], *words, *theirs[before:]]  # it fills a pause inside that sentence
            self._put(number - 1, number, [replace(earlier, text=join(w.text for w in words), words=tuple(words))])
        else:
            self._put(number, number, [Sentence(text, edit.start, edit.end, edit.speaker, tuple(words))])
        return True

    def apply(self, edit: Edit) -> bool:
        match edit:
            case ChapterEdit():
                self.outline.apply(edit, self.sentences)
                return True
            case AddedCue():
                return self.cue(edit)
            case _ if len(self._tokens) == 2:  # nothing is left to anchor it to
                return False
            case WordEdit():
                return self.words(edit)
            case TimeEdit():
                return self.times(edit)
            case SpeakerEdit():
                return self.speaker(edit)


def replay(transcript: Transcript, edits: Sequence[Edit], script: str) -> Corrected:
    """`script` is the Chinese script that the transcript is in."""
    if not edits:
        return Corrected(transcript, [], [])
    draft = Draft(transcript, script)
    unplaced = [edit for edit in edits if not draft.apply(edit)]
    speakers = {sentence.speaker for sentence in draft.sentences}
    lecturer = transcript.lecturer if transcript.lecturer in speakers else None
    corrected = replace(
        transcript, sentences=tuple(draft.sentences), lecturer=lecturer, fixed_cues=tuple(draft.fixed_cues)
    )
    return Corrected(corrected, draft.outline.chapters(draft.sentences), [*unplaced, *draft.outline.unplaced])
