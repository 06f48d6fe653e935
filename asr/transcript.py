"""The plain records that every stage shares, and their JSON form."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asr.errors import InputError

Seconds = float
Json = dict[str, Any]
JSON_FORMAT_VERSION = 1  # the version of the JSON form; a file with a higher one is refused
SAMPLE_RATE = 16_000  # Hz; all audio is resampled to this


def format_time(seconds: Seconds) -> str:
    """Format a time as media players do: "3:05", or "1:03:05" from one hour up."""
    minutes, second = divmod(int(max(0, seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


class Turn(NamedTuple):
    """A stretch of one speaker's speech."""

    start: Seconds
    end: Seconds
    speaker: str


class Prosody(NamedTuple):
    """A word's pitch, energy and duration, in standard deviations from its speaker's mean.

    The minimum, mean and maximum are taken over the word's length.
    """

    pitch_min: float | None  # measured in semitones; all three are None for an unvoiced word
    pitch_mean: float | None
    pitch_max: float | None
    energy_min: float  # measured in decibels
    energy_mean: float
    energy_max: float
    duration: float  # measured in log seconds, adjusted for the number of syllables


class Word(NamedTuple):
    """One word of a transcript. Its times are seconds from the start of the recording, or None in untimed text."""

    text: str  # with the punctuation around it
    start: Seconds | None = None
    end: Seconds | None = None
    confidence: float | None = None  # the estimated probability that it is right; only recognized words have one
    prosody: Prosody | None = None  # only words that were measured in audio have it

    def to_json(self) -> Json:
        data: Json = {"text": self.text, "start": self.start, "end": self.end, "confidence": self.confidence}
        if self.prosody:
            data["prosody"] = self.prosody._asdict()
        return data

    @classmethod
    def from_json(cls, data: Json) -> "Word":
        values = data.get("prosody")
        prosody = Prosody._make(_number(values, key) for key in Prosody._fields) if values else None
        confidence = _number(data, "confidence")
        if confidence is not None and not 0 <= confidence <= 1:
            raise ValueError(f'"confidence" must lie between 0 and 1, not {confidence}')
        return cls(_text(data), *_span(data), confidence, prosody)


@dataclass(frozen=True, slots=True)
class Sentence:
    """One sentence by one speaker. Its times are seconds from the start of the recording, or None in untimed text."""

    text: str
    start: Seconds | None = None
    end: Seconds | None = None
    speaker: str | None = None  # a name from captions, a label such as "Speaker 1" from diarization, or None if unknown
    words: tuple[Word, ...] = ()  # empty for plain text, and for JSON that lists none
    audience_question: bool = False  # whether it is a question by someone other than the transcript's `lecturer`

    def to_json(self) -> Json:
        data: Json = {"text": self.text, "start": self.start, "end": self.end, "speaker": self.speaker}
        data["words"] = [word.to_json() for word in self.words]
        return data | {"audience_question": True} if self.audience_question else data

    @classmethod
    def from_json(cls, data: Json) -> "Sentence":
        words = tuple(map(Word.from_json, data.get("words") or ()))
        start, end = _span(data)
        if start is None and words and words[0].start is not None and words[-1].end is not None:
            start, end = words[0].start, words[-1].end
        speaker = None if data.get("speaker") is None else str(data["speaker"])
        return cls(_text(data), start, end, speaker, words, bool(data.get("audience_question")))


class Recognizer(NamedTuple):
    """The speech recognizer that made a transcript."""

    model: str | None  # the Whisper model's name, such as "small"; None if unknown
    version: int  # of lecsum's recognition, which rises whenever its results change


@dataclass(frozen=True)
class Transcript:
    """The sentences of one recording or document, in order, and what is known about it as a whole."""

    sentences: tuple[Sentence, ...]
    language: str | None = None  # the code of the language used most, such as "en"; None if there is no speech
    duration: Seconds | None = None  # of the recording; None for captions and text
    lecturer: str | None = None  # the `speaker` who says most of the words, if there are several and one clearly does
    warnings: tuple[str, ...] = field(default=())  # for the user, such as that the file was cut off
    recognizer: Recognizer | None = None  # None for captions and text
    # The start and end of each caption that the user timed, which exported captions keep. Not in the JSON.
    fixed_cues: tuple[tuple[Seconds, Seconds], ...] = ()

    def to_json(self) -> Json:
        metadata: Json = {
            "format": JSON_FORMAT_VERSION,
            "language": self.language,
            "duration": self.duration,
            "lecturer": self.lecturer,
        }
        metadata["recognizer"] = self.recognizer and self.recognizer._asdict()
        return metadata | {"warnings": list(self.warnings), "sentences": [s.to_json() for s in self.sentences]}

    @classmethod
    def from_json(cls, data: Any) -> "Transcript":
        """Parse the JSON form. A malformed sentence raises `InputError`; malformed metadata is ignored."""
        if not isinstance(data, dict) or not isinstance(data.get("sentences"), list):
            raise InputError('not a transcript: it needs a "sentences" list')
        if isinstance(data.get("format"), int) and data["format"] > JSON_FORMAT_VERSION:
            raise InputError(f"written in format {data['format']} by a newer lecsum; upgrade to read it")
        sentences = []
        for number, sentence in enumerate(data["sentences"], 1):
            try:
                sentences.append(Sentence.from_json(sentence))
            except (AttributeError, TypeError):
                raise InputError(f'sentence {number}: it and its words must be objects with a "text"') from None
            except ValueError as error:
                raise InputError(f"sentence {number}: {error}") from None
        language = data.get("language")
        duration = data.get("duration")
        lecturer = data.get("lecturer")
        warnings = data.get("warnings")
        return cls(
            tuple(sentences),
            language.lower().replace("_", "-").split("-")[0] if isinstance(language, str) else None,
            duration if isinstance(duration, int | float) and math.isfinite(duration) else None,
            lecturer if isinstance(lecturer, str) else None,
            tuple(map(str, warnings)) if isinstance(warnings, list) else (),
            _recognizer(data.get("recognizer")),
        )


def _recognizer(data: Any) -> Recognizer | None:
    valid = isinstance(data, dict) and isinstance(data.get("model"), str | None) and type(data.get("version")) is int
    return Recognizer(data.get("model"), data["version"]) if valid else None


def _text(data: Json) -> str:
    text = data.get("text")
    if not isinstance(text, str):
        raise ValueError(f'"text" must be a string, not {text!r}')
    text.encode()  # raises on a lone surrogate, which JSON can escape but UTF-8 can't encode
    return text


def _number(data: Json, key: str) -> float | None:
    value = data.get(key)
    if value is None or (type(value) in (int, float) and math.isfinite(value)):
        return value
    raise ValueError(f'"{key}" must be a number, not {value!r}')


def _span(data: Json) -> tuple[Seconds | None, Seconds | None]:
    """Read "start" and "end". Without a start there are no times, and a missing or earlier end becomes the start."""
    start, end = _number(data, "start"), _number(data, "end")
    return (None, None) if start is None else (start, max(start, start if end is None else end))
