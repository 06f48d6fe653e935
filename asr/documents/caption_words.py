"""Extracting the words from caption cues, each with its times and its speaker."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import itemgetter

from asr.documents.cues import INNER_STAMP, MARKUP, VOICE_TAG, Cue, stamp_seconds, strip_markup, unescaped
from asr.language import MARKERS, writing_in
from asr.sentences import make_sentences
from asr.text import is_word, word_spans
from asr.transcript import Seconds, Sentence, Word

_MAX_SECONDS_PER_CHARACTER = 0.1  # in a cue with inner timestamps; time beyond this is taken to be a pause
_SPEAKER_LABEL = re.compile(r"(?:>>|-)?\s*([^\W\d][\w.' -]{1,30})(?::(?:\s+|$)|：)")  # such as ">> ANN LEE: "
_SPEAKER_ROLE = re.compile(MARKERS.speaker_role, re.IGNORECASE)
_SPEAKER_CHANGE_MARK = re.compile(r"^(?:>>+|-(?=\s))\s*")
_SOUND_WORDS = (
    "MUSIC|APPLAU|LAUGH|CHUCKL|AUDIBLE|INTELLIGIBLE|INDISTINCT|CROSSTALK|CHATTER|SILENCE|PAUSE|COUGH|SIGHS|SNEEZ|GASP"
    "|GROAN|CHEER|CLAPP|CLICKING|SQUEAK|RUSTL|BEEP|RINGING|WHISPER|WHISTL|SINGING|HUMMING|MUMBL|MURMUR|NOISE|PHONETIC"
)
_CAPITALS = r"[A-Z ,\"'.-]"
# A description of a sound, such as [APPLAUSE]. Capitals in brackets may also be code, as in A[HASH] and [A, B, C]. They
# count as a sound if they name one, or if they aren't attached to the word before and either stand between sentences or
# are several words.
_SOUND = re.compile(
    rf"\[(?i:{MARKERS.sound})\]|♪"
    rf"|(?<![A-Za-z0-9_\])])\[{_CAPITALS}*(?:{_SOUND_WORDS}){_CAPITALS}*\]"
    rf"|(?:^|(?<=[。？！])|(?<=[.?!>-] ))\[[A-Z]{{2}}{_CAPITALS}{{2,}}\](?! ?[a-z=(])"
    rf"|(?<![A-Za-z0-9_\])])\[[A-Z]{{2,}} [A-Z]{_CAPITALS}+\]|\[(?:INAUDIBLE|UNINTELLIGIBLE)[A-Z ]*\]"
)

# These are plain tuples because one is built for every word, and a NamedTuple is slower to build. Unpack them by name.
CaptionWord = tuple[Word, str | None, bool]  # (word, speaker, ends_phrase)
_UntimedWord = tuple[str, str | None, bool]  # (text, speaker, ends_phrase)
_CuePart = tuple[Seconds, list[_UntimedWord]]  # (start, words): what lies between two of a cue's timestamps


def _is_phrase_break(text: str, at: int) -> bool:
    """Whether `text[at]` is a space inside text that is written without spaces, where it marks a phrase's end."""
    return text[at : at + 1] == " " and not any(
        writing_in(side).spaces_between_words for side in (text[at - 1], text[at + 1 : at + 2])
    )


def phrase_words(text: str) -> Iterator[tuple[str, bool]]:
    """Split text into words, each paired with whether a space after it marks the end of a phrase."""
    if text.isascii():
        return zip(text.split(), repeat(False))
    return ((text[a:b], _is_phrase_break(text, b)) for a, b in word_spans(text))


def _speaker_labels(cues: list[Cue]) -> set[str]:
    """Find which of the labels that open a line, as in "NAME: ...", are speakers. A lone "HTML:" is speech.

    All are if over two thirds of the cues have one, as in meeting software's captions. Otherwise only roles are, such
    as "Professor", and the labels in capitals if any of those recurs.
    """
    lines = (line for cue in cues for line in cue.lines if ":" in line or "：" in line)
    labels = [label[1] for line in lines if (label := _SPEAKER_LABEL.match(strip_markup(line)))]
    if len(cues) > 2 and 3 * len(labels) > 2 * len(cues):
        return set(labels)
    in_capitals = [label for label in labels if label.isupper()]
    any_recurs = len(in_capitals) > len(set(in_capitals))
    return {*filter(_SPEAKER_ROLE.fullmatch, labels), *(in_capitals if any_recurs else ())}


def _split_cue(cue: Cue, speaker: str | None, labels: set[str]) -> tuple[list[_CuePart], str | None]:
    """Split a cue's words at its inner timestamps, dropping markup, speaker labels and descriptions of sounds.

    `speaker` is the speaker at the cue's start. Returns the parts, and the speaker at its end.
    """
    start = cue.start
    words: list[_UntimedWord] = []
    parts = [(start, words)]
    for line in cue.lines:
        for i, text in enumerate(VOICE_TAG.split(MARKUP.sub("", line))):
            if i % 2:  # the name captured from a <v Name> tag
                speaker = unescaped(text).strip() or None
                continue
            if labels and (label := _SPEAKER_LABEL.match(text)) and label[1] in labels:
                speaker = label[1].strip().title()
                text = text[label.end() :]
            position = 0
            for stamp in (*INNER_STAMP.finditer(text), None):
                speech = _SOUND.sub(" ", unescaped(text[position : stamp.start() if stamp else None]))
                speech = _SPEAKER_CHANGE_MARK.sub("", " ".join(speech.split()))
                words.extend([(word, speaker, ends_phrase) for word, ends_phrase in phrase_words(speech)])
                if stamp:
                    start = min(cue.end, max(start, stamp_seconds(*stamp.groups())))
                    words = []
                    parts.append((start, words))
                    position = stamp.end()
    return parts, speaker


def cue_words(cues: list[Cue]) -> list[CaptionWord]:
    """The cues' words, with times. The time between two timestamps is divided among its words by their lengths."""
    labels = _speaker_labels(cues)
    current_speaker = None
    caption_words: list[CaptionWord] = []
    for cue in cues:
        parts, current_speaker = _split_cue(cue, current_speaker, labels)
        has_inner_stamps = len(parts) > 1
        part_ends = [part_start for part_start, _ in parts[1:]] + [cue.end]
        for (time, words), part_end in zip(parts, part_ends):
            seconds_per_character = (part_end - time) / max(1, sum([len(text) + 1 for text, _, _ in words]))
            if has_inner_stamps:  # they mark only starts, so the time up to the next one includes any pause
                seconds_per_character = min(seconds_per_character, _MAX_SECONDS_PER_CHARACTER)
            end = round(time, 3)
            for text, speaker, ends_phrase in words:
                start = end
                time += seconds_per_character * (len(text) + 1)
                end = round(time, 3)
                caption_words.append((Word(text, start, end), speaker, ends_phrase))
            if words and not has_inner_stamps:  # the end of an ordinary cue also ends a phrase
                last_word, speaker, _ = caption_words[-1]
                caption_words[-1] = (last_word, speaker, True)
    return caption_words


def caption_sentences(caption_words: Iterable[CaptionWord]) -> Iterator[Sentence]:
    """Group the words of each speaker's turn into sentences, leaving out any that is only punctuation."""
    for speaker, turn in groupby(caption_words, key=itemgetter(1)):
        words, _, breaks = zip(*turn)
        yield from (s for s in make_sentences(words, speaker, breaks) if is_word(s.text))
