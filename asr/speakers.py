"""Speaker diarization with pyannote.audio, and labelling a transcript's sentences with speakers and roles."""

import contextlib
import io
import logging
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from asr.device import choose_device, gpu_fallback_warning
from asr.errors import InputError, Option, UsageError, bad_option, cause
from asr.language import MARKERS, to_script
from asr.offline import disable_telemetry, hub_offline
from asr.text import count_words, join
from asr.transcript import SAMPLE_RATE, Seconds, Sentence, Transcript, Turn

MAX_DIARIZATION_HOURS = 12  # pyannote needs the whole waveform in memory
LECTURER_WORD_SHARE_THRESHOLD = 0.5  # the lecturer says more than this share of all words
MIN_LECTURER_WORD_RATIO = 2  # the lecturer says at least this many times as many words as any other speaker
MIN_TURN_WORDS = 4  # a shorter change of speaker inside a sentence is treated as a diarization error
_QUESTION = re.compile(f"[?？]|{MARKERS.question}", re.IGNORECASE)


class Diarizer:
    """A pyannote pipeline that runs on this machine. Raises `UsageError` if it can't be loaded."""

    def __init__(
        self, model: str, device: str | None, min_speakers: int | None = None, max_speakers: int | None = None
    ) -> None:
        disable_telemetry()
        try:
            with warnings.catch_warnings(action="ignore"):  # pyannote warns about its audio decoder, which we don't use
                from pyannote.audio import Pipeline
        except ImportError:
            raise UsageError(
                Option("speakers"), " needs the extra: pip install '.[speakers]' in lecsum's folder"
            ) from None
        import torch

        if re.search("precision|cloud", model) and not os.path.isdir(model):  # noqa: PTH112
            raise bad_option("speaker_model", model, "that pipeline uploads the audio; choose one that runs here")
        try:
            with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
                pipeline = None
                # Try offline first: otherwise pyannote contacts the hub even when the files are cached.
                with contextlib.suppress(Exception), hub_offline():
                    pipeline = Pipeline.from_pretrained(model)
                if pipeline is None:
                    pipeline = Pipeline.from_pretrained(model)
            if pipeline is None:
                raise ValueError("access was refused")
        except Exception as error:  # the hub's, YAML's and torch's errors all mean that it can't be used
            raise UsageError(
                Option("speakers"),
                f": {model} could not be loaded ({cause(error)}). "
                "Accept its conditions on huggingface.co and set HF_TOKEN, or give a folder with ",
                Option("speaker_model"),
            ) from None
        self._pipeline: Any = pipeline
        try:
            pipeline.to(torch.device(choose_device(device)))
        except RuntimeError as error:
            logging.getLogger("lecsum").warning(gpu_fallback_warning(error))
            pipeline.to(torch.device("cpu"))
        self._speaker_bounds = {"min_speakers": min_speakers, "max_speakers": max_speakers}

    def turns(self, blocks: Iterable[np.ndarray], check_stopped: Callable[[], None]) -> list[Turn]:
        """Diarize gapless samples that start at time 0. The turns don't overlap, and lie within the audio.

        `check_stopped` is called after each step, and may raise to end the work.
        """
        import torch

        parts = []
        sample_count = 0
        for samples in blocks:
            if sample_count > 3600 * MAX_DIARIZATION_HOURS * SAMPLE_RATE:
                raise InputError(f"longer than the limit of {MAX_DIARIZATION_HOURS} hours for telling speakers apart")
            parts.append(samples)
            sample_count += len(samples)
        audio = {"waveform": torch.from_numpy(np.concatenate(parts))[None], "sample_rate": SAMPLE_RATE}
        with warnings.catch_warnings(action="ignore"):
            output = self._pipeline(audio, hook=lambda *_, **__: check_stopped(), **self._speaker_bounds)
        turns = [
            (max(0.0, segment.start), min(segment.end, sample_count / SAMPLE_RATE), label)
            for segment, _, label in output.exclusive_speaker_diarization.itertracks(yield_label=True)
        ]
        return [Turn(round(start, 3), round(end, 3), label) for start, end, label in turns if start < end]


def _without_short_turns(speakers: list[str]) -> list[str]:
    """Smooth the speakers of a sentence's words: a run shorter than `MIN_TURN_WORDS` joins the long run before it.

    Short runs at the start join the first long run. If there is none, every word gets the most frequent speaker.
    """
    runs = [(name, len(list(run))) for name, run in groupby(speakers)]
    current = next((name for name, size in runs if size >= MIN_TURN_WORDS), Counter(speakers).most_common(1)[0][0])
    smoothed = []
    for name, size in runs:
        if size >= MIN_TURN_WORDS:
            current = name
        smoothed += [current] * size
    return smoothed


def with_speakers(transcript: Transcript, turns: Sequence[Turn]) -> Transcript:
    """Label each sentence with its speaker, splitting it where the speaker changes."""
    if not turns:
        return transcript
    starts, ends = np.array([(turn.start, turn.end) for turn in turns]).T
    labels = [turn.speaker for turn in turns]
    names = {label: f"Speaker {number}" for number, label in enumerate(dict.fromkeys(labels), 1)}

    def speaker_at(start: Seconds | None, end: Seconds | None) -> str:
        """The speaker of the turn that overlaps this span most or, if none does, of the nearest turn."""
        overlaps = np.minimum(ends, end or 0.0) - np.maximum(starts, start or 0.0)  # a gap counts as negative
        return names[labels[overlaps.argmax()]]

    sentences: list[Sentence] = []
    for sentence in transcript.sentences:
        speakers = [speaker_at(word.start, word.end) for word in sentence.words]
        speakers = _without_short_turns(speakers or [speaker_at(sentence.start, sentence.end)])
        if len(set(speakers)) == 1:
            sentences.append(replace(sentence, speaker=speakers[0]))
            continue
        for name, run in groupby(zip(speakers, sentence.words), key=lambda pair: pair[0]):
            words = tuple(word for _, word in run)
            sentences.append(Sentence(join(word.text for word in words), words[0].start, words[-1].end, name, words))
    return replace(transcript, sentences=tuple(sentences))


def with_roles(transcript: Transcript) -> Transcript:
    """Name the lecturer, if one of several speakers says most of the words, and mark the others' questions."""
    if len({sentence.speaker for sentence in transcript.sentences} - {None}) < 2:
        return transcript
    word_counts = Counter[str | None]()
    for sentence in transcript.sentences:
        word_counts[sentence.speaker] += count_words(sentence.text)
    (lecturer, lecturer_words), (_, runner_up_words) = word_counts.most_common(2)
    if (
        lecturer is None
        or lecturer_words <= LECTURER_WORD_SHARE_THRESHOLD * word_counts.total()
        or lecturer_words < MIN_LECTURER_WORD_RATIO * runner_up_words
    ):
        return transcript
    sentences = tuple(
        replace(s, audience_question=True)
        if s.speaker not in (None, lecturer) and _QUESTION.search(to_script(s.text))
        else s
        for s in transcript.sentences
    )
    return replace(transcript, sentences=sentences, lecturer=lecturer)
