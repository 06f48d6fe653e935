"""The design of a study: its conditions, methods and summary ratios."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from asr.errors import Option, UsageError, bad_option
from summarize.options import PAPER_METHODS, Length, RankingOptions

DEFAULT_ERRORS = (0.1, 0.25, 0.4)  # error rates to simulate
_MAX_SIMULATED_ERROR_RATE = 0.9
_MAX_RT60_SECONDS = 10


@dataclass(frozen=True)
class Design:
    """What a study compares: conditions x methods x ratios.

    If no condition is given, recordings are recognized by the default model, and text gets simulated errors at the
    rates in `DEFAULT_ERRORS`.

    Attributes:
        models: Whisper models. The first also recognizes the degraded audio.
        snrs: Signal-to-noise ratios, in dB, at which to add pink noise.
        reverbs: Reverberation times (RT60), in seconds.
        telephone: Whether to add a condition of telephone bandwidth.
        errors: Error rates to simulate, as shares of the words.
        transcripts: Folders of other recognizers' transcripts, keyed by the name to show in the report.
        methods: Ways to rank sentences, as for `summarize`.
        ratios: Summary lengths, as shares of the words.
        seed: For the noise, the simulated errors and the bootstrap.
    """

    models: Sequence[str] = ()
    snrs: Sequence[float] = ()
    reverbs: Sequence[float] = ()
    telephone: bool = False
    errors: Sequence[float] = ()
    transcripts: Mapping[str, Path] = field(default_factory=dict)
    methods: Sequence[str] = ("default", *PAPER_METHODS, "longest")
    ratios: Sequence[float] = (0.1, 0.2, 0.3)
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.methods or not self.ratios or self.seed < 0:
            raise UsageError("a study needs a method, a ratio and a seed of 0 or more")
        # `RankingOptions` and `Length` raise UsageError for a bad value.
        for name in self.methods:
            RankingOptions(name)
        for ratio in self.ratios:
            Length(ratio)
        if not all(0 < rate <= _MAX_SIMULATED_ERROR_RATE for rate in self.errors):
            raise UsageError(Option("errors"), ": give shares of the words above 0 and up to 0.9, such as 0.25")
        if not all(0 < rt60 <= _MAX_RT60_SECONDS for rt60 in self.reverbs) or not all(map(math.isfinite, self.snrs)):
            raise UsageError(
                Option("reverbs"), " takes seconds above 0 and up to 10, and ", Option("snrs"), " decibels"
            )
        for name in self.transcripts:
            if not re.fullmatch(r"\w[\w.-]*", name) or name == "clean":
                raise bad_option("transcripts", name, "give the folder a plain name other than clean")

    @property
    def needs_audio(self) -> bool:
        """Whether any of the conditions asked for runs the recognizer."""
        return bool(self.models or self.snrs or self.reverbs or self.telephone)
