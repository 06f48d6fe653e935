"""Who speaks when, by pyannote.audio, and what that adds to a transcript."""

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

from asr.device import choose_device, gpu_unusable
from asr.errors import InputError, Option, UsageError, bad_option, cause
from asr.language import CUES, to_script
from asr.offline import disable_telemetry, hub_offline
from asr.text import count_words, join
from asr.transcript import SAMPLE_RATE, Seconds, Sentence, Transcript, Turn

MAX_DIARIZATION_HOURS = 12  # pyannote needs the whole waveform in memory
LECTURER_SHARE = 0.5  # of the words
MIN_TURN_WORDS = 4  # words; a shorter change of speaker inside a sentence is taken for an error
_QUESTION = re.compile(f"[?？]|{CUES.question}", re.IGNORECASE)


class Diarizer:
    def __init__(self, model: str, device: str | None, fewest: int | None = None, most: int | None = None) -> None:
        disable_telemetry()
        try:
            with warnings.catch_warnings(action="ignore"):  # about its own decoder, which we don't use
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
                with contextlib.suppress(Exception), hub_offline():  # pyannote would ask the hub about cached files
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
            logging.getLogger("lecsum").warning(gpu_unusable(error))
            pipeline.to(torch.device("cpu"))
        self._bounds = {"min_speakers": fewest, "max_speakers": most}

    def turns(self, blocks: Iterable[np.ndarray], check_stopped: Callable[[], None]) -> list[Turn]:
        """Diarize gapless samples that start at time 0. Turns don't overlap, and end with the audio.

        `check_stopped` is called after each step, and may raise to end the work.
        """
        import torch

        parts, length = [], 0
        for samples in blocks:
            if length > 3600 * MAX_DIARIZATION_HOURS * SAMPLE_RATE:
                raise InputError(f"longer than the limit of {MAX_DIARIZATION_HOURS} hours for telling speakers apart")
            parts.append(samples)
            length += len(samples)
        audio = {"waveform": torch.from_numpy(np.concatenate(parts))[None], "sample_rate": SAMPLE_RATE}
        with warnings.catch_warnings(action="ignore"):
            found = self._pipeline(audio, hook=lambda *_, **__: check_stopped(), **self._bounds)
        turns = [
            (max(0.0, t.start), min(t.end, length / SAMPLE_RATE), name)
            for t, _, name in found.exclusive_speaker_diarization.itertracks(yield_label=True)
        ]
        return [(round(start, 3), round(end, 3), name) for start, end, name in turns if start < end]


def with_speakers(transcript: Transcript, turns: Sequence[Turn]) -> Transcript:
    """Give each sentence its speaker, cutting it where another takes over."""
    if not turns:
        return transcript
    starts, ends = np.array([turn[:2] for turn in turns]).T
    names = {name: f"Speaker {number}" for number, name in enumerate(dict.fromkeys(turn[2] for turn in turns), 1)}

    def voice(start: Seconds | None, end: Seconds | None) -> str:
        overlap = np.minimum(ends, end or 0.0) - np.maximum(starts, start or 0.0)  # negative: the distance
        return names[turns[overlap.argmax()][2]]

    sentences: list[Sentence] = []
    for sentence in transcript.sentences:
        voices = [voice(word.start, word.end) for word in sentence.words] or [voice(sentence.start, sentence.end)]
        runs = [(name, len(list(run))) for name, run in groupby(voices)]
        current = next((name for name, size in runs if size >= MIN_TURN_WORDS), Counter(voices).most_common(1)[0][0])
        steady = [current := name if size >= MIN_TURN_WORDS else current for name, size in runs for _ in range(size)]
        if len(set(steady)) == 1:
            sentences.append(replace(sentence, speaker=steady[0]))
            continue
        for name, run in groupby(zip(steady, sentence.words), key=lambda pair: pair[0]):
            words = tuple(word for _, word in run)
            sentences.append(Sentence(join(word.text for word in words), words[0].start, words[-1].end, name, words))
    return replace(transcript, sentences=tuple(sentences))


def with_roles(transcript: Transcript) -> Transcript:
    """Name the lecturer, if one of several speakers says most of the words, and mark the others' questions."""
    if len({sentence.speaker for sentence in transcript.sentences} - {None}) < 2:
        return transcript
    words = Counter[str | None]()
    for sentence in transcript.sentences:
        words[sentence.speaker] += count_words(sentence.text)
    lecturer, most = words.most_common(1)[0]
    if lecturer is None or most <= LECTURER_SHARE * words.total() or most < 2 * words.most_common(2)[1][1]:
        return transcript
    sentences = tuple(
        replace(s, audience_question=True)
        if s.speaker not in (None, lecturer) and _QUESTION.search(to_script(s.text))
        else s
        for s in transcript.sentences
    )
    return replace(transcript, sentences=sentences, lecturer=lecturer)
