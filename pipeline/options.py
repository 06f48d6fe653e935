"""What a run may be told. This module imports nothing heavy."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from asr.errors import Option, UsageError, bad_option
from asr.language import DEFAULT_SCRIPT, SCRIPTS, writing_for
from asr.transcript import Json
from summarize.options import PRESETS

DEFAULT_FORMATS = ("json", "md", "html", "srt", "vtt", "chapters")
FORMATS = (*DEFAULT_FORMATS, "anki")
TRANSCRIPT_FORMATS = ("json", "srt", "vtt")
SPEAKER_MODEL = "pyannote/speaker-diarization-community-1"
MAX_GLOSSARY_LETTERS = 450  # with a non-ASCII character counting as four: what fits Whisper's prompt


def _language_code(tag: str) -> str:
    return re.split("[-_]", tag.lower())[0]


@dataclass(frozen=True)
class Recognition:
    """How recordings become transcripts.

    Attributes:
        model: A Whisper size, hub name or folder. By default "small", or "large-v3-turbo" on a GPU.
        language: A code such as "en" or "zh-TW", to transcribe everything as that language. By default it is detected.
        device: "cpu", "cuda" or "cuda:N". By default a GPU, if there is one.
        glossary: Terms whose spelling recognition should follow; about 40 fit.
        script: "simplified" or "traditional", for recognized Chinese. By default, as `language` implies.
        captions: Whether to use the captions or script beside a recording in place of recognition.
        speakers: Whether to tell speakers apart, which needs the "speakers" extra.
        speaker_model: The hub name or folder of a pyannote pipeline.
        min_speakers: The fewest speakers to find.
        max_speakers: The most speakers to find.
        ray: The address of a Ray cluster to recognize on, or "local" to start one.
        redo: Whether to recognize again where a transcript is stored.
        threads: The most cores to use. By default, all that the process may.
    """

    model: str | None = None
    language: str | None = None
    device: str | None = None
    glossary: tuple[str, ...] = ()
    script: str | None = None
    captions: bool = False
    speakers: bool = False
    speaker_model: str = SPEAKER_MODEL
    min_speakers: int | None = None
    max_speakers: int | None = None
    ray: str | None = None
    redo: bool = False
    threads: int | None = None

    @property
    def local_device(self) -> str | None:
        """The device for work on this machine. With Ray, "cuda" is for the workers; this machine may have no GPU."""
        return None if self.ray and self.device != "cpu" else self.device

    def __post_init__(self) -> None:
        object.__setattr__(self, "glossary", tuple(self.glossary))
        if self.script is None:
            tag = self.language or ""
            object.__setattr__(self, "script", writing_for(_language_code(tag)).script_of_tag(tag) or DEFAULT_SCRIPT)
        if self.threads is not None and self.threads < 1:
            raise bad_option("threads", self.threads, "give 1 or more")
        if self.script not in SCRIPTS:
            raise bad_option("script", self.script, f"choose {' or '.join(SCRIPTS)}")
        if self.language is not None:
            code = _language_code(self.language)
            if not re.fullmatch("[a-z]{2,3}|auto", code):
                raise bad_option("language", self.language, "give a code such as en or zh")
            object.__setattr__(self, "language", None if code == "auto" else code)
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device or "auto"):
            raise bad_option("device", self.device, "choose auto, cpu, cuda or cuda:N")
        bounds = Option("min_speakers"), " and ", Option("max_speakers")
        low, high = self.min_speakers, self.max_speakers
        if any(bound is not None and bound < 1 for bound in (low, high)) or (low and high and low > high):
            raise UsageError(*bounds, " must be at least 1, and in that order")
        if (low or high) and not self.speakers:
            raise UsageError(*bounds, " go with ", Option("speakers"))
        if (
            size := sum(2 + sum(1 if c.isascii() else 4 for c in term) for term in self.glossary)
        ) > MAX_GLOSSARY_LETTERS:
            raise UsageError(
                Option("glossary"),
                f": {size} letters, but Whisper's prompt has room for {MAX_GLOSSARY_LETTERS} (about 40 terms); "
                "keep the terms that it misspells",
            )


@dataclass(frozen=True)
class SummaryOptions:
    """What `summarize` was asked, in a form that a course can remember. Files are given by their absolute paths."""

    ratio: float | None = None
    words: int | None = None
    minutes: float | None = None
    method: str = "default"
    chapters: int | None = None
    focus: str | None = None
    compress: float | str | None = None
    preset: str = "default"
    corpus: str | None = None
    ranker: str | None = None
    grammars: Sequence[str] = ()
    reel: bool = False

    def __post_init__(self) -> None:
        keep = self.compress
        if keep not in (None, "auto") and not (isinstance(keep, int | float) and 0 < keep <= 1):
            raise bad_option("compress", keep, "give the share of words to keep, above 0 and up to 1, or auto")
        if self.preset not in PRESETS:
            raise bad_option("preset", self.preset, f"choose {' or '.join(PRESETS)}")
        if keep is None and (self.corpus or self.preset != "default"):
            raise UsageError(Option("corpus"), " and ", Option("preset"), " go with ", Option("compress"))

    def to_json(self) -> Json:
        return asdict(self)


@dataclass(frozen=True)
class RunRequest:
    """What `summarize` and `transcribe` are both asked."""

    inputs: Sequence[Path]
    out: Path
    formats: Sequence[str]
    recognition: Recognition
    courses: bool  # each subfolder is a course
    prune: bool
