"""The plain records that every stage shares, and their JSON form."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asr.errors import InputError

Seconds = float
Turn = tuple[Seconds, Seconds, str]  # one speaker's start, end and label
Json = dict[str, Any]
FORMAT = 1
SAMPLE_RATE = 16_000


def format_time(seconds: Seconds) -> str:
    """A time as players show it."""
    minutes, second = divmod(int(max(0, seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


class Prosody(NamedTuple):
    """How a word was said, in standard deviations from its speaker's habit. Unvoiced words have no pitch."""

    pitch_min: float | None
    pitch_mean: float | None
    pitch_max: float | None
    energy_min: float
    energy_mean: float
    energy_max: float
    duration: float


class Word(NamedTuple):
    """A word with the punctuation around it. Only recognized words have a confidence."""

    text: str
    start: Seconds | None = None
    end: Seconds | None = None
    confidence: float | None = None
    prosody: Prosody | None = None

    def to_json(self) -> Json:
        plain: Json = {"text": self.text, "start": self.start, "end": self.end, "confidence": self.confidence}
        if self.prosody:
            plain["prosody"] = self.prosody._asdict()
        return plain

    @classmethod
    def from_json(cls, data: Json) -> "Word":
        said = data.get("prosody")
        prosody = Prosody(*(_number(said, key) for key in Prosody._fields)) if said else None  # type: ignore[arg-type]
        confidence = _number(data, "confidence")
        if confidence is not None and not 0 <= confidence <= 1:
            raise ValueError(f'"confidence" must lie between 0 and 1, not {confidence}')
        return cls(_text(data), *_span(data), confidence, prosody)


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    start: Seconds | None = None
    end: Seconds | None = None
    speaker: str | None = None
    words: tuple[Word, ...] = ()
    audience_question: bool = False

    def to_json(self) -> Json:
        plain: Json = {"text": self.text, "start": self.start, "end": self.end, "speaker": self.speaker}
        plain["words"] = [word.to_json() for word in self.words]
        return plain | {"audience_question": True} if self.audience_question else plain

    @classmethod
    def from_json(cls, data: Json) -> "Sentence":
        words = tuple(map(Word.from_json, data.get("words") or ()))
        start, end = _span(data)
        if start is None and words and words[0].start is not None and words[-1].end is not None:
            start, end = words[0].start, words[-1].end
        speaker = None if data.get("speaker") is None else str(data["speaker"])
        return cls(_text(data), start, end, speaker, words, bool(data.get("audience_question")))


class Recognizer(NamedTuple):
    """What made a transcript. The version rises whenever lecsum's recognition changes its results."""

    model: str | None
    version: int


@dataclass(frozen=True)
class Transcript:
    sentences: tuple[Sentence, ...]
    language: str | None = None
    duration: Seconds | None = None
    lecturer: str | None = None
    warnings: tuple[str, ...] = field(default=())
    recognizer: Recognizer | None = None
    fixed_cues: tuple[tuple[Seconds, Seconds], ...] = ()  # caption times that the user set; not in the JSON

    def to_json(self) -> Json:
        about: Json = {
            "format": FORMAT,
            "language": self.language,
            "duration": self.duration,
            "lecturer": self.lecturer,
        }
        about["recognizer"] = self.recognizer and self.recognizer._asdict()
        return about | {"warnings": list(self.warnings), "sentences": [s.to_json() for s in self.sentences]}

    @classmethod
    def from_json(cls, data: Any) -> "Transcript":
        if not isinstance(data, dict) or not isinstance(data.get("sentences"), list):
            raise InputError('not a transcript: it needs a "sentences" list')
        if isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise InputError(f"written in format {data['format']} by a newer lecsum; upgrade to read it")
        sentences = []
        for number, sentence in enumerate(data["sentences"], 1):
            try:
                sentences.append(Sentence.from_json(sentence))
            except (AttributeError, TypeError):
                raise InputError(f'sentence {number}: it and its words must be objects with a "text"') from None
            except ValueError as error:
                raise InputError(f"sentence {number}: {error}") from None
        language, lecturer, duration, warnings = (data.get(k) for k in ("language", "lecturer", "duration", "warnings"))
        return cls(
            tuple(sentences),
            language.lower().replace("_", "-").split("-")[0] if isinstance(language, str) else None,
            duration if isinstance(duration, int | float) and math.isfinite(duration) else None,
            lecturer if isinstance(lecturer, str) else None,
            tuple(map(str, warnings)) if isinstance(warnings, list) else (),
            _recognizer(data.get("recognizer")),
        )


def _recognizer(data: Any) -> Recognizer | None:
    known = isinstance(data, dict) and isinstance(data.get("model"), str | None) and type(data.get("version")) is int
    return Recognizer(data.get("model"), data["version"]) if known else None


def _text(data: Json) -> str:
    text = data.get("text")
    if not isinstance(text, str):
        raise ValueError(f'"text" must be a string, not {text!r}')
    text.encode()  # JSON can spell half a surrogate pair, which no file can hold
    return text


def _number(data: Json, key: str) -> float | None:
    value = data.get(key)
    if value is None or (type(value) in (int, float) and math.isfinite(value)):
        return value
    raise ValueError(f'"{key}" must be a number, not {value!r}')


def _span(data: Json) -> tuple[Seconds | None, Seconds | None]:
    start, end = _number(data, "start"), _number(data, "end")
    return (None, None) if start is None else (start, max(start, start if end is None else end))
