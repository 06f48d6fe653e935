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
from pipeline.edits.splice import (
    interpolate_words,
    replace_text,
    retimed,
    sentence_from_words,
    split_words,
    words_within,
)
from pipeline.edits.tokens import EDIT_TOKEN, normalized_tokens
from pipeline.exports.captions import timed_words
from summarize.notes import FixedChapter

NEARBY_SECONDS = 10  # how far from its time an anchor is searched for
NEARBY_TOKENS = 300  # how far from its offset, if it has no time or the transcript has no speech near that
WORD_JITTER_SECONDS = 0.5  # by which two transcripts may differ on a word's time
SAME_CUE_THRESHOLD = 60  # similarity, in percent, from which the transcript's words count as an added cue's speech
_CLOSING_PUNCTUATION = re.compile(r"[.,;:?!。，；：？！、]+(?![A-Za-z0-9])")


class Corrected(NamedTuple):
    """The result of a replay."""

    transcript: Transcript
    chapters: list[FixedChapter]  # empty unless the user has edited them
    unplaced: list[Edit]  # the edits that couldn't be located in this transcript


class _CharacterRange(NamedTuple):
    """`text[start:end]` of the sentence with this index."""

    sentence: int
    start: int
    end: int


class _WordRange(NamedTuple):
    """Consecutive words of one sentence."""

    number: int  # the sentence's index
    sentence: Sentence  # with `words` filled in from its text where needed
    indexes: range  # into `sentence.words`


def _default_space(before: str, after: str) -> str:
    """The space between two texts: none after an opening mark, before other punctuation, or beside Chinese."""
    if before[-1:] in OPENING_MARKS or not (is_word(after[:1]) or after[:1] in OPENING_MARKS):
        return ""
    return separator(before, after)


class EditableTranscript:
    """A transcript while edits are applied to it. A `span` is a range of indexes into its normalized tokens.

    `apply` and the `_apply_...` methods return whether the edit could be located.
    """

    def __init__(self, transcript: Transcript, script: str) -> None:
        self.sentences: list[Sentence] = []
        self.fixed_cues: list[tuple[Seconds, Seconds]] = []  # the start and end of each cue that the user timed
        self.outline = Outline()
        self._script = script
        self._tokens = [EDGE_TOKEN, EDGE_TOKEN]  # the tokens of all sentences go between these two
        self._token_counts: list[int] = []  # of each sentence
        self._first_tokens = [1]  # the index of each sentence's first token, followed by that of the last EDGE_TOKEN
        self._replace_sentences(0, 0, transcript.sentences)

    def _replace_sentences(self, first: int, end: int, sentences: Sequence[Sentence]) -> None:
        """Replace `self.sentences[first:end]`, and update the tokens and the outline."""
        by_sentence = [normalized_tokens(sentence.text) for sentence in sentences]
        new_tokens = [token for tokens in by_sentence for token in tokens]
        self._tokens[self._first_tokens[first] : self._first_tokens[end]] = new_tokens
        self.sentences[first:end] = sentences
        self.outline.renumber(first, end, len(sentences))
        if (counts := list(map(len, by_sentence))) != self._token_counts[first:end]:
            self._token_counts[first:end] = counts
            self._first_tokens = list(accumulate(self._token_counts, initial=1))

    def _sentence_of(self, token: int) -> int:
        """The index of the sentence that has this token; for an EDGE_TOKEN, of the sentence beside it."""
        return min(max(bisect_right(self._first_tokens, token) - 1, 0), len(self.sentences) - 1)

    def _token_time(self, token: int) -> Seconds | None:
        """A token's start, interpolated within its sentence. None for untimed text."""
        number = self._sentence_of(token)
        sentence = self.sentences[number]
        if sentence.start is None or sentence.end is None:
            return None
        position = token - self._first_tokens[number]
        return sentence.start + (sentence.end - sentence.start) * position / max(1, self._token_counts[number])

    def _locator(self, anchor: Anchor) -> Locator:
        """A locator that searches at the anchor's offset if it matches there, else near its time or its offset."""
        expected = anchor.offset + 1  # after the first EDGE_TOKEN
        nearby = range(expected - NEARBY_TOKENS, expected + NEARBY_TOKENS)
        time = anchor.time
        pattern = Pattern.in_context(anchor, anchor.text)
        start = expected - len(pattern.before)
        matches_at_offset = self._tokens[start : start + len(pattern.whole)] == pattern.whole
        if matches_at_offset:
            nearby = range(expected, expected)
        elif time is not None:
            numbers = [
                number
                for number, s in enumerate(self.sentences)
                if s.start is not None and s.start - NEARBY_SECONDS <= time <= (s.end or s.start) + NEARBY_SECONDS
            ]
            if numbers:
                nearby = range(self._first_tokens[numbers[0]], self._first_tokens[numbers[-1] + 1])

        def distance(span: range) -> float:
            span_time = None if matches_at_offset else self._token_time(span.start)
            return abs(span.start - expected) if span_time is None or time is None else abs(span_time - time)

        return Locator(anchor, self._tokens, nearby, distance)

    def _character_ranges(self, span: range) -> Iterator[_CharacterRange]:
        """The characters that a non-empty span covers in each of its sentences."""
        for number in range(self._sentence_of(span.start), self._sentence_of(span[-1]) + 1):
            first = self._first_tokens[number]
            tokens = list(EDIT_TOKEN.finditer(self.sentences[number].text))
            if covered := tokens[max(0, span.start - first) : span.stop - first]:
                yield _CharacterRange(number, covered[0].start(), covered[-1].end())

    def _word_ranges(self, span: range) -> Iterator[_WordRange]:
        """The words that a non-empty span covers in each of its sentences."""
        for part in self._character_ranges(span):
            sentence = self.sentences[part.sentence]
            words = timed_words(sentence) or sentence.words or interpolate_words(split_words(sentence.text), None, None)
            sentence = replace(sentence, words=tuple(words))
            yield _WordRange(part.sentence, sentence, words_within(sentence, part.start, part.end))

    def _in_transcript_script(self, text: str, script: str) -> str:
        """Convert text that was typed in the Chinese `script` to this transcript's."""
        return text if script == self._script else to_script(text, self._script)

    def _insertion_point(self, token: int, joins_next: bool) -> _CharacterRange:
        """The empty range at the end of the previous token, or with `joins_next` at the start of this one."""
        is_first, is_past_last = token == 1, token >= self._first_tokens[-1]
        if (joins_next or is_first) and not is_past_last:
            [following] = self._character_ranges(range(token, token + 1))
            return following._replace(end=following.start)
        [previous] = self._character_ranges(range(token - 1, token))
        return previous._replace(start=previous.end)

    def _replace_tokens(self, span: range, text: str, joins_next: bool, anchor: Anchor | None = None) -> None:
        """Replace the span by `text`, which goes in the span's first sentence, or with `joins_next` in its last.

        `text` keeps its spacing as typed on each side where the neighbouring token is the same as in `anchor`.
        """
        parts = list(self._character_ranges(span)) if span else [self._insertion_point(span.start, joins_next)]
        same_left = same_right = False
        if anchor:
            same_left = normalized_tokens(anchor.before)[-1:] == [self._tokens[span.start - 1]]
            same_right = normalized_tokens(anchor.after)[:1] == [self._tokens[span.stop]]
        replacements = dict.fromkeys(parts, "") | {parts[-1 if joins_next else 0]: text}
        if joins_next and not parts[-1].start and (closing := _CLOSING_PUNCTUATION.match(text)) and span.start > 1:
            # The text begins with closing punctuation, but would start a sentence of this transcript. Move that
            # punctuation to the span's first sentence, or drop it if the span lies in only one.
            replacements[parts[-1]] = text[closing.end() :]
            if len(parts) > 1:
                replacements[parts[0]] = closing[0]
        for part, typed in reversed(replacements.items()):
            sentence = self.sentences[part.sentence]
            head, tail = sentence.text[: part.start].rstrip(), sentence.text[part.end :].lstrip()
            if new := typed.strip():
                left = " " * typed[0].isspace() if same_left else _default_space(head, new)
                right = " " * typed[-1].isspace() if same_right else _default_space(new, tail)
                new = left + new + right
            else:
                new = typed[:1] if same_left and same_right and len(parts) == 1 else _default_space(head, tail)
            changed = replace_text(sentence, len(head), len(sentence.text) - len(tail), new, joins_next)
            self._replace_sentences(part.sentence, part.sentence + 1, [changed] if changed.text else [])

    def _apply_words(self, edit: WordEdit) -> bool:
        text = self._in_transcript_script(edit.text, edit.script)
        if (span := self._locator(edit.anchor).find_replaced(text)) is None:
            return False
        if edit.joins == "neither" and not span and span.start in self._first_tokens:
            number = self._first_tokens.index(span.start)
            self._replace_sentences(number, number, [Sentence(text.strip())])
        elif span or text.strip():
            self._replace_tokens(span, text, edit.joins == "next", edit.anchor)
        return True

    def _apply_times(self, edit: TimeEdit) -> bool:
        if not (span := self._locator(edit.anchor).find_passage()):
            return False
        parts = list(self._word_ranges(span))
        moved = iter(retimed([part.sentence.words[i] for part in parts for i in part.indexes], edit.start, edit.end))
        for number, sentence, indexes in parts:
            words = tuple(next(moved) if i in indexes else word for i, word in enumerate(sentence.words))
            times = [time for word in words for time in (word.start, word.end) if time is not None]
            self.sentences[number] = replace(sentence, start=min(times), end=max(times), words=words)
        if edit.is_cue:
            self.fixed_cues.append((edit.start, edit.end))
        return True

    def _apply_speaker(self, edit: SpeakerEdit) -> bool:
        span = self._locator(edit.anchor).find_passage()
        if edit.everywhere:
            # Another diarization may label the speakers differently, so rename whoever speaks the anchored text.
            old = self.sentences[self._sentence_of(span[len(span) // 2])].speaker if span else edit.old
            if (old is None and (edit.old or not span)) or all(s.speaker != old for s in self.sentences):
                return False
            self.sentences = [replace(s, speaker=edit.name) if s.speaker == old else s for s in self.sentences]
            return True
        if not span:
            return False
        for number, sentence, indexes in reversed(list(self._word_ranges(span))):
            if sentence.speaker == edit.name:
                continue
            if len(indexes) == len(sentence.words):
                self.sentences[number] = replace(self.sentences[number], speaker=edit.name)
                continue
            # Only some of its words change speaker: split the sentence before and after them.
            bounds = pairwise((0, indexes.start, indexes.stop, len(sentence.words)))
            names = sentence.speaker, edit.name, sentence.speaker
            parts = [
                sentence_from_words(sentence.words[a:b], replace(sentence, speaker=name))
                for (a, b), name in zip(bounds, names)
                if a < b
            ]
            self._replace_sentences(number, number + 1, parts)
        return True

    def _span_during(self, start: Seconds, end: Seconds) -> range:
        """The span of the words whose midpoints lie between these times."""
        indexes: list[int] = []
        for first, sentence in zip(self._first_tokens, self.sentences):
            if sentence.start is not None and sentence.start < end and start < (sentence.end or 0):
                for word in timed_words(sentence):
                    count = len(normalized_tokens(word.text))
                    if 2 * start <= (word.start or 0) + (word.end or 0) <= 2 * end:
                        indexes += range(first, first + count)
                    first += count
        return range(indexes[0], indexes[-1] + 1) if indexes else range(0)

    def _words_in(self, span: range) -> list[str]:
        """The span's normalized tokens, without punctuation."""
        return list(filter(is_word, self._tokens[span.start : span.stop]))

    def _apply_cue(self, edit: AddedCue) -> bool:
        """Insert the cue, unless this transcript has its speech already; then correct those words if they differ."""
        text = self._in_transcript_script(edit.text, edit.script)
        cue_tokens = normalized_tokens(text)
        if any(s.start == edit.start and normalized_tokens(s.text) == cue_tokens for s in self.sentences):
            return True
        cue_words = list(filter(is_word, cue_tokens))
        span = self._span_during(edit.start, edit.end)
        if span and not edit.overlaps and fuzz.ratio(self._words_in(span), cue_words) >= SAME_CUE_THRESHOLD:  # type: ignore[call-overload]
            wider = self._span_during(edit.start - WORD_JITTER_SECONDS, edit.end + WORD_JITTER_SECONDS)
            if f" {' '.join(cue_words)} " not in f" {' '.join(self._words_in(wider))} ":
                self._replace_tokens(span, text, joins_next=False)
            return True
        if edit.is_cue:
            self.fixed_cues.append((edit.start, edit.end))
        number = next((i for i, s in enumerate(self.sentences) if (s.start or 0) > edit.start), len(self.sentences))
        previous = self.sentences[number - 1] if number else Sentence("")
        template = previous.words[0]._replace(prosody=None) if previous.words else None
        words = interpolate_words(split_words(text), edit.start, edit.end, template)
        previous_words = timed_words(previous)
        position = sum((word.start or 0) <= edit.start for word in previous_words)
        fills_pause = 0 < position < len(previous_words) and not span  # inside the previous sentence
        if fills_pause and edit.speaker in (None, previous.speaker):
            words = [*previous_words[:position], *words, *previous_words[position:]]
            merged = replace(previous, text=join(word.text for word in words), words=tuple(words))
            self._replace_sentences(number - 1, number, [merged])
        else:
            self._replace_sentences(number, number, [Sentence(text, edit.start, edit.end, edit.speaker, tuple(words))])
        return True

    def apply(self, edit: Edit) -> bool:
        match edit:
            case ChapterEdit():
                self.outline.apply(edit, self.sentences)
                return True  # the outline lists its unplaced edits itself
            case AddedCue():
                return self._apply_cue(edit)
            case _ if len(self._tokens) == 2:  # only the EDGE_TOKENs: there is no text to find an anchor in
                return False
            case WordEdit():
                return self._apply_words(edit)
            case TimeEdit():
                return self._apply_times(edit)
            case SpeakerEdit():
                return self._apply_speaker(edit)


def replay(transcript: Transcript, edits: Sequence[Edit], script: str) -> Corrected:
    """Apply the edits in order. `script` is the Chinese script that the transcript is in."""
    if not edits:
        return Corrected(transcript, [], [])
    draft = EditableTranscript(transcript, script)
    unplaced = [edit for edit in edits if not draft.apply(edit)]
    speakers = {sentence.speaker for sentence in draft.sentences}
    lecturer = transcript.lecturer if transcript.lecturer in speakers else None
    corrected = replace(
        transcript, sentences=tuple(draft.sentences), lecturer=lecturer, fixed_cues=tuple(draft.fixed_cues)
    )
    return Corrected(corrected, draft.outline.chapters(draft.sentences), [*unplaced, *draft.outline.unplaced])
