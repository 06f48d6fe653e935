"""What a study varies."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from asr.errors import UsageError
from summarize.notes import PAPER_METHODS, Length, Method

DEFAULT_ERRORS = (0.1, 0.25, 0.4)


@dataclass(frozen=True)
class Design:
    """Conditions x methods x ratios.

    With no condition given, recordings get the default model and text `DEFAULT_ERRORS`.
    Each degradation is heard by the first model. `transcripts` names folders of another recognizer's output.
    """

    models: Sequence[str] = ()
    snrs: Sequence[float] = ()  # dB
    reverbs: Sequence[float] = ()  # RT60, in seconds
    telephone: bool = False
    errors: Sequence[float] = ()  # simulated, as shares of the words
    transcripts: Mapping[str, Path] = field(default_factory=dict)
    methods: Sequence[str] = ("default", *PAPER_METHODS, "longest")
    ratios: Sequence[float] = (0.1, 0.2, 0.3)
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.methods or not self.ratios or self.seed < 0:
            raise UsageError("a study needs a method, a ratio and a seed of 0 or more")
        for name in self.methods:
            Method(name)
        for ratio in self.ratios:
            Length(ratio)
        if not all(0 < rate <= 0.9 for rate in self.errors):
            raise UsageError("--errors: give shares of the words above 0 and up to 0.9, such as 0.25")
        if not all(0 < time <= 10 for time in self.reverbs) or not all(map(math.isfinite, self.snrs)):
            raise UsageError("--reverb takes seconds above 0 and up to 10, and --snr decibels")
        if bad := [name for name in self.transcripts if not re.fullmatch(r"\w[\w.-]*", name) or name == "clean"]:
            raise UsageError(f"--transcripts {bad[0]}: give NAME=FOLDER, with a plain name other than clean")

    @property
    def needs_audio(self) -> bool:
        return bool(self.models or self.snrs or self.reverbs or self.telephone)
