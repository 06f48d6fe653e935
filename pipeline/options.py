"""What a run may be told, apart from how to summarize."""

import re
from dataclasses import dataclass

from asr.errors import UsageError
from asr.language import SCRIPTS, writing_for

FORMATS = ("json", "md", "html", "srt", "vtt", "chapters")
TRANSCRIPT_FORMATS = ("json", "srt", "vtt")
SPEAKER_MODEL = "pyannote/speaker-diarization-community-1"
MAX_GLOSSARY = 450  # letters, a Han character counting as four: what fits Whisper's prompt


def _language_code(tag: str) -> str:
    return re.split("[-_]", tag.lower())[0]


@dataclass(frozen=True)
class Recognition:
    """How recordings become transcripts. The fields are the command line's options of the same names."""

    model: str | None = None
    language: str | None = None
    device: str | None = None
    glossary: tuple[str, ...] = ()
    script: str | None = None  # None: Traditional for zh-TW, zh-HK, zh-MO and zh-Hant, and otherwise Simplified
    captions: bool = False
    speakers: bool = False
    speaker_model: str = SPEAKER_MODEL
    min_speakers: int | None = None
    max_speakers: int | None = None
    ray: str | None = None
    redo: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "glossary", tuple(self.glossary))
        if self.script is None:
            tag = self.language or ""
            object.__setattr__(self, "script", writing_for(_language_code(tag)).script_of_tag(tag) or SCRIPTS[0])
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"--threads {self.threads}: give 1 or more")
        if self.script not in SCRIPTS:
            raise UsageError(f"--script {self.script}: choose {' or '.join(SCRIPTS)}")
        if self.language is not None:
            code = _language_code(self.language)
            if not re.fullmatch("[a-z]{2,3}|auto", code):
                raise UsageError(f"--language {self.language}: give a code such as en or zh")
            object.__setattr__(self, "language", None if code == "auto" else code)
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", self.device or "auto"):
            raise UsageError(f"--device {self.device}: choose auto, cpu, cuda or cuda:N")
        low, high = self.min_speakers, self.max_speakers
        if any(bound is not None and bound < 1 for bound in (low, high)) or (low and high and low > high):
            raise UsageError("--min-speakers and --max-speakers must be at least 1, and in that order")
        if (low or high) and not self.speakers:
            raise UsageError("--min-speakers and --max-speakers go with --speakers")
        if (size := sum(2 + sum(1 if c.isascii() else 4 for c in term) for term in self.glossary)) > MAX_GLOSSARY:
            raise UsageError(
                f"--glossary: {size} letters, but Whisper's prompt has room for {MAX_GLOSSARY} (about 40 terms); "
                "keep the terms that it misspells"
            )
