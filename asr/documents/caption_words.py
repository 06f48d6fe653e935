"""What captions say: each word with its time and its speaker."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, repeat
from operator import itemgetter

from asr.documents.cues import INNER_STAMP, MARKUP, VOICE, Cue, plain, stamp_seconds, unescaped
from asr.language import CUES, writing_in
from asr.sentences import make_sentences
from asr.text import is_word, word_spans
from asr.transcript import Seconds, Sentence, Word

_LABEL = re.compile(r"(?:>>|-)?\s*([^\W\d][\w.' -]{1,30})(?::(?:\s+|$)|：)")
_ROLE = re.compile(CUES.speaker_role, re.IGNORECASE)
_TURN = re.compile(r"^(?:>>+|-(?=\s))\s*")
_SOUND_WORDS = (
    "MUSIC|APPLAU|LAUGH|CHUCKL|AUDIBLE|INTELLIGIBLE|INDISTINCT|CROSSTALK|CHATTER|SILENCE|PAUSE|COUGH|SIGHS|SNEEZ|GASP"
    "|GROAN|CHEER|CLAPP|CLICKING|SQUEAK|RUSTL|BEEP|RINGING|WHISPER|WHISTL|SINGING|HUMMING|MUMBL|MURMUR|NOISE|PHONETIC"
)
_CAPITALS = r"[A-Z ,\"'.-]"
# Capitals in brackets may also be code, as in A[HASH] and [A, B, C]. They are a sound if they name one, or if they
# stand apart from the word before and either stand between sentences or are several words.
_SOUND = re.compile(
    rf"\[(?i:{CUES.sound})\]|♪"
    rf"|(?<![A-Za-z0-9_\])])\[{_CAPITALS}*(?:{_SOUND_WORDS}){_CAPITALS}*\]"
    rf"|(?:^|(?<=[。？！])|(?<=[.?!>-] ))\[[A-Z]{{2}}{_CAPITALS}{{2,}}\](?! ?[a-z=(])"
    rf"|(?<![A-Za-z0-9_\])])\[[A-Z]{{2,}} [A-Z]{_CAPITALS}+\]|\[(?:INAUDIBLE|UNINTELLIGIBLE)[A-Z ]*\]"
)


CaptionWord = tuple[Word, str | None, bool]  # a word, its speaker, and whether it ends a phrase
Stretch = tuple[Seconds, list[tuple[str, str | None, bool]]]  # a start, and the same before words have times


def _is_phrase_break(text: str, at: int) -> bool:
    """Whether there is a space here between two words of a language that needs none."""
    return text[at : at + 1] == " " and not any(
        writing_in(side).spaces_between_words for side in (text[at - 1], text[at + 1 : at + 2])
    )


def phrase_words(text: str) -> Iterator[tuple[str, bool]]:
    """Each word, and whether a space after it marks the end of a phrase."""
    if text.isascii():
        return zip(text.split(), repeat(False))
    return ((text[a:b], _is_phrase_break(text, b)) for a, b in word_spans(text))


def _speaker_labels(cues: list[Cue]) -> set[str]:
    """Which words before a colon name a speaker. A lone "HTML:" is speech."""
    lines = (line for cue in cues for line in cue.lines if ":" in line or "：" in line)
    labels = [label[1] for line in lines if (label := _LABEL.match(plain(line)))]
    if len(cues) > 2 and 3 * len(labels) > 2 * len(cues):  # as in meeting software's captions
        return set(labels)
    capitals = [label for label in labels if label.isupper()]
    return {*filter(_ROLE.fullmatch, labels), *(capitals if len(capitals) > len(set(capitals)) else ())}


def _stretches(cue: Cue, speaker: str | None, labels: set[str]) -> tuple[list[Stretch], str | None]:
    """The cue's words, parted at each time inside it, and who speaks at its end."""
    stretches: list[Stretch] = [(cue.start, [])]
    for line in cue.lines:
        for i, part in enumerate(VOICE.split(MARKUP.sub("", line))):
            if i % 2:
                speaker = unescaped(part).strip() or None
                continue
            if labels and (label := _LABEL.match(part)) and label[1] in labels:
                speaker, part = label[1].strip().title(), part[label.end() :]
            at = 0
            for stamp in (*INNER_STAMP.finditer(part), None):
                piece = _SOUND.sub(" ", unescaped(part[at : stamp.start() if stamp else None]))
                piece = _TURN.sub("", " ".join(piece.split()))
                stretches[-1][1].extend([(word, speaker, ends) for word, ends in phrase_words(piece)])
                if stamp:
                    stretches.append((min(cue.end, max(stretches[-1][0], stamp_seconds(*stamp.groups()))), []))
                    at = stamp.end()
    return stretches, speaker


def cue_words(cues: list[Cue]) -> list[CaptionWord]:
    """The cues' words. Those without a time of their own share out the time around them by length."""
    speaker, labels, timed = None, _speaker_labels(cues), list[CaptionWord]()
    for cue in cues:
        stretches, speaker = _stretches(cue, speaker, labels)
        for (time, words), end in zip(stretches, [start for start, _ in stretches[1:]] + [cue.end]):
            step = (end - time) / max(1, sum([len(word) + 1 for word, _, _ in words]))
            if len(stretches) > 1:  # a word's time runs up to the next word, through any pause
                step = min(step, 0.1)
            stop = round(time, 3)
            for word, who, ends in words:
                time += step * (len(word) + 1)
                start, stop = stop, round(time, 3)
                timed.append((Word(word, start, stop), who, ends))
        if len(stretches) == 1 and stretches[0][1]:
            timed[-1] = (*timed[-1][:2], True)
    return timed


def caption_sentences(said: Iterable[CaptionWord]) -> Iterator[Sentence]:
    for speaker, turn in groupby(said, key=itemgetter(1)):
        words, _, breaks = zip(*turn)
        yield from (s for s in make_sentences(words, speaker, breaks) if is_word(s.text))
